"""Find the table in a CSV file as people save it, or say why that cannot be settled."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import pandas as pd

from helpers.kit.columns import MISSING
from helpers.kit.csv_clues import commas_in, first_row_of
from helpers.kit.errors import BadInput

SEPARATORS = "\t;|,"  # the comma comes last, since it may be a decimal mark
TOP = 200  # this many lines show how a file is laid out
NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
NO_VALUE = r"NA|NaN|nan|n/a|N/A|-?inf|#[A-Z/0]+[!?]?"  # but Na is sodium
MISTYPED = r"(?=.*[.,])[-+]?[\d.,][\d., ]*\S?[\d.,]*"  # such as 1.2.3 or 1O.5
BY_HAND = "Or read it with `pandas.read_csv` and the options that it needs, and pass the frame."


def read_cells(path: Path, *, several_columns: bool = False) -> pd.DataFrame:
    """Return a file's cells as text with decimal points, under their names and by line number.

    `several_columns` says that the file is known to have more than one.
    """
    text = _text_of(path)
    top = [line for line in islice(io.StringIO(text), TOP) if line.strip()]
    separator = _separator_in(top, several_columns)
    try:
        width = max(map(len, csv.reader(top, delimiter=separator)), default=1)
        cells = pd.read_csv(
            io.StringIO(separator * width + "\n" + text),  # a title must not set the width
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, csv.Error):
        raise BadInput(
            f"{path.name} has a line with too many cells, or a quote that is not closed. {BY_HAND}"
        ) from None
    cells = cells.apply(lambda column: column.str.strip())
    cells = cells[(cells != "").any(axis=1)]
    if cells.empty:
        raise BadInput(f"{path.name} is empty.")
    return _with_decimal_points(_under_names(cells), separator)


def _text_of(path: Path) -> str:
    try:
        return path.expanduser().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise BadInput(f"There is no file {path.absolute()}.") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read as a CSV file: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(
            f'{path.name} is not text in UTF-8. Save it again as "CSV UTF-8". {BY_HAND}'
        ) from None


def _separator_in(lines: list[str], several_columns: bool) -> str:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    common = (each for each in SEPARATORS if 2 * sum(each in x for x in unquoted) > len(lines))
    if (separator := next(common, ",")) != ",":
        return separator
    commas = commas_in(lines)
    if commas == "either" and not several_columns:
        example = next(line.strip() for line in lines if "," in line)
        raise BadInput(
            f"The commas in lines such as {example!r} may be decimal marks, or may part two "
            "columns. For one column, change them to points. For two, start the file with a line "
            f"of two names. {BY_HAND}"
        )
    return ";" if commas == "decimal marks" else ","


def _under_names(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop the titles and the empty columns, and take the names from the header if there is one."""
    first = _first_row_of_numbers(cells.head(TOP))
    above, body = cells.iloc[:first], cells.iloc[first:]
    used = (body != "").any()
    # A title fills only the first cell of its line.
    headers = above[(above.iloc[:, 1:] != "").any(axis=1) | (used.sum() <= 1)]
    if headers.empty:
        return _without_header(above, body.loc[:, used])
    line = int((headers != "").sum(axis=1).idxmax())
    names = cells.loc[line]
    has_decimals = names.str.fullmatch(r"[-+]?\d*[.,]\d+").any()
    is_gap = used.sum() == 1 and names[used].str.fullmatch(f"{NO_VALUE}|{MISTYPED}").all()
    if is_gap or (has_decimals and _role_of_first_row(cells.loc[line:]) != "names"):
        raise BadInput(
            f"Line {line} is neither names nor numbers. Mend or delete it, or if it holds the "
            "columns' names, put a letter before each."
        )
    if nameless := [j for j in names.index[1:] if used[j] and not names[j]]:
        raise BadInput(
            f"Line {line} has no name for cell {nameless[0] + 1} of the lines below. Name every "
            f"column, and check that no comma in a number has split it in two. {BY_HAND}"
        )
    kept = used | (names != "")
    return cells.loc[line + 1 :, kept].set_axis(list(names[kept]), axis=1)


def _first_row_of_numbers(top: pd.DataFrame) -> int:
    numbers = top.apply(lambda column: column.str.fullmatch(NUMBER))
    words = ~numbers & ~top.apply(lambda column: column.str.lower().isin(MISSING))
    middle = len(top) // 2  # below any titles
    numeric = numbers[middle:].any() & (numbers[middle:].sum() >= words[middle:].sum())
    is_data = numbers.loc[:, numeric].any(axis=1) & ~words.loc[:, numeric].any(axis=1)
    return int(is_data.argmax()) if is_data.any() else 1


def _role_of_first_row(cells: pd.DataFrame) -> str:
    """Judge it by the columns in which it holds a number."""
    numbers = cells.head(TOP).loc[:, cells.iloc[0].str.fullmatch(NUMBER)]
    return "values" if numbers.empty else first_row_of(numbers)


def _without_header(titles: pd.DataFrame, body: pd.DataFrame) -> pd.DataFrame:
    """Number the columns, unless the first line may be names that are numbers, such as years."""
    first, role = list(body.iloc[0]), _role_of_first_row(body)
    numbering = [str(j) for j in range(len(first))]
    is_numbering = len(first) > 1 and first in (numbering, ["", *numbering[:-1]])
    if role != "values" and is_numbering:  # as pandas saves arrays
        return body.iloc[1:].set_axis([int(j) if j else "" for j in first], axis=1)
    if role == "names":
        print(f"The numbers in line {body.index[0]} are read as the columns' names.")
        return body.iloc[1:].set_axis(first, axis=1)
    if role == "either":
        raise BadInput(
            f"Line {body.index[0]} is unlike the lines below, so it may hold the columns' names or "
            f"their first values. Start the file with a line of names in words. {BY_HAND}"
        )
    if not titles.empty and len(first) > 1 and body.iloc[:, 1:].stack().str.isdigit().all():
        raise BadInput(
            f"Line {titles.index[-1]} has one name, but the lines below have {len(first)} cells. "
            f"If their commas are decimal marks, change them to points. {BY_HAND}"
        )
    return body.set_axis(range(len(first)), axis=1)


def _with_decimal_points(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    every = pd.Series(cells.to_numpy().ravel(), dtype=str)
    # A file with semicolons comes from a place where a point may mark thousands.
    commas = every[every.str.contains(",", regex=False)]
    commas = commas[commas.str.fullmatch(NUMBER)]
    if commas.empty and separator != ";":
        return cells
    points = every[every.str.contains(".", regex=False) & every.str.fullmatch(NUMBER)]
    marked = points if commas.empty else commas
    if not (commas.empty or points.empty):
        problem = f"The file has both {commas.iloc[0]!r} and {points.iloc[0]!r}"
    elif not marked.empty and marked.str.fullmatch(THOUSANDS).all():
        problem = f"The mark in {marked.iloc[0]!r} may be for decimals or for thousands"
    else:
        return cells.apply(lambda x: x.mask(x.str.fullmatch(NUMBER), x.str.replace(",", ".")))
    raise BadInput(f"{problem}. Save it with commas between cells and plain numbers. {BY_HAND}")
