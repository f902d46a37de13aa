"""One job: a file's bytes in, its result out. It needs nothing from the machine that sent it."""

import hashlib
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from helpers.kit.catalogue import all_exercises
from helpers.kit.errors import CourseError
from helpers.kit.paths import PACKAGE, SOLUTIONS
from helpers.tools.grading.limits import MOST_RESULT_BYTES, Limits, shortened
from helpers.tools.grading.results import Result, Status
from helpers.tools.grading.sandbox import environment, python_command, require_sandbox

SUPERVISOR = "helpers.tools.grading.supervisor"


@cache
def course_stamp() -> str:
    """Identify the code that decides a mark: the lessons, their checks and the grader."""
    digest = hashlib.sha256()
    sources = [
        *PACKAGE.glob("*/*.py"),
        *PACKAGE.glob("tools/grading/*.py"),
        *SOLUTIONS.glob("*.py"),
    ]
    for path in sorted(sources, key=lambda each: each.parts[-2:]):
        digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class Settings:
    course: str
    limits: Limits
    trust: bool = False
    hidden: tuple[str, ...] = ()


def grade_file(content: bytes, settings: Settings) -> Result:
    """Return the result, which owns up to any fault. Raise CourseError if no job can run here."""
    if settings.course != course_stamp():
        raise CourseError(
            "A Dask worker has another version of the course. Install this one and restart it."
        )
    if not settings.trust:
        require_sandbox()
    limits = settings.limits
    arguments = ["-m", SUPERVISOR, str(limits.seconds), str(limits.megabytes)]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as errors,
    ):
        source.write(content)
        source.seek(0)
        scratch = str(Path(folder).resolve())
        with subprocess.Popen(
            python_command(arguments, settings.trust, settings.hidden),
            env=environment(settings.trust, scratch),
            cwd=scratch,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process:
            # The supervisor enforces the limits. This is for when it has itself gone wrong.
            backstop = threading.Timer(600 + limits.seconds * len(all_exercises()), process.kill)
            backstop.daemon = True
            backstop.start()
            assert process.stdout is not None
            output = process.stdout.read(MOST_RESULT_BYTES)
            backstop.cancel()
        try:
            return Result.from_json(output)
        except ValueError:
            errors.seek(max(0, errors.seek(0, 2) - 400))
            last_words = errors.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
            return fault(last_words or f"Its process ended with status {process.returncode}.")


def fault(reason: str) -> Result:
    return Result(Status.GRADER_ERROR, shortened(f"The grader failed: {reason}", 500))
