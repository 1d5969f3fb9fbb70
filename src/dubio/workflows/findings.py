"""All that a review has found, before it is put into words or files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.monitor.breakdown.drifting import Breakdown, break_down
from dubio.monitor.classifier.fitting import choice_for
from dubio.monitor.classifier.nearest import nearest_cases
from dubio.monitor.classifier.ranking import rank_classifier
from dubio.monitor.drift import Drift
from dubio.monitor.joint import JointMonitor
from dubio.monitor.ranking import rank_without_reference
from dubio.monitor.signoff.decide import sign_off
from dubio.monitor.signoff.result import SignOff
from dubio.monitor.signoff.terms import Terms
from dubio.table.classifier import correct_of, is_classifier_table
from dubio.table.columns import CLASS_DISTANCE, DECISION, NEAREST_CASES
from dubio.table.levels import ranked
from dubio.table.score_columns import of_kinds
from dubio.table.structure_rows import has_structures
from dubio.workflows.doubtful_truth import with_truth_doubt
from dubio.workflows.monitor import Monitor, fitted_of
from dubio.workflows.review_by import columns_in


@dataclass(frozen=True, kw_only=True)
class Findings:
    #: The rows of review.csv and of structures.csv.
    table: pd.DataFrame
    structures: pd.DataFrame | None
    #: The score table, with only the evidence that was judged.
    judged: pd.DataFrame
    #: The kinds of evidence that were asked for, if any.
    kinds: Sequence[str] | None
    monitor: Monitor | None
    alpha: float
    drift: Drift | None
    breakdown: Breakdown | None
    sign_off: SignOff | None

    @property
    def valid(self) -> pd.DataFrame:
        return self.table[self.table["status"] == "ok"]

    @property
    def flagged(self) -> int:
        return int(self.table["flagged"].sum())

    @property
    def correct(self) -> np.ndarray:
        """For each of a classifier's cases that has a label, whether it was predicted correctly."""
        if not is_classifier_table(self.table):
            return np.zeros(0, bool)
        correct = correct_of(self.valid)
        return correct[~np.isnan(correct)] == 1

    @property
    def compared_with(self) -> int:
        """How many reference cases count in the p-values."""
        if self.monitor and isinstance(fitted := fitted_of(self.monitor), JointMonitor):
            return fitted.compared_with(self.table)
        return self.monitor.size if self.monitor else 0

    @property
    def suspects(self) -> Mapping[str, str]:
        """The reference cases that do not belong with the rest, and why."""
        fitted = self.monitor and fitted_of(self.monitor)
        return fitted.suspects if isinstance(fitted, JointMonitor) else {}

    @property
    def can_flag(self) -> bool:
        return self.compared_with >= Monitor.cases_needed(self.alpha)

    @property
    def has_drift(self) -> bool:
        """In the whole batch, in a part of it, or in the cases that were to be signed off."""
        is_void = self.sign_off is not None and bool(self.sign_off.void)
        return is_void or any(each.drifted for each in (self.drift, self.breakdown) if each)

    @property
    def flagged_structures(self) -> dict[str, int]:
        """In how many cases each structure is flagged, the most first. Empty if there is only one class."""
        if self.structures is None or self.structures["structure"].nunique() < 2:
            return {}
        flagged = self.structures[self.structures["flagged"]]
        counts = flagged.groupby("structure", sort=False)["case"].nunique()
        return {
            str(name): count for name, count in counts.sort_values(ascending=False, kind="stable").items()
        }


def judge(
    scores: pd.DataFrame,
    monitor: Monitor | None,
    *,
    kinds: Sequence[str] | None,
    alpha: float,
    seed: int,
    by: list[str],
    terms: Terms | None,
    rejected: np.ndarray,
    reference: pd.DataFrame | None = None,
    named: list[str] | None = None,
) -> Findings:
    """Check a score table, break it down `by` some columns, and sign it off on these `terms`.

    `reference` is the table that the monitor was fitted on, if that is at hand. `named` are the columns
    that the user has chosen, if any.
    """
    judged, fitted = of_kinds(scores, kinds), fitted_of(monitor) if monitor else None
    if isinstance(fitted, JointMonitor):
        checked = fitted.check(judged, alpha, kinds)
    elif fitted:
        checked = fitted.check(judged, alpha)
    elif choice := choice_for(scores, named, kinds):
        checked = rank_classifier(scores, choice, seed)
    else:
        checked = rank_without_reference(judged, kinds, seed)
    if reference is not None and CLASS_DISTANCE in checked.cases:
        checked.cases[NEAREST_CASES] = nearest_cases(judged, reference)
    table = _joined(scores, checked.cases)
    structures = checked.structures() if has_structures(judged).any() else None
    breakdown = break_down(table, columns_in(table, by), fitted.drift, alpha) if by and fitted else None
    signed = None
    if terms and fitted:
        parts = breakdown.drifted_rows if breakdown else None
        signed = sign_off(fitted, judged, checked.cases, terms, alpha, drifted_parts=parts, rejected=rejected)
        table.insert(1, DECISION, signed.decisions)
        structures = structures if structures is None else signed.with_decisions(structures)
    structures = structures if structures is None else ranked(structures, "structure")
    return Findings(
        table=with_truth_doubt(_with_worst(_ranked(table), structures)),
        structures=structures,
        judged=judged,
        kinds=kinds,
        monitor=monitor,
        alpha=alpha,
        drift=fitted.drift(table) if fitted else None,
        breakdown=breakdown,
        sign_off=signed,
    )


def _joined(scores: pd.DataFrame, checked: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat([checked, scores.drop(columns="case")], axis="columns")
    # A table from elsewhere can have a gap in a row that it does not call invalid.
    unjudged = table["priority"].isna() & (table["status"] == "ok")
    table.loc[unjudged, "note"] = table.loc[unjudged, "reason"]
    table.loc[unjudged, "status"] = "invalid"
    return table


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Invalid cases, then the others by falling priority. Names settle ties, not the order of input."""
    table = table.sort_values(
        ["priority", "case"], ascending=[False, True], na_position="first", ignore_index=True
    )
    table.insert(0, "rank", table.index + 1)
    return table


def _with_worst(table: pd.DataFrame, structures: pd.DataFrame | None) -> pd.DataFrame:
    """Add `worst_structure` where no monitor has."""
    if structures is not None and "worst_structure" not in table:
        first = structures[structures["size"] > 0].drop_duplicates("case")
        worst = dict(zip(first["case"], first["structure"], strict=True))
        table.insert(
            list(table).index("status"), "worst_structure", [worst.get(name, "") for name in table["case"]]
        )
    return table
