"""Set up the course in .venv if need be, then run `course` there with the same arguments.

python run.py lab     open the lessons
python run.py test    run every test
"""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
STAMP = VENV / "course-stamp.json"
# Exists only while we install. If it is there at the start, that install was cut short.
UNFINISHED = ROOT / ".venv-unfinished"

DOWNLOAD = "Downloading PyTorch, JupyterLab and the other packages in pyproject.toml into .venv"
LINUX_SIZE = (
    "about 3 GB (6 GB on disk), since pip's PyTorch for Linux includes CUDA.\n"
    "The small CPU-only route is `conda env create -f environment.yml`; see the README."
)


def install(with_tests: bool) -> None:
    """Bring .venv up to date. Do nothing if it already is."""
    dependencies = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    wanted = {"folder": str(ROOT), "dependencies": dependencies, "tests": with_tests}
    unfinished = UNFINISHED.exists()
    found = json.loads(STAMP.read_text("utf-8")) if STAMP.exists() and not unfinished else {}
    if PYTHON.exists() and found in (wanted, {**wanted, "tests": True}):
        return

    size = LINUX_SIZE if sys.platform == "linux" else "several hundred MB."
    print(f"{DOWNLOAD}.\nThe first time, that is {size}\n", flush=True)
    moved = found.get("folder", str(ROOT)) != str(ROOT)
    UNFINISHED.touch()
    if unfinished or moved or not PYTHON.exists():
        # pip takes a half-written package for a whole one. Its cache keeps finished downloads.
        shutil.rmtree(VENV, ignore_errors=True)
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    project = ".[test]" if with_tests else "."
    status = subprocess.run([PYTHON, "-m", "pip", "install", "--editable", project], cwd=ROOT)
    status.check_returncode()
    STAMP.write_text(json.dumps(wanted), "utf-8")
    UNFINISHED.unlink()


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"The course needs Python 3.11 or newer. This is {sys.version.split()[0]}.")
    if not arguments:
        sys.exit(__doc__)
    try:
        install(with_tests=arguments[0] == "test")
    except (KeyboardInterrupt, subprocess.CalledProcessError):
        sys.exit("\nThe set-up did not finish. Run the same command to try again.")
    command = [str(PYTHON), "-m", "helpers.tools", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    # Windows cannot replace a process. Ctrl+C is the child's to handle.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
