"""Lay small images out as one picture, which draws far faster than a panel for each."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgb

GAP = 2


def framed(images: np.ndarray, colour: str) -> np.ndarray:
    """Put a coloured frame round each of (n, height, width, 3) bytes."""
    n, height, width, _ = images.shape
    result = np.full((n, height + 4, width + 4, 3), 255 * np.array(to_rgb(colour))).astype(np.uint8)
    result[:, 2:-2, 2:-2] = images
    return result


def mosaic(groups: Sequence[np.ndarray], columns: int, rows_each: int = 1) -> np.ndarray:
    """Give each group of images `rows_each` rows on white, filled from the left."""
    height, width = groups[0].shape[1:3]
    shape = (len(groups), rows_each * columns, height + GAP, width + GAP, 3)
    cells = np.full(shape, 255, np.uint8)
    for places, group in zip(cells, groups, strict=True):
        places[: len(group), :height, :width] = group
    grid = cells.reshape(-1, columns, *shape[2:]).swapaxes(1, 2)
    return grid.reshape(-1, columns * (width + GAP), 3)
