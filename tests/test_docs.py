import re

import pytest

from helpers.kit.catalogue import exercises_of
from helpers.kit.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("data/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_syllabus_agrees_with_the_lessons():
    syllabus = (ROOT / "docs/instructors.md").read_text("utf-8")
    rows = re.findall(r"\| `(\w+)` \| (\d+) \| (\d+) \|", syllabus)
    assert rows
    for lesson, minutes, points in rows:
        source = (ROOT / "solutions" / f"{lesson}.py").read_text("utf-8")
        assert re.search(r"\*\*Time:\*\*\D*(\d+)", source)[1] == minutes, lesson
        assert sum(each.core for each in exercises_of(lesson)) == int(points), lesson
