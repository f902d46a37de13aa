"""Run by a lesson's set-up cell: add what it needs and Colab lacks, and change nothing else."""

import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from helpers.course.catalogue import all_lessons
from helpers.tools.lab.editions import released_records
from helpers.tools.packages import name_in, needed_by


def _describe_without_needs(name: str, version: str, folder: Path) -> None:
    """Show pip a package that needs nothing, so that Colab's own conflicts cannot stop it."""
    record = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    record.mkdir()
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    (record / "METADATA").write_text(text, "utf-8")


def main(lessons: list[str]) -> int:
    # The set-up cells of the first release name no lesson, so they get what all of its lessons need.
    lessons = lessons or [each for each in all_lessons() if each in released_records()]
    # Reversed, so that of two copies of a package we keep the one that Python imports.
    found = reversed([each for each in metadata.distributions() if "Name" in each.metadata])
    installed = {name_in(each.name): each.version for each in found}
    missing = [each for each in needed_by(lessons) if name_in(each) not in installed]
    if not missing:
        return 0
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder) / "constraints.txt"
        pins.write_text("".join(f"{name}=={at}\n" for name, at in installed.items()), "utf-8")
        for name, version in installed.items():
            _describe_without_needs(name, version, Path(folder))
        ours_first = os.pathsep.join([folder, os.environ.get("PYTHONPATH", "")])
        command = [sys.executable, "-m", "pip", "install", "--constraint", pins.name, *missing]
        environment = {**os.environ, "PYTHONPATH": ours_first}
        return subprocess.run(command, cwd=folder, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
