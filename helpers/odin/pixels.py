"""Between stored pixels and the normalised tensors that a classifier takes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def normalise(pixels: np.ndarray, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    """Turn bytes, (n, height, width) or (n, height, width, 3), into (n, channels, height, width)."""
    images = torch.tensor(pixels, dtype=torch.float32).view(*pixels.shape[:3], len(mean))
    return images.div_(255).sub_(torch.tensor(mean)).div_(torch.tensor(std)).permute(0, 3, 1, 2)


def viewable(images: Tensor, mean: Sequence[float], std: Sequence[float]) -> np.ndarray:
    """Undo `normalise`, for display: RGB bytes of shape (n, height, width, 3)."""
    pixels = images.detach().cpu().permute(0, 2, 3, 1) * torch.tensor(std) + torch.tensor(mean)
    return (255 * pixels.clamp(0, 1)).round().byte().expand(-1, -1, -1, 3).numpy()
