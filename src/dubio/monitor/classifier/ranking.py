"""The order of a classifier's cases with no reference: against the rest of the batch, or by doubt."""

from functools import partial

import numpy as np
import pandas as pd

from dubio.monitor.classifier.fitting import Choice, fit_classifier
from dubio.monitor.classifier.reading import read_scores
from dubio.monitor.classifier.sentences import leads
from dubio.monitor.flags import Checked
from dubio.monitor.ranking import FEWEST_FOR_BULK
from dubio.monitor.structures.findings import by_doubt
from dubio.table.classifier import probabilities_of
from dubio.table.columns import JUDGED_ON, KIND_P_VALUES
from dubio.table.values import case_names, numbers


def rank_classifier(table: pd.DataFrame, choice: Choice, seed: int) -> Checked:
    """Tables like `Monitor.check`'s that have no p-values and flag nothing."""
    _, causes = read_scores(table, choice.scores)
    if (causes == "").sum() >= FEWEST_FOR_BULK:
        return Checked(_against_the_rest(table, choice, seed), partial(by_doubt, table))
    # The scores have no common scale, so the first speaks for all.
    doubt = numbers(table, choice.scores[0]) if choice.scores else 1 - probabilities_of(table).max(axis=1)
    columns = {
        "case": case_names(table),
        "priority": np.where(causes == "", doubt, np.nan),
        "novelty": np.nan,
        "p_value": np.nan,
        "flagged": False,
        "reason": [cause or str(lead) for cause, lead in zip(causes, leads(table), strict=True)],
    }
    return Checked(pd.DataFrame(columns, index=table.index), partial(by_doubt, table))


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
