"""Holds each case's Dice against what was expected of it. Where it is far lower, the truth may be wrong."""

import numpy as np
import pandas as pd

from dubio.monitor.reasons import TYPICAL
from dubio.table.values import numbers_in

#: A reason speaks of a gap from this on, if Dice is also below its interval.
_GAP = 0.1
#: Soft Dice is not calibrated and has no interval, so it is given more room.
_GAP_OF_SOFT_DICE = 0.2
_LEAD = "its Dice of"


def with_truth_doubt(table: pd.DataFrame) -> pd.DataFrame:
    """The review table with `truth_doubt`. A flagged case has none, since its confidence predicts nothing."""
    dice, expected, low, soft_loss = numbers_in(
        table, ["dice", "expected_dice", "expected_dice_low", "soft_dice_loss"]
    ).T
    if "expected_dice" not in table:
        expected = np.where(table["flagged"], np.nan, 1 - soft_loss)
        low = expected - _GAP_OF_SOFT_DICE
    doubt = np.where(table["status"] == "ok", expected - dice, np.nan)
    if np.isnan(doubt).all():
        return table
    reasons = table["reason"].to_numpy(dtype=object, copy=True)
    for row in np.flatnonzero((doubt >= _GAP) & (dice < low)):
        source = "its mask suggests" if np.isnan(soft_loss[row]) else "the model's confidence predicts"
        said = (
            f"{_LEAD} {dice[row]:.2f} is far below the {expected[row]:.2f} that {source}, so check the truth"
        )
        reasons[row] = said if reasons[row] == TYPICAL else f"{said}; {reasons[row]}"
    table = table.assign(reason=reasons)
    before = [name for name in ("reason", "expected_dice_high") if name in table][-1]
    table.insert(list(table).index(before) + 1, "truth_doubt", doubt)
    return table


def doubted_cases(table: pd.DataFrame) -> list[str]:
    """Those whose reason says so, the most doubtful first."""
    if "truth_doubt" not in table:
        return []
    doubted = table[table["truth_doubt"].notna() & table["reason"].str.startswith(_LEAD)]
    return doubted.sort_values("truth_doubt", ascending=False, kind="stable")["case"].tolist()
