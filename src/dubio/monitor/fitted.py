"""What a monitor has learnt, and how it judges a score table."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.monitor import reasons
from dubio.monitor.density import Density
from dubio.monitor.drift import Drift, batch_drift
from dubio.monitor.priority import Priority
from dubio.monitor.quality import Quality
from dubio.progress import log
from dubio.table.columns import EXPECTED_DICE, WITHOUT_EPISTEMIC
from dubio.table.settings import Settings, read_settings, require_same_settings
from dubio.table.values import case_names, numbers, read_scores, why_unusable

#: Up to this p-value, or alpha if that is larger, a case's reason explains its novelty.
_NOTABLE = 0.1


def cases_needed(alpha: float) -> int:
    """The smallest reference that can flag a case at this false-alarm rate."""
    if not isinstance(alpha, Real) or not 1e-12 <= alpha < 1:
        raise InputError(f"alpha is {alpha!r}. Give a false-alarm rate between 0 and 1, such as 0.05.")
    needed = math.ceil(1 / alpha) - 1
    # Rounding can put that one off, either way.
    return next(size for size in (needed - 1, needed, needed + 1) if 1 / (size + 1) <= alpha)


@dataclass(frozen=True)
class FittedMonitor:
    """The work behind `dubio.Monitor`, whose methods document it. It takes tables, and never a path."""

    method: str
    scaling: str
    scores: list[str]
    settings: Settings
    #: One row a score, one column for each of RANGE.
    ranges: np.ndarray
    density: Density
    #: The reference's held-out novelty, sorted.
    held_out: np.ndarray
    groups: int
    design_effect: float
    priority: Priority | None
    quality: Quality | None
    #: A live sampler gives an epistemic map, and its samples in files give none. This judges those files.
    without_epistemic: "FittedMonitor | None" = None

    @property
    def size(self) -> int:
        """How many reference cases it was fitted on."""
        return len(self.held_out)

    def _for_table(self, table: pd.DataFrame) -> "FittedMonitor":
        """Itself or, for a table with none of its epistemic scores, the monitor fitted without them."""
        plain = self.without_epistemic
        if plain is None or any(name in table for name in self.scores if name not in plain.scores):
            return self
        log.info("These cases have no epistemic map, so the monitor judges them by its other scores.")
        return plain

    def check(self, table: pd.DataFrame, alpha: float) -> pd.DataFrame:
        """Each case's priority, novelty, p-value, flag, reason and expected Dice."""
        if (monitor := self._for_table(table)) is not self:
            return monitor.check(table, alpha).assign(**{WITHOUT_EPISTEMIC: True})
        self._warn_if_too_small(alpha)
        all_values, usable = self._read(table)
        values = all_values[usable]
        novelty = self.density.novelty(values)
        p_value = self._p_value(novelty)
        priority = self.priority(values, novelty) if self.priority else novelty
        flagged = _at_rows(p_value, usable) <= alpha

        why = np.empty(len(table), object)
        why[usable] = self._reasons(values, p_value <= max(alpha, _NOTABLE))
        why[~usable] = why_unusable(table, self.scores, all_values, np.flatnonzero(~usable))
        columns = {
            "case": case_names(table),
            "priority": _at_rows(priority, usable),
            "novelty": _at_rows(novelty, usable),
            "p_value": _at_rows(p_value, usable),
            "flagged": flagged,
            "reason": why,
        }
        if self.quality:
            trusted = usable & ~flagged
            estimates = _at_rows(self.quality.estimate(all_values[trusted], alpha), trusted)
            columns |= dict(zip(EXPECTED_DICE, estimates.T, strict=True))
        return pd.DataFrame(columns, index=table.index)

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Shapley values, which sum to each case's novelty less the baseline of `density`."""
        monitor = self._for_table(table)
        values, usable = monitor._read(table)
        shapley = pd.DataFrame(
            _at_rows(monitor.density.shapley(values[usable]), usable), table.index, monitor.scores
        )
        # Doing without the epistemic scores moves the baseline, and they share that move.
        absent = [name for name in self.scores if name not in monitor.scores]
        moved = monitor.density.baseline - self.density.baseline
        for name in absent:
            shapley[name] = np.where(usable, moved / len(absent), np.nan)
        return shapley[self.scores]

    def drift(self, checked: pd.DataFrame) -> Drift:
        """Whether the batch that `check` returned is, as a whole, more novel than the reference."""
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
        monitor = self.without_epistemic if self.without_epistemic and marks.any() else self
        return batch_drift(numbers(judged, "novelty"), monitor.held_out, monitor.design_effect)

    def _warn_if_too_small(self, alpha: float) -> None:
        if self.size < (needed := cases_needed(alpha)):
            lowest_alpha = math.ceil(1e4 / (self.size + 1)) / 1e4
            warn(
                f"Flagging at alpha {alpha:g} needs {needed} reference cases, and there are {self.size}, so "
                f"nothing is flagged. Add {needed - self.size} more, or use alpha {lowest_alpha:g} or above. "
                "The ranking stands."
            )

    def _read(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The table's scores and its usable rows, if it was scored as the reference was."""
        values, usable = read_scores(table, self.scores)
        require_same_settings(self.settings, read_settings(table, usable))
        return values, usable

    def _p_value(self, novelty: np.ndarray) -> np.ndarray:
        """The share of the reference, with the case itself, that is at least as novel."""
        # The slack keeps rounding from splitting a tie.
        below = np.searchsorted(self.held_out, novelty - 1e-9 * np.abs(novelty))
        return (self.size + 1 - below) / (self.size + 1)

    def _reasons(self, values: np.ndarray, novel: np.ndarray) -> np.ndarray:
        """A sentence for each case: on its novelty if it is `novel`, and otherwise on any unusual doubt."""
        away = reasons.deviations(values, self.ranges)
        why = np.full(len(values), reasons.TYPICAL, object)
        if self.priority:
            doubt = np.zeros_like(away)
            doubt[:, self.priority.places] = np.maximum(away[:, self.priority.places], 0)
            unsure = ~novel & (doubt.max(axis=1) >= reasons.UNUSUAL)
            found = reasons.sentences(self.scores, doubt[unsure], away[unsure])
            why[unsure] = [f"not unusual as a whole, but {sentence}" for sentence in found]
        if novel.any():
            why[novel] = reasons.sentences(self.scores, self.density.leading(values[novel]), away[novel])
        return why


def _at_rows(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values at the chosen rows, and NaN at the others."""
    whole = np.full((len(rows), *values.shape[1:]), np.nan)
    whole[rows] = values
    return whole
