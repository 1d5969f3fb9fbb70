"""Holds each case's truth against what the model expected. Where they are far apart, it may be wrong."""

import numpy as np
import pandas as pd

from dubio.monitor.classifier.sentences import TYPICAL_OF_BATCH, percent, spoken
from dubio.monitor.reasons import TYPICAL
from dubio.table.classifier import classes_of, is_classifier_table, labels_of, probabilities_of
from dubio.table.values import numbers_in

#: A reason speaks of a gap from this on, if Dice is also below its interval.
_GAP = 0.1
#: Soft Dice is not calibrated and has no interval, so it is given more room.
_GAP_OF_SOFT_DICE = 0.2
#: A reason speaks of a label where the prediction is so many times as likely.
_ODDS = 100
_ON_DICE, _ON_LABEL = "its Dice of", "its label"

#: Each case's `truth_doubt`, and what is said of the doubted ones by their row.
Doubts = tuple[np.ndarray, dict[int, str]]


def with_truth_doubt(table: pd.DataFrame) -> pd.DataFrame:
    """The review table with `truth_doubt`. No flagged case is doubted: its confidence predicts nothing."""
    doubt, clauses = _of_labels(table) if is_classifier_table(table) else _of_dice(table)
    if np.isnan(doubt).all():
        return table
    reasons = table["reason"].to_numpy(dtype=object, copy=True)
    for row, said in clauses.items():
        reasons[row] = said if reasons[row] in (TYPICAL, TYPICAL_OF_BATCH) else f"{said}; {reasons[row]}"
    table = table.assign(reason=reasons)
    before = [name for name in ("reason", "expected_dice_high") if name in table][-1]
    table.insert(list(table).index(before) + 1, "truth_doubt", doubt)
    return table


def _of_dice(table: pd.DataFrame) -> Doubts:
    """How far Dice is below what was expected."""
    dice, expected, low, soft_loss = numbers_in(
        table, ["dice", "expected_dice", "expected_dice_low", "soft_dice_loss"]
    ).T
    if "expected_dice" not in table:
        expected = np.where(table["flagged"], np.nan, 1 - soft_loss)
        low = expected - _GAP_OF_SOFT_DICE
    doubt, clauses = np.where(table["status"] == "ok", expected - dice, np.nan), {}
    for row in np.flatnonzero((doubt >= _GAP) & (dice < low)).tolist():
        source = "its mask suggests" if np.isnan(soft_loss[row]) else "the model's confidence predicts"
        clauses[row] = (
            f"{_ON_DICE} {dice[row]:.2f} is far below the {expected[row]:.2f} that {source}, "
            "so check the truth"
        )
    return doubt, clauses


def _of_labels(table: pd.DataFrame) -> Doubts:
    """1 − the label's probability. For a calibrated model, no order finds labels that are wrong sooner."""
    names, labels, probabilities = classes_of(table), labels_of(table), probabilities_of(table)
    known = np.flatnonzero((table["status"] == "ok") & (labels >= 0))
    of_label, clauses = np.full(len(table), np.nan), {}
    of_label[known] = probabilities[known, labels[known]]
    is_doubted = (probabilities.max(axis=1, initial=0) >= _ODDS * of_label) & ~table["flagged"]
    for row in np.flatnonzero(is_doubted).tolist():
        best = probabilities[row].argmax()
        clauses[row] = (
            f"{_ON_LABEL} {names[labels[row]]} gets {percent(of_label[row])} and {spoken(names[best])} "
            f"{percent(probabilities[row, best])}, so check the label"
        )
    return 1 - of_label, clauses


def doubted_cases(table: pd.DataFrame) -> list[str]:
    """Those whose reason says so, the most doubtful first."""
    if "truth_doubt" not in table:
        return []
    doubted = table[table["truth_doubt"].notna() & table["reason"].str.startswith((_ON_DICE, _ON_LABEL))]
    return doubted.sort_values("truth_doubt", ascending=False, kind="stable")["case"].tolist()
