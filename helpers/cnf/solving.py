"""The types that flows are written in, and bookkeeping around an ODE solver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import torch
from torch import Tensor

from helpers.kit.errors import Diverged

# The right-hand side of an ODE: (time, state) to the state's rate of change.
Field: TypeAlias = Callable[[Tensor, Tensor], Tensor]
# (field, first state, times) to the states at those times, stacked, as `torchdiffeq.odeint` does.
Solver: TypeAlias = Callable[[Field, Tensor, Tensor], Tensor]

_TOO_ROUGH = (
    "Loosen the tolerance, or train again with a lower learning rate for a smoother field. If the "
    "field uses random numbers, draw them once, before the solve."
)
_NOT_FINITE = "Look for NaN in the data and the weights; if training diverged, build a new field."
# torchdiffeq reports a failure by an assertion that starts with one of these.
_ADVICE = {
    "underflow in dt nan": f"The solver met a NaN. {_NOT_FINITE}",
    "underflow in dt": f"The solver's step shrank to nothing. {_NOT_FINITE} Otherwise the path "
    "runs off to infinity: integrate over a shorter time, or train with a lower learning rate.",
    "max_num_steps exceeded": f"The solver needs too many steps. {_TOO_ROUGH}",
    "non-finite values in state": f"The solver's state is NaN or infinite. {_NOT_FINITE}",
}


@contextmanager
def solver_advice() -> Iterator[None]:
    """Turn a failure of torchdiffeq into a short message that says what to change."""
    try:
        yield
    except AssertionError as error:
        for start, advice in _ADVICE.items():
            if str(error).startswith(start):
                raise Diverged(advice) from None
        raise


class Counted:
    """A field that counts how often it is evaluated."""

    def __init__(self, field: Field) -> None:
        self.field, self.evaluations = field, 0

    def __call__(self, t: Tensor, state: Tensor) -> Tensor:
        self.evaluations += 1
        return self.field(t, state)


def jacobians_along(velocity: Field, path: Tensor) -> Tensor:
    """Return ∂velocity/∂z at the start of each equal step from t = 0 to 1: (steps, n, d, d)."""
    steps, n, d = len(path) - 1, *path.shape[1:]
    times = (torch.arange(steps) / steps).repeat_interleave(n)
    points = path[:-1].flatten(0, 1)
    rows = torch.autograd.functional.jacobian(lambda z: velocity(times, z).sum(0), points)
    return rows.transpose(0, 1).reshape(steps, n, d, d)
