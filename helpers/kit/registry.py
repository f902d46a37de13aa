"""Find an exercise's check and hints, importing only the module that holds them."""

import importlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from helpers.kit.paths import PACKAGE

if TYPE_CHECKING:
    from helpers.kit.answer import Answer


@dataclass(frozen=True)
class Check:
    test: Callable[["Answer"], None]
    hints: Sequence[str]


def exercise(*hints: str) -> Callable[[Callable[["Answer"], None]], Check]:
    """Mark `check_NAME` as the check of the exercise NAME, with two or three markdown hints."""
    return lambda test: Check(test, hints)


@cache
def check_modules() -> dict[str, str]:
    """Map each exercise to its module, from the text of every `helpers/TOPIC/checks*.py`."""
    return {
        name: f"helpers.{path.parent.name}.{path.stem}"
        for path in sorted(PACKAGE.glob("*/checks*.py"))
        for name in re.findall(r"^def check_(\w+)\(", path.read_text("utf-8"), re.MULTILINE)
    }


def find_check(name: str) -> Check:
    return getattr(importlib.import_module(check_modules()[name]), f"check_{name}")
