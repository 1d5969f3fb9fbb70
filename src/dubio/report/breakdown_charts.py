"""The share of flagged cases over time, as geometry for its SVG template.

Places are in percent, from the top left, so that a plot fills any width while its text keeps its size.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from dubio.report.time_axis import TimeAxis, day_of, gaps_in, is_weekend, working_day

if TYPE_CHECKING:
    from dubio.monitor.breakdown.subsets import Subset

#: A line through more dates than this is mostly noise, so it pools several.
MOST_IN_LINE = 62
#: The percent of its strip that a bar for invalid cases takes at least.
_LEAST_BAR = 30


def share_of(subset: Subset) -> float | None:
    """The share of the judged cases that is flagged."""
    return subset.flagged / subset.cases if subset.cases else None


@dataclass(frozen=True)
class ShareAxis:
    top: float
    alpha: float

    @classmethod
    def over(cls, subsets: Iterable[Subset], alpha: float) -> ShareAxis:
        highest = max([min(2 * alpha, 1), *(share_of(subset) or 0 for subset in subsets)])
        return cls(next(top for top in (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1) if top >= highest), alpha)

    def length(self, share: float) -> float:
        return round(100 * share / self.top, 1)

    def place(self, share: float) -> float:
        return round(100 - self.length(share), 1)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self.place(share), f"{share:.0%}") for share in (0, self.top / 2, self.top)]


@dataclass(frozen=True)
class Point:
    subset: Subset
    day: int
    x: float
    #: None where no case could be scored.
    y: float | None
    #: The length of the bar for its invalid cases.
    bar: int


@dataclass(frozen=True)
class Frame:
    """The axes that several plots share, so that they can be compared."""

    column: str
    time: TimeAxis
    share: ShareAxis
    most_invalid: int
    #: How many days a point of the line pools. With 1 it joins the points themselves.
    pooled_days: int
    #: Those that any of the plots has.
    days: frozenset[int]

    @classmethod
    def over(cls, subsets: Sequence[Subset], column: str, alpha: float) -> Frame:
        dates = {subset.values[column] for subset in subsets}
        time = TimeAxis.over(dates)
        pooled_days = 7 * math.ceil(time.span / 7 / MOST_IN_LINE) if len(dates) > MOST_IN_LINE else 1
        most_invalid = max(subset.invalid for subset in subsets)
        days = frozenset(map(day_of, dates))
        return cls(column, time, ShareAxis.over(subsets, alpha), most_invalid, pooled_days, days)

    def points(self, subsets: Iterable[Subset]) -> list[Point]:
        """In the order of time."""
        return sorted(map(self._point, subsets), key=lambda point: point.day)

    def _point(self, subset: Subset) -> Point:
        day, share = day_of(subset.values[self.column]), share_of(subset)
        bar = max(_LEAST_BAR, round(100 * subset.invalid / self.most_invalid)) if subset.invalid else 0
        y = None if share is None else self.share.place(share)
        return Point(subset, day, self.time.place(day), y, bar)

    def lines(self, points: Sequence[Point]) -> list[str]:
        """The corners of each polyline. One ends where the series has a gap."""
        judged = [point for point in points if point.subset.cases]
        pools = [list(pool) for _, pool in groupby(judged, lambda point: self._pool_of(point.day))]
        if not pools:
            return []
        is_daily = self.pooled_days == 1 and not self.time.has_only_months
        rests_at_weekends = is_daily and not any(is_weekend(point.day) for point in points)
        number = working_day if rests_at_weekends else self._pool_of
        gaps = gaps_in([number(pool[0].day) for pool in pools], sorted(set(map(number, self.days))))
        lines: list[list[str]] = []
        for pool, starts_anew in zip(pools, [True, *gaps], strict=True):
            if starts_anew:
                lines.append([])
            lines[-1].append(self._corner(pool))
        return [" ".join(corners) for corners in lines]

    def _corner(self, pool: list[Point]) -> str:
        """A pool lies at the mean day of its cases."""
        cases = sum(point.subset.cases for point in pool)
        day = sum(point.day * point.subset.cases for point in pool) / cases
        share = sum(point.subset.flagged for point in pool) / cases
        return f"{self.time.place(day):g},{self.share.place(share):g}"

    def _pool_of(self, day: int) -> int:
        """Days left over join the last pool. By themselves they would end the line in a false spike."""
        pools = (self.time.span + 1) // self.pooled_days
        return min((day - self.time.first) // self.pooled_days, pools - 1)
