"""The order of review when there is no reference."""

import numpy as np
import pandas as pd

from dubio.monitor.defaults import doubt_scores
from dubio.table.columns import subject
from dubio.table.score_columns import columns_to_monitor
from dubio.table.values import case_names, numbers, read_scores, why_unusable


def rank_without_reference(table: pd.DataFrame) -> pd.DataFrame:
    """A table like `Monitor.check`'s that flags nothing. Priority is the mean of the scores of doubt.

    They are taken as they are, so a case's priority does not depend on the others.
    """
    scores = columns_to_monitor(table, None)
    scores = [scores[place] for place in doubt_scores(scores)] or scores
    values, usable = read_scores(table, scores)
    reasons = np.empty(len(table), object)
    reasons[~usable] = why_unusable(table, scores, values, np.flatnonzero(~usable))
    reasons[usable] = [_reason(dict(zip(scores, row, strict=True))) for row in values[usable].tolist()]
    if "foreground" in table:
        reasons[usable & (numbers(table, "foreground") == 0)] = "no foreground was predicted"
    priority = np.full(len(table), np.nan)
    priority[usable] = values[usable].mean(axis=1)
    columns = {"case": case_names(table), "priority": priority, "novelty": np.nan, "p_value": np.nan}
    return pd.DataFrame(columns | {"flagged": False, "reason": reasons}, index=table.index)


def _reason(scores: dict[str, float]) -> str:
    if "soft_dice_loss" not in scores:
        name = "bca" if "bca" in scores else max(scores, key=scores.__getitem__)
        return f"{subject(name)} is {scores[name]:.2g}"
    reason = f"the model expects a Dice of about {1 - scores['soft_dice_loss']:.2f}"
    if "pairwise_dice_loss" in scores:
        reason += f", and its samples agree with a Dice of {1 - scores['pairwise_dice_loss']:.2f}"
    return reason
