"""Fit the funnel with the lesson's `fit_gaussian` and with Pyro, to the same accuracy.

Pyro gets the lesson's optimiser, schedule and starting point, vectorised particles and no argument
validation. It is then timed on the fastest of several budgets that is accurate on every seed.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyro
import torch
from pyro.distributions import Normal
from pyro.infer import Trace_ELBO
from pyro.infer.autoguide import AutoNormal, init_to_value
from torch import Tensor

from benchmarks.report import Report
from helpers import reference
from helpers.advi import funnel

SEEDS, TOLERANCE, LEAST_RATIO = range(20), 0.001, 4
PYRO_BUDGETS = [(steps, n) for steps in (15, 20, 25, 40) for n in (2048, 8192, 32768)]


class Result(NamedTuple):
    recipe: str
    accurate_seeds: int
    median_gap: float
    worst_gap: float
    milliseconds: float


def pyro_model() -> None:
    y = pyro.sample("y", Normal(0.0, funnel.SIGMA))
    pyro.sample("x", Normal(0.0, y.exp()))


def fit_with_pyro(steps: int, particles: int) -> tuple[Tensor, Tensor]:
    pyro.clear_param_store()
    start = init_to_value(values={"x": torch.tensor(0.0), "y": torch.tensor(0.0)})
    guide = AutoNormal(pyro_model, init_loc_fn=start, init_scale=0.37)
    # Pyro's scales go through a softplus. Ours go through exp, which gets there in fewer steps.
    guide.scale_constraint = torch.distributions.constraints.positive  # type: ignore[assignment]
    guide()
    loss = Trace_ELBO(particles, max_plate_nesting=0, vectorize_particles=True)
    # One fused optimiser for all parameters: faster than pyro.optim, which keeps one for each.
    optimizer = torch.optim.Adam(
        guide.parameters(), 0.25, betas=(0.5, steps / (steps + 16)), fused=True
    )
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.25 * (1 - step / steps) ** 2
        optimizer.zero_grad()
        loss.differentiable_loss(pyro_model, guide).backward()
        optimizer.step()
    mean, std = (torch.stack([each.x, each.y]).detach() for each in (guide.locs, guide.scales))
    return mean, std.log()


def measure(recipe: str, fit: Callable[[], tuple[Tensor, Tensor]]) -> Result:
    fit()  # the first call pays for imports
    gaps, seconds = [], []
    for seed in SEEDS:
        torch.manual_seed(seed)
        started = time.perf_counter()
        mean, log_std = fit()
        seconds.append(time.perf_counter() - started)
        gaps.append(funnel.kl(mean, log_std) - funnel.LEAST_KL)
    accurate = sum(gap <= TOLERANCE for gap in gaps)
    return Result(
        recipe, accurate, statistics.median(gaps), max(gaps), 1000 * statistics.median(seconds)
    )


def main() -> None:
    report = Report()
    pyro.enable_validation(False)
    fit = partial(reference("fit_gaussian", "01_advi"), reference("funnel_log_density"), d=2)
    ours = measure("The lesson: 25 steps, 2,048 Sobol points", fit)
    peers = [
        measure(f"Pyro: {steps} steps, {n:,} particles", partial(fit_with_pyro, steps, n))
        for steps, n in PYRO_BUDGETS
    ]
    header = ["Recipe", f"Seeds within {TOLERANCE}", "Median gap", "Worst gap", "Time (ms)"]
    report.table("KL above the funnel's optimum, in nats", header, [ours, *peers])

    report.target(ours.accurate_seeds == len(SEEDS), f"within {TOLERANCE} nats on every seed")
    accurate = [peer.milliseconds for peer in peers if peer.accurate_seeds == len(SEEDS)]
    ratio = min(accurate, default=max(peer.milliseconds for peer in peers)) / ours.milliseconds
    bound = "" if accurate else "at least "
    report.target(ratio >= LEAST_RATIO, f"{LEAST_RATIO}x as fast as Pyro ({bound}{ratio:.1f}x)")
    report.finish()


if __name__ == "__main__":
    main()
