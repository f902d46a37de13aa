"""Tell from its contents which lesson a file is, and whether an exercise in it is today's."""

import ast
import re
from collections import Counter

from helpers.kit.catalogue import all_exercises, lesson_cells, lesson_names
from helpers.kit.loader import DEFINITIONS
from helpers.tools.grading.pieces import Piece
from helpers.tools.grading.reading import Document

CHECKED_NAME = re.compile(r"check\((\w+)\)")
TITLE_VOTES = 3


def lessons_in(document: Document, pieces: list[Piece]) -> list[str]:
    """Return the lesson that the file most resembles, then any other that it holds much of."""
    defined = {name for each in pieces if each.defines_code for name in each.binds}
    checked = {match[1] for each in pieces if (match := CHECKED_NAME.fullmatch(each.source))}
    exercises = all_exercises()
    votes = Counter(exercises[name].lesson for name in [*defined, *checked] if name in exercises)
    lines = {line.strip() for cell in document.cells for line in cell.text.splitlines()}
    titled = [lesson for lesson in lesson_names() if _title(lesson) in lines]
    votes.update(dict.fromkeys(titled, TITLE_VOTES))
    # Weak evidence: a student may have pasted one lesson over another.
    votes.update(lesson for lesson in lesson_names() if lesson == document.lesson_in_metadata)
    ranked = sorted(votes, key=lambda lesson: (-votes[lesson], lesson))
    return ranked[:1] + [lesson for lesson in ranked[1:] if votes[lesson] > TITLE_VOTES]


def _title(lesson: str) -> str:
    return next(cell.text for cell in lesson_cells(lesson) if not cell.is_code).splitlines()[0]


def has_changed(answer: Piece, original: Piece, passed: bool) -> bool:
    """Tell whether the student was given another task: other arguments, or another docstring.

    Students edit docstrings too, so that counts only where it may explain a failure.
    """
    mine, today = answer.node, original.node
    if not (isinstance(mine, DEFINITIONS) and isinstance(today, DEFINITIONS)):
        return False
    methods = _functions(mine)
    for name, wanted in _functions(today).items():
        if (found := methods.get(name)) and not _takes_the_arguments_of(found, wanted):
            return True
    docstring = (ast.get_docstring(mine) or "").split()
    return not passed and docstring not in ([], (ast.get_docstring(today) or "").split())


def _functions(node: ast.FunctionDef | ast.ClassDef) -> dict[str, ast.FunctionDef]:
    members = node.body if isinstance(node, ast.ClassDef) else [node]
    return {each.name: each for each in members if isinstance(each, ast.FunctionDef)}


def _takes_the_arguments_of(found: ast.FunctionDef, wanted: ast.FunctionDef) -> bool:
    mine, today = ([each.arg for each in function.args.args] for function in (found, wanted))
    required = len(mine) - len(found.args.defaults)
    return bool(found.args.vararg) or (mine[: len(today)] == today and required <= len(today))
