"""Measure the copula lessons beside CODINE's official recipe, pyvinecopulib and scikit-learn.

python benchmarks/copulas.py [--quick] [--images MNIST] [--toy-count N]
    [--only density|toy|information|tables|generation]
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from statistics import median
from typing import Any

import torch
import typer
from joblib import Parallel, delayed

from benchmarks import copulas_trials as trials
from benchmarks.report import Report
from helpers.copulas.datasets import LATENT_SIZES, METHODS

SEEDS = 5
NEW_SEEDS = 2000  # the first of those on which nothing was tuned
TABLE_ROWS = (250, 1000, 4000, 20_000)
CHANNELS = [(1, 1), (1, 2), (1, 4), (2, 1), (2, 6), (5, 1), (5, 3), (5, 6)]  # dimensions, nats

BySeed = dict[str, list[float]]


class Part(StrEnum):
    density = "density"
    toy = "toy"
    information = "information"
    tables = "tables"
    generation = "generation"


def _run_seeded(trial: Callable[..., trials.Numbers], seed: int, *arguments: Any) -> trials.Numbers:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    return trial(*arguments)


def run(
    trial: Callable[..., trials.Numbers],
    cases: Sequence[tuple],
    quick: bool,
    repeats: int = SEEDS,
    first: int = 0,
) -> list[BySeed]:
    """Run each case with each seed, in one single-threaded process a core."""
    seeds = range(first, first + (1 if quick else repeats))
    jobs = (delayed(_run_seeded)(trial, seed, *case, quick) for case in cases for seed in seeds)
    results = Parallel(n_jobs=1 if quick else -1, batch_size=1)(jobs)
    groups = [results[start : start + len(seeds)] for start in range(0, len(results), len(seeds))]
    return [{key: [each[key] for each in group] for key in group[0]} for group in groups]


def summary(values: Sequence[float], scale: float = 1) -> str:
    return f"{scale * median(values):.3g} ({scale * max(values):.3g})"


def density(report: Report, quick: bool) -> None:
    cases = [(name,) for name in trials.SETTINGS]
    results = dict(zip(trials.SETTINGS, run(trials.density, cases, quick), strict=True))
    models = [*trials.DIVERGENCES, "official", "TLL", "mixture"]
    header = [
        "Setting",
        *(f"Course, {name}" for name in trials.DIVERGENCES),
        "Official",
        "TLL",
        "Mixture",
    ]
    for title, measure, scale in [
        ("KL from the exact copula, in nats", "KL", 1),
        ("Distance of the mass from 1, in per cent", "mass error", 100),
        ("CPU seconds a fit", "seconds", 1),
    ]:
        rows = [
            [name, *(summary(result[f"{model} {measure}"], scale) for model in models)]
            for name, result in results.items()
        ]
        report.table(f"{title}: median (worst)", header, rows)

    toy = results["toy"]
    report.target(max(toy["GAN KL"]) <= 0.015, f"toy KL at most 0.015: {summary(toy['GAN KL'])}")
    for name, result in results.items():
        for peer in ("official", "TLL"):
            ratios = [pick(result["GAN KL"]) / pick(result[f"{peer} KL"]) for pick in (median, max)]
            shown = f"{ratios[0]:.2f} of its median, {ratios[1]:.2f} of its worst"
            report.target(max(ratios) <= 0.5, f"{name}: at most half the KL of {peer}: {shown}")
    for name in trials.DIVERGENCES:
        errors = [error for result in results.values() for error in result[f"{name} mass error"]]
        report.target(max(errors) <= 0.02, f"{name} mass within 2% of 1: {summary(errors, 100)}%")
    race = toy["race"]
    report.target(max(race) <= 0.1, f"the official toy KL in a tenth of its time: {summary(race)}")


def toy_seeds(report: Report, quick: bool, count: int) -> None:
    (result,) = run(trials.toy_fit, [()], quick, count, NEW_SEEDS)
    kl = result["KL"]
    rows = [(NEW_SEEDS + i, *each) for i, each in enumerate(zip(*result.values(), strict=True))]
    header = ["Seed", "Course", "Exact copula at the ranks", "Course, with mirrored rows"]
    report.table("The toy's KL, in nats", header, rows)
    report.target(max(kl) <= 0.015, f"toy KL at most 0.015 on {len(kl)} new seeds: {summary(kl)}")


def information(report: Report, quick: bool) -> None:
    channels = CHANNELS[::4] if quick else CHANNELS
    results = run(trials.information, channels, quick)
    columns = ("course", "critic", "sklearn", "sklearn, asinh")
    rows = [
        [*channel, *(summary(result[key]) if key in result else "" for key in columns)]
        for channel, result in zip(channels, results, strict=True)
    ]
    header = [
        "Dimensions a side",
        "Nats",
        "Course",
        "Critic alone",
        "scikit-learn",
        "scikit-learn, asinh",
    ]
    report.table("Error of the mutual information, in per cent: median (worst)", header, rows)
    worst = max(max(result["course"] + result["critic"]) for result in results)
    report.target(worst <= 5, f"mutual information within 5% (worst: {worst:.1f}%)")


def tables(report: Report, quick: bool) -> None:
    sizes = TABLE_ROWS[1:2] if quick else TABLE_ROWS
    cases = [(name, n) for name in trials.FAMILIES for n in sizes if (name, n) != ("curved", 250)]
    results = run(trials.table_information, cases, quick, 10, NEW_SEEDS)
    rows = [
        [*case, summary(result["error"]), sum(result["close"]), sum(result["covered"])]
        for case, result in zip(cases, results, strict=True)
    ]
    header = ["Link", "Rows", "Error in nats", "Close enough", "In the interval"]
    report.table("Mutual information of ten random tables each: median (worst)", header, rows)
    misses = sum(not close for result in results for close in result["close"])
    report.target(misses == 0, f"every table within 0.15 nats or 15% ({misses} are not)")


def generation(report: Report, quick: bool, images: str) -> None:
    cases = [(images, size) for size in LATENT_SIZES]
    # The largest size has no target, and its Gibbs sweeps cost as much as the others' together.
    runs = run(trials.generation, cases[:-1], quick) + run(trials.generation, cases[-1:], quick, 1)
    results = dict(zip(LATENT_SIZES, runs, strict=True))
    rows = [
        [size, *(summary(result[name]) for name in METHODS)] for size, result in results.items()
    ]
    title = f"{images} codes spotted by a classifier, in per cent: median (worst); one seed at 50"
    report.table(title, ["Latent size", *METHODS], rows)
    report.target(max(results[5]["CODINE"]) <= 55, "size 5: CODINE spotted at most 55% of the time")
    for size, method in [(10, "CODINE"), (25, "tilted Gaussian")]:
        pairs = zip(results[size][method], results[size]["Gaussian copula"], strict=True)
        beats = all(ours < theirs for ours, theirs in pairs)
        report.target(beats, f"size {size}: {method} beats the Gaussian copula on every seed")


def main(
    quick: bool = False,
    images: str = "Fashion-MNIST",
    only: Part | None = None,
    toy_count: int = 10,
) -> None:
    """With --quick, train for moments on one seed: a test of the script, which misses its targets."""
    torch.set_num_threads(1)
    report = Report()
    if only in (None, Part.density):
        density(report, quick)
    if only in (None, Part.toy):
        toy_seeds(report, quick, toy_count)
    if only in (None, Part.information):
        information(report, quick)
    if only in (None, Part.tables):
        tables(report, quick)
    if only in (None, Part.generation):
        generation(report, quick, images)
    report.finish()


if __name__ == "__main__":
    typer.run(main)
