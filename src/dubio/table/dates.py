"""Decides whether a column holds dates, and which day each of its cells means."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from dubio.table.date_column import DateColumn
from dubio.table.date_orders import REMEDY, Alike, check_not_scattered, order_of
from dubio.table.date_spellings import Spelled, spelled
from dubio.table.limits import quoted

#: Among dates, these stand for an empty cell.
_MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "unknown", "?", "-", "–", "—"}
)
_DATE_WORD = re.compile(r"(?:study|series|acquisition|content|scan|exam)?(?:dates?|day|datum|datetime)")
#: Such as 3, Day 14 or Monday.
_DAY_OF_A_PLAN = re.compile(r"[-+]?[0-9]{1,3}|d(?:ay)?[ _]?[-+]?[0-9]{1,3}|[^0-9]+", re.IGNORECASE)


@dataclass(frozen=True)
class Dates:
    #: Each cell's day or month in ISO form, or "" if it says that there is none.
    iso: dict[str, str]
    #: The readings that rest on more than their own cell, a line each.
    doubts: list[str]


def read_dates(column: DateColumn) -> Dates | None:
    """The dates of a column's cells, or None if it holds something else.

    Raises:
        InputError: If it holds dates, and a cell has two readings or none.
    """
    filled = _filled(column)
    found = {cell: reading for cell in filled if (reading := spelled(cell))}
    if not _holds_dates(column.name, found.values(), len(filled)):
        return None
    _check_all_alike(column, filled, found)

    by_spelling: dict[str, Alike] = defaultdict(dict)
    for cell, reading in found.items():
        by_spelling[reading.spelling][cell] = reading
    orders, doubts = {}, []
    for spelling, alike in by_spelling.items():
        orders[spelling], doubt = order_of(column, alike)
        if doubt:
            doubts.append(column.remark(f"{doubt}. {REMEDY}"))
    days = {cell: reading.readings[orders[reading.spelling]] for cell, reading in found.items()}
    for spelling, alike in by_spelling.items():
        check_not_scattered(column, alike, orders[spelling], days)

    iso = dict.fromkeys(column.cells, "")
    for cell, day in days.items():
        iso[cell] = day.isoformat()[: 7 if found[cell].is_month else 10]
    return Dates(iso, doubts)


def doubts_on_undated(column: DateColumn) -> list[str]:
    """What to warn of for a column that holds no dates: that its name promises them."""
    words = _date_words(column.name)
    unread = [cell for cell in _filled(column) if not spelled(cell)] if words else []
    if not unread or (words == ["day"] and all(map(_DAY_OF_A_PLAN.fullmatch, unread))):
        return []
    return [
        column.remark(
            f"{quoted(unread[0])} cannot be read as one certain date, so the values count as plain names and "
            f"are not plotted over time. {REMEDY}"
        )
    ]


def _filled(column: DateColumn) -> list[str]:
    return [cell for cell in column.distinct() if cell.lower() not in _MISSING]


def _holds_dates(column: str, found: Collection[Spelled], filled: int) -> bool:
    """A name alone makes no dates, but it decides for the cells that could be codes."""
    likely = [reading for reading in found if not reading.is_unlikely]
    if _date_words(column):
        return bool(likely) or 2 * len(found) > filled
    if any(not reading.may_be_code for reading in found):
        return 2 * len(found) >= filled
    return bool(likely) and len(found) == filled


def _date_words(column: str) -> list[str]:
    """The words of its name that speak of a date."""
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)]
    return [word for word in words if _DATE_WORD.fullmatch(word)]


def _check_all_alike(column: DateColumn, filled: list[str], found: dict[str, Spelled]) -> None:
    """Refuse a cell that is no date, and months among days."""
    if odd := [cell for cell in filled if cell not in found]:
        others = f" and {len(odd) - 1:,} more cannot" if len(odd) > 1 else " cannot"
        raise column.refusal(
            odd[0],
            f"there are dates, such as {column.cited(next(iter(found)))}, but {quoted(odd[0])}{others} be "
            "read as one. Write each as in 2026-12-30, or leave its cell empty.",
        )
    examples = {reading.is_month: cell for cell, reading in found.items()}
    if len(examples) > 1:
        raise column.refusal(
            examples[True],
            f"there are months, such as {quoted(examples[True])}, among days, such as "
            f"{column.cited(examples[False])}. Write all as months (2026-12), or all as days (2026-12-30).",
        )
