"""The page that tells students how to use a handout."""

from helpers.course.catalogue import all_lessons
from helpers.tools.packages import name_in, needed_by
from helpers.tools.publish.address import Publication

PAGE = """\
# Densities and Doubt: graded copy

The lessons are in `lessons/`. `check`, `hint` and `progress` work as usual. `solution` is switched off.

With Python 3.11 or newer, in this folder:

```
python run.py lab                                             opens your copies, in work/
python run.py grade work/{first}.ipynb --out marks --trust    marks one as it is saved
```

Hand in the notebook from `work/`. Leave `solutions/` in place: the checks read the list of exercises from it.

A lesson may borrow from an earlier one with `reference(...)`, and then it may need your own answer. So
finish and save the earlier lesson first, under its own name. After a change, restart the later one's kernel.

## The next lesson

{next_lesson} Your notebooks in `work/` and the installed packages stay.

## On Colab

{colab}
"""
FROM_A_ZIP = "Run `python run.py add NAME.zip` in this folder, with the zip that you were given."
FROM_GIT = (
    "Run `git pull` in this folder, or download the zip and run `python run.py add NAME.zip`."
)
UPLOAD = """\
Open a notebook from `lessons/` with *File > Upload notebook*. Upload the zip of this folder in the *Files*
pane, with any finished lesson that this one borrows from, and run this in a new first cell:

```
!unzip -qo "*.zip"
%pip install -q {packages}
```"""
BADGES = """\
Open a lesson, and save a copy in Drive. If it borrows from a lesson that you have finished, upload that
notebook in the *Files* pane first, under its name in `lessons/`.

"""


def readme(lessons: list[str], publication: Publication | None) -> str:
    if publication and publication.has_badges:
        rows = [f"- {all_lessons()[name].title} {publication.badge(name)}" for name in lessons]
        colab = BADGES + "\n".join(rows)
    else:
        # With no versions named, pip leaves alone what Colab has.
        colab = UPLOAD.format(packages=" ".join(map(name_in, needed_by(lessons))))
    next_lesson = FROM_GIT if publication else FROM_A_ZIP
    return PAGE.format(first=lessons[0], next_lesson=next_lesson, colab=colab)
