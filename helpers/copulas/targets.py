"""Distributions whose copula or mutual information is known exactly."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.distributions import (
    Categorical,
    Chi2,
    Independent,
    MixtureSameFamily,
    MultivariateNormal,
    Normal,
)
from torch.special import ndtr

from helpers.kit.errors import BadInput

LogDensity = Callable[[Tensor], Tensor]

TAIL_CORRELATION = 0.6
KENDALL_TAU = 2 / math.pi * math.asin(TAIL_CORRELATION)
CLAYTON_THETA = 2 * KENDALL_TAU / (1 - KENDALL_TAU)


class Setting:
    """A mixture of Gaussians, for which every part of Sklar's theorem can be computed."""

    def __init__(self, name: str, joint: MixtureSameFamily) -> None:
        self.name, self.joint = name, joint
        weights = joint.mixture_distribution.probs.double()
        means = joint.component_distribution.mean.double()
        stds = joint.component_distribution.stddev.double()
        low, high = (means - 7 * stds).amin(0), (means + 7 * stds).amax(0)
        # Each marginal is tabulated once, since the toy has hundreds of components.
        self._x = low + (high - low) * torch.linspace(0, 1, 3000, dtype=torch.float64)[:, None]
        z = (self._x[:, :, None] - means.T) / stds.T
        self._cdf = ndtr(z) @ weights
        self._log_marginals = ((Normal(0, 1).log_prob(z).exp() / stds.T) @ weights).log()

    def sample(self, n: int) -> Tensor:
        components = self.joint.component_distribution
        chosen = self.joint.mixture_distribution.sample((n,))
        if isinstance(components, MultivariateNormal):
            return components.sample((n,))[torch.arange(n), chosen]
        # Drawing from the mixture itself would draw n times from every component.
        return torch.normal(components.mean[chosen], components.stddev[chosen])

    def log_prob(self, x: Tensor) -> Tensor:
        return torch.cat([self.joint.log_prob(rows) for rows in x.split(500)])

    def cdf(self, x: Tensor) -> Tensor:
        """Apply each column's exact distribution function."""
        return _interpolate(x, self._x, self._cdf)

    def log_copula(self, u: Tensor) -> Tensor:
        x = _interpolate(u, self._cdf, self._x)
        return self.log_prob(x) - _interpolate(x, self._x, self._log_marginals).sum(1)

    def as_ranked(self, x: Tensor) -> LogDensity:
        """Return the exact copula, displaced as the ranks of the sample `x` displace its points."""
        percentiles = self.cdf(x).sort(0).values
        ranks = (torch.arange(1, len(x) + 1) / (len(x) + 1))[:, None].expand_as(x)
        return lambda u: self.log_copula(_interpolate(u, ranks, percentiles))


def _interpolate(points: Tensor, inputs: Tensor, outputs: Tensor) -> Tensor:
    columns = [np.interp(*each) for each in zip(points.T, inputs.T, outputs.T, strict=True)]
    return torch.tensor(np.stack(columns, axis=1), dtype=points.dtype)


def gaussian(d: int = 2, snr_db: float = 0.0, rho: float = 0.5) -> Setting:
    """Return y = x + σn, where x is white and neighbouring entries of n have correlation ρ."""
    limit = 1 / (2 * math.cos(math.pi / (d + 1)))
    if abs(rho) >= limit:
        raise BadInput(f"In {d} dimensions no noise has ρ = {rho}: keep |ρ| under {limit:.3f}.")
    beside = torch.diag(torch.full((d - 1,), float(rho)), 1)
    covariance = torch.eye(d) + 10 ** (-snr_db / 10) * (torch.eye(d) + beside + beside.T)
    component = MultivariateNormal(torch.zeros(1, d), covariance)
    return Setting("Gaussian", MixtureSameFamily(Categorical(torch.ones(1)), component))


@cache
def toy() -> Setting:
    """Return (sin t, t cos t) plus noise of width 0.1, for a standard normal t on a fine grid."""
    t = torch.linspace(-4.8, 4.8, 480)
    components = Independent(Normal(torch.stack([t.sin(), t * t.cos()], dim=1), 0.1), 1)
    return Setting("toy", MixtureSameFamily(Categorical(logits=-t.square() / 2), components))


@cache
def mixture() -> Setting:
    means = torch.tensor([[0.0, 0.0], [-2.0, -2.0], [1.0, -3.0]])
    stds = torch.tensor([[0.1], [1.0], [0.25]]).sqrt()
    components = Independent(Normal(means, stds), 1)
    return Setting("mixture", MixtureSameFamily(Categorical(torch.ones(3)), components))


