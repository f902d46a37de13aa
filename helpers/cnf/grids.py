"""A square of cells in the plane, on which densities are drawn and integrated."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Grid:
    """`side` by `side` cells that cover the square from `-reach` to `reach`."""

    reach: float
    side: int

    @property
    def spacing(self) -> float:
        return 2 * self.reach / self.side

    @cached_property
    def points(self) -> Tensor:
        """The centres of the cells, (side², 2). The second coordinate changes fastest."""
        ticks = (torch.arange(self.side) + 0.5) * self.spacing - self.reach
        return torch.cartesian_prod(ticks, ticks)

    def mass(self, density: Tensor) -> float:
        """Integrate a density that is given at `points`."""
        return density.sum().item() * self.spacing**2

    def histogram(self, samples: Tensor) -> Tensor:
        """Estimate the density at `points` by counting samples. Those outside are lost mass."""
        limits = [-self.reach, self.reach] * 2
        counts = torch.histogramdd(samples.detach(), bins=[self.side] * 2, range=limits).hist
        return counts.flatten() / (len(samples) * self.spacing**2)

    def disagreement(self, first: Tensor, second: Tensor, block: int = 8) -> float:
        """Return the total variation between two densities, over squares of `block`² cells."""
        difference = (first - second).view(1, self.side, self.side)
        return self.mass(torch.nn.functional.avg_pool2d(difference, block).abs()) * block**2 / 2


def mesh_lines(reach: float, lines: int = 13, points: int = 60) -> Tensor:
    """Return graph paper for a flow to bend: points along its lines, (2 * lines, points, 2)."""
    across, along = torch.linspace(-reach, reach, lines), torch.linspace(-reach, reach, points)
    upright = torch.cartesian_prod(across, along).view(lines, points, 2)
    return torch.cat([upright, upright.flip(2)])
