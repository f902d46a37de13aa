import math

import pytest
import torch
from scipy.special import genlaguerre

from helpers.cnf.grids import Grid
from helpers.cnf.solving import jacobians_along
from helpers.cnf.targets import ISLANDS, ORBITAL, SPIRAL, orbital_diagonal, wave_function


@pytest.mark.parametrize("target", [ORBITAL, ISLANDS, SPIRAL], ids=lambda each: each.name)
def test_density_is_normalised_and_under_its_ceiling(target):
    grid = Grid(1.2 * target.reach, 333)
    density = target.density(grid.points)
    assert grid.mass(density) == pytest.approx(1, abs=1e-3)
    assert 0.95 * target.ceiling < density.max() < target.ceiling


def test_wave_function_is_hydrogens():
    r, angle = torch.linspace(0.5, 35, 30).double(), 0.4
    radial = r**2 * torch.exp(-r / 4) * torch.tensor(genlaguerre(1, 5)(r.numpy() / 2))
    position = r[:, None] * torch.tensor([math.cos(angle), math.sin(angle)]).double()
    torch.testing.assert_close(
        wave_function(position), radial * math.sin(2 * angle) / 6, rtol=1e-5, atol=1e-6
    )


def test_diagonal_peaks_just_under_one():
    assert 0.97 < orbital_diagonal(torch.linspace(0, 3, 1000)[:, None]).max() < 1


def test_histogram_puts_each_point_in_its_own_cell():
    grid = Grid(2.0, 8)
    inside, outside = grid.points[[11]], torch.tensor([[9.0, 0.0]])
    density = grid.histogram(torch.cat([inside, outside]))
    assert density.nonzero().tolist() == [[11]]
    assert grid.mass(density) == pytest.approx(0.5)


def test_disjoint_densities_disagree_completely():
    grid = Grid(2.0, 16)
    first, second = (grid.histogram(grid.points[[cell]]) for cell in (0, -1))
    assert grid.disagreement(first, second) == pytest.approx(1)


def test_jacobians_are_taken_at_the_start_of_each_step():
    matrix = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    found = jacobians_along(lambda t, z: t[:, None] * z @ matrix.T, torch.ones(5, 3, 2))
    want = torch.tensor([0, 0.25, 0.5, 0.75])[:, None, None, None] * matrix
    torch.testing.assert_close(found, want.expand(4, 3, 2, 2))
