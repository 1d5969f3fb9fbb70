"""CSV as people and spreadsheets save it.

`csv` splits the cells. What is left is to find the header, and to say which cells are numbers.
"""

import csv
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.formats.limits import TABLE_BYTES
from dubio.table.limits import LONGEST_CELL, check_cells, check_width, quoted
from dubio.table.spelling import trimmed

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
#: Cells that short rows leave out. They take no room in the file, but they do once it is read.
_MOST_LEFT_OUT = 10_000_000
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "-", "–", "—"})
#: No run of digits can be matched in two ways, which would take quadratic time.
_NUMBER = re.compile(
    r"[-+−]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]+)?\s?%?|inf(?:inity)?)", re.I
)
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
_PLAIN = re.compile(r"[-+.0-9e]*")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def write_cells(frame: pd.DataFrame, path: Path, delimiter: str) -> None:
    """Write a table in which no text is a formula to a spreadsheet."""
    guarded = frame.rename(columns=_guard)
    for name, dtype in guarded.dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            guarded[name] = pd.Series(map(_guard, guarded[name]), index=guarded.index, dtype=object)
    # With CRLF as the line's end, a name that holds either character gets quoted.
    guarded.to_csv(path, sep=delimiter, index=False, lineterminator="\r\n")


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(("=", "+", "-", "@")) or bare != trimmed(bare)


def _guard(value: object) -> object:
    """An apostrophe in front makes a spreadsheet show a cell as text, and makes us keep its outer spaces."""
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def _unguard(cell: str) -> str:
    """Undo `_guard`. Any other cell loses its outer spaces."""
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else trimmed(cell)


