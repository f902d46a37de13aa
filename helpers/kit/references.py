"""The reference solutions, for later lessons, benchmarks and tests."""

from functools import cache
from typing import Any

from helpers.kit.catalogue import all_exercises, lesson_cells
from helpers.kit.errors import BadInput
from helpers.kit.loader import Definitions


@cache
def definitions_of(lesson: str) -> Definitions:
    return Definitions(cell.text for cell in lesson_cells(lesson) if cell.is_code)


@cache
def _namespace_of(lesson: str) -> dict[str, Any]:
    return {}


def reference(name: str, lesson: str | None = None) -> Any:
    """Return an exercise's reference solution, or any other definition or constant of `lesson`."""
    if lesson is None:
        if name not in all_exercises():
            raise BadInput(f"No exercise is called `{name}`. For other definitions, name a lesson.")
        lesson = all_exercises()[name].lesson
    namespace = _namespace_of(lesson)
    return namespace[name] if name in namespace else definitions_of(lesson).load(name, namespace)


def is_borrowed(answer: object, exercise_name: str) -> bool:
    """Tell whether `answer` came from `reference`."""
    return _namespace_of(all_exercises()[exercise_name].lesson).get(exercise_name) is answer
