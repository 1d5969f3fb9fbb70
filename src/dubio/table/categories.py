"""The distinct values of a column that sorts cases into sites, days and the like."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.messages import as_unicode
from dubio.table.dates import read_dates
from dubio.table.limits import quoted
from dubio.table.spelling import as_seen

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


def column_key(name: Hashable) -> str:
    """The same for names that differ only in letter case or padding, or by a space for an underscore."""
    return as_seen(str(name)).casefold().replace(" ", "_")


def shown(text: str) -> str:
    """A value or a column's name for a sentence. It can neither steer a terminal nor fill it."""
    return text if text.isprintable() and len(text) <= 80 else quoted(text)


def categories(table: pd.DataFrame, column: str) -> Categories:
    """Cells that spell one value in several ways count as that value."""
    cells = _cells(table, column)
    counts = Counter(cells)
    # Sorted, so that a message names the same cell whatever the order of the rows.
    dates = None if column in _NAMES else read_dates(column, sorted(counts))
    if dates:
        value_of, remarks = dates.iso, dates.remarks
    elif column in _NAMES:
        value_of, remarks = {cell: cell for cell in counts}, []
    else:
        value_of, remarks = _usual_spellings(column, counts)
    values = sorted(set(value_of.values()), key=_natural_order)
    places = {value: place for place, value in enumerate(values)}
    codes = np.array([places[value_of[cell]] for cell in cells], dtype=np.int64)
    return Categories(values, codes, dates is not None, remarks)


def _cells(table: pd.DataFrame, column: str) -> list[str]:
    """As text. Where tables that spell its name in two ways were joined, each fills the other's gaps."""
    alike = [name for name in table.columns if column_key(name) == column_key(column)]
    cells = [""] * len(table)
    for name in sorted(alike, key=lambda name: name != column):
        cells = [cell or _text(value) for cell, value in zip(cells, table[name].tolist(), strict=True)]
    return cells


def _text(value: object) -> str:
    if not isinstance(value, str) and pd.isna(value) is True:
        return ""
    if isinstance(value, float) and value.is_integer():  # whole numbers, in a column with a gap
        return str(int(value))
    return as_seen(as_unicode(str(value)))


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