def cell_centres(cells: int) -> Tensor:
    """Return the centres of a grid on the unit square, shape (cells², 2); u₂ varies fastest."""
    centres = (torch.arange(cells) + 0.5) / cells
    return torch.cartesian_prod(centres, centres)


class ExactScore:
    """Scores estimates of a two-dimensional copula by quadrature, so without sampling noise."""

    def __init__(self, setting: Setting) -> None:
        # A grid in normal scores is fine in the corners, where copula densities are steep.
        edges = torch.linspace(-4.5, 4.5, 226, dtype=torch.float64)
        centres, widths = ndtr((edges[1:] + edges[:-1]) / 2), ndtr(edges).diff()
        self._nodes = torch.cartesian_prod(centres, centres).float()
        self._areas = torch.outer(widths, widths).flatten()
        self._exact = setting.log_copula(self._nodes).double()

    @torch.no_grad()
    def mass(self, log_copula: LogDensity) -> float:
        """Integrate the estimate over the square."""
        return float(log_copula(self._nodes).double().exp() @ self._areas)

    @torch.no_grad()
    def kl(self, log_copula: LogDensity) -> float:
        """Return KL(exact ‖ estimate), with the estimate first scaled to a mass of 1."""
        estimate = log_copula(self._nodes).double()
        estimate = estimate - (estimate + self._areas.log()).logsumexp(0)
        weights = self._exact.exp() * self._areas
        return float(weights @ (self._exact - estimate) / weights.sum())


def tail_examples(n: int) -> dict[str, Tensor]:
    """Return draws from three copulas that have the same Kendall's τ and different tails."""
    matrix = torch.tensor([[1.0, TAIL_CORRELATION], [TAIL_CORRELATION, 1.0]])
    normal = MultivariateNormal(torch.zeros(2), matrix)
    student = normal.sample((n,)) / (Chi2(3.0).sample((n, 1)) / 3).sqrt()
    # Marshall and Olkin's construction: one random scale shared by two exponentials.
    scale = torch.distributions.Gamma(1 / CLAYTON_THETA, 1.0).sample((n, 1))
    clayton = scale / torch.empty(n, 2).exponential_()
    return {"Gaussian": normal.sample((n,)), "Student t": student, "Clayton": clayton}


def clayton_tail_share(q: float) -> float:
    """Return P(u₂ ≤ q | u₁ ≤ q) for the Clayton copula of `tail_examples`."""
    return (2 - q**CLAYTON_THETA) ** (-1 / CLAYTON_THETA)


def uncorrelated_shapes(n: int) -> dict[str, Tensor]:
    """Return four pairs of variables whose Pearson correlation is zero, by symmetry."""
    x, angle = 2 * torch.rand(n) - 1, 2 * math.pi * torch.rand(n)
    shapes = {
        "independent": (x, 2 * torch.rand(n) - 1),
        "parabola": (x, 2 * x.square() - 1),
        "ring": (angle.cos(), angle.sin()),
        "cross": (x, x * torch.randn(n).sign()),
    }
    return {name: torch.stack(pair, 1) + 0.1 * torch.randn(n, 2) for name, pair in shapes.items()}


def channel(n: int, d: int, snr_db: float) -> tuple[Tensor, Tensor]:
    """Return n inputs x and outputs y = x + σ · noise of the Gaussian channel, each (n, d)."""
    # In single precision, neighbouring values would round to ties once they are transformed.
    x, noise = torch.randn(2, n, d, dtype=torch.float64)
    return x, x + 10 ** (-snr_db / 20) * noise


def correlated_channel(n: int, d: int, snr_db: float) -> tuple[Tensor, Tensor, float]:
    """Return x, y and their mutual information, for signals correlated 0.5 with each other."""
    identity = torch.eye(d, dtype=torch.float64)
    correlation = (identity + 1) / 2
    white, noisy = channel(n, d, snr_db)
    x = white @ torch.linalg.cholesky(correlation).T
    return x, x + noisy - white, float((identity + 10 ** (snr_db / 10) * correlation).logdet()) / 2


def switched_channel(n: int, d: int, snr_db: float) -> tuple[Tensor, Tensor, float]:
    """Add a column to x whose sign multiplies y. By symmetry h(y) and h(y | x) stay as they were."""
    x, y, nats = correlated_channel(n, d, snr_db)
    switch = torch.randn(n, 1, dtype=x.dtype)
    return torch.cat([x, switch], dim=1), y * switch.sign(), nats


def channel_information(d: int, snr_db: float) -> float:
    return d / 2 * math.log1p(10 ** (snr_db / 10))


def snr_for(d: int, nats: float) -> float:
    """Return the SNR in decibels at which the channel carries `nats`."""
    return 10 * math.log10(math.expm1(2 * nats / d))