@contextmanager
def _long_cells() -> Iterator[None]:
    """`csv` has a limit of its own, which is one for the whole process and too low for some class names."""
    before = csv.field_size_limit(TABLE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def possible_headers(path: Path) -> list[list[str]]:
    """Each of the first lines that has several cells, split by the delimiter that gives it the most."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = [file.readline(LONGEST_CELL) for _ in range(_HEADER_WITHIN)]
    headers = []
    for line in filter(str.strip, lines):
        with suppress(csv.Error):
            splits = [next(csv.reader([line], delimiter=each, skipinitialspace=True)) for each in _DELIMITERS]
            headers.append([_unguard(cell) for cell in max(splits, key=len)])
    return [header for header in headers if sum(map(bool, header)) > 1]


def read_bulk(path: Path, key: str, numbers: Collection[str]) -> pd.DataFrame | None:
    """Like `read_cells` with `any_rows`, but the columns `numbers` are floats, which pandas parses in bulk.

    None if anything is unusual. `read_cells` then reads the file, or says what is wrong with it.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file, warnings.catch_warnings(action="error"):
            first = file.readline()
            _, delimiter = _find_header([first], key)
            header = [_unguard(cell) for cell in next(csv.reader([first], delimiter=delimiter))]
            check_width(len(header))
            places = {place for place, name in enumerate(header) if name in numbers}
            cells = pd.read_csv(
                file,
                sep=delimiter,
                names=range(len(header)),
                index_col=False,
                dtype={place: float if place in places else object for place in range(len(header))},
                keep_default_na=False,
                na_values={place: ["", "nan", "NaN", "NA"] for place in places},
                skipinitialspace=True,
                skip_blank_lines=False,
            )
    except (ValueError, Warning, csv.Error):
        return None
    texts = cells.drop(columns=list(places)).fillna("").map(_unguard).astype(object)
    values = pd.DataFrame(cells[sorted(places)].to_numpy(), columns=sorted(places))
    is_filled = (texts != "").any(axis=1) | values.notna().any(axis=1)
    cells = pd.concat([texts, values], axis="columns").loc[is_filled, list(range(len(header)))]
    return cells.set_axis(header, axis="columns").set_axis(cells.index + 2)


@_long_cells()
def read_cells(path: Path, key: str = "case", *, any_rows: bool = False) -> pd.DataFrame:
    """The text of each cell below the header, indexed by line number, without blank rows and columns.

    The header is known by its column `key`, which every row must fill. With `any_rows` none need do so, and
    the columns that have no name stay.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"is not UTF-8 text (byte {error.start}). Save it as CSV UTF-8.") from error
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter = _find_header(lines, key)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: dict[int, list[str]] = {}
    left_out = 0
    try:
        header = [_unguard(cell) for cell in next(reader)]
        check_width(len(header))
        check_cells(header, "the header")
        key_column = [name.lower() for name in header].index(key)
        for cells in reader:
            line = start + reader.line_num
            row = [_unguard(cell) for cell in cells]
            if not any(row) or row == header:  # the header comes again where tables were joined
                continue
            if max(map(len, row)) > LONGEST_CELL:
                check_cells(row, f"line {line}")
            left_out += max(len(header) - len(row), 0)
            if left_out > _MOST_LEFT_OUT:
                raise InputError(
                    f"line {line} has {len(row)} cells and the header has {len(header):,}, and the short "
                    f"rows pass the limit of {_MOST_LEFT_OUT:,} cells left out. Delete the empty columns."
                )
            if any(row[len(header) :]):
                raise InputError(
                    f"line {line} has {len(row)} cells and the header has {len(header)}. "
                    f"Put quotes around any value that holds {delimiter!r}."
                )
            rows[line] = row[: len(header)] + [""] * (len(header) - len(row))
            if not rows[line][key_column] and not any_rows:
                raise InputError(f"line {line} names no {key}. Name it, or delete the line.")
    except csv.Error as error:
        raise InputError(f"line {start + reader.line_num} is not CSV ({error}). Check its quotes.") from error
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
    # Row numbers from pandas or R have no name.
    return table if any_rows else table.loc[:, [bool(name) for name in header]]


def _find_header(lines: list[str], key: str) -> tuple[int, str]:
    """The first line that some delimiter splits into `key` and further names, and that delimiter."""
    for number, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                names = [name.lower() for name in map(trimmed, cells) if name]
                if key in names and len(names) > 1:
                    return number, delimiter
    if not any(line.strip() for line in lines):
        raise InputError(f"is empty. A table needs a header and one row for each {key}.")
    raise InputError(
        f"has no header with a column `{key}` and at least one more; it begins {lines[0].strip()[:60]!r}. "
        "Name the columns, with commas, semicolons or tabs between them."
    )


def with_numbers(
    cells: pd.DataFrame, *, text: Collection[str], must_be_numbers: Callable[[str], bool]
) -> pd.DataFrame:
    """Convert the columns that hold only numbers, or only true and false. Those in `text` stay text."""
    columns: dict[str, object] = {}
    numeric, lines = [], cells.index.tolist()
    for name, column in zip(cells.columns, cells.to_numpy().T.tolist(), strict=True):
        if name in text:
            columns[name] = pd.Series(column, cells.index, dtype=object)
        elif (floats := _plain_floats(column)) is not None:
            columns[name] = floats
            numeric.append(column)
        elif not (odd := [cell for cell in column if not _is_number(cell)]):
            columns[name] = _numbers(column)
            numeric.append(column)
        elif must_be_numbers(name):
            line = lines[column.index(odd[0])]
            raise InputError(
                f"line {line}: {quoted(odd[0])} in column {quoted(name)} is not a number. Correct it."
            )
        elif {cell.lower() for cell in column} <= {"true", "false"}:
            columns[name] = [cell.lower() == "true" for cell in column]
        else:
            columns[name] = [cell or None for cell in column]
    _check_decimal_mark(numeric, lines)
    return pd.DataFrame(columns, index=cells.index)


def _plain_floats(cells: list[str]) -> np.ndarray | None:
    """Fractions and gaps as dubio writes them, which need no look at each cell. None for any other column."""
    text = "".join(cells)
    if "." in text and _PLAIN.fullmatch(text):
        with suppress(ValueError):
            return np.array([float(cell or "nan") for cell in cells])
    return None


def _is_number(cell: str) -> bool:
    """A missing number is one too."""
    return bool(_NUMBER.fullmatch(cell)) or cell.lower() in _MISSING


def _numbers(cells: list[str]) -> np.ndarray:
    """Integers if all of the cells are, and otherwise floats."""
    convert = int if all(map(_WHOLE.fullmatch, cells)) else _float
    return np.array([convert(cell) for cell in cells])


def _float(cell: str) -> float:
    if cell.lower() in _MISSING:
        return np.nan
    number = float(cell.replace(",", ".").replace("−", "-").removesuffix("%"))
    return number / 100 if cell.endswith("%") else number


def _check_decimal_mark(columns: list[list[str]], lines: list[int]) -> None:
    """A comma or a point is the decimal mark, unless the table leaves open that it separates thousands."""

    def lines_of_cells_with(mark: str) -> dict[str, int]:
        return {cell: lines[row] for column in columns for row, cell in enumerate(column) if mark in cell}

    commas = lines_of_cells_with(",")
    if not commas:
        return
    points = lines_of_cells_with(".")
    if not points and not all(map(_THOUSANDS.fullmatch, commas)):
        return  # a cell such as 0,5 shows what the commas are
    for cell, line in (commas | points).items():
        if _THOUSANDS.fullmatch(cell):
            raise InputError(
                f"line {line}: the mark in {cell!r} may stand for decimals or for thousands. "
                "Save the table with decimal points throughout, and no thousands separator."
            )
