"""A monitor with one density over all its scores: the paper's mixture, or a default one from dubio 1.0."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dubio.monitor import reasons
from dubio.monitor.density import Density
from dubio.monitor.drift import DriftTest, batch_drift
from dubio.monitor.flags import Checked, at_rows, judged_rows, p_values, warn_if_too_small
from dubio.monitor.quality import Quality
from dubio.monitor.structures.findings import by_doubt
from dubio.monitor.version_1 import FirstPriority
from dubio.progress import log
from dubio.table.columns import EXPECTED_DICE
from dubio.table.score_columns import require_a_shared_kind
from dubio.table.settings import Settings, read_settings, require_same_settings
from dubio.table.values import case_names, numbers, read_scores, why_unusable


@dataclass(frozen=True)
class SingleMonitor:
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
    priority: FirstPriority | None
    quality: Quality | None
    #: A live sampler gives an epistemic map, and its samples in files give none. This judges those files.
    without_epistemic: "SingleMonitor | None" = None

    @property
    def size(self) -> int:
        """How many reference cases it was fitted on."""
        return len(self.held_out)

    @property
    def baseline(self) -> float:
        return self.density.baseline

    def _for_table(self, table: pd.DataFrame) -> "SingleMonitor":
        """Itself or, for a table with none of its epistemic scores, the monitor fitted without them."""
        plain = self.without_epistemic
        if plain is None or any(name in table for name in self.scores if name not in plain.scores):
            return self
        log.info("These cases have no epistemic map, so the monitor judges them by its other scores.")
        return plain

    def check(self, table: pd.DataFrame, alpha: float) -> Checked:
        """Each case's priority, novelty, p-value, flag, reason and expected Dice."""
        if (monitor := self._for_table(table)) is not self:
            return monitor.check(table, alpha).without_epistemic()
        warn_if_too_small(self.size, alpha)
        all_values, usable = self._read(table)
        values = all_values[usable]
        novelty = self.density.novelty(values)
        p_value = p_values(novelty, self.held_out)
        priority = self.priority(values, novelty) if self.priority else novelty
        flagged = at_rows(p_value, usable) <= alpha

        why = np.empty(len(table), object)
        why[usable] = self._reasons(values, p_value <= max(alpha, reasons.NOTABLE))
        why[~usable] = why_unusable(table, self.scores, all_values, np.flatnonzero(~usable))
        columns = {
            "case": case_names(table),
            "priority": at_rows(priority, usable),
            "novelty": at_rows(novelty, usable),
            "p_value": at_rows(p_value, usable),
            "flagged": flagged,
            "reason": why,
        }
        if self.quality:
            trusted = usable & ~flagged
            estimates = at_rows(self.quality.estimate(all_values[trusted], alpha), trusted)
            columns |= dict(zip(EXPECTED_DICE, estimates.T, strict=True))
        return Checked(pd.DataFrame(columns, index=table.index), partial(by_doubt, table))

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Shapley values, which sum to each case's novelty less the baseline of `density`."""
        monitor = self._for_table(table)
        values, usable = monitor._read(table)
        shapley = pd.DataFrame(
            at_rows(monitor.density.shapley(values[usable]), usable), table.index, monitor.scores
        )
        # Doing without the epistemic scores moves the baseline, and they share that move.
        absent = [name for name in self.scores if name not in monitor.scores]
        moved = monitor.density.baseline - self.density.baseline
        for name in absent:
            shapley[name] = np.where(usable, moved / len(absent), np.nan)
        return shapley[self.scores]

    def drift(self, checked: pd.DataFrame) -> DriftTest:
        """Whether the batch that `check` returned is, as a whole, more novel than the reference."""
        judged, lacks_epistemic = judged_rows(checked)
        monitor = self.without_epistemic if self.without_epistemic and lacks_epistemic else self
        return batch_drift([(numbers(judged, "novelty"), monitor.held_out)], monitor.design_effect)

    def _read(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The table's scores and its usable rows, if it was scored as the reference was."""
        require_a_shared_kind(table, ["map"])
        values, usable = read_scores(table, self.scores)
        require_same_settings(self.settings, read_settings(table, usable))
        return values, usable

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
