"""What the default monitor flags in each split."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dubio.evaluation.dataset import DataSet, Split
from dubio.evaluation.splits import ALPHA, Cases, can_flag
from dubio.monitor.fitting import FittedMonitor
from dubio.table.columns import KIND_P_VALUES
from dubio.table.evidence import KINDS

#: The share that each kind of evidence flags by itself, of the cases that have it.
FLAGGED_BY = {kind: f"flagged_{kind}" for kind in KINDS}


def flag_rows(data: DataSet) -> Iterator[dict[str, Any]]:
    """The shares that a review of each split flags, its drift, and how well its expected Dice holds."""
    if not can_flag(data.monitor.size):
        return
    for split in (data.test, *data.shifts):
        checked, row = split.checked, flag_row(data.name, data.monitor, split) | _on_dice(split)
        for kind in data.compared_kinds:
            row[FLAGGED_BY[kind]] = (checked[KIND_P_VALUES[kind]].dropna() <= ALPHA).mean()
        yield row


def flag_row(dataset: str, monitor: FittedMonitor, split: Cases) -> dict[str, Any]:
    """The share that a review of the split flags, and the p-value of its drift."""
    row = {"dataset": dataset, "split": split.name, "cases": len(split.checked)}
    return row | {"flagged": split.checked["flagged"].mean(), "p_drift": monitor.drift(split.checked).p_value}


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
