"""The README's table of lessons, which the build keeps in step with `solutions/`."""

import re
from collections.abc import Mapping

from helpers.kit.catalogue import EXERCISE_HEADING
from helpers.tools.publication import Publication

TABLE = re.compile(r"(?<=<!-- lessons -->\n).*?(?=<!-- /lessons -->)", re.DOTALL)
UNPUBLISHED = (
    "This copy has no address on GitHub yet, so there are no Colab badges: "
    "[`course publish`](docs/colab.md) adds them."
)


def with_lesson_table(readme: str, sources: Mapping[str, str], publication: Publication) -> str:
    """Return the README with a row for each lesson; `sources` holds the solutions by name."""
    has_badges = bool(publication.badge("any"))
    rows = [["Lesson", "Exercises", "Minutes", "Read it solved"], [":--", "--:", "--:", ":--"]]
    if has_badges:
        rows = [[*rows[0], "Run it"], [*rows[1], ":--"]]
    for name, source in sources.items():
        title = re.search(r"^# # (.+)", source, re.MULTILINE)
        minutes = re.search(r"\*\*Time:\*\*[^\d.]*(\d+)", source)
        rows.append(
            [
                f"[{title[1] if title else name}](lessons/{name}.ipynb)",
                str(len(EXERCISE_HEADING.findall(source))),
                minutes[1] if minutes else "",
                f"[solution](solutions/{name}.ipynb)",
                *([publication.badge(name)] if has_badges else []),
            ]
        )
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return TABLE.sub(lambda _: table + ("" if has_badges else f"\n{UNPUBLISHED}\n"), readme)
