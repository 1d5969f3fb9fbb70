"""Places days and months on an axis on which equal distances are equal times."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from statistics import median_low

_MOST_TICKS = 6
#: The percent of the width that stays free at each end.
_MARGIN = 3
#: A step is a gap if it is more than so many usual ones. It takes some steps to show what is usual.
_GAP, _FEWEST_STEPS = 1.5, 3


def day_of(value: str) -> int:
    """The number of an ISO day, or of the first day of an ISO month."""
    return date.fromisoformat(f"{value}-01" if is_month(value) else value).toordinal()


def is_month(value: str) -> bool:
    return value.count("-") == 1


def gaps_in(series: Sequence[int], all_series: Sequence[int]) -> list[bool]:
    """Whether each step of a rising series is unusually long. A short series goes by the steps of all."""
    steps = _steps(series)
    if not steps:
        return []
    usual = median_low(steps if len(steps) >= _FEWEST_STEPS else _steps(all_series))
    return [step > _GAP * usual for step in steps]


def _steps(series: Sequence[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(series)]


def is_weekend(day: int) -> bool:
    return date.fromordinal(day).weekday() >= 5


def working_day(day: int) -> int:
    """A count of days in which Monday follows Friday. A weekend counts as its Friday."""
    weeks, weekday = divmod(day - 1, 7)
    return 5 * weeks + min(weekday, 4)


@dataclass(frozen=True)
class TimeAxis:
    first: int
    last: int
    has_only_months: bool

    @classmethod
    def over(cls, values: Collection[str]) -> "TimeAxis":
        days = [day_of(value) for value in values]
        return cls(min(days), max(days), all(map(is_month, values)))

    @property
    def span(self) -> int:
        return self.last - self.first

    def place(self, day: float) -> float:
        """In percent of the width. A lone day is in the middle."""
        if not self.span:
            return 50.0
        return round(_MARGIN + (100 - 2 * _MARGIN) * (day - self.first) / self.span, 2)

    def ticks(self) -> list[tuple[float, str]]:
        """The place and label of a few evenly spaced days, months or years."""
        return [(self.place(day_of(value)), value) for value in self._tick_values()]

    def _tick_values(self) -> list[str]:
        if not self.has_only_months and self.span < 14 * _MOST_TICKS:
            step = next(days for days in (1, 2, 4, 7, 14) if self.span < days * _MOST_TICKS)
            return [date.fromordinal(day).isoformat() for day in range(self.first, self.last + 1, step)]
        first, last = date.fromordinal(self.first), date.fromordinal(self.last)
        # Months are counted from the year 0, and the first tick is on the first month that starts in view.
        start = 12 * first.year + first.month - (first.day == 1)
        stop = 12 * last.year + last.month
        least = (stop - start) / _MOST_TICKS
        step = next((months for months in (1, 2, 3, 6) if months >= least), 12 * math.ceil(least / 12))
        months = [month for month in range(start, stop) if month % step == 0]
        return [f"{month // 12:04}-{month % 12 + 1:02}" for month in months]
