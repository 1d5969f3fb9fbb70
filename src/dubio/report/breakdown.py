"""Lays out a review's breakdown by site, day or other columns, within a fixed size."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from markupsafe import Markup

from dubio.report.breakdown_charts import Frame, Point, ShareAxis, share_of
from dubio.report.page import render

if TYPE_CHECKING:
    from dubio.monitor.breakdown.drifting import Breakdown
    from dubio.monitor.breakdown.subsets import Subset

#: It is taken from the list's room.
BREAKDOWN_BYTES = 2_500_000
#: For each table. The plots have room in proportion, and all shrink together if the page needs it.
MOST_ROWS = 1000
_DATES_PER_ROW = 4
_ROWS_PER_PANEL = 20
_LONGEST_NAME = 80
#: So many of a column's values are in the preview.
_PREVIEW_BARS = 16


@dataclass(frozen=True)
class Plot:
    #: The value that a panel is for. None where the plot has all cases.
    value: str | None
    points: list[Point]
    #: Whether the cases of that value have drifted when taken together, which no single date need show.
    has_drifted: bool


@dataclass(frozen=True)
class Section:
    """What is shown of one column, or of one pair of columns."""

    columns: tuple[str, ...]
    #: How many subsets there are, and how many of them have drifted.
    total: int
    drifted: int
    rows: list[Subset]
    bars: ShareAxis
    #: None where there is nothing to plot over time.
    frame: Frame | None
    plots: list[Plot]
    #: What the plots leave out.
    remarks: list[str]


@dataclass(frozen=True)
class BreakdownParts:
    """The two places of the page that show a breakdown."""

    button: Markup
    dialog: Markup

    @property
    def size(self) -> int:
        return len(self.button.encode()) + len(self.dialog.encode())


def breakdown_parts(breakdown: Breakdown, *, can_flag: bool) -> BreakdownParts:
    most_rows = MOST_ROWS
    while (parts := _rendered(breakdown, can_flag, most_rows)).size > BREAKDOWN_BYTES and most_rows:
        most_rows //= 2
    return parts


def _rendered(breakdown: Breakdown, can_flag: bool, most_rows: int) -> BreakdownParts:
    sections = sections_of(breakdown, most_rows)
    context = {"breakdown": breakdown, "name": _name, "share": _share, "p_value": _p_value}
    button = render("review/breakdown_button.html", section=sections[0], most_bars=_PREVIEW_BARS, **context)
    dialog = render("review/breakdown.html", sections=sections, can_flag=can_flag, **context)
    return BreakdownParts(Markup(button), Markup(dialog))


def sections_of(breakdown: Breakdown, most_rows: int) -> list[Section]:
    """Single columns come before pairs, and among each those with dates come first."""
    grouped: dict[tuple[str, ...], list[Subset]] = defaultdict(list)
    for subset in breakdown.subsets:
        grouped[tuple(name for name in breakdown.columns if name in subset.values)].append(subset)
    order = sorted(grouped, key=lambda columns: (len(columns), set(columns).isdisjoint(breakdown.dated)))
    return [_section(breakdown, columns, grouped[columns], most_rows) for columns in order]


def _section(breakdown: Breakdown, columns: tuple[str, ...], subsets: list[Subset], most: int) -> Section:
    dated = [name for name in columns if name in breakdown.dated]
    rows = sorted(subsets, key=_urgency)[:most]
    if dated:
        # Pairs are many, so the drifted ones lead. Dates alone keep their order, with the empty one last.
        others = [name for name in columns if name not in dated]
        rows.sort(key=lambda row: [_natural(row.values[name]) for name in (*others, *dated)])
        rows.sort(key=lambda row: len(columns) > 1 and not row.drifted)
    frame, plots, remarks = (
        _over_time(breakdown, subsets, columns, dated[0], most) if len(dated) == 1 else (None, [], [])
    )
    drifted = sum(subset.drifted for subset in subsets)
    bars = ShareAxis.over(rows, breakdown.alpha)
    return Section(columns, len(subsets), drifted, rows, bars, frame, plots, remarks)


def _urgency(subset: Subset) -> tuple[bool, float, float, int]:
    return not subset.drifted, subset.p_value, -(share_of(subset) or 0), -subset.invalid


def _over_time(
    breakdown: Breakdown, subsets: list[Subset], columns: Sequence[str], dated: str, most_rows: int
) -> tuple[Frame | None, list[Plot], list[str]]:
    """One plot, or for a pair of columns one for each value of the other."""
    remarks = []
    if undated := sum(each.cases + each.invalid for each in subsets if not each.values[dated]):
        remarks.append(f"Not plotted: {undated:,} {'case' if undated == 1 else 'cases'} with no date.")
    dates = sorted({each.values[dated] for each in subsets} - {""}, reverse=True)
    latest = set(dates[: _DATES_PER_ROW * most_rows])
    if len(latest) < len(dates):
        remarks.append(f"Only the last {len(latest):,} of {len(dates):,} dates are plotted.")
    other = next((name for name in columns if name != dated), None)
    panels: dict[str | None, list[Subset]] = defaultdict(list)
    for subset in sorted(subsets, key=_urgency):
        if subset.values[dated] in latest:
            panels[None if other is None else subset.values[other]].append(subset)
    drifted = set() if other is None else _drifted_values(breakdown, other)
    values = sorted(panels, key=lambda value: value not in drifted)[: max(1, most_rows // _ROWS_PER_PANEL)]
    if len(values) < len(panels):
        remarks.append(
            f"Only the {len(values):,} of {len(panels):,} panels with the lowest p-values are shown; "
            "summary.json has the figures of all."
        )
    if not values:
        return None, [], remarks
    values.sort(key=lambda value: (value not in drifted, not panels[value][0].drifted, _natural(value or "")))
    frame = Frame.over([subset for value in values for subset in panels[value]], dated, breakdown.alpha)
    return frame, [Plot(value, frame.points(panels[value]), value in drifted) for value in values], remarks


def _drifted_values(breakdown: Breakdown, column: str) -> set[str]:
    return {
        each.values[column] for each in breakdown.subsets if each.drifted and list(each.values) == [column]
    }


def _natural(value: str) -> tuple[bool, str]:
    """Sorts "site 2" before "site 10", and an empty value last."""
    return not value, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value.casefold())


def _name(text: str) -> str:
    """Long names mostly differ at an end, so the middle gives way."""
    half = _LONGEST_NAME // 2
    return f"{text[:half]}…{text[-half:]}" if len(text) > _LONGEST_NAME else text


def _share(subset: Subset) -> str:
    share = share_of(subset)
    if share is None:
        return "–"
    return "< 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _p_value(subset: Subset) -> str:
    if not subset.cases:
        return "–"
    return "< 0.001" if subset.p_value < 0.001 else f"{subset.p_value:.3f}"
