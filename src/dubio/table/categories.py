"""The distinct values of a column that sorts cases into sites, days and the like."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.table.date_column import DateColumn
from dubio.table.dates import doubts_on_undated, read_dates
from dubio.table.limits import quoted
from dubio.table.spelling import as_seen
from dubio.table.taken_names import is_of_a_score_table, users_name
from dubio.table.texts import as_texts

#: Elsewhere in dubio too, letter case tells the values of these apart, and they are never dates.
_NAMES = ("case", "source", "group")
_POINT_ZERO = re.compile(r"([-+]?[0-9]+)\.0+")


@dataclass(frozen=True)
class Categories:
    #: In order: dates by time, others with 2 before 10, and last "" for the empty cells.
    values: list[str]
    #: For each row, the place of its value.
    codes: np.ndarray
    is_dated: bool
    #: What was inferred, a line each.
    remarks: list[str]
    #: What may have been misread, to warn of.
    doubts: list[str]


def shown(text: str) -> str:
    """A value or a column's name for a sentence. It can neither steer a terminal nor fill it."""
    return text if text.isprintable() and len(text) <= 80 else quoted(text)


def categories(
    table: pd.DataFrame, column: str, *, files: Sequence[str] = (), writers: Sequence[Sequence[str]] = ()
) -> Categories:
    """Cells that spell one value in several ways count as that value.

    `files` has each row's file, and each of `writers` a label for each row, such as its site.
    """
    cells = cells_of(table, column)
    counts = Counter(cells)
    written = DateColumn(column, cells, files, writers)
    dates = None if column in _NAMES else read_dates(written)
    remarks: list[str] = []
    if dates:
        value_of, doubts = dates.iso, dates.doubts
    elif column in _NAMES:
        value_of, doubts = {cell: cell for cell in counts}, []
    else:
        value_of, remarks = _usual_spellings(column, counts)
        doubts = doubts_on_undated(written)
    values = sorted(set(value_of.values()), key=_natural_order)
    places = {value: place for place, value in enumerate(values)}
    codes = np.array([places[value_of[cell]] for cell in cells], dtype=np.int64)
    return Categories(values, codes, dates is not None, remarks, doubts)


def cells_of(table: pd.DataFrame, column: str) -> list[str]:
    """As text. Where tables that spell its name in two ways were joined, each fills the other's gaps."""
    alike = [name for name in table if users_name(name) == users_name(column)]
    others = [name for name in alike if name != column and not is_of_a_score_table(name)]
    cells = _texts(table[column]) if column in table else [""] * len(table)
    for name in others:
        pairs = list(zip(cells, _texts(table[name]), strict=True))
        # A row that has both shows that they are two columns.
        if not any(ours and theirs for ours, theirs in pairs):
            cells = [ours or theirs for ours, theirs in pairs]
    return cells


def _texts(column: pd.Series) -> list[str]:
    return [as_seen(text) for text in as_texts(column).tolist()]


def _usual_spellings(column: str, counts: Counter[str]) -> tuple[dict[str, str], list[str]]:
    """The commonest spelling of each cell, where cells differ only in letter case, or as 1 and 1.0 do."""
    spellings = defaultdict(list)
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        whole = _POINT_ZERO.fullmatch(cell)
        spellings[whole[1] if whole else cell.casefold()].append(cell)
    usual = {cell: alike[0] for alike in spellings.values() for cell in alike}
    changed = [cell for cell in usual if usual[cell] != cell]
    if not changed:
        return usual, []
    more = f", and likewise for {len(changed) - 1:,} more" if len(changed) > 1 else ""
    example = f"{quoted(changed[0])} counts as {quoted(usual[changed[0]])}"
    return usual, [f"In the column {quoted(column)}, {example}{more}."]


def _natural_order(value: str) -> tuple[object, ...]:
    """Numbers by size, then text with its runs of digits by size. That puts ISO dates in order too."""
    if re.fullmatch(r"[-+]?[0-9]+(?:\.[0-9]+)?", value):
        return 0, float(value), value
    parts: list[object] = []
    for place, part in enumerate(re.split("([0-9]+)", value.casefold())):
        digits = part.lstrip("0")  # `int` refuses a very long run
        parts.append((len(digits), digits) if place % 2 else part)
    return 1 if value else 2, parts, value
