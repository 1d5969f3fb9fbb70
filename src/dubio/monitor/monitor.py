"""The monitor that users hold."""

import math
import os
import warnings
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import DubioWarning, InputError
from dubio.monitor import wording
from dubio.monitor.density import Recipe
from dubio.monitor.drift import Drift, batch_drift
from dubio.monitor.state import RANGE, State, learn
from dubio.monitor.storage import load_state, save_state
from dubio.table.values import (
    Table,
    as_frame,
    case_names,
    numbers,
    read_scores,
    read_settings,
    require_same_settings,
    why_unusable,
)

#: Up to this p-value, or alpha if that is larger, a case's reason explains its novelty.
_NOTABLE = 0.1
_DICE_COLUMNS = ("expected_dice", "expected_dice_low", "expected_dice_high")


class Monitor:
    """Knows the scores of ordinary cases, and says how far new cases are from them.

    Make one with `Monitor.fit` or `Monitor.load`.
    """

    def __init__(self, state: State) -> None:
        if not isinstance(state, State):
            raise InputError("Make a monitor with Monitor.fit(table) or Monitor.load(path).")
        self._state = state

    @classmethod
    def fit(
        cls,
        table: Table,
        *,
        method: str = "default",
        scaling: str = "standard",
        scores: Any = None,
        groups: Any = None,
        seed: int = 0,
    ) -> "Monitor":
        """Learn from a score table of at least 10 ordinary cases that the model was not trained on.

        Args:
            table: What `dubio.score` returns, or the path of such a table. Invalid rows are left out.
                With a `dice` column, the monitor also learns to estimate Dice.
            method: "default", or "gmm" for the aggregation paper's Gaussian mixture.
            scaling: "standard", "none", "quantile" or "beta".
            scores: Presets and column names. By default, the columns that are known to be scores.
            groups: Which cases belong together (patient, slide, video): a column's name, a label for each
                row, a dict from case to group, or a table with the columns `case` and `group`, or its path.
                By default the table's own `group` column, if it has one.
            seed: For the mixture's starts and for dealing cases into folds.
        """
        return cls(learn(as_frame(table), Recipe(method, scaling, seed), scores, groups))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Monitor":
        """Read what `save` or `dubio fit` wrote."""
        return cls(load_state(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, atomically. It holds no case names."""
        save_state(self._state, path)

    @property
    def scores(self) -> tuple[str, ...]:
        """The columns that the monitor reads."""
        return tuple(self._state.scores)

    @property
    def size(self) -> int:
        """How many reference cases it was fitted on."""
        return len(self._state.held_out)

    @property
    def baseline(self) -> float:
        """The reference's mean novelty, from which `explain` measures."""
        return self._state.density.model.baseline

    @property
    def reference_range(self) -> pd.DataFrame:
        """For each score, the reference's `min`, `low` (5%), `median`, `high` (95%) and `max`."""
        index = pd.Index(self._state.scores, name="score")
        return pd.DataFrame(self._state.ranges.copy(), index=index, columns=list(RANGE))

    @staticmethod
    def cases_needed(alpha: float) -> int:
        """The smallest reference that can flag a case at this false-alarm rate."""
        if not isinstance(alpha, Real) or not 1e-12 <= alpha < 1:
            raise InputError(f"alpha is {alpha!r}. Give a false-alarm rate between 0 and 1, such as 0.05.")
        needed = math.ceil(1 / alpha) - 1
        return next(size for size in (needed - 1, needed, needed + 1) if 1 / (size + 1) <= alpha)

    def check(self, table: Table, *, alpha: float = 0.05) -> pd.DataFrame:
        """Judge each case of a score table, independently of the others.

        Returns the rows in input order, with `case`, `priority`, `novelty`, `p_value`, `flagged`
        (`p_value` ≤ alpha) and `reason`. When the reference had truth, `expected_dice` follows, with
        `expected_dice_low` and `expected_dice_high` for a 1 − alpha interval; flagged cases get none.
        Invalid rows are NaN and not flagged, with the cause as their reason.
        """
        state = self._state
        if self.size < (needed := self.cases_needed(alpha)):
            warnings.warn(
                f"Flagging at alpha {alpha:g} needs {needed} reference cases, and there are {self.size}, so "
                f"nothing is flagged. Add {needed - self.size} more, or use alpha "
                f"{math.ceil(1e4 / (self.size + 1)) / 1e4:g} or above. The ranking stands.",
                DubioWarning,
                stacklevel=2,
            )
        frame, all_values, usable = self._read(table)
        values = all_values[usable]
        novelty = state.density.novelty(values)
        # The slack keeps rounding from splitting a tie.
        below = np.searchsorted(state.held_out, novelty - 1e-9 * np.abs(novelty))
        p_value = (self.size + 1 - below) / (self.size + 1)
        priority = state.priority(values, novelty) if state.priority else novelty

        reasons = np.empty(len(frame), object)
        reasons[usable] = self._reasons(values, p_value <= max(alpha, _NOTABLE))
        reasons[~usable] = why_unusable(frame, state.scores, all_values, np.flatnonzero(~usable))
        columns = {"case": case_names(frame), "priority": _spread(priority, usable)}
        columns |= {"novelty": _spread(novelty, usable), "p_value": _spread(p_value, usable)}
        columns |= {"flagged": columns["p_value"] <= alpha, "reason": reasons}
        if state.quality:
            trusted = usable & ~columns["flagged"]
            estimates = state.quality.estimate(all_values[trusted], alpha)
            columns |= dict(zip(_DICE_COLUMNS, _spread(estimates, trusted).T, strict=True))
        return pd.DataFrame(columns, index=frame.index)

    def explain(self, table: Table) -> pd.DataFrame:
        """Shapley values of novelty: a column for each score, and the table's own rows and index.

        A row sums to the case's novelty less `baseline`. Invalid rows are NaN.
        """
        frame, values, usable = self._read(table)
        shapley = _spread(self._state.density.shapley(values[usable]), usable)
        return pd.DataFrame(shapley, index=frame.index, columns=self._state.scores)

    def drift(self, checked: pd.DataFrame) -> Drift:
        """Whether the batch that `check` returned is, as a whole, more novel than the reference."""
        frame = as_frame(checked)
        if "novelty" not in frame:
            raise InputError("The table has no column novelty. Call monitor.drift(monitor.check(table)).")
        novelty = numbers(frame, "novelty")
        return batch_drift(novelty[~np.isnan(novelty)], self._state.held_out, self._state.design_effect)

    def __repr__(self) -> str:
        return f"<{self}>"

    def __str__(self) -> str:
        state = self._state
        groups = f" in {state.groups} groups" if state.groups < self.size else ""
        dice = ", which also estimates Dice" if state.quality else ""
        return f"{state.method} monitor of {len(state.scores)} scores on {self.size} cases{groups}{dice}"

    def _read(self, table: Table) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        frame = as_frame(table)
        values, usable = read_scores(frame, self._state.scores)
        require_same_settings(self._state.settings, read_settings(frame, usable))
        return frame, values, usable

    def _reasons(self, values: np.ndarray, novel: np.ndarray) -> np.ndarray:
        state = self._state
        away = wording.deviations(values, state.ranges)
        reasons = np.full(len(values), wording.TYPICAL, object)
        if state.priority:
            doubt = np.zeros_like(away)
            doubt[:, state.priority.places] = np.maximum(away[:, state.priority.places], 0)
            unsure = ~novel & (doubt.max(axis=1) >= wording.UNUSUAL)
            found = wording.sentences(state.scores, doubt[unsure], away[unsure])
            reasons[unsure] = [f"not unusual as a whole, but {sentence}" for sentence in found]
        if novel.any():
            reasons[novel] = wording.sentences(
                state.scores, state.density.leading(values[novel]), away[novel]
            )
        return reasons


def _spread(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values at the chosen rows, and NaN at the others."""
    whole = np.full((len(rows), *values.shape[1:]), np.nan)
    whole[rows] = values
    return whole
