"""Run lessons on seeds other than their own, and list each `confirm` that fails.

python benchmarks/claims.py [LESSON ...] [--seeds N]
"""

import contextlib
import io
import os
from typing import Annotated
from unittest import mock

import torch
import typer
from joblib import Parallel, delayed

from benchmarks.report import Report
from helpers.course.catalogue import all_lessons, choose_lessons
from helpers.course.paths import ROOT


def claims_of(lesson: str, seed: int) -> list[tuple[str, bool]]:
    """Run the solution without its checks and explorers. Return each claim, and whether it held."""
    torch.set_num_threads(1)
    claims: list[tuple[str, bool]] = []
    with (
        mock.patch.dict(os.environ, COURSE_SEED=str(seed)),
        mock.patch.multiple(
            "helpers",
            confirm=lambda holds, claim: claims.append((claim, bool(holds))),
            check=mock.Mock(),
            progress=mock.Mock(),
        ),
        mock.patch("helpers.kit.explorer.explore"),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        exec("\n".join(all_lessons()[lesson].code), {"__name__": "__main__"})
    return claims


def main(lessons: Annotated[list[str] | None, typer.Argument()] = None, seeds: int = 10) -> None:
    report, rows, failed = Report(), [], []
    with Parallel(n_jobs=-1, batch_size=1) as parallel:
        for lesson in choose_lessons(lessons or [], ROOT):
            runs = parallel(delayed(claims_of)(lesson.name, seed + 1) for seed in range(seeds))
            rows.append((lesson.name, len(runs[0]), sum(all(x for _, x in run) for run in runs)))
            failed += [
                f"{lesson.name}, seed {seed}: {claim}"
                for seed, run in enumerate(runs, start=1)
                for claim, held in run
                if not held
            ]
    report.table(f"Seeds 1 to {seeds}", ["Lesson", "Claims", "Seeds on which all hold"], rows)
    report.target(not failed, "\n".join(["every claim holds on every seed", *failed]))
    report.finish()


if __name__ == "__main__":
    typer.run(main)
