"""The order of a classifier's cases with no reference: against the rest of the batch, or by doubt."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from dubio.monitor.classifier.fitting import Choice, choice_for, fit_classifier
from dubio.monitor.classifier.reading import read_scores
from dubio.monitor.classifier.sentences import on_confidence
from dubio.monitor.classifier.signs import USUAL_SCORES
from dubio.monitor.flags import Checked
from dubio.monitor.ranking import FEWEST_FOR_BULK
from dubio.monitor.structures.findings import by_doubt
from dubio.table.classifier import MAX_SOFTMAX_LOSS, SCORES, probabilities_of
from dubio.table.columns import JUDGED_ON, KIND_P_VALUES
from dubio.table.values import case_names


def rank_classifier(table: pd.DataFrame, kinds: Sequence[str] | None, seed: int) -> Checked:
    """Tables like `Monitor.check`'s that have no p-values and flag nothing."""
    scores = [name for name in SCORES if name in table]
    # A table without the usual scores was left only those that the user named.
    choice = choice_for(table, None if set(USUAL_SCORES[:2]) <= set(scores) else scores or None, kinds)
    assert choice is not None
    signs, causes = read_scores(table, choice.scores)
    if (causes == "").sum() >= FEWEST_FOR_BULK:
        cases = _against_the_rest(table, choice, seed)
    else:
        loss = signs.get(MAX_SOFTMAX_LOSS, 1 - probabilities_of(table).max(axis=1))
        priority = np.where(causes == "", loss, np.nan)
        why = np.where(causes == "", np.array([words for _, words in on_confidence(table)], object), causes)
        columns = {
            "priority": priority,
            "novelty": np.nan,
            "p_value": np.nan,
            "flagged": False,
            "reason": why,
        }
        cases = pd.DataFrame({"case": case_names(table), **columns}, index=table.index)
    return Checked(cases, partial(by_doubt, table))


def _against_the_rest(table: pd.DataFrame, choice: Choice, seed: int) -> pd.DataFrame:
    """By a monitor of the batch itself, in which no case is its own neighbour."""
    monitor, rows = fit_classifier(table.drop(columns="group", errors="ignore"), choice, None, None, seed)
    rest = np.setdiff1d(np.arange(len(table)), rows)
    of_rest, causes_of_rest = monitor.read(table.iloc[rest])
    signs, causes = {}, np.full(len(table), "", object)
    causes[rest] = causes_of_rest
    for name, held_out in monitor.held_out.items():
        signs[name] = np.empty(len(table))
        signs[name][rows], signs[name][rest] = held_out, of_rest[name]
    cases = monitor.judge(table, signs, causes, 0, "other")
    return cases.drop(columns=[*KIND_P_VALUES.values(), JUDGED_ON], errors="ignore").assign(p_value=np.nan)
