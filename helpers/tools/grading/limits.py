"""Every limit on a submission, in one place."""

import re
from dataclasses import dataclass

MB = 2**20

MOST_FILE_BYTES = 50 * MB
MOST_ARCHIVE_BYTES = 4096 * MB  # unpacked, with the zips inside it
MOST_ARCHIVE_FILES = 20_000
MOST_CODE_CHARACTERS = 500_000  # a lesson has about 20,000
MOST_STATEMENTS = 5_000  # at the top level; a lesson has about 200
MOST_PROCESSES = 16
MOST_SCRATCH_BYTES = 64 * MB
MOST_MESSAGE_CHARACTERS = 2_000
MOST_QUOTED_CHARACTERS = 20_000  # of one answer, in code or in words
MOST_RESULT_BYTES = 8 * MB


@dataclass(frozen=True)
class Limits:
    """What one run of one check may use, beyond what the libraries took to load."""

    seconds: float = 30.0
    megabytes: int = 2048


def shortened(text: str, most: int) -> str:
    """Return at most `most` characters of a stranger's text, all of them fit to write to a file."""
    cut = text if len(text) <= most else f"{text[:most]} [...]"
    return cut.encode("utf-8", "replace").decode("utf-8").replace("\0", "?")


def one_line(text: str) -> str:
    """Return a name or a reason with nothing in it that a terminal would obey."""
    return shortened(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), 500)
