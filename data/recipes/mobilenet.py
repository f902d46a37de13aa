"""Train the CIFAR-10 MobileNetV2 from scratch on a CPU. Run it again to resume.

python data/recipes/mobilenet.py SCRATCH_FOLDER
"""

import time
from pathlib import Path

import numpy as np
import torch
import typer
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torchvision.datasets import CIFAR10

from helpers.odin.mobilenet import CIFAR_MEAN, CIFAR_STD, build_mobilenet

WEIGHTS = Path(__file__).parents[1] / "odin" / "mobilenet.safetensors"
EPOCHS = 40
BATCH = 128


class Float32Convolution(nn.Conv2d):
    """Opts out of autocast: a strided depthwise gradient is ten times slower in bfloat16."""

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).bfloat16()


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


def augment(images: Tensor) -> Tensor:
    """Shift by up to 4 pixels and mirror at random: (n, 32, 32, 3) to (n, 3, 32, 32)."""
    n = len(images)
    # Reflection, not zeros: the network must not grow used to black borders.
    padded = functional.pad(images.permute(0, 3, 1, 2), (4, 4, 4, 4), mode="reflect")
    rows = torch.randint(9, (n, 1, 1)) + torch.arange(32).view(1, 32, 1)
    columns = torch.randint(9, (n, 1, 1)) + torch.arange(32).view(1, 1, 32)
    columns = torch.where(torch.rand(n, 1, 1) < 0.5, columns, columns.flip(2))
    crops = padded[torch.arange(n).view(n, 1, 1), :, rows, columns].permute(0, 3, 1, 2)
    return crops.contiguous(memory_format=torch.channels_last)


def main(scratch: Path) -> None:
    torch.manual_seed(0)
    images, labels = training_set(scratch)
    network = build_mobilenet().to(memory_format=torch.channels_last)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.stride == (2, 2):
            layer.__class__ = Float32Convolution
    batches = len(images) // BATCH
    optimizer = torch.optim.SGD(
        network.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4, nesterov=True, foreach=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer,
        max_lr=0.1,
        total_steps=EPOCHS * batches,
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    parts = {"network": network, "optimizer": optimizer, "schedule": schedule}
    checkpoint = scratch / "mobilenet-checkpoint.pt"
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    compiled = torch.compile(network)
    for epoch in range(schedule.last_epoch // batches, EPOCHS):
        torch.manual_seed(epoch)  # so that a resumed run sees the same batches
        started, correct = time.process_time(), 0
        for batch in torch.randperm(len(images))[: batches * BATCH].view(batches, BATCH):
            with torch.autocast("cpu"):
                logits = compiled(augment(images[batch])).float()
            optimizer.zero_grad()
            functional.cross_entropy(logits, labels[batch]).backward()
            optimizer.step()
            schedule.step()
            correct += int((logits.argmax(1) == labels[batch]).sum())
        partial = checkpoint.with_suffix(".partial")
        torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
        partial.replace(checkpoint)
        seconds, accuracy = time.process_time() - started, correct / (batches * BATCH)
        print(f"epoch {epoch + 1}: training accuracy {accuracy:.4f}, {seconds:.0f} CPU seconds")

    WEIGHTS.parent.mkdir(exist_ok=True)
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, WEIGHTS)


if __name__ == "__main__":
    typer.run(main)
