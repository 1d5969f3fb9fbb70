"""The default monitor for a classifier. It judges a case on the signs that it and the reference have."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import ClassVar

import numpy as np
import pandas as pd

from dubio.messages import Message, counted, listed, message
from dubio.monitor import defaults
from dubio.monitor.classifier.memory import DISTANCES, RIVALRY, Memory
from dubio.monitor.classifier.reading import read_signs
from dubio.monitor.classifier.sentences import Standing, sentences, spoken
from dubio.monitor.classifier.signs import Scale, Signs, doubt_weights, novelty_weights, weighted
from dubio.monitor.drift import DriftTest, batch_drift
from dubio.monitor.flags import (
    Checked,
    as_novel,
    judged_rows,
    novelty_by_evidence,
    p_values,
    warn_if_too_small,
)
from dubio.monitor.reasons import NOTABLE
from dubio.monitor.signoff.outcomes import Outcomes
from dubio.monitor.structures.findings import by_doubt
from dubio.progress import log
from dubio.table.classifier import embedding_columns
from dubio.table.columns import CLASS_DISTANCE, JUDGED_ON, KIND_P_VALUES, NEIGHBOUR_DISTANCE, RANGE
from dubio.table.settings import Settings, read_settings, require_same_settings
from dubio.table.values import case_names, is_ok, numbers_in

#: Novelty has a say in priority where it is above this share of the reference's.
_GATE = 0.95


@dataclass(frozen=True)
class ClassifierMonitor:
    """The work behind `dubio.Monitor`, whose methods document it. It takes tables, and never a path."""

    method: ClassVar[str] = "default"
    quality: ClassVar[None] = None
    classes: list[str]
    settings: Settings
    #: Each reference case's signs. Its distances are from the cases outside its group.
    held_out: dict[str, np.ndarray]
    #: Whether the user named the scores.
    is_chosen: bool
    #: How many reference cases were predicted as each class.
    predictions: list[int]
    groups: int
    design_effect: float
    memory: Memory | None = None
    #: None if no reference case had a label or a mark. A correct case has the Dice 1, and a wrong one 0.
    outcomes: Outcomes | None = None

    @property
    def scores(self) -> list[str]:
        return [name for name in self.held_out if name != RIVALRY]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(map(_kind_of, self.held_out)))

    @property
    def size(self) -> int:
        return len(next(iter(self.held_out.values())))

    @property
    def baseline(self) -> float:
        """The novelty of a case whose every sign is the reference's median."""
        return 0.0

    @property
    def ranges(self) -> np.ndarray:
        return np.array([np.quantile(self.held_out[name], list(RANGE.values())) for name in self.scores])

    def standardised(self, signs: Signs) -> Signs:
        return {name: Scale(name, self.held_out[name])(values) for name, values in signs.items()}

    @cached_property
    def _reference(self) -> Signs:
        return self.standardised(self.held_out)

    def novelty(self, names: Collection[str], z: Signs | None = None) -> np.ndarray:
        """By these signs. Without `z` it is the reference's own."""
        return weighted(z or self._reference, novelty_weights(names, is_chosen=self.is_chosen))

    def _doubt(self, names: Collection[str], z: Signs | None = None) -> np.ndarray:
        """The same for how likely a prediction is to be wrong."""
        return weighted(z or self._reference, doubt_weights(names, is_chosen=self.is_chosen))

    def unflagged(self, names: Collection[str], alpha: float) -> np.ndarray:
        """Which reference cases would not be flagged on these signs as new cases."""
        novelty = self.novelty(names)
        return as_novel(novelty, np.sort(novelty)) / (self.size + 1) > alpha + 1e-12

    def read(self, table: pd.DataFrame) -> tuple[Signs, np.ndarray]:
        """The cases' signs, and why each case cannot be used, or ""."""
        found = read_signs(table, list(self.held_out), self.classes, self.memory)
        require_same_settings(self.settings, read_settings(table, is_ok(table)))
        return found

    def check(self, table: pd.DataFrame, alpha: float) -> Checked:
        """Each case's priority, novelty, p-values, flag and reason, and its distances."""
        signs, causes = self.read(table)
        warn_if_too_small(self.size, alpha)
        for remark in self.lacking(table):
            log.info(remark)
        return Checked(self.judge(table, signs, causes, alpha, "reference"), partial(by_doubt, table))

    def judge(
        self, table: pd.DataFrame, signs: Signs, causes: np.ndarray, alpha: float, others: str
    ) -> pd.DataFrame:
        """`others` is what the reasons call the cases fitted on: "reference" or "other"."""
        z, judged_on = self.standardised(signs), np.full(len(table), "", object)
        priority, novelty, p_value = np.full((3, len(table)), np.nan)
        by_kind = {kind: np.full(len(table), np.nan) for kind in self.kinds}
        for names, rows in subsets(signs):
            own = {name: z[name][rows] for name in names}
            novelty[rows], p_value[rows] = self.novelty(names, own), self._p_values(names, own)
            priority[rows] = self.priority(names, own)
            judged_on[rows] = " ".join(dict.fromkeys(map(_part_of, names)))
            for kind in set(map(_kind_of, names)):
                by_kind[kind][rows] = self._p_values([name for name in names if _kind_of(name) == kind], own)
        unseen = {
            spoken(name) for name, count in zip(self.classes, self.predictions, strict=True) if not count
        }
        standing = Standing(signs, z, p_value <= max(alpha, NOTABLE), unseen, others)
        columns = {
            "case": case_names(table),
            "priority": priority,
            "novelty": novelty,
            "p_value": p_value,
            "flagged": p_value <= alpha,
            "reason": np.where(causes == "", sentences(table, standing), causes),
            **{KIND_P_VALUES[kind]: values for kind, values in by_kind.items()},
            JUDGED_ON: judged_on,
            **{name: signs[name] for name in (NEIGHBOUR_DISTANCE, CLASS_DISTANCE) if name in signs},
        }
        return pd.DataFrame(columns, index=table.index)

    def _p_values(self, names: Collection[str], z: Signs) -> np.ndarray:
        return p_values(self.novelty(names, z), np.sort(self.novelty(names)))

    def priority(self, names: Collection[str], z: Signs | None = None) -> np.ndarray:
        """Doubt ranks the errors of familiar cases best. But confidence in a novel case is worth nothing.

        Such a case has at least the reference's median doubt, and more the farther it is. It does not simply
        come first, since one familiar case in twenty is as novel.
        """
        doubt = self._doubt(names, z)
        beyond = self.novelty(names, z) - np.quantile(self.novelty(names), _GATE)
        return np.where(beyond > 0, np.maximum(doubt, np.median(self._doubt(names)) + beyond), doubt)

    def explain(self, table: pd.DataFrame) -> pd.DataFrame:
        """Novelty is a sum, so its terms are the Shapley values."""
        signs, causes = self.read(table)
        z, terms = self.standardised(signs), np.zeros((len(table), len(self.scores)))
        for names, rows in subsets(signs):
            for name, weight in novelty_weights(names, is_chosen=self.is_chosen).items():
                terms[rows, self.scores.index(name)] = weight * z[name][rows]
        terms[causes != ""] = np.nan
        return pd.DataFrame(terms, table.index, self.scores)

    def drift(self, checked: pd.DataFrame, unflagged_at: float | None = None) -> DriftTest:
        """Cases that were judged on other signs are tested apart, and share the level by their number.

        Cases that are all unflagged at some alpha are held against the reference's that would be too.
        """
        judged, _ = judged_rows(checked)
        samples = []
        for parts, novelty in novelty_by_evidence(judged, list(map(_part_of, self.held_out))):
            names = self.signs_in(parts)
            rows = slice(None) if unflagged_at is None else self.unflagged(names, unflagged_at)
            samples.append((novelty, np.sort(self.novelty(names)[rows])))
        samples = [sample for sample in samples if len(sample[1])]
        return batch_drift(samples, self.design_effect, defaults.LEAST_TAIL, self.size / self.groups)

    def signs_in(self, parts: Collection[str]) -> list[str]:
        """Those that the words in a cell of `judged_on` stand for."""
        return [name for name in self.held_out if _part_of(name) in parts]

    def lacking(self, table: pd.DataFrame) -> list[Message]:
        """A sentence for what only the monitor has, or only the cases."""
        ok, embedding = is_ok(table), embedding_columns(table)[:1]
        wanted = {name: name for name in self.scores if name not in DISTANCES}
        remarks = []
        if self.memory:
            wanted["embeddings"] = embedding[0] if embedding else ""
        elif embedding:
            remarks.append(message("The monitor has no embeddings, so the cases' are not used."))
        missing = (np.isnan(numbers_in(table, list(wanted.values()))) & ok[:, None]).sum(axis=0)
        for count in np.unique(missing[missing > 0]).tolist():
            who = "these cases" if count == ok.sum() else counted(count)
            what = listed(compress(wanted, missing == count))
            remarks.append(message(f"The monitor goes without {what} for {who}, and judges by the rest."))
        return remarks


def subsets(signs: Signs) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each choice of the signs that some cases have, with those cases."""
    has = ~np.isnan(np.column_stack(list(signs.values())))
    for choice in np.unique(has[has.any(axis=1)], axis=0):
        yield list(compress(signs, choice)), (has == choice).all(axis=1)


def _kind_of(sign: str) -> str:
    return "embedding" if sign in DISTANCES else "map"


def _part_of(sign: str) -> str:
    """What `judged_on` calls it."""
    return "embedding" if sign in DISTANCES else sign
