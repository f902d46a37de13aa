"""The cells of a lesson's py:percent source.

Jupytext reads the same format, but a student's kernel (Colab's, say) need not have it.
"""

import re
from typing import NamedTuple


class Cell(NamedTuple):
    is_code: bool
    text: str


def split_cells(source: str) -> list[Cell]:
    """Split at the `# %%` lines, and take the comment signs off markdown."""
    _, *parts = re.split(r"^# %%(.*)\n", source, flags=re.MULTILINE)
    return [
        Cell(False, re.sub(r"^# ?", "", body, flags=re.MULTILINE).strip())
        if "[markdown]" in options
        else Cell(True, body.strip())
        for options, body in zip(parts[::2], parts[1::2], strict=True)
    ]
