import math

import numpy as np
import pytest
import torch

from helpers.capstone.inputs import as_new_rows
from helpers.kit.errors import BadInput


@pytest.mark.parametrize(
    "data", [[1, 2], [[1, 2]], np.array([[1, 2]]), torch.tensor([[1.0, 2.0]], requires_grad=True)]
)
def test_one_row_is_enough(data):
    torch.testing.assert_close(as_new_rows(data, 2), torch.tensor([[1.0, 2.0]]))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[1, 2, 3]], "same 2 columns"),
        (np.zeros((0, 2)), "one or more rows"),
        ([[1, 2], [3]], "equal length"),
        ([[1, "wet"]], "only numbers"),
        ([[1, 2], [3, math.nan]], "New row 1 holds NaN"),
        ([[1e300, 2]], "New row 0 holds NaN or infinity"),
    ],
)
def test_bad_rows_are_named(data, message):
    with pytest.raises(BadInput, match=message):
        as_new_rows(data, 2)
