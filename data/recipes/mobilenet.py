"""Train the CIFAR-10 MobileNetV2 from scratch on a CPU. Run it again to resume.

python data/recipes/mobilenet.py SCRATCH_FOLDER
"""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torchvision.datasets import CIFAR10

from helpers.odin.mobilenet import CIFAR_MEAN, CIFAR_STD, build_mobilenet

WEIGHTS = Path(__file__).parents[1] / "odin" / "mobilenet.safetensors"
# The side of the crops in each epoch. Small crops cost half as much, and teach the same features.
CROP_SIZES = [24] * 22 + [32] * 10
BATCH = 128
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.04


class SubsampledConvolution(nn.Conv2d):
    """The same values as stride 2, whose depthwise gradient is ten times slower in bfloat16."""

    def forward(self, features: Tensor) -> Tensor:
        whole = functional.conv2d(features, self.weight, padding=1, groups=self.groups)
        return whole[:, :, ::2, ::2].contiguous(memory_format=torch.channels_last)


def training_set(scratch: Path) -> tuple[Tensor, Tensor]:
    """Return normalised images and labels, from cifar10-train.npz or else from torchvision."""
    arrays = scratch / "cifar10-train.npz"
    if not arrays.exists():
        download = CIFAR10(scratch, train=True, download=True)
        np.savez(arrays, images=download.data, labels=download.targets)
    stored = np.load(arrays)
    pixels = torch.from_numpy(stored["images"]) / 255
    images = (pixels - torch.tensor(CIFAR_MEAN)) / torch.tensor(CIFAR_STD)
    return images, torch.from_numpy(stored["labels"])


def augment(images: Tensor, size: int) -> Tensor:
    """Crop within 4 pixels of the centre and mirror: (n, 32, 32, 3) to (n, 3, size, size)."""
    n = len(images)
    # Reflection, not zeros: the network must not grow used to black borders.
    padded = functional.pad(images.permute(0, 3, 1, 2), [(size - 24) // 2] * 4, mode="reflect")
    rows = torch.randint(9, (n, 1, 1)) + torch.arange(size).view(1, size, 1)
    columns = torch.randint(9, (n, 1, 1)) + torch.arange(size).view(1, 1, size)
    columns = torch.where(torch.rand(n, 1, 1) < 0.5, columns, columns.flip(2))
    crops = padded[torch.arange(n).view(n, 1, 1), :, rows, columns].permute(0, 3, 1, 2)
    return crops.contiguous(memory_format=torch.channels_last)


def main(scratch: Path) -> None:
    torch.manual_seed(0)
    images, labels = training_set(scratch)
    network = build_mobilenet().to(memory_format=torch.channels_last)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2):
            layer.__class__ = SubsampledConvolution

    # Muon wants matrices, so it updates the 1 x 1 convolutions through views of their weights.
    weights = list(network.parameters())
    matrices = {each: each.detach()[:, :, 0, 0] for each in weights if each.shape[2:] == (1, 1)}
    decayed = [each for each in weights if each.ndim > 1 and each not in matrices]
    undecayed = [each for each in weights if each.ndim == 1]
    muon = torch.optim.Muon(
        matrices.values(), LEARNING_RATE, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
    )
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": undecayed, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, LEARNING_RATE, weight_decay=WEIGHT_DECAY, foreach=True)
    parts: dict[str, Any] = {"network": network, "muon": muon, "adam": adam}
    checkpoint, epochs_done = scratch / "mobilenet-checkpoint.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        epochs_done = saved["epochs_done"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    batches, epochs = len(images) // BATCH, len(CROP_SIZES)
    for epoch in range(epochs_done, epochs):
        torch.manual_seed(epoch)  # so that a resumed run sees the same batches
        started, correct = time.process_time(), 0
        order = torch.randperm(len(images))[: batches * BATCH].view(batches, BATCH)
        for number, batch in enumerate(order, start=1):
            elapsed = epoch + number / batches
            for group in muon.param_groups + adam.param_groups:
                group["lr"] = LEARNING_RATE * min(2 * elapsed, 1 - elapsed / epochs)
            with torch.autocast("cpu"):
                logits = network(augment(images[batch], CROP_SIZES[epoch])).float()
            network.zero_grad()
            functional.cross_entropy(logits, labels[batch]).backward()
            for weight, matrix in matrices.items():
                assert weight.grad is not None
                matrix.grad = weight.grad[:, :, 0, 0]
            muon.step()
            adam.step()
            correct += int((logits.argmax(1) == labels[batch]).sum())
        states = {name: part.state_dict() for name, part in parts.items()}
        partial = checkpoint.with_suffix(".partial")
        torch.save({**states, "epochs_done": epoch + 1}, partial)
        partial.replace(checkpoint)
        seconds, accuracy = time.process_time() - started, correct / (batches * BATCH)
        print(f"epoch {epoch + 1}: training accuracy {accuracy:.4f}, {seconds:.0f} CPU seconds")

    WEIGHTS.parent.mkdir(exist_ok=True)
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, WEIGHTS)
    print(f"The final weights are in {WEIGHTS}")


if __name__ == "__main__":
    typer.run(main)
