"""Mixtures of Gaussians, fitted by scikit-learn: the simple rival of both lessons' networks."""

import math
from collections.abc import Callable

import torch
from sklearn.mixture import GaussianMixture
from torch import Tensor
from torch.distributions import Normal

from helpers.copulas.targets import LogDensity
from helpers.kit.generators import mixture_sample as mixture_sample
from helpers.kit.randomness import sklearn_seed

SIZES = (1, 2, 4, 8, 16, 32)
ROWS_A_PARAMETER = 12  # held-out days share spells of weather with the rest, and flatter big fits
HOPELESS = 8  # stop once this many times the bumps have brought no gain
# At its default tolerance, scikit-learn stops after a few rounds.
THOROUGH = {"reg_covar": 1e-3, "tol": 1e-4, "max_iter": 1000}


def mixture_copula(u: Tensor, normal_scores: Callable[[Tensor], Tensor]) -> LogDensity:
    """Fit a mixture to the normal scores of `u`. Return its log-density on the cube."""
    z = normal_scores(u.double())
    best = _sized_on_held_out(z).fit(z)

    def log_density(v: Tensor) -> Tensor:
        scores = normal_scores(v.double())
        joint = torch.tensor(best.score_samples(scores))
        return (joint - Normal(0.0, 1.0).log_prob(scores).sum(1)).to(v.dtype)

    return log_density


def _sized_on_held_out(z: Tensor) -> GaussianMixture:
    """BIC keeps too few bumps for a long table, and AIC too many for a short one."""
    held_out, training = z[torch.randperm(len(z))].tensor_split([len(z) // 4])
    scores: dict[GaussianMixture, float] = {}
    most = len(z) / (ROWS_A_PARAMETER * math.comb(z.shape[1] + 2, 2))
    for size in [each for each in SIZES if each <= max(most, 1)]:
        fit = GaussianMixture(size, warm_start=True, random_state=sklearn_seed(), **THOROUGH)
        scores[fit] = fit.fit(training).score(held_out)
        best = max(scores, key=scores.__getitem__)
        if size >= HOPELESS * best.n_components:
            break
    return best
