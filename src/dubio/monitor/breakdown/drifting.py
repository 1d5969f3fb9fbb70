"""Tests each subset of a review table for drift."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dubio.monitor.breakdown.culprits import culprits
from dubio.monitor.breakdown.many_tests import corrected, excess_p_value
from dubio.monitor.breakdown.sentences import name_of, sentences_on
from dubio.monitor.breakdown.subsets import Key, Subset, check_number, rows_of_subsets
from dubio.monitor.drift import LEVEL, DriftTest
from dubio.table.categories import categories
from dubio.table.values import is_ok

#: So many cases of which none can be scored are held against this share of invalid cases as well as against
#: the rest, since the rest may have failed too.
_FEWEST_UNSCORED, _TOLERATED_SHARE = 5, 0.1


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
    #: The rows of those that it names as drifted, by what it calls them.
    drifted_rows: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def drifted(self) -> bool:
        return any(subset.drifted for subset in self.subsets)


def break_down(
    checked: pd.DataFrame,
    columns: Sequence[str],
    drift: Callable[[pd.DataFrame], DriftTest],
    alpha: float,
) -> Breakdown:
    """`checked` is a review table, and `drift` tests any choice of its rows."""
    read = {name: categories(checked, name) for name in columns}
    check_number(read)
    dated = [name for name, column in read.items() if column.is_dated]
    rows = rows_of_subsets(read)
    if not rows:
        return Breakdown(list(read), dated, alpha, [], [])

    tests = _Tests(checked, drift)
    subsets = _subsets(rows, tests)
    named = culprits(subsets, rows, tests.shows_drift)
    sentences = sentences_on(subsets, named, dated)
    drifted = {name_of(key, dated): rows[key] for key in named}
    return Breakdown(list(read), dated, alpha, list(subsets.values()), sentences, drifted)


class _Tests:
    """Two tests of any rows: whether the valid ones have drifted, and whether too many are invalid."""

    def __init__(self, checked: pd.DataFrame, drift: Callable[[pd.DataFrame], DriftTest]) -> None:
        # Rows are taken thousands of times, which is slow from text that Arrow holds, a column at a time.
        texts = [name for name, dtype in checked.dtypes.items() if isinstance(dtype, pd.StringDtype)]
        self._checked = checked.astype(dict.fromkeys(texts, object)).copy()
        self._drift = drift
        self.is_valid = is_ok(checked)
        self.is_flagged = checked["flagged"].to_numpy(dtype=bool, na_value=False) & self.is_valid
        self._total, self._invalid = len(checked), int((~self.is_valid).sum())

    def of(self, rows: np.ndarray) -> tuple[list[float], list[float]]:
        """The two p-values, and the lowest that each could be for so many rows."""
        valid = rows[self.is_valid[rows]]
        drift = self._drift(self._checked.take(valid)) if len(valid) else DriftTest(1.0, False, "", 1.0)
        found, at_worst = (
            self._of_invalid(invalid, len(rows))
            for invalid in (len(rows) - len(valid), min(len(rows), self._invalid))
        )
        return [drift.p_value, found], [drift.least_p_value, at_worst]

    def _of_invalid(self, invalid: int, size: int) -> float:
        against_rest = excess_p_value(invalid, size, self._invalid, self._total)
        if invalid == size >= _FEWEST_UNSCORED:
            return min(against_rest, _TOLERATED_SHARE**size)
        return against_rest

    def shows_drift(self, rows: np.ndarray) -> bool | None:
        """Without correction. None if the rows are too few to show it."""
        p_values, least = self.of(rows)
        if min(p_values) <= LEVEL:
            return True
        return False if least[0] <= LEVEL else None


def _subsets(rows: dict[Key, np.ndarray], tests: _Tests) -> dict[Key, Subset]:
    # Subsets with the very same rows, as a site and its only day have, are one test.
    distinct = {each.tobytes(): each for each in rows.values()}
    places = {content: place for place, content in enumerate(distinct)}
    results = np.array([tests.of(each) for each in distinct.values()])
    p_values, is_counted = corrected(results[:, 0].ravel(), results[:, 1].ravel(), LEVEL)
    p_values, is_counted = p_values.reshape(-1, 2), is_counted.reshape(-1, 2)

    subsets = {}
    for key, each in rows.items():
        place, cases = places[each.tobytes()], int(tests.is_valid[each].sum())
        of_drift, of_invalid = p_values[place].tolist()
        subsets[key] = Subset(
            values=dict(key),
            cases=cases,
            flagged=int(tests.is_flagged[each].sum()),
            invalid=len(each) - cases,
            p_value=min(of_drift, of_invalid),
            drifted=min(of_drift, of_invalid) <= LEVEL,
            testable=bool(is_counted[place, 0]),
            often_invalid=of_invalid <= LEVEL,
        )
    return subsets
