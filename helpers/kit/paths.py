"""Where the course's files are, in a checkout or in an installed package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
IS_CHECKOUT = not (PACKAGE / "bundle").is_dir()
ROOT = PACKAGE.parent if IS_CHECKOUT else PACKAGE / "bundle"

SOLUTIONS = ROOT / "solutions"
LESSONS = ROOT / "lessons"
DATA = ROOT / "data"
