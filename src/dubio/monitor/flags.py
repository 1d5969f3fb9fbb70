"""From novelty to p-values and flags, for any monitor."""

import math
from collections.abc import Callable, Collection
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.table.columns import JUDGED_ON, WITHOUT_EPISTEMIC
from dubio.table.values import numbers


class Checked(NamedTuple):
    #: A row for each case, on the index of the table that was given.
    cases: pd.DataFrame
    #: Makes a row for each structure of those cases that have any.
    structures: Callable[[], pd.DataFrame]

    def without_epistemic(self) -> "Checked":
        """The same, marked as judged by the monitor that lacks the epistemic scores."""
        return self._replace(cases=self.cases.assign(**{WITHOUT_EPISTEMIC: True}))


def cases_needed(alpha: float) -> int:
    """The smallest reference that can flag a case at this false-alarm rate."""
    if not isinstance(alpha, Real) or not 1e-12 <= alpha < 1:
        raise InputError(f"alpha is {alpha!r}. Give a false-alarm rate between 0 and 1, such as 0.05.")
    needed = math.ceil(1 / alpha) - 1
    # Rounding can put that one off, either way.
    return next(size for size in (needed - 1, needed, needed + 1) if 1 / (size + 1) <= alpha)


def warn_if_too_small(size: int, alpha: float) -> None:
    if size < (needed := cases_needed(alpha)):
        lowest_alpha = math.ceil(1e4 / (size + 1)) / 1e4
        warn(
            f"Flagging at alpha {alpha:g} needs {needed} reference cases, and there are {size}, so "
            f"nothing is flagged. Add {needed - size} more, or use alpha {lowest_alpha:g} or above. "
            "The ranking stands."
        )


def as_novel(novelty: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """For each case, how many of the sorted reference are at least as novel."""
    # The slack keeps rounding from splitting a tie.
    return len(held_out) - np.searchsorted(held_out, novelty - 1e-9 * np.abs(novelty))


def p_values(novelty: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The share of the sorted reference and the case itself that is at least as novel."""
    return (1 + as_novel(novelty, held_out)) / (len(held_out) + 1)


def way_to_the_next(novelty: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """How far each case is, from 0 to 1, between its two neighbours in the sorted reference. 0 if it has one.

    Whole counts waste up to one case of the false-alarm rate, which is most of it in a small reference.
    Taking this off the count keeps the rate wherever novelty's density falls between the two.
    """
    above = len(held_out) - as_novel(novelty, held_out)
    inside = (above > 0) & (above < len(held_out))
    low, high = held_out[above[inside] - 1], held_out[above[inside]]
    way = np.zeros(len(novelty))
    way[inside] = (novelty[inside] - low) / (high - low)
    # A tie with the next counts in full.
    return np.where(way < 1 - 1e-6, way, 0)


def judged_rows(checked: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """The rows that `check` gave a novelty, and whether it judged them without epistemic scores."""
    if "novelty" not in checked:
        raise InputError("The table has no column novelty. Call monitor.drift(monitor.check(table)).")
    judged = checked[~np.isnan(numbers(checked, "novelty"))]
    # A table that has been through a CSV file holds this column as text.
    marks = judged.get(WITHOUT_EPISTEMIC, pd.Series([False])).astype(str).str.lower() == "true"
    if marks.any() and not marks.all():
        raise InputError(
            "The table mixes cases that were judged with and without an epistemic map, whose novelties "
            f"do not compare. Call drift for each value of the column {WITHOUT_EPISTEMIC}."
        )
    return judged, bool(marks.any())


def novelty_by_evidence(judged: pd.DataFrame, known: Collection[str]) -> list[tuple[list[str], np.ndarray]]:
    """For each choice of the `known` evidence that `judged_on` names, the novelty of its cases."""
    cells = judged.get(JUDGED_ON, pd.Series(" ".join(known), judged.index)).to_numpy()
    found = []
    for cell, novelty in judged["novelty"].astype(float).groupby(cells, dropna=False):
        names = str(cell).split()
        if not names or not set(names) <= set(known):
            raise InputError("Another monitor checked these cases. Call monitor.drift(monitor.check(table)).")
        found.append((names, novelty.to_numpy()))
    return found


def at_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values at the chosen rows, and NaN at the others."""
    whole = np.full((len(rows), *values.shape[1:]), np.nan)
    whole[rows] = values
    return whole
