"""What is known exactly about the funnel: y ~ N(0, 1.35²), and x given y has deviation e^y."""

import math

import torch
from torch import Tensor
from torch.distributions import Normal

SIGMA = 1.35
LEAST_KL = 0.5 * math.log(1 + 2 * SIGMA**2)


def log_prob(z: Tensor) -> Tensor:
    """Return the log-density by `torch.distributions`, for checks and the opening picture."""
    x, y = z.unbind(1)
    return Normal(y.new_zeros(()), SIGMA).log_prob(y) + Normal(0, y.exp()).log_prob(x)


def sample(n: int) -> Tensor:
    y = SIGMA * torch.randn(n)
    return torch.stack([y.exp() * torch.randn(n), y], dim=1)


def kl_along(mean: Tensor, log_std: Tensor) -> Tensor:
    """Return KL(q ‖ funnel) for diagonal Gaussians whose parameters have shape (..., 2)."""
    mean_x, mean_y = mean.double().unbind(-1)
    variance_x, variance_y = (2 * log_std.double()).exp().unbind(-1)
    neck = (variance_x + mean_x**2) * (2 * variance_y - 2 * mean_y).exp() / 2
    height = (mean_y**2 + variance_y) / (2 * SIGMA**2)
    return mean_y + neck + height + math.log(SIGMA) - log_std.sum(-1) - 1


def kl(mean: Tensor, log_std: Tensor) -> float:
    return kl_along(mean, log_std).item()


def best_gaussian() -> tuple[Tensor, Tensor]:
    """Return the mean and log std that reach LEAST_KL."""
    variance_y = SIGMA**2 / (1 + 2 * SIGMA**2)
    return torch.zeros(2), torch.tensor([-variance_y, 0.5 * math.log(variance_y)])
