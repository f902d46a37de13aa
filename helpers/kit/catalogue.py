"""The lessons and their exercises, read from the headings and checks in `solutions/`."""

import re
from dataclasses import dataclass
from functools import cache

from helpers.kit.cells import Cell, split_cells
from helpers.kit.paths import SOLUTIONS

EXERCISE_HEADING = re.compile(r"### Exercise (\d+\.\d+): (.+) \((\d+) minutes\)")
CHECK_CALL = re.compile(r"^check\((\w+)\)$", re.MULTILINE)


@dataclass(frozen=True)
class Exercise:
    name: str
    lesson: str
    number: str
    title: str
    minutes: int
    core: bool  # False under a "## Going further" heading


def lesson_names() -> list[str]:
    return sorted(path.stem for path in SOLUTIONS.glob("[0-9]*.py"))


def lesson_cells(lesson: str) -> list[Cell]:
    return split_cells((SOLUTIONS / f"{lesson}.py").read_text(encoding="utf-8"))


def exercises_of(lesson: str) -> list[Exercise]:
    """Pair each exercise heading with the first `check(name)` after it."""
    found, heading, core = [], None, True
    for cell in lesson_cells(lesson):
        if not cell.is_code:
            for line in cell.text.splitlines():
                if line.startswith("## "):
                    core = not line.startswith("## Going further")
                heading = EXERCISE_HEADING.fullmatch(line) or heading
        elif heading and (call := CHECK_CALL.search(cell.text)):
            found.append(Exercise(call[1], lesson, heading[1], heading[2], int(heading[3]), core))
            heading = None
    return found


@cache
def all_exercises() -> dict[str, Exercise]:
    """Return every exercise by name, in the order of the course."""
    return {each.name: each for lesson in lesson_names() for each in exercises_of(lesson)}
