"""What a sign-off needs of a classifier's monitor: one score for the reference and for the new cases."""

import numpy as np
import pandas as pd

from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.signoff.cases import Comparison
from dubio.monitor.signoff.selection import Examples
from dubio.table.columns import JUDGED_ON


def compare_classifier(
    monitor: ClassifierMonitor, checked: pd.DataFrame, unflagged: np.ndarray, good: float | None, alpha: float
) -> Comparison:
    """By priority, which learns nothing from labels. Only cases with the batch's commonest signs take part.

    A reference case whose outcome is unknown counts as bad, so it does not matter how the others were chosen.
    """
    outcomes = monitor.outcomes
    assert outcomes is not None
    judged_on = checked[JUDGED_ON][checked[JUDGED_ON] != ""].mode()
    names = monitor.signs_in(judged_on.iloc[0].split()) if len(judged_on) else list(monitor.held_out)
    rows = unflagged & checked[JUDGED_ON].isin(judged_on[:1]).to_numpy()
    # Held out, a case looks a little more novel than a new one like it, which may just escape its flag.
    usual, nearly = (monitor.unflagged(names, level) for level in (alpha, alpha / 2))
    bad = (outcomes.failed(good) | ~outcomes.known(good)) & nearly
    examples = Examples(monitor.priority(names), bad, np.array(outcomes.groups), usual)
    return Comparison(rows, checked["priority"].to_numpy(), usual, nearly & ~usual, examples)
