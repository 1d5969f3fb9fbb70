"""The default monitor. It holds each aspect of a case against the reference, and joins what both have."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from dubio.errors import warn
from dubio.messages import Message, counted, message, option
from dubio.monitor import defaults, reasons
from dubio.monitor.aspects import USUAL, Aspect, ByAspect, joined
from dubio.monitor.differences import Circumstances, differences
from dubio.monitor.drift import Drift, batch_drift
from dubio.monitor.flags import at_rows, judged_rows, warn_if_too_small
from dubio.monitor.parts import Parts, empty_predictions, read_parts
from dubio.monitor.priority import Priority
from dubio.monitor.quality import Quality
from dubio.monitor.sentences import Standing, sentences
from dubio.monitor.strays import p_values_beside_strays
from dubio.progress import log
from dubio.table.columns import EXPECTED_DICE, JUDGED_ON, KIND_P_VALUES, WITHOUT_EPISTEMIC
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
        return USUAL * len(self.aspects) if len(self.aspects) > 1 else self._first.model.baseline

    @property
    def _first(self) -> Aspect:
        return next(iter(self.aspects.values()))

    def check(self, table: pd.DataFrame, alpha: float) -> pd.DataFrame:
        """Each case's priority, novelty, p-values, flag, reason and expected Dice."""
        if (monitor := self._for_table(table)) is not self:
            return monitor.check(table, alpha).assign(**{WITHOUT_EPISTEMIC: True})
        parts, causes = self._read(table)
        usable = causes == ""
        distances = {name: aspect.distance(parts[name]) for name, aspect in self.aspects.items()}
        subsets = list(_subsets(parts, self.aspects))
        warn_if_too_small(min((len(self._held_out(each)) for each, _ in subsets), default=self.size), alpha)
        for remark in self.lacking(table):
            log.info(remark)
        for remark in self.differences(table):
            warn(remark)

        p_value = self._p_value(distances, parts, self.aspects)
        flagged = p_value <= alpha
        novel = p_value <= max(alpha, reasons.NOTABLE)
        priority, why = self.ranked(table, parts, distances, novel, "the reference")
        columns = {
            "case": case_names(table),
            "priority": np.where(usable, priority, np.nan),
            "novelty": np.where(usable, self._novelty(distances, self.aspects), np.nan),
            "p_value": p_value,
            "flagged": flagged,
            "reason": np.where(usable, why, causes),
        }
        if self.quality:
            values, has = quality_inputs(parts, distances)
            trusted = has & ~flagged
            estimates = at_rows(self.quality.estimate(values[trusted], alpha), trusted)
            columns |= dict(zip(EXPECTED_DICE, estimates.T, strict=True))
        for kind in self.kinds:
            columns[KIND_P_VALUES[kind]] = self._p_value(distances, parts, ASPECTS[kind])
        columns[JUDGED_ON] = np.full(len(table), "", object)
        for names, rows in subsets:
            columns[JUDGED_ON][rows] = " ".join(names)
        return pd.DataFrame(columns, index=table.index)

    def ranked(
        self, table: pd.DataFrame, parts: Parts, distances: ByAspect, novel: np.ndarray, against: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each case's priority and reason. `against` is what the reasons call the cases fitted on."""
        z = {name: aspect.z(distances[name]) for name, aspect in self.aspects.items()}
        empty = empty_predictions(table)
        doubt, surer = np.full((2, len(table)), np.nan)
        if "map" in parts:
            doubt, surer = self.priority.doubts(parts["map"], empty)
        priority = self.priority(doubt, z, empty)
        standing = Standing(
            far=self.priority.far(z, empty) > 1,
            parts=parts,
            z=self.priority.excused(z, empty & ~novel),
            novel=novel,
            raised=priority > self.priority.shape_rate * USUAL * ~np.isnan(doubt),
            surer=surer,
            empty=empty,
            empty_is_usual=bool(self.priority.z_of_empty),
        )
        return priority, sentences(self.aspects, self.ranges, standing, against)

    def novelty(self, table: pd.DataFrame, names: Collection[str]) -> np.ndarray:
        """Novelty by those of these aspects that a case has. NaN if it has none of them."""
        monitor = self._for_table(table)
        parts, _ = monitor._read(table)
        chosen = {name: each.distance(parts[name]) for name, each in monitor.aspects.items() if name in names}
        return np.where(np.isnan(list(chosen.values())).all(axis=0), np.nan, monitor._novelty(chosen, names))

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each score's share of a case's novelty less `baseline`."""
        monitor = self._for_table(table)
        parts, causes = monitor._read(table)
        shares = []
        for name, aspect in monitor.aspects.items():
            split = aspect.shares if len(self.aspects) > 1 else aspect.model.shapley
            shares.append(np.zeros(parts[name].values.shape))
            shares[-1][parts[name].has] = split(parts[name].values[parts[name].has])
        explained = pd.DataFrame(np.hstack(shares), table.index, monitor.scores)
        # Doing without the epistemic scores can move the baseline, and they share that move.
        absent = len(self.scores) - len(monitor.scores)
        explained = explained.reindex(
            columns=self.scores, fill_value=(monitor.baseline - self.baseline) / max(absent, 1)
        )
        explained[causes != ""] = np.nan
        return explained

    def drift(self, checked: pd.DataFrame) -> Drift:
        """Cases that were judged on other aspects are tested apart, and share the level by their number."""
        judged, lacks_epistemic = judged_rows(checked)
        monitor = self.without_epistemic if self.without_epistemic and lacks_epistemic else self
        samples = [sample for sample in monitor._samples(judged) if len(sample[1])]
        return batch_drift(samples, monitor.design_effect, defaults.LEAST_TAIL, monitor.size / monitor.groups)

    def compared_with(self, checked: pd.DataFrame) -> int:
        """The most reference cases that count in any checked case's p-value: those with its aspects."""
        return max((len(held_out) for _, held_out in self._samples(judged_rows(checked)[0])), default=0)

    def _samples(self, judged: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each choice of aspects that cases were judged on, their novelty and the reference's."""
        every = pd.Series(" ".join(self.aspects), judged.index)
        batches = judged["novelty"].astype(float).groupby(judged.get(JUDGED_ON, every).to_numpy())
        return [(each.to_numpy(), self._held_out(str(names).split())) for names, each in batches]

    def lacking(self, table: pd.DataFrame) -> list[Message]:
        """A sentence for each kind of evidence that only the monitor has, or only the cases."""
        remarks, ok = [], is_ok(table)
        for kind in kinds_in(table):
            if kind not in self.kinds:
                remarks.append(message(f"The monitor has no {kind} evidence, so the cases' is not used."))
        if len(self.kinds) == 1:
            return remarks
        for kind in self.kinds:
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
        return differences(self.circumstances, self.aspects, table[is_ok(table)])

    def _for_table(self, table: pd.DataFrame) -> "JointMonitor":
        """Itself or, for a table with none of its epistemic scores, the monitor fitted without them."""
        plain = self.without_epistemic
        if plain is None or table.columns.isin(set(self.scores) - set(plain.scores)).any():
            return self
        if table.columns.isin(plain.aspects["map"].scores).any():
            log.info("These cases have no epistemic map, so the monitor judges them by its other scores.")
        return plain

    def _read(self, table: pd.DataFrame) -> tuple[Parts, np.ndarray]:
        """`read_parts`, if the table was scored as the reference was."""
        require_same_settings(self.settings, read_settings(table, is_ok(table)))
        require_a_shared_kind(table, self.kinds)
        return read_parts(table, {name: aspect.scores for name, aspect in self.aspects.items()})

    def _novelty(self, distances: ByAspect, names: Collection[str]) -> np.ndarray:
        """The other aspects count as usual. A monitor of one aspect has no need to rescale its distance."""
        if len(self.aspects) == 1:
            return next(iter(distances.values()))
        return self._joined(
            {name: self.aspects[name].z(distances[name]) for name in self.aspects if name in names}
        )

    def _joined(self, z: ByAspect) -> np.ndarray:
        return joined(z) + USUAL * (len(self.aspects) - len(z))

    @property
    def _is_stray(self) -> np.ndarray:
        return np.isin(np.arange(self.size), self.strays)

    def _held_out(self, names: Collection[str], rows: np.ndarray | bool = True) -> np.ndarray:
        """The sorted novelty, by these aspects, of those of the reference's `rows` that have them all."""
        distances = {name: self.aspects[name].reference_distance for name in names}
        has_all = ~np.isnan(list(distances.values())).any(axis=0)
        rows = rows & has_all & ~np.isin(np.arange(self.size), self.left_out)
        if len(names) == 1:
            return np.sort(self._novelty(distances, names)[rows])
        z = {name: self.aspects[name].reference_z(~self._is_stray) for name in names}
        return np.sort(self._joined(z)[rows])

    def _p_value(self, distances: ByAspect, parts: Parts, among: Collection[str]) -> np.ndarray:
        """By those of these aspects that each case has."""
        p_value = np.full(len(next(iter(distances.values()))), np.nan)
        is_stray = self._is_stray
        for names, rows in _subsets(parts, among):
            ordinary, strays = self._held_out(names, ~is_stray), self._held_out(names, is_stray)
            novelty = self._novelty(distances, names)[rows]
            # By the map alone, whole counts have a proof that needs nothing of the distribution.
            p_value[rows] = p_values_beside_strays(novelty, ordinary, strays, interpolated=names != ["map"])
        return p_value


def _subsets(parts: Parts, among: Collection[str]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each choice of these aspects that some cases have, with those cases."""
    names = [name for name in parts if name in among]
    codes = np.sum([parts[name].has << place for place, name in enumerate(names)], axis=0)
    for code in np.unique(codes[codes > 0]):
        yield [name for place, name in enumerate(names) if code >> place & 1], codes == code


def quality_inputs(parts: Parts, distances: ByAspect) -> tuple[np.ndarray, np.ndarray]:
    """What Dice is estimated from, and which cases have it: the map's scores, or else the first distance."""
    name, part = next(iter(parts.items()))
    return part.values if name == "map" else distances[name][:, None], part.has
