"""What a handout holds of each lesson: the blanks of its own, and what those borrow from others."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from helpers.kit.catalogue import all_exercises, exercises_of
from helpers.kit.paths import PACKAGE
from helpers.kit.references import definitions_of
from helpers.kit.registry import check_modules
from helpers.tools import notebooks
from helpers.tools.building import LessonFiles
from helpers.tools.grading.written import MODEL_ANSWER

# The course's own Colab cell and badge lead to the public copy, with its solutions.
COLAB_SET_UP = re.compile(r"google\.colab|COLAB_")
COLAB_BADGE = re.compile(r"^.*colab\.research\.google\.com.*$", re.MULTILINE)
MARKER = re.compile(r"^ *# (BEGIN|END) SOLUTION.*\n?", re.MULTILINE)

SET_UP = """\
# This is a graded copy: `solution` is switched off, and there are no model answers.
# Use the `helpers` that came with it, even if another copy of the course is installed.
import os
import sys

for folder in [".", "..", *sorted(os.listdir())]:
    if os.path.exists(os.path.join(folder, "solutions", "handout.json")):
        sys.path.insert(0, os.path.abspath(folder))
        break"""


def handout_notebook(lesson: LessonFiles) -> NotebookNode:
    """Return the lesson as it is handed out, made from its solution and never from lessons/."""
    notebook = lesson.lesson()
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = COLAB_BADGE.sub("", MODEL_ANSWER.sub("", cell.source)).strip()
    first_code = notebooks.code_cells(notebook)[0]
    at = notebook.cells.index(first_code)
    replaced = bool(COLAB_SET_UP.search(first_code.source))
    notebook.cells[at : at + replaced] = [new_code_cell(SET_UP)]
    notebook.cells = [cell for cell in notebook.cells if cell.source]
    return notebooks.from_source(notebooks.to_source(notebook), lesson.name)


def lent_code(chosen: list[str]) -> dict[str, dict[str, list[str]]]:
    """Return, by lesson, the least code from outside `chosen` that those lessons need to run."""
    modules = {check_modules()[each.name] for name in chosen for each in exercises_of(name)}
    topics = {module.split(".")[1] for module in modules}
    waiting = [each.source for name in chosen for each in definitions_of(name).statements]
    waiting += [
        path.read_text("utf-8") for topic in topics for path in (PACKAGE / topic).glob("*.py")
    ]
    needed: dict[str, set[str]] = defaultdict(set)
    while waiting:
        for name, lesson in _borrowed_in(waiting.pop()):
            if lesson not in chosen:
                sources = {each.source for each in definitions_of(lesson).needed_for(name)}
                waiting += sources - needed[lesson]
                needed[lesson] |= sources
    lent = {}
    for lesson in sorted(needed):
        kept = [each for each in definitions_of(lesson).statements if each.source in needed[lesson]]
        names = {name for each in kept for name in each.binds}
        lent[lesson] = {
            "exercises": [each.name for each in exercises_of(lesson) if each.name in names],
            "code": [MARKER.sub("", each.source) for each in kept],
        }
    return lent


def _borrowed_in(source: str) -> Iterator[tuple[str, str]]:
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name("reference"), args=[ast.Constant(str(name)), *rest]):
                given = [*rest, *(keyword.value for keyword in node.keywords)]
                yield name, ast.literal_eval(given[0]) if given else all_exercises()[name].lesson
