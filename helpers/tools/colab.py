"""Run by a lesson's set-up cell: add the packages that Colab lacks, and change none that it has."""

import re
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

COURSE = "densities-and-doubt"
NOT_NEEDED = {"jupyterlab"}  # Colab is the front end there


def _name_in(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def main() -> int:
    # Reversed, so that of two copies of a package we keep the one that Python imports.
    found = reversed([each for each in metadata.distributions() if "Name" in each.metadata])
    installed = {_name_in(each.name): each.version for each in found}
    missing = [
        requirement
        for requirement in metadata.requires(COURSE) or []
        if "extra ==" not in requirement and _name_in(requirement) not in {*installed, *NOT_NEEDED}
    ]
    if not missing:
        return 0
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder) / "constraints.txt"
        pins.write_text("".join(f"{name}=={at}\n" for name, at in installed.items()), "utf-8")
        command = [sys.executable, "-m", "pip", "install", "--constraint", pins.name, *missing]
        return subprocess.run(command, cwd=folder).returncode


if __name__ == "__main__":
    sys.exit(main())
