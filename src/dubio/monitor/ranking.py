"""The order of review when there is no reference."""

import numpy as np
import pandas as pd

from dubio.monitor.defaults import doubt_scores
from dubio.monitor.wording import subject
from dubio.table.values import Table, as_frame, case_names, choose_scores, numbers, read_scores, why_unusable


def rank_without_reference(table: Table) -> pd.DataFrame:
    """A table like `Monitor.check`'s that flags nothing. Priority is the mean of the scores of doubt.

    They are taken as they are, so a case's priority does not depend on the others.
    """
    frame = as_frame(table)
    scores = choose_scores(frame, None)
    scores = [scores[place] for place in doubt_scores(scores)] or scores
    values, usable = read_scores(frame, scores)
    reasons = np.empty(len(frame), object)
    reasons[~usable] = why_unusable(frame, scores, values, np.flatnonzero(~usable))
    reasons[usable] = [_reason(dict(zip(scores, row, strict=True))) for row in values[usable].tolist()]
    if "foreground" in frame:
        reasons[usable & (numbers(frame, "foreground") == 0)] = "no foreground was predicted"
    priority = np.full(len(frame), np.nan)
    priority[usable] = values[usable].mean(axis=1)
    columns = {"case": case_names(frame), "priority": priority, "novelty": np.nan, "p_value": np.nan}
    return pd.DataFrame(columns | {"flagged": False, "reason": reasons}, index=frame.index)


def _reason(scores: dict[str, float]) -> str:
    if "soft_dice_loss" not in scores:
        name = "bca" if "bca" in scores else max(scores, key=scores.__getitem__)
        return f"{subject(name)} is {scores[name]:.2g}"
    reason = f"the model expects a Dice of about {1 - scores['soft_dice_loss']:.2f}"
    if "pairwise_dice_loss" in scores:
        reason += f", and its samples agree with a Dice of {1 - scores['pairwise_dice_loss']:.2f}"
    return reason
