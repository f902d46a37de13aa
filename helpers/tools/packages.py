"""Which of the course's dependencies some code needs, read from its imports."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata

from helpers.course.catalogue import all_lessons
from helpers.course.paths import PACKAGE
from helpers.exercises.discovery import check_modules

COURSE = "densities-and-doubt"
# Any other package is named after its module, perhaps with a suffix as in `pyro-ppl`.
MODULE_OF = {"ipython": "IPython", "pillow": "PIL", "pyyaml": "yaml", "scikit-learn": "sklearn"}
GRADER = PACKAGE / "tools/grading"


def name_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def provides(requirement: str, module: str) -> bool:
    name = name_in(requirement)
    return f"{MODULE_OF.get(name, name)}_".replace("-", "_").startswith(f"{module}_")


def for_every_lesson(requirements: Iterable[str]) -> list[str]:
    """Return the requirements that the checks or the grader import."""
    return _providing(_imported_for_every_lesson(), requirements)


def only_for(lesson: str, requirements: Iterable[str]) -> list[str]:
    """Return the further ones that a lesson imports, itself or through `helpers`."""
    imported = imported_by("\n".join(all_lessons()[lesson].code))
    return _providing(imported - _imported_for_every_lesson(), requirements)


def needed_by(lessons: Iterable[str]) -> list[str]:
    """Return the installed course's requirements for running and grading these lessons."""
    ours = [each for each in metadata.requires(COURSE) or [] if "extra ==" not in each]
    further = [each for lesson in lessons for each in only_for(lesson, ours)]
    return sorted({*for_every_lesson(ours), *further})


def imported_by(source: str) -> set[str]:
    """Return the top-level modules that some code may import, following it through `helpers`."""
    waiting, seen = list(_imports_in(source)), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += _imports_of_ours(name)
    return {name.partition(".")[0] for name in seen}


def _providing(modules: set[str], requirements: Iterable[str]) -> list[str]:
    return [each for each in requirements if any(provides(each, module) for module in modules)]


@cache
def _imported_for_every_lesson() -> set[str]:
    sources = [path.read_text("utf-8") for path in GRADER.rglob("*.py")]
    modules = {"helpers", *check_modules().values()}
    return imported_by("\n".join([*sources, *(f"import {each}" for each in modules)]))


@cache
def _imports_of_ours(module: str) -> list[str]:
    top, *parts = module.split(".")
    place = PACKAGE.joinpath(*parts)
    path = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
    return list(_imports_in(path.read_text("utf-8"))) if top == "helpers" and path.is_file() else []


def _imports_in(source: str) -> Iterator[str]:
    waiting: list[ast.AST] = [ast.parse(source)]
    while waiting:
        match node := waiting.pop():
            case ast.Import(names=names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module=str(module), names=names):
                yield from (module, *(f"{module}.{each.name}" for each in names))
        waiting += [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
