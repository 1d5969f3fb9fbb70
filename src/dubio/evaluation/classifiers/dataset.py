"""The scored cases of one classifier's data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.evaluation.splits import Cases, Splits, alpha_for, invalid_cases, warn_of_seen
from dubio.messages import option
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.joint import JointMonitor
from dubio.scores.classifier import classified
from dubio.table.classifier import (
    MAX_SOFTMAX_LOSS,
    correct_of,
    embedding_columns,
    embeddings_of,
    probabilities_of,
)
from dubio.table.kept import kept_cells
from dubio.table.values import case_names, numbers_in

#: Stands for the embedding among the scores that cases may lack.
EMBEDDING = "embedding"
#: The second serves when the user names a score of their own.
DefaultMonitor = ClassifierMonitor | JointMonitor


@dataclass(frozen=True)
class Split(Cases):
    #: For each score, and for the embedding if the monitor reads one, which cases have it.
    has: dict[str, np.ndarray]
    #: 1 or 0, and NaN for the cases that have no label.
    correct: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        return ~np.isnan(self.correct)


@dataclass(frozen=True)
class ClassifierSet(Splits[Split]):
    """The splits of one data set, with the monitor that was fitted on its reference."""

    monitor: DefaultMonitor
    #: Those that any split has.
    scores: list[str]


def left_out(splits: Sequence[Split]) -> list[str]:
    """The scores that some of these cases lack, and the embedding if some lack that."""
    return [name for name in splits[0].has if not all(split.has[name].all() for split in splits)]


def gather_classifier(
    tables: Splits[pd.DataFrame], monitor: DefaultMonitor, scores: list[str]
) -> ClassifierSet:
    """The data set of these score tables, if each can be compared with the reference."""
    splits = tables.each(lambda name, table: _split(name, table, monitor, scores))
    data = ClassifierSet(**vars(splits), monitor=monitor, scores=scores)
    warn_of_seen(data.name, _seen(data.reference, data.test))
    if not (data.shifts or data.series or data.test.labelled.any()):
        raise InputError(
            "There is nothing to evaluate against. Give shifted cases with ",
            option("ood"),
            ", or labels with the test cases' outputs, or both.",
        )
    return data


def with_baseline(table: pd.DataFrame) -> pd.DataFrame:
    """The table with max softmax, worked out again if a choice of scores or evidence has left it out."""
    if MAX_SOFTMAX_LOSS in table or not (probabilities := probabilities_of(table)).size:
        return table
    baseline = classified(probabilities, are_logits=False).scores[MAX_SOFTMAX_LOSS]
    return table.assign(**{MAX_SOFTMAX_LOSS: baseline})


def _split(name: str, table: pd.DataFrame, monitor: DefaultMonitor, scores: list[str]) -> Split:
    cases, checked = case_names(table), monitor.check(table, alpha_for(monitor.size)).cases
    causes = np.where(checked["novelty"].isna(), checked["reason"], "")
    probabilities = probabilities_of(table)
    is_unclear = ~np.isfinite(probabilities).all(axis=1) | (probabilities.shape[1] == 0)
    causes[(causes == "") & is_unclear & ~np.isnan(correct_of(table))] = "it has a label but no probabilities"
    invalid = invalid_cases(cases, causes)
    rows = np.flatnonzero(causes == "")
    rows = rows[np.argsort(cases[rows], kind="stable")]
    valid = table.iloc[rows].reset_index(drop=True)
    has = dict(zip(scores, np.isfinite(numbers_in(valid, scores)).T, strict=True))
    if EMBEDDING in monitor.kinds:
        has[EMBEDDING] = np.isfinite(numbers_in(valid, embedding_columns(valid)[:1])).any(axis=1)
    return Split(
        name=name,
        cases=cases[rows],
        table=valid,
        checked=checked.iloc[rows].reset_index(drop=True),
        invalid=invalid,
        kept=kept_cells(table),
        has=has,
        correct=correct_of(valid),
    )


def _seen(reference: Split, test: Split) -> int:
    """How many test cases are in the reference.

    Names may be mere row numbers, so embeddings decide. Without them it takes both name and probabilities,
    since a sure model gives the same probabilities to many images.
    """
    theirs, ours = embeddings_of(reference.table), embeddings_of(test.table)
    if theirs is not None and ours is not None:
        known = {row.tobytes() for row in theirs if not np.isnan(row[0])}
        return sum(row.tobytes() in known for row in ours)
    first, second = (
        {(case, row.tobytes()) for case, row in zip(split.cases, probabilities_of(split.table), strict=True)}
        for split in (reference, test)
    )
    return len(first & second)
