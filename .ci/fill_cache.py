"""Fill the image cache from a local copy of the image sets, for a machine with no network.

python .ci/fill_cache.py FOLDER

FOLDER holds CIFAR as lossless mosaics of 100 x 100 images (`SPLIT.N.webp`, `SPLIT.labels.txt`)
and Tiny ImageNet's test images under their official paths (`tiny-imagenet-200-test.zip`).
"""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from helpers.kit import image_sets
from helpers.kit.downloads import cache_folder


def tiles(folder: Path, split: str) -> np.ndarray:
    mosaics = [Image.open(path).convert("RGB") for path in sorted(folder.glob(f"{split}.*.webp"))]
    return np.stack(mosaics).reshape(-1, 100, 32, 100, 32, 3).swapaxes(2, 3).reshape(-1, 32, 32, 3)


def read(folder: Path, name: str) -> image_sets.Arrays:
    if name == "tiny-imagenet":
        return image_sets.read_tiny_imagenet(folder / "tiny-imagenet-200-test.zip")
    labels = np.loadtxt(folder / f"{name}-test.labels.txt", dtype=np.int64)
    training = tiles(folder, "cifar10-train") if name == "cifar10" else None
    return image_sets.cifar_arrays(tiles(folder, f"{name}-test"), labels, training)


def main(folder: Path) -> None:
    if not folder.is_dir():
        raise typer.BadParameter(f"{folder} is not a folder.")
    for name in image_sets.IMAGE_SETS:
        if not image_sets.is_cached(name):
            image_sets.store(name, read(folder, name))
    print(f"The images are in {cache_folder()}")


if __name__ == "__main__":
    typer.run(main)
