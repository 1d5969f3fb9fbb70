"""The widths and lengths for which a table is refused, before any work is done on it."""

from collections.abc import Iterable

import pandas as pd

from dubio.errors import InputError

#: dubio writes 28 for each class, and one for each number of an embedding.
MOST_COLUMNS = 50_000
#: In characters. dubio's longest holds the names of all classes.
LONGEST_CELL = 1_000_000
#: A monitor holds each of the map's scores against every other, so its file grows with their square.
MOST_SCORES = 2_500


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"has {columns:,} columns, and the limit for a table is {MOST_COLUMNS:,}. Keep the columns that "
            "you need, with one row for each case."
        )


def check_cells(cells: Iterable[object], place: str) -> None:
    longest = max((len(cell) for cell in cells if isinstance(cell, str | bytes)), default=0)
    if longest > LONGEST_CELL:
        raise InputError(
            f"{place} has a cell of {longest:,} characters, and the limit is {LONGEST_CELL:,}. "
            "Shorten it, or delete its column."
        )


def check_size(frame: pd.DataFrame) -> None:
    """Both limits, for a table in memory."""
    check_width(len(frame.columns))
    check_cells(frame.columns, "the header")
    for place, (name, dtype) in enumerate(frame.dtypes.items()):
        if dtype.kind not in "biuf":
            check_cells(frame.iloc[:, place].tolist(), f"column {quoted(name)}")


def quoted(cell: object) -> str:
    """For a message: the cell in quotes, or its start and end if it is long."""
    text = str(cell)
    return repr(text if len(text) <= 80 else f"{text[:40]}…{text[-20:]}")
