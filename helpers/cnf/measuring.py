"""Measure what a computation costs in time and in memory."""

import time
import timeit
from collections import Counter
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor


class Stopwatch:
    """Counts the processor time of a `with` block, which other programs do not inflate."""

    seconds: float

    def __enter__(self) -> Self:
        self._started = time.process_time()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.process_time() - self._started


def seconds_for(work: Callable[[], object], repeats: int = 5) -> float:
    """Time something short. The quickest of a few runs is the least disturbed."""
    return min(timeit.repeat(work, number=1, repeat=repeats))


def peak_saved_bytes(work: Callable[[], object]) -> int:
    """Return the most memory that autograd holds for a backward pass at any moment of `work`."""
    holders: Counter[int] = Counter()  # by address, since many operations may save one tensor
    held = peak = 0

    class Saved:
        def __init__(self, tensor: Tensor) -> None:
            nonlocal held, peak
            self.tensor = tensor.detach()  # or an output would keep its own graph alive
            storage = tensor.untyped_storage()
            self.address, self.size = storage.data_ptr(), storage.nbytes()
            held += 0 if holders[self.address] else self.size
            holders[self.address] += 1
            peak = max(peak, held)

        def __del__(self) -> None:
            nonlocal held
            holders[self.address] -= 1
            held -= 0 if holders[self.address] else self.size

    with torch.autograd.graph.saved_tensors_hooks(Saved, lambda saved: saved.tensor):
        work()
    return peak
