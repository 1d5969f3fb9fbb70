"""CSV as people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from dubio.errors import InputError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "-", "–", "—"})
_NUMBER = re.compile(r"[-+−]?(?:(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?\s?%?|inf(?:inity)?)", re.I)
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def write_cells(frame: pd.DataFrame, path: Path, delimiter: str) -> None:
    guarded = frame.rename(columns=_guard)
    for name in guarded.columns:
        if not pd.api.types.is_numeric_dtype(guarded[name]):
            guarded[name] = pd.Series(map(_guard, guarded[name]), index=guarded.index, dtype=object)
    # With CRLF as the line's end, a name that holds either character gets quoted.
    guarded.to_csv(path, sep=delimiter, index=False, lineterminator="\r\n", errors="backslashreplace")


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(("=", "+", "-", "@")) or bare != bare.strip()


def _guard(value: object) -> object:
    """An apostrophe in front makes a spreadsheet show a cell as text, and makes us keep its outer spaces."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def read_cells(path: Path) -> pd.DataFrame:
    """The text of each cell below the header, indexed by line number, without blank rows and columns."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"is not UTF-8 text (byte {error.start}). Save it as CSV UTF-8.") from error
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter = _find_header(lines)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: dict[int, list[str]] = {}
    try:
        header = [_unguard(cell) for cell in next(reader)]
        case = [name.lower() for name in header].index("case")
        for cells in reader:
            row, line = [_unguard(cell) for cell in cells], start + reader.line_num
            if not any(row) or row == header:  # the header comes again where tables were joined
                continue
            if any(row[len(header) :]):
                raise InputError(
                    f"line {line} has {len(row)} cells and the header has {len(header)}. "
                    f"Put quotes around any value that holds {delimiter!r}."
                )
            rows[line] = (row + [""] * len(header))[: len(header)]
            if not rows[line][case]:
                raise InputError(f"line {line} names no case. Name it, or delete the line.")
    except csv.Error as error:
        raise InputError(f"line {start + reader.line_num} is not CSV ({error}). Check its quotes.") from error
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    return table.loc[:, [bool(name) for name in header]]  # row numbers from pandas or R have no name


def _find_header(lines: list[str]) -> tuple[int, str]:
    for (number, line), delimiter in itertools.product(enumerate(lines[:_HEADER_WITHIN]), _DELIMITERS):
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue
        names = [cell.strip().lower() for cell in cells if cell.strip()]
        if "case" in names and len(names) > 1:
            return number, delimiter
    if not any(line.strip() for line in lines):
        raise InputError("is empty. A table needs a header and one row for each case.")
    raise InputError(
        f"has no header with a column `case` and at least one more; it begins {lines[0].strip()[:60]!r}. "
        "Name the columns, with commas, semicolons or tabs between them."
    )


def with_numbers(
    cells: pd.DataFrame, *, text: Collection[str], must_be_numbers: Callable[[str], bool]
) -> pd.DataFrame:
    """Convert the columns that hold only numbers, or only true and false. Those in `text` stay text."""
    table, numeric = cells.copy(), []
    for name in cells.columns:
        if name in text:
            continue
        column = cells[name]
        odd = [cell for cell in column if not _NUMBER.fullmatch(cell) and cell.lower() not in _MISSING]
        if odd and must_be_numbers(name):
            line = column.index[column == odd[0]][0]
            raise InputError(f"line {line}: {odd[0]!r} in column {name!r} is not a number. Correct it.")
        if not odd:
            numeric.append(name)
        elif {cell.lower() for cell in column} <= {"true", "false"}:
            table[name] = [cell.lower() == "true" for cell in column]
        else:
            table[name] = pd.Series([cell or None for cell in column], index=column.index)
    _check_decimal_mark(cells[numeric])
    for name in numeric:
        whole = all(_WHOLE.fullmatch(cell) for cell in cells[name])
        table[name] = np.array([int(cell) if whole else _number(cell) for cell in cells[name]])
    return table


def _check_decimal_mark(cells: pd.DataFrame) -> None:
    """A comma or a point is the decimal mark, unless the table leaves open that it separates thousands."""
    commas, points = (
        {cell: line for _, column in cells.items() for line, cell in column.items() if mark in cell}
        for mark in ",."
    )
    if not commas or not (points or all(map(_THOUSANDS.fullmatch, commas))):
        return
    for cell, line in (commas | points).items():
        if _THOUSANDS.fullmatch(cell):
            raise InputError(
                f"line {line}: the mark in {cell!r} may stand for decimals or for thousands. "
                "Save the table with decimal points throughout, and no thousands separator."
            )


def _number(cell: str) -> float:
    if cell.lower() in _MISSING:
        return np.nan
    number = float(cell.replace(",", ".").replace("−", "-").removesuffix("%"))
    return number / 100 if cell.endswith("%") else number
