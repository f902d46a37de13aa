"""One seeded run of each copula experiment, with the lessons' own definitions."""

import time
from collections.abc import Callable
from functools import cache, partial

import pyvinecopulib
import torch
from sklearn.feature_selection import mutual_info_regression
from torch import Tensor

from benchmarks.copulas_official import STEPS, fit_official
from data.recipes.copula_generated import generate_by_every_method
from helpers import reference
from helpers.copulas import datasets, targets
from helpers.copulas.comparison import spotted
from helpers.copulas.estimates import most_informative
from helpers.copulas.mixtures import mixture_copula
from helpers.kit.image_codes import Autoencoder
from tests.copulas.linked_tables import FAMILIES, is_close

SETTINGS: dict[str, Callable[[], targets.Setting]] = {
    "Gaussian": targets.gaussian,
    "toy": targets.toy,
    "mixture": targets.mixture,
}
DIVERGENCES = ("GAN", "KL", "Hellinger")
MOMENTARY = {"steps": 30}
SHORT_RUNS = (100, 150, 200, 300, 450, 700, 1000)  # steps, tried in turn in the race

Numbers = dict[str, float]


@cache
def _score_of(name: str) -> targets.ExactScore:
    return targets.ExactScore(SETTINGS[name]())


def _fit_mixture(u: Tensor) -> targets.LogDensity:
    return mixture_copula(u, reference("normal_scores"))


def _fit_tll(u: Tensor) -> targets.LogDensity:
    controls = pyvinecopulib.FitControlsBicop(family_set=[pyvinecopulib.BicopFamily.tll])
    model = pyvinecopulib.Bicop.from_data(u.double().numpy(), controls=controls)
    return lambda v: torch.tensor(model.pdf(v.double().numpy())).clamp(min=1e-20).log()


def density(name: str, quick: bool) -> Numbers:
    """Fit one setting with each divergence and each peer; on the toy, also race the official code."""
    setting, score = SETTINGS[name](), _score_of(name)
    fit_copula = reference("fit_copula" if name == "Gaussian" else "fit_finely", "05_copulas")
    if name == "mixture":
        fit_copula = partial(fit_copula, steps=reference("FINE_STEPS", "05_copulas") // 3)
    u = reference("pseudo_observations")(setting.sample(10_000))
    official, official_seconds = fit_official(setting, 100 if quick else STEPS)
    numbers = {"official seconds": official_seconds}
    models = {"official": official}

    for label, fit in {"TLL": _fit_tll, "mixture": _fit_mixture}.items():
        started = time.process_time()
        models[label] = fit(u)
        numbers[f"{label} seconds"] = time.process_time() - started
    for divergence in DIVERGENCES:
        started = time.process_time()
        models[divergence] = fit_copula(u, divergence, **(MOMENTARY if quick else {}))
        numbers[f"{divergence} seconds"] = time.process_time() - started
    for label, model in models.items():
        numbers[f"{label} KL"] = score.kl(model)
        numbers[f"{label} mass error"] = abs(score.mass(model) - 1)

    if name == "toy":
        numbers["race"] = float("inf")
        for steps in SHORT_RUNS:
            started = time.process_time()
            critic = fit_copula(u, steps=steps)
            seconds = time.process_time() - started
            if score.kl(critic) <= numbers["official KL"]:
                numbers["race"] = seconds / official_seconds
                break
    return numbers


def toy_fit(quick: bool) -> Numbers:
    """Score lesson 5's two fits of the toy, and the exact copula drawn where the ranks put it."""
    toy, score = targets.toy(), _score_of("toy")
    x = toy.sample(10_000)
    u = reference("pseudo_observations")(x)
    fit = partial(reference("fit_finely", "05_copulas"), **(MOMENTARY if quick else {}))
    critic, mirrored = fit(u), fit(torch.cat([u, 1 - u]))
    return {
        "KL": score.kl(critic),
        "ranks alone": score.kl(toy.as_ranked(x)),
        "mirrored": score.kl(mirrored),
    }


def information(d: int, nats: int, quick: bool) -> Numbers:
    """Return relative errors, in per cent. Through asinh, the critic would see the same ranks."""
    x, y = targets.channel(500 if quick else 20_000, d, targets.snr_for(d, nats))
    three = reference("three_estimates", "06_copulas_in_use")(x, y)
    estimates = {"course": most_informative(three, len(x)).nats, "critic": three[-1].nats}
    if d == 1:
        for label, (a, b) in {"sklearn": (x, y), "sklearn, asinh": (x.asinh(), y.asinh())}.items():
            estimates[label] = float(mutual_info_regression(a, b[:, 0], random_state=0)[0])
    return {label: 100 * abs(value / nats - 1) for label, value in estimates.items()}


def table_information(family: str, rows: int, quick: bool) -> Numbers:
    """Estimate the information in a random table, as the cell for the reader's own data does."""
    x, y, nats = FAMILIES[family](min(rows, 250) if quick else rows)
    estimate = most_informative(reference("three_estimates", "06_copulas_in_use")(x, y), len(x))
    low, high = estimate.interval
    return {
        "error": abs(estimate.nats - nats),
        "close": is_close(estimate.nats, nats),
        "covered": low <= nats and (nats <= high or estimate.is_lower_bound),
    }


def generation(images: str, size: int, quick: bool) -> Numbers:
    model = datasets.autoencoder(images, size)
    if quick:
        model = Autoencoder(model.decoder, model.training[:300], model.held_out[:60])
    codes = generate_by_every_method(model)
    return {name: 100 * spotted(each, model.held_out) for name, each in codes.items()}
