"""Many strokes as one line, which draws far faster than an artist for each."""

import torch
from torch import Tensor


def broken_line(strokes: Tensor) -> Tensor:
    """Join (strokes, points, 2) into a row of x and a row of y, with NaN between the strokes."""
    gaps = torch.full_like(strokes[:, :1], torch.nan)
    return torch.cat([strokes, gaps], dim=1).flatten(0, 1).T
