"""Print a benchmark's tables and targets, and exit with 1 if a target is missed."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

import torch


class Report:
    def __init__(self) -> None:
        self.missed = 0
        print(
            f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
            f"torch {torch.__version__} with {torch.get_num_threads()} thread(s)",
            flush=True,
        )

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a Markdown table, ready for docs/measurements.md."""
        print(f"\n{title}\n\n| {' | '.join(header)} |\n|:--{'|--:' * (len(header) - 1)}|")
        for row in rows:
            cells = [_number(each) if isinstance(each, float) else str(each) for each in row]
            print(f"| {' | '.join(cells)} |")
        print(flush=True)

    def target(self, met: object, statement: str) -> None:
        self.missed += not met
        print(f"{'met   ' if met else 'MISSED'} {statement}", flush=True)

    def finish(self) -> NoReturn:
        sys.exit(1 if self.missed else 0)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
