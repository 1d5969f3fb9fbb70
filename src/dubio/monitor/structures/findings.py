"""What a monitor finds in some cases' structures: for each structure, and for its case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dubio.monitor.orientation import turned_back
from dubio.monitor.structures import priority
from dubio.monitor.structures.measured import read_measured
from dubio.monitor.structures.model import Judged, StructureModel
from dubio.monitor.structures.reasons import Wording, doubt_clause
from dubio.table.class_names import Cell, called, each_cell
from dubio.table.columns import EXPECTED_DICE
from dubio.table.geometry import sides_in
from dubio.table.structure_rows import as_index, has_structures, listed_keys, structure_rows

#: A case's reason words so many structures, and counts the others.
_MOST_WORDED = 2


@dataclass(frozen=True, kw_only=True)
class Findings:
    model: StructureModel
    judged: Judged
    #: From `StructureModel.levels`.
    levels: np.ndarray
    names: Sequence[Cell]
    patient_axes: str | None
    #: What the cases that were fitted on are called: "reference cases".
    others: str
    #: As `priority.of_structures` takes them.
    of_case: np.ndarray
    far: np.ndarray

    @cached_property
    def priority(self) -> np.ndarray:
        return priority.of_structures(
            self.judged, self.levels, self.model.oddness_weight, self.of_case, self.far
        )

    @property
    def _has(self) -> np.ndarray:
        return self.judged.measured.has & ~np.isnan(self.of_case)

    @cached_property
    def _is_odd(self) -> np.ndarray:
        return self.levels.max(axis=0) > 0

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.judged, self.levels, self.names, self.patient_axes, self.others)

    @cached_property
    def worst(self) -> np.ndarray:
        """The name of each case's first structure, or "" if it has none."""
        has, places = self._has, self.priority.argmax(axis=1)
        return np.array(
            [self._wording.name(case, at) if has[case] else "" for case, at in enumerate(places)], object
        )

    def most_doubted(self) -> np.ndarray:
        """The same where that is one of several structures, and the model is less sure of it than usual."""
        measured, places = self.judged.measured, self.priority.argmax(axis=1)
        ratio = self.judged.compared.doubt_ratio[np.arange(len(places)), places]
        return np.where((ratio > 1.2) & (measured.present.sum(axis=1) > 1), self.worst, "")

    def clauses(self) -> np.ndarray:
        """For each case, words for its odd structures, or for a lost one that comes first, or ""."""
        is_first = self.priority == self.priority.max(axis=1, keepdims=True)
        is_said = self._is_odd | ((self.judged.lost > 0) & is_first)
        clauses = np.full(len(is_said), "", object)
        for case in np.flatnonzero(is_said.any(axis=1)).tolist():
            places = [
                at for at in np.argsort(-self.priority[case], kind="stable").tolist() if is_said[case, at]
            ]
            said = [self._wording.of(case, at) for at in places[:_MOST_WORDED]]
            if more := len(places) - len(said):
                said.append(f"{more} more {'structure is' if more == 1 else 'structures are'} odd")
            clauses[case] = "; ".join(said)
        return clauses

    def beyond_the_edge(self) -> dict[str, np.ndarray]:
        """For each class's key, the cases that lack it because the scan ends before it."""
        measured = self.judged.measured
        return dict(zip(measured.keys, (measured.absent & ~self.judged.compared.in_view).T, strict=True))

    def rows(
        self, table: pd.DataFrame, flagged: np.ndarray, is_shifted: np.ndarray, alpha: float
    ) -> pd.DataFrame:
        """A row for each structure of the cases as they were given.

        A flagged case's sound structures get an expected Dice only if a few odd ones explain its flag, and no
        other kind of evidence says that it `is_shifted`.
        """
        measured = self.judged.measured
        has = self._has
        rows = structure_rows(table[has], measured.keys, self.model.names)
        typical = "like the other cases" if self.others == "cases" else f"like the {self.others}"
        found = {
            "priority": self.priority,
            "flagged": self._is_odd & flagged[:, None],
            "reason": self._wording.of_all(typical),
        }
        if self.model.quality:
            odd = self._is_odd.sum(axis=1)
            is_local = (odd > 0) & (2 * odd < measured.present.sum(axis=1)) & ~is_shifted
            trusted = (~flagged | is_local) & has & self.model.usual.is_comparable(measured)
            wanted = trusted[:, None] & ~self._is_odd & (self.judged.lost == 0)
            estimates = self.model.quality.estimate(
                self.judged.signs_of_error(), measured.present, wanted, alpha
            )
            found |= dict(zip(EXPECTED_DICE, np.moveaxis(estimates, -1, 0), strict=True))
        rows = rows.assign(**{name: values[has].ravel() for name, values in found.items()})

        is_sought = measured.absent & self.judged.compared.in_view
        places = turned_back(self.judged.compared.expected_place, table, self.patient_axes)
        indices = np.where(
            is_sought[..., None], as_index(places, sides_in(table, "grid_size")[:, None]), np.nan
        )
        for axis, values in zip("zyx", indices[has].reshape(-1, 3).T, strict=True):
            if axis in rows:
                rows[axis] = np.where(rows["size"] > 0, rows[axis], values)
        return rows


def by_doubt(table: pd.DataFrame) -> pd.DataFrame:
    """The same rows where nothing is known of the classes. A mask shows doubt only by falling apart."""
    table = table[has_structures(table)]
    keys = listed_keys(table)
    measured, rows = read_measured(table, keys, ("map",)), structure_rows(table, keys, {})
    names = [called(key, cell).name for cell in each_cell(table, {}) for key in keys]
    doubt = np.where(np.isnan(measured.doubt), 1 - np.exp(-measured["parting"]), measured.doubt)
    columns = (measured[name].ravel().tolist() for name in ("pieces", "soft_dice_loss", "uncertainty"))
    reasons = [f"{name} {_clause(*values)}" for name, *values in zip(names, *columns, strict=True)]
    return rows.assign(priority=np.nan_to_num(doubt, nan=-1).ravel(), flagged=False, reason=reasons)


def _clause(pieces: float, soft_dice_loss: float, uncertainty: float) -> str:
    if np.isnan(pieces):
        return "is absent"
    if np.isnan(uncertainty):
        return "is in one piece" if pieces == 1 else f"is in {pieces:.0f} pieces"
    return doubt_clause(soft_dice_loss, uncertainty)
