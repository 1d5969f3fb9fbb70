"""The order of review when there is no reference."""

import numpy as np
import pandas as pd

from dubio.monitor.defaults import doubt_scores
from dubio.monitor.table import Table, as_frame, case_names, choose_scores, read_scores, why_unusable
from dubio.monitor.wording import subject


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
    reasons[usable] = [f"{subject(scores[row.argmax()])} is {row.max():.2g}" for row in values[usable]]
    priority = np.full(len(frame), np.nan)
    priority[usable] = values[usable].mean(axis=1)
    columns = {"case": case_names(frame), "priority": priority, "novelty": np.nan, "p_value": np.nan}
    return pd.DataFrame(columns | {"flagged": False, "reason": reasons}, index=frame.index)
