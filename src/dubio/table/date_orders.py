"""Decides in which order dates that are written alike have their day, month and year."""

from collections.abc import Iterable
from datetime import date

from dubio.table.date_column import DateColumn
from dubio.table.date_spellings import DAY_FIRST, MONTH_FIRST, SERIAL, YEAR_FIRST, Spelled
from dubio.table.limits import quoted

REMEDY = "Write its dates with the year first and in four digits, as in 2026-12-30."
#: In days: dates so far apart are scattered, so close are together, and so close to others are among them.
_SCATTERED, _TOGETHER, _AMONG = 28, 14, 31

#: Cells of one spelling, with their readings.
Alike = dict[str, Spelled]


def order_of(column: DateColumn, alike: Alike) -> tuple[str, str]:
    """The order of their parts, and the warning that this choice calls for, or ""."""
    first, reading = next(iter(alike.items()))
    if SERIAL in reading.readings:
        day = _in_words(reading.readings[SERIAL])
        return SERIAL, f"numbers are read as Excel's dates: {quoted(first)} is {day}"
    if reading.has_year_first:
        return YEAR_FIRST, ""

    if reading.has_short_year:
        _check_year_comes_last(column, alike)
    order, witness = _day_or_month_first(column, alike)
    if ambiguous := [cell for cell in alike if _is_ambiguous(alike[cell])]:
        # The farthest from the cell that settled it is the likeliest to be wrong.
        settled = alike[witness].readings[order]
        cell = max(ambiguous, key=lambda cell: abs(alike[cell].readings[order] - settled))
        return order, f"{_read_as(cell, alike[cell], order)}, since {quoted(witness)} has the {order}"
    if reading.has_short_year:
        cell = max(alike, key=lambda cell: len(set(alike[cell].readings.values())))
        return order, f"{_read_as(cell, alike[cell], order)}, though its year has only two digits"
    return order, ""


def check_not_scattered(column: DateColumn, alike: Alike, order: str, days: dict[str, date]) -> None:
    """Refuse an order that one file or site has settled, if another's dates speak for the other order.

    `days` has the day that each of the column's cells was taken for.
    """
    ambiguous = {cell for cell, reading in alike.items() if _is_ambiguous(reading)}
    if not ambiguous:
        return
    other = MONTH_FIRST if order == DAY_FIRST else DAY_FIRST
    for written in (*column.cells_of_each_writer(), ambiguous):
        cells = sorted(written.intersection(alike))
        if not cells or any(other not in alike[cell].readings for cell in cells):
            continue
        swapped = [alike[cell].readings[other] for cell in cells]
        if _span(days[cell] for cell in cells) < _SCATTERED or _span(swapped) > _TOGETHER:
            continue
        rest = [day for cell, day in days.items() if cell not in cells]
        if any(abs(day - ours).days <= _AMONG for day in rest for ours in swapped):
            cell = next(cell for cell in cells if cell in ambiguous)
            witness = _witnesses(alike)[order]
            raise column.refusal(
                cell,
                f"{_either(cell, alike[cell], order, other)}. {column.cited(witness)} has the {order}, but "
                f"that would scatter dates over months that are otherwise days apart. {REMEDY}",
            )


def _witnesses(alike: Alike) -> dict[str, str]:
    """For the day first and for the month first, a cell that allows only that, if any does."""
    witnesses: dict[str, str] = {}
    for cell, reading in alike.items():
        if len(orders := reading.readings.keys() & {DAY_FIRST, MONTH_FIRST}) == 1:
            witnesses.setdefault(orders.pop(), cell)
    return witnesses


def _day_or_month_first(column: DateColumn, alike: Alike) -> tuple[str, str]:
    """The order, and a cell that allows no other, if any does."""
    witnesses = _witnesses(alike)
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
        day_first, month_first = column.cited(witnesses[DAY_FIRST]), column.cited(witnesses[MONTH_FIRST])
        cause = f": {day_first} has the day first, and {month_first} the month"
    else:
        cause = ", and no other cell that is written like it says which"
    raise column.refusal(ambiguous or witnesses[DAY_FIRST], f"{problem}{cause}. {REMEDY}")


def _check_year_comes_last(column: DateColumn, alike: Alike) -> None:
    """A year of two digits comes last where that is the custom, and no cell speaks against it."""
    for cell, reading in alike.items():
        last = [order for order in reading.readings if order != YEAR_FIRST]
        if not last:
            raise column.refusal(cell, f"{quoted(cell)} seems to begin with a year of two digits. {REMEDY}")
        day = reading.readings[last[0]]
        has_rival = reading.readings.get(YEAR_FIRST, day) != day
        is_far_ahead = day.year > this_year() + 1
        if has_rival and (is_far_ahead or not reading.has_year_last_by_custom):
            raise column.refusal(cell, f"{_either(cell, reading, last[0], YEAR_FIRST)}. {REMEDY}")
        if is_far_ahead:
            raise column.refusal(cell, f"{quoted(cell)} may be in {day.year - 100} or {day.year}. {REMEDY}")

    spans = {
        order: _span([reading.readings[order] for reading in alike.values()])
        for order in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
        if all(order in reading.readings for reading in alike.values())
    }
    closest = min(spans, key=spans.__getitem__, default=None)
    if closest == YEAR_FIRST and len(spans) > 1:
        orders = (next(iter(spans)), YEAR_FIRST)
        cell = max(alike, key=lambda cell: _span(alike[cell].readings[order] for order in orders))
        raise column.refusal(cell, f"{_either(cell, alike[cell], *orders)}. {REMEDY}")


def this_year() -> int:
    return date.today().year


def _span(days: Iterable[date]) -> int:
    numbers = [day.toordinal() for day in days]
    return max(numbers) - min(numbers)


def _is_ambiguous(reading: Spelled) -> bool:
    return len({day for order, day in reading.readings.items() if order != YEAR_FIRST}) > 1


def _read_as(cell: str, reading: Spelled, order: str) -> str:
    return f"{quoted(cell)} is read as {_in_words(reading.readings[order])}"


def _either(cell: str, reading: Spelled, one: str, other: str) -> str:
    return f"{quoted(cell)} may be {_in_words(reading.readings[one])} or {_in_words(reading.readings[other])}"


def _in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"
