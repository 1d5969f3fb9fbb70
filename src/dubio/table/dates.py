"""Decides whether a column holds dates, and which day each of its cells means."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

from dubio.errors import InputError
from dubio.table.date_spellings import DAY_FIRST, MONTH_FIRST, SERIAL, YEAR_FIRST, Spelled, spelled
from dubio.table.limits import quoted

#: Among dates, these stand for an empty cell.
_MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none", "unknown", "?", "-", "–", "—"}
)
_DATE_WORD = re.compile(r"(?:study|series|acquisition|content|scan|exam)?(?:dates?|day|datum|datetime)")
_REMEDY = "Write its dates with the year first, as in 2026-12-30."


@dataclass(frozen=True)
class Dates:
    #: Each cell's day or month in ISO form, or "" if it says that there is none.
    iso: dict[str, str]
    #: What was inferred, a line each.
    remarks: list[str]


def read_dates(column: str, cells: Collection[str]) -> Dates | None:
    """The dates of a column's distinct cells, or None if it holds something else.

    Raises:
        InputError: If it holds dates, and a cell has two readings or none.
    """
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    found = {cell: reading for cell in filled if (reading := spelled(cell))}
    if not _holds_dates(column, found.values(), len(filled)):
        return None
    _check_all_alike(column, filled, found)

    by_spelling: dict[str, dict[str, Spelled]] = defaultdict(dict)
    for cell, reading in found.items():
        by_spelling[reading.spelling][cell] = reading
    iso, remarks = dict.fromkeys(cells, ""), []
    for alike in by_spelling.values():
        order, remark = _order(column, alike)
        for cell, reading in alike.items():
            iso[cell] = reading.readings[order].isoformat()[: 7 if reading.is_month else 10]
        if remark:
            remarks.append(f"In the column {quoted(column)}, {remark}.")
    return Dates(iso, remarks)


def _holds_dates(column: str, found: Collection[Spelled], filled: int) -> bool:
    """A name alone makes no dates, but it decides for the cells that could be codes."""
    likely = [reading for reading in found if not reading.is_unlikely]
    if _is_named_like_a_date(column):
        return bool(likely) or 2 * len(found) > filled
    if any(not reading.may_be_code for reading in found):
        return 2 * len(found) >= filled
    return bool(likely) and len(found) == filled


def _is_named_like_a_date(column: str) -> bool:
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)
    return any(_DATE_WORD.fullmatch(word.lower()) for word in words)


def _check_all_alike(column: str, filled: list[str], found: dict[str, Spelled]) -> None:
    """Refuse a cell that is no date, and months among days."""
    if odd := [cell for cell in filled if cell not in found]:
        others = f" and {len(odd) - 1:,} more cannot" if len(odd) > 1 else " cannot"
        raise InputError(
            f"The column {quoted(column)} holds dates, such as {quoted(next(iter(found)))}, but "
            f"{quoted(odd[0])}{others} be read as one. Write each as in 2026-12-30, or leave its cell empty."
        )
    examples = {reading.is_month: cell for cell, reading in found.items()}
    if len(examples) > 1:
        raise InputError(
            f"The column {quoted(column)} mixes months, such as {quoted(examples[True])}, with days, such as "
            f"{quoted(examples[False])}. Write all as months (2026-12), or all as days (2026-12-30)."
        )


def _order(column: str, alike: dict[str, Spelled]) -> tuple[str, str]:
    """The order of the parts in cells of one spelling, and what to say of that choice, or ""."""
    first = next(iter(alike))
    shape = alike[first].spelling[:3]
    if SERIAL in alike[first].readings:
        day = alike[first].readings[SERIAL]
        return SERIAL, f"numbers are read as Excel's dates: {quoted(first)} is {_in_words(day)}"
    if shape not in ("nnY", "nnn", "nMn", "Mnn"):
        return next(iter(alike[first].readings)), ""

    has_short_year = "Y" not in shape
    if has_short_year:
        _check_year_comes_last(column, alike)
    order, witness = _day_or_month_first(column, alike)
    # A cell whose day could be a month shows best what was chosen.
    example = next((cell for cell, reading in alike.items() if _is_ambiguous(reading)), first)
    said = f"{quoted(example)} is read as {_in_words(alike[example].readings[order])}"
    if _is_ambiguous(alike[example]):
        return order, f"{said}, since {quoted(witness)} has the {order}"
    return order, said if has_short_year else ""


def _day_or_month_first(column: str, alike: dict[str, Spelled]) -> tuple[str, str]:
    """The order, and a cell that allows no other, if any does."""
    witnesses: dict[str, str] = {}
    for cell, reading in alike.items():
        if len(orders := reading.readings.keys() & {DAY_FIRST, MONTH_FIRST}) == 1:
            witnesses.setdefault(orders.pop(), cell)
    if len(witnesses) == 1:
        return witnesses.popitem()
    ambiguous = next((cell for cell, reading in alike.items() if _is_ambiguous(reading)), None)
    if not witnesses and not ambiguous:  # such as 04/04/2026
        return DAY_FIRST, ""

    if ambiguous:
        problem = _either(ambiguous, alike[ambiguous], DAY_FIRST, MONTH_FIRST)
    else:
        problem = "the dates are written in two orders"
    if witnesses:
        cause = (
            f": {quoted(witnesses[DAY_FIRST])} has the day first, and {quoted(witnesses[MONTH_FIRST])} the "
            "month"
        )
    else:
        cause = ", and no other cell that is written like it says which"
    raise InputError(f"In the column {quoted(column)}, {problem}{cause}. {_REMEDY}")


def _check_year_comes_last(column: str, alike: dict[str, Spelled]) -> None:
    """A year of two digits comes last by custom. Refuse cells that speak against that, as 26-12-30 may."""
    for cell, reading in alike.items():
        if reading.readings.keys() == {YEAR_FIRST}:
            raise InputError(
                f"In the column {quoted(column)}, {quoted(cell)} seems to begin with a year of two digits. "
                f"{_REMEDY}"
            )
    spans = {
        order: _span(reading.readings[order] for reading in alike.values())
        for order in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
        if all(order in reading.readings for reading in alike.values())
    }
    closest = min(spans, key=spans.__getitem__, default=None)
    if closest == YEAR_FIRST and len(spans) > 1:
        orders = (next(iter(spans)), YEAR_FIRST)
        cell = max(alike, key=lambda cell: _span(alike[cell].readings[order] for order in orders))
        raise InputError(f"In the column {quoted(column)}, {_either(cell, alike[cell], *orders)}. {_REMEDY}")


def _span(days: Iterable[date]) -> int:
    numbers = [day.toordinal() for day in days]
    return max(numbers) - min(numbers)


def _is_ambiguous(reading: Spelled) -> bool:
    return len({day for order, day in reading.readings.items() if order != YEAR_FIRST}) > 1


def _either(cell: str, reading: Spelled, one: str, other: str) -> str:
    return f"{quoted(cell)} may be {_in_words(reading.readings[one])} or {_in_words(reading.readings[other])}"


def _in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
