"""What the default monitor flags in each split."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dubio.evaluation.dataset import DataSet, Split
from dubio.evaluation.splits import ALPHA, can_flag
from dubio.table.columns import KIND_P_VALUES
from dubio.table.evidence import KINDS

#: The share that each kind of evidence flags by itself, of the cases that have it.
FLAGGED_BY = {kind: f"flagged_{kind}" for kind in KINDS}


def flag_rows(data: DataSet) -> Iterator[dict[str, Any]]:
    """The shares that a review of each split flags, its drift, and how well its expected Dice holds."""
    if not can_flag(data.monitor.size):
        return
    for split in (data.test, *data.shifts):
        checked = split.checked
        row = {"dataset": data.name, "split": split.name, "cases": len(checked)}
        row |= {"flagged": checked["flagged"].mean(), "p_drift": data.monitor.drift(checked).p_value}
        row |= _on_dice(split)
        for kind in data.compared_kinds:
            row[FLAGGED_BY[kind]] = (checked[KIND_P_VALUES[kind]].dropna() <= ALPHA).mean()
        yield row


def _on_dice(split: Split) -> dict[str, float]:
    """How the estimates of Dice do, on the cases that have both one and truth."""
    if "expected_dice" not in split.checked:
        return {}
    rows = split.checked["expected_dice"].notna().to_numpy() & ~np.isnan(split.dice)
    if not rows.any():
        return {}
    dice, given = split.dice[rows], split.checked[rows]
    low, high = given["expected_dice_low"], given["expected_dice_high"]
    return {
        "dice_covered": ((low <= dice) & (dice <= high)).mean(),
        "dice_width": (high - low).mean(),
        "dice_error": (given["expected_dice"] - dice).abs().mean(),
    }
