"""The default monitor. It holds each aspect of a case against the reference, and joins what both have.

Each aspect has its own distance, so that an encoder's hundreds of numbers cannot drown the map's few scores.
No directions are dropped, as PCA would: a shift shows best where the reference varies least, as in two scores
that always agreed and now do not. Shrinkage keeps those directions, and copes with few cases.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import pandas as pd

from dubio.errors import warn
from dubio.messages import Message, counted, message, option
from dubio.monitor import defaults, reasons
from dubio.monitor.aspects import USUAL, Aspect, ByAspect
from dubio.monitor.differences import Circumstances, differences, on_names, on_numbering, on_order_of_axes
from dubio.monitor.drift import DriftTest, batch_drift
from dubio.monitor.flags import Checked, at_rows, judged_rows, novelty_by_evidence, warn_if_too_small
from dubio.monitor.objects.model import ObjectMonitor
from dubio.monitor.orientation import turned
from dubio.monitor.parts import Parts, empty_predictions, read_parts
from dubio.monitor.priority import Priority
from dubio.monitor.quality import Quality
from dubio.monitor.sentences import Standing, sentences
from dubio.monitor.shares import shares_of_novelty
from dubio.monitor.signoff.outcomes import Outcomes
from dubio.monitor.structures.findings import Findings, by_doubt
from dubio.monitor.structures.model import StructureModel
from dubio.monitor.structures.priority import kept_share, of_cases
from dubio.monitor.yardstick import Seen, Yardstick
from dubio.progress import log
from dubio.table.class_names import each_cell
from dubio.table.columns import EXPECTED_DICE, JUDGED_ON, KIND_P_VALUES
from dubio.table.evidence import ASPECTS, KIND_OF, NEEDS
from dubio.table.score_columns import kinds_in, require_a_shared_kind
from dubio.table.settings import Settings, read_settings, require_same_settings
from dubio.table.values import case_names, is_ok


@dataclass(frozen=True)
class JointMonitor:
    """The work behind `dubio.Monitor`, whose methods document it. It takes tables, and never a path."""

    method: ClassVar[str] = "default"
    scaling: str
    aspects: dict[str, Aspect]
    settings: Settings
    circumstances: Circumstances
    #: One row for each of `scores`, one column for each of RANGE.
    ranges: np.ndarray
    #: The places of the strays in each aspect's `held_out`.
    strays: list[int]
    #: Those of them that no p-value counts.
    left_out: list[int]
    groups: int
    design_effect: float
    priority: Priority
    quality: Quality | None
    structures: StructureModel | None = None
    objects: ObjectMonitor | None = None
    #: None if no reference case had truth or a mark.
    outcomes: Outcomes | None = None
    #: Those of most reference cases. Places are compared in these.
    patient_axes: str | None = None
    #: A live sampler gives an epistemic map, and its samples in files give none. This judges those files.
    without_epistemic: "JointMonitor | None" = None
    #: Why each suspect stands out, by its name. A monitor's file holds no names, so a loaded one has none.
    suspects: dict[str, str] = field(default_factory=dict)

    @property
    def scores(self) -> list[str]:
        return [score for aspect in self.aspects.values() for score in aspect.scores]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(KIND_OF[name] for name in self.aspects))

    @property
    def size(self) -> int:
        """How many reference cases it was fitted on, strays included."""
        return len(self._first.held_out)

    @property
    def baseline(self) -> float:
        return self._first.model.baseline if self.yardstick.is_distance else USUAL * len(self.aspects)

    @property
    def _first(self) -> Aspect:
        return next(iter(self.aspects.values()))

    @cached_property
    def yardstick(self) -> Yardstick:
        return Yardstick(self.aspects, self.strays, self.left_out, self.structures)

    def check(self, table: pd.DataFrame, alpha: float, asked: Collection[str] | None = None) -> Checked:
        """Each case's priority, novelty, p-values, flag, reason and expected Dice, and its structures'.

        `asked` are the kinds of evidence that the user has cut the table down to, if any.
        """
        if (monitor := self.for_table(table)) is not self:
            return monitor.check(table, alpha, asked).without_epistemic()
        seen, causes = self.read(table)
        usable, subsets, yardstick = causes == "", list(seen.subsets(self.aspects)), self.yardstick
        warn_if_too_small(
            min((len(yardstick.held_out(each)) for each, _ in subsets), default=self.size), alpha
        )
        for remark in self.lacking(table, asked):
            log.info(remark)
        for remark in self.differences(table):
            warn(remark)

        novelty = yardstick.novelty(seen, self.aspects)
        p_value = yardstick.p_value_of(novelty, seen, self.aspects)
        flagged = p_value <= alpha
        priority, why, findings = self.ranked(seen, p_value <= max(alpha, reasons.NOTABLE), "the reference")
        columns = {
            "case": case_names(table),
            "priority": np.where(usable, priority, np.nan),
            "novelty": novelty,
            "p_value": p_value,
            "flagged": flagged,
            "reason": np.where(usable, why, causes),
        }
        if self.quality:
            columns |= dict(zip(EXPECTED_DICE, self._expected_dice(seen, ~flagged, alpha).T, strict=True))
        if findings:
            columns["worst_structure"] = findings.worst
        by_kind = {kind: yardstick.p_value(seen, ASPECTS[kind]) for kind in self.kinds}
        columns |= {KIND_P_VALUES[kind]: values for kind, values in by_kind.items()}
        columns[JUDGED_ON] = np.full(len(table), "", object)
        for names, rows in subsets:
            columns[JUDGED_ON][rows] = " ".join(names)
        cases = pd.DataFrame(columns, index=table.index)
        if not findings:
            return Checked(cases, partial(by_doubt, table))
        is_shifted = np.any([values <= alpha for kind, values in by_kind.items() if kind != "shape"], axis=0)
        return Checked(cases, partial(findings.rows, table, flagged, is_shifted, alpha))

    def _expected_dice(self, seen: Seen, trusted: np.ndarray, alpha: float) -> np.ndarray:
        assert self.quality is not None
        values, has = quality_inputs(seen.parts, seen.distances)
        estimates = at_rows(self.quality.estimate(values[has & trusted], alpha), has & trusted)
        if seen.structures:  # it may be rightly absent after all, so the interval's upper end stays
            estimates[:, :2] *= kept_share(seen.structures)[:, None]
        return estimates

    def seen(self, table: pd.DataFrame, parts: Parts, distances: ByAspect) -> Seen:
        """For a table that is in the monitor's patient axes."""
        has_shape = "shape" in parts and parts["shape"].has.any()
        judged = self.structures.judge(table, self.aspects) if self.structures and has_shape else None
        return Seen(table, parts, distances, judged)

    def ranked(
        self, seen: Seen, novel: np.ndarray, against: str, added: np.ndarray | float = 0
    ) -> tuple[np.ndarray, np.ndarray, Findings | None]:
        """Each case's priority and reason. `against` is what the reasons call the cases fitted on.

        `added` joins the priority before the structures do.
        """
        z = {name: aspect.z(seen.distances[name]) for name, aspect in self.aspects.items()}
        empty = empty_predictions(seen.table)
        doubt, surer = np.full((2, len(empty)), np.nan)
        if "map" in seen.parts:
            doubt, surer = self.priority.doubts(seen.parts["map"], empty)
        priority, far = self.priority(doubt, z, empty), self.priority.far(z, empty)
        raised = priority > self.priority.shape_rate * USUAL * ~np.isnan(doubt)
        priority = priority + added
        names = each_cell(seen.table, self.structures.names if self.structures else {})
        findings, (clauses, most_doubted) = None, np.full((2, len(empty)), "", object)
        if self.structures and seen.structures:
            findings = Findings(
                model=self.structures,
                judged=seen.structures,
                levels=self.yardstick.levels(seen, self.aspects),
                names=names,
                patient_axes=self.patient_axes,
                others="reference cases" if against == "the reference" else "cases",
                of_case=np.where(seen.parts["shape"].has, priority, np.nan),
                far=far,
            )
            is_usually_empty = empty & bool(self.priority.z_of_empty)  # such a case has lost nothing
            priority = of_cases(priority, seen.structures, findings.levels, ~is_usually_empty)
            clauses = np.where(is_usually_empty, "", findings.clauses())
            most_doubted = findings.most_doubted()
        standing = Standing(
            far=far > 1,
            parts=seen.parts,
            z=self.priority.excused(z, empty & ~novel),
            novel=novel,
            raised=raised | (clauses != ""),
            surer=surer,
            empty=empty,
            empty_is_usual=bool(self.priority.z_of_empty),
            names=names,
            on_structures=clauses,
            most_doubted=most_doubted,
            beyond_the_edge=findings.beyond_the_edge() if findings else {},
        )
        return priority, sentences(self.aspects, self.ranges, standing, against), findings

    def novelty(self, table: pd.DataFrame, names: Collection[str]) -> np.ndarray:
        """Novelty by those of these aspects that a case has. NaN if it has none of them."""
        monitor = self.for_table(table)
        return monitor.yardstick.novelty(monitor.read(table)[0], names)

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each score's share of a case's novelty less `baseline`."""
        monitor = self.for_table(table)
        seen, causes = monitor.read(table)
        shares = shares_of_novelty(monitor.yardstick, seen)
        explained = pd.DataFrame(shares, table.index, monitor.scores)
        # Doing without the epistemic scores can move the baseline, and they share that move.
        absent = len(self.scores) - len(monitor.scores)
        explained = explained.reindex(
            columns=self.scores, fill_value=(monitor.baseline - self.baseline) / max(absent, 1)
        )
        explained[causes != ""] = np.nan
        return explained

    def drift(self, checked: pd.DataFrame, unflagged_at: float | None = None) -> DriftTest:
        """Cases that were judged on other aspects are tested apart, and share the level by their number.

        Cases that are all unflagged at some alpha are held against the reference's that would be too.
        """
        judged, lacks_epistemic = judged_rows(checked)
        monitor = self.without_epistemic if self.without_epistemic and lacks_epistemic else self
        samples = [sample for sample in monitor._samples(judged, unflagged_at) if len(sample[1])]
        return batch_drift(samples, monitor.design_effect, defaults.LEAST_TAIL, monitor.size / monitor.groups)

    def compared_with(self, checked: pd.DataFrame) -> int:
        """The most reference cases that count in any checked case's p-value: those with its aspects."""
        return max((len(held_out) for _, held_out in self._samples(judged_rows(checked)[0])), default=0)

    def _samples(
        self, judged: pd.DataFrame, unflagged_at: float | None = None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each choice of aspects that cases were judged on, their novelty and the reference's."""
        samples = []
        for names, novelty in novelty_by_evidence(judged, self.aspects):
            rows = True if unflagged_at is None else self.yardstick.unflagged(names, unflagged_at)
            samples.append((novelty, self.yardstick.held_out(names, rows, for_drift=True)))
        return samples

    def lacking(self, table: pd.DataFrame, asked: Collection[str] | None = None) -> list[Message]:
        """A sentence for each kind of evidence that only the monitor has, or only the cases."""
        remarks, ok = [], is_ok(table)
        for kind in kinds_in(table):
            if kind not in self.kinds:
                remarks.append(message(f"The monitor has no {kind} evidence, so the cases' is not used."))
        if len(self.kinds) == 1:
            return remarks
        for kind in self.kinds:
            if asked and kind not in asked:
                unused = f"The monitor's {kind} evidence is not used, since it is not in "
                remarks.append(message(unused, option("evidence"), "."))
                continue
            columns = [
                name for each in ASPECTS[kind] if each in self.aspects for name in self.aspects[each].scores
            ]
            without = int((ok & table.loc[:, table.columns.isin(columns)].isna().all(axis=1)).sum())
            if without:
                who = "these cases" if without == ok.sum() else counted(without)
                remarks.append(
                    message(f"There is no {kind} evidence for {who}. It takes ", self._needs(kind), ".")
                )
        return remarks

    def _needs(self, kind: str) -> Message:
        if kind == "embedding" and (encoders := self.circumstances.texts.get("encoder")):
            return message(option("images"), " and ", option("encoder", encoders[0]))
        return NEEDS[kind]

    def differences(self, table: pd.DataFrame) -> list[Message]:
        """A sentence for each difference from the reference that is no shift of the data."""
        valid = table[is_ok(table)]
        found = differences(self.circumstances, self.aspects, turned(valid, self.patient_axes))
        if self.structures:
            found += on_names(self.structures.names, valid) + on_numbering(len(self.structures.keys), valid)
        return found + on_order_of_axes(self.aspects, valid, self.patient_axes)

    def for_table(self, table: pd.DataFrame) -> "JointMonitor":
        """Itself or, for a table with none of its epistemic scores, the monitor fitted without them."""
        plain = self.without_epistemic
        if plain is None or table.columns.isin(set(self.scores) - set(plain.scores)).any():
            return self
        if table.columns.isin(plain.aspects["map"].scores).any():
            log.info("These cases have no epistemic map, so the monitor judges them by its other scores.")
        return plain

    def read(self, table: pd.DataFrame) -> tuple[Seen, np.ndarray]:
        """The cases, if they were scored as the reference was, and why each cannot be used, or ""."""
        require_same_settings(self.settings, read_settings(table, is_ok(table)))
        require_a_shared_kind(table, self.kinds)
        table = turned(table, self.patient_axes)
        parts, causes = read_parts(table, {name: aspect.scores for name, aspect in self.aspects.items()})
        distances = {name: aspect.distance(parts[name]) for name, aspect in self.aspects.items()}
        return self.seen(table, parts, distances), causes


def quality_inputs(parts: Parts, distances: ByAspect) -> tuple[np.ndarray, np.ndarray]:
    """What Dice is estimated from, and which cases have it: the map's scores, or else the first distance."""
    name, part = next(iter(parts.items()))
    return part.values if name == "map" else distances[name][:, None], part.has
