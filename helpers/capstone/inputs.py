"""Accept the rows that a reader wants judged, or say what is wrong with them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from helpers.kit.errors import BadInput


def as_new_rows(data: Any, columns: int) -> Tensor:
    """Return `(rows, columns)`. Unlike a table to fit, it may be one row, or constant."""
    cells = data.detach().cpu().numpy() if isinstance(data, Tensor) else data
    try:
        rows = torch.tensor(np.array(cells, dtype=np.float64, ndmin=2)).float()
    except (TypeError, ValueError):
        raise BadInput("The new rows must hold only numbers, and be of equal length.") from None
    if rows.shape[1:] != (columns,) or len(rows) == 0:
        raise BadInput(
            f"The new rows have shape {tuple(rows.shape)}. Give one or more rows with the same "
            f"{columns} columns as the familiar ones."
        )
    if bad := (~rows.isfinite()).any(1).nonzero().flatten().tolist():
        raise BadInput(f"New row {bad[0]} holds NaN or infinity. Drop or fill it.")
    return rows
