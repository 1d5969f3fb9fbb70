"""Flags and drift for each site, day or other value of a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from dubio.monitor.drift import Drift


@dataclass(frozen=True)
class Subset:
    """The cases with one value in a column, or with one pair of values in two."""

    #: By column. A date is in ISO form, and "" stands for an empty cell.
    values: dict[str, str]
    #: How many were judged, how many of those are flagged, and how many more could not be scored.
    cases: int
    flagged: int
    invalid: int
    #: Of drift, corrected for the number of subsets.
    p_value: float
    drifted: bool


@dataclass(frozen=True)
class Breakdown:
    columns: list[str]
    #: Those of them that hold dates.
    dated: list[str]
    #: The share of familiar cases that may be flagged.
    alpha: float
    subsets: list[Subset]
    #: What the verdict says of them.
    sentences: list[str]

    @property
    def drifted(self) -> bool:
        return any(subset.drifted for subset in self.subsets)


def break_down(
    checked: pd.DataFrame, columns: Sequence[str], drift: Callable[[pd.DataFrame], Drift], alpha: float
) -> Breakdown:
    """`checked` is a review table, and `drift` tests any choice of its rows."""
    return Breakdown(list(columns), [], alpha, [], [])
