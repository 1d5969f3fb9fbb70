"""The monitor that users hold. It adds files to `dubio.monitor`, which knows only tables."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dubio.atomic import write_text
from dubio.errors import InputError, within
from dubio.messages import listed, option
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.density import DensityFitter
from dubio.monitor.drift import Drift
from dubio.monitor.fitting import FittedMonitor, fit_monitor
from dubio.monitor.flags import cases_needed
from dubio.monitor.joint import JointMonitor
from dubio.monitor.signoff.decide import sign_off
from dubio.monitor.signoff.terms import terms_of
from dubio.sources.classifiers.reading import as_scored
from dubio.sources.given import Source
from dubio.sources.groups import group_labels
from dubio.sources.options import Place
from dubio.sources.review_marks import GivenMarks, Marks, marks_on_reference
from dubio.table.columns import DECISION, RANGE
from dubio.table.evidence import parse_kinds
from dubio.table.files import read_table
from dubio.table.levels import check_level, checked_objects, ranked
from dubio.table.limits import check_size
from dubio.table.selection import Selection
from dubio.table.structure_rows import require_structures


class Monitor:
    """Knows the scores of ordinary cases, and says how far new cases are from them.

    Make one with `Monitor.fit` or `Monitor.load`.
    """

    def __init__(self, state: FittedMonitor) -> None:
        if not isinstance(state, FittedMonitor):
            raise InputError("Make a monitor with Monitor.fit(table) or Monitor.load(path).")
        self._fitted = state

    @classmethod
    def fit(
        cls,
        table: Source,
        *,
        method: str = "default",
        scaling: str = "standard",
        scores: Any = None,
        groups: Any = None,
        seed: int = 0,
        evidence: str | Sequence[str] | None = None,
        objects: Source | None = None,
        marks: GivenMarks | Marks | None = None,
    ) -> "Monitor":
        """Learn from a score table of at least 10 ordinary cases that the model was not trained on.

        Args:
            table: What `dubio.score` returns, or the path of such a table. Invalid rows are left out.
                With a `dice` column, the monitor also learns to estimate Dice. A classifier's table gets a
                monitor of its own, which counts each score only where it is high.
            method: "default", or "gmm" for the aggregation paper's Gaussian mixture.
            scaling: "standard", "none", "quantile" or "beta".
            scores: Presets and column names. By default, the columns that are known to be scores.
            groups: Which cases belong together (patient, slide, video): a column's name, a label for each
                row, a dict from case to group, or a table with the columns `case` and `group`, or its path.
                By default the table's own `group` column, if it has one.
            seed: For the mixture's starts and for dealing cases into folds.
            evidence: The kinds to use, of "map", "shape", "image" and "embedding". By default all that the
                table has or, with `scores`, just those scores.
            objects: What `dubio.score` returns for the same cases with level="object", to learn those too.
            marks: Reviewers' marks on these cases, to sign off by in place of truth: marks.csv, a table with
                the columns `case` and `mark`, a dict from case to "accepted" or "rejected", or several.
        """
        frame, fitter = _as_scores(table, scores), DensityFitter(method, scaling, seed)
        kinds = None if evidence is None else parse_kinds(evidence)
        of_objects = None if objects is None else checked_objects(_as_frame(objects))
        labels, rejected = group_labels(frame, groups), marks_on_reference(frame, marks)
        return cls(fit_monitor(frame, fitter, scores, labels, kinds, of_objects, rejected))

    @classmethod
    def load(cls, path: Place) -> "Monitor":
        """Read what `save` or `dubio fit` wrote."""
        from dubio.monitor.schema import MAKE_ONE, from_text

        with within(path):
            try:
                content = Path(path).expanduser().read_bytes()
            except OSError as error:
                raise InputError(
                    f"cannot be read ({error.strerror}). Give a monitor's file. {MAKE_ONE}"
                ) from error
            return cls(from_text(content))

    def save(self, path: Place) -> None:
        """Write JSON, atomically. It holds no case names."""
        from dubio.monitor.schema import to_text

        write_text(Path(path).expanduser(), to_text(self._fitted))

    @property
    def scores(self) -> tuple[str, ...]:
        """The columns that the monitor reads."""
        return tuple(self._fitted.scores)

    @property
    def size(self) -> int:
        """How many reference cases it was fitted on."""
        return self._fitted.size

    @property
    def baseline(self) -> float:
        """The novelty of a typical reference case, from which `explain` measures."""
        return self._fitted.baseline

    @property
    def reference_range(self) -> pd.DataFrame:
        """For each score, the reference's `min`, `low` (5%), `median`, `high` (95%) and `max`."""
        return pd.DataFrame(self._fitted.ranges.copy(), pd.Index(self.scores, name="score"), list(RANGE))

    @staticmethod
    def cases_needed(alpha: float) -> int:
        """The smallest reference that can flag a case at this false-alarm rate."""
        return cases_needed(alpha)

    def check(
        self,
        table: Source,
        *,
        alpha: float = 0.05,
        level: str = "case",
        good: float | None = None,
        risk: float | None = None,
    ) -> pd.DataFrame:
        """Judge each case of a score table, independently of the others but for `decision`.

        Returns the rows in input order, with `case`, `priority`, `novelty`, `p_value`, `flagged`
        (`p_value` ≤ alpha) and `reason`. When the reference had truth, `expected_dice` follows, with
        `expected_dice_low` and `expected_dice_high` for a 1 − alpha interval; flagged cases get none.
        The default monitor adds a p-value for each kind of evidence, such as `p_value_shape`, and
        `judged_on`, which lists the aspects that both the case and the reference have.
        Invalid rows are NaN and not flagged, with the cause as their reason.

        With `good` or `risk` it signs off, and `decision` follows `case`: "accept" or "review". At most the
        share `risk` (by default 0.05) of the accepted cases is expected to have a Dice under `good` or,
        with `risk` alone, to be misclassified, or rejected by whoever marked the reference. A warning says
        so if drift or the reference holds cases back.

        With level="structure" it returns the rows of a review's structures.csv for the same table. With
        level="object" it takes a table of objects, and returns those of objects.csv.
        """
        check_level(level)
        frame, terms = _as_scores(table, self.scores), terms_of(good, risk)
        if level == "object":
            if terms:
                raise InputError("Objects cannot be signed off. Sign off their cases or structures.")
            return self._check_objects(checked_objects(frame))
        checked = self._fitted.check(frame, alpha)
        signed = terms and sign_off(self._fitted, frame, checked.cases, terms, alpha)
        if signed:
            signed.warn_if_withheld()
            checked.cases.insert(1, DECISION, signed.decisions)
        if level == "case":
            return checked.cases
        require_structures(frame)
        return ranked(signed.with_decisions(checked.structures()) if signed else checked.structures(), level)

    def _check_objects(self, objects: pd.DataFrame) -> pd.DataFrame:
        if not isinstance(self._fitted, JointMonitor) or self._fitted.objects is None:
            raise InputError("This monitor knows no objects. Fit it with ", option("objects"), ".")
        return ranked(objects.assign(**self._fitted.objects.check(objects)), "object")

    def explain(self, table: Source) -> pd.DataFrame:
        """Shapley values of novelty: a column for each score, and the table's own rows and index.

        A row sums to the case's novelty less `baseline`. Invalid rows are NaN.
        """
        return self._fitted.explain(_as_scores(table, self.scores))

    def drift(self, checked: pd.DataFrame) -> Drift:
        """Whether the batch that `check` returned is, as a whole, more novel than the reference."""
        test = self._fitted.drift(_as_frame(checked))
        return Drift(test.p_value, test.drifted, test.sentence)

    def __repr__(self) -> str:
        return f"<{self}>"

    def __str__(self) -> str:
        fitted = self._fitted
        groups = f" in {fitted.groups} groups" if fitted.groups < self.size else ""
        dice = ", which also estimates Dice" if fitted.quality else ""
        what = f"{len(fitted.scores)} scores"
        if isinstance(fitted, JointMonitor) and fitted.kinds != ["map"]:
            *others, last = fitted.kinds
            what = f"{', '.join(others)} and {last} evidence" if others else f"{last} evidence"
        if isinstance(fitted, ClassifierMonitor):
            read = {"map": "outputs", "embedding": "embeddings"}
            what = f"a classifier's {' and '.join(read[kind] for kind in fitted.kinds)}"
        return f"{fitted.method} monitor of {what} on {self.size} cases{groups}{dice}"


def fitted_of(monitor: Monitor) -> FittedMonitor:
    """What the other workflows need of a monitor beyond its public face."""
    return monitor._fitted


def _as_scores(table: Source, scores: Selection) -> pd.DataFrame:
    """A score table, for which a classifier's outputs will do unless `scores` names their columns."""
    scored = as_scored(table, scores) if isinstance(table, str | os.PathLike | pd.DataFrame) else None
    return _as_frame(table) if scored is None else scored


def _as_frame(table: Source) -> pd.DataFrame:
    """A score table, read from its file if need be."""
    if isinstance(table, str | os.PathLike):
        return read_table(table)
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Expected a score table, not {type(table).__name__}. Give what dubio.score returns, the path of "
            "a table, or for one case pandas.DataFrame([dubio.aggregate(...)])."
        )
    with within("the table"):
        check_size(table)
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()]
        raise InputError(f"The table has more than one column named {listed(twice)}. Rename or drop one.")
    return table
