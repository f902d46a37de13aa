"""Find the answers in words, however their cells were split, merged or overwritten."""

import re

from helpers.kit.cells import Cell
from helpers.tools.grading.limits import MOST_QUOTED_CHARACTERS, shortened

QUESTION = re.compile(r"^#+ Question (\d+\.\d+).*$", re.MULTILINE)
PROMPT = re.compile(r"^\**Your answer:?\**:?", re.MULTILINE)
MODEL_ANSWER = re.compile(r"<details>\s*<summary>Model answer.*?(?:</details>|\Z)", re.DOTALL)


def questions_in(lesson: list[Cell]) -> dict[str, str]:
    """Return the wording of each question by its number."""
    found = (QUESTION.split(cell.text) for cell in lesson if not cell.is_code)
    return {parts[-2]: parts[-1].strip() for parts in found if len(parts) > 1}


def written_answers(submitted: list[Cell], lesson: list[Cell]) -> dict[str, str]:
    """Return what the student wrote between each question and the lesson's next heading."""
    given = {line.strip() for cell in lesson for line in cell.text.splitlines()}
    headings = {line for line in given if line.startswith("##")}
    _, *parts = QUESTION.split("\n\n".join(cell.text for cell in submitted))
    answers = dict.fromkeys(questions_in(lesson), "")
    for number, section in zip(parts[::2], parts[1::2], strict=True):
        lines = MODEL_ANSWER.sub("", section).splitlines()
        end = next((at for at, line in enumerate(lines) if line.strip() in headings), len(lines))
        text = PROMPT.sub("", "\n".join(lines[:end]))
        # A line with no word in it, such as `$$`, may be the student's as well as the lesson's.
        own = [line for line in text.splitlines() if line.strip() not in given or len(line) < 4]
        both = f"{answers.get(number, '')}\n\n" + "\n".join(own)
        answers[number] = re.sub(r"\n\s*\n", "\n\n", both).strip()
    return {
        number: shortened(answers[number], MOST_QUOTED_CHARACTERS)
        for number in questions_in(lesson)
    }
