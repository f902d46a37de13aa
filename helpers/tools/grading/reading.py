"""Turn a submitted file into cells, trusting nothing but their kind and their text."""

import json
from importlib.util import decode_source
from typing import NamedTuple

from helpers.kit.cells import Cell, split_cells
from helpers.tools.grading.limits import MOST_CODE_CHARACTERS
from helpers.tools.grading.results import Status, Unusable


class Document(NamedTuple):
    cells: list[Cell]
    lesson_in_metadata: object = None


def read_document(content: bytes) -> Document:
    is_notebook = looks_like_json(content)
    try:
        document = _notebook(content) if is_notebook else _script(content)
    except (ValueError, SyntaxError, LookupError, TypeError, RecursionError) as error:
        kind = "notebook" if is_notebook else "Python file"
        raise Unusable(Status.CORRUPT, f"This is not a readable {kind}: {error!r:.200}") from None
    if not any(cell.text.strip() for cell in document.cells):
        raise Unusable(Status.EMPTY, "The notebook has nothing in it.")
    if sum(len(cell.text) for cell in document.cells if cell.is_code) > MOST_CODE_CHARACTERS:
        reason = f"The file has more than {MOST_CODE_CHARACTERS:,} characters of code."
        raise Unusable(Status.REFUSED, reason)
    return document


def looks_like_json(content: bytes) -> bool:
    return content[:4096].decode(json.detect_encoding(content), "ignore").lstrip().startswith("{")


def _notebook(content: bytes) -> Document:
    # Not nbformat: Colab's metadata and copied cells fail its schema, and neither matters here.
    notebook = json.loads(content.decode(json.detect_encoding(content), "replace"))
    if "cells" not in notebook:
        raise Unusable(Status.NOT_A_LESSON, "This is JSON, but not a notebook in format 4.")
    cells = [
        Cell(cell["cell_type"] == "code", _with_newlines("".join(cell.get("source") or "")))
        for cell in notebook["cells"]
        if cell["cell_type"] in ("code", "markdown", "raw")
    ]
    match notebook.get("metadata"):
        case {"course": {"lesson": lesson}}:
            return Document(cells, lesson)
    return Document(cells)


def _script(content: bytes) -> Document:
    # The first marker keeps what stands above the first cell, or a script that has no cells.
    return Document(split_cells(f"# %%\n{decode_source(content)}\n"))


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
