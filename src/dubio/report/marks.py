"""The marks that a page comes with, and the keys under which templates/review/marks/browser.js files more."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pandas as pd

from dubio.report.packing import size_in_page
from dubio.scores.catalog import PRESETS
from dubio.table.classifier import HEAD_SCORES, PREDICTION, is_classifier_table, probability_columns
from dubio.table.columns import EPISTEMIC_PREFIX
from dubio.table.evidence import feature_of
from dubio.table.fingerprints import digest, mask_figures
from dubio.table.marks import Mark
from dubio.table.score_columns import known_scores, number_columns, score_columns

#: Of the list's room. That is about 35,000 marks with no comment.
MARK_BYTES = 5_000_000
_DEFAULTS_OF_VERSION_1 = (*PRESETS["paper"], "foreground", "soft_dice_loss", "pairwise_dice_loss")


def mark_data(marks: Sequence[Mark]) -> dict[str, Any]:
    """As many of the first marks as fit, and how many do not."""
    fitting = sum(size <= MARK_BYTES for size in accumulate(size_in_page(mark) + 1 for mark in marks))
    return {"rows": marks[:fitting], "leftOut": len(marks) - fitting}


def mark_keys(table: pd.DataFrame) -> list[str]:
    """A digest of each case's name, since other pages may be able to read the browser's storage."""
    return [digest(name) for name in table["case"]]


def mask_digests(table: pd.DataFrame) -> list[str]:
    """What stands in for the scores of a mask alone, to tell it from another of its name. Else empty."""
    is_alone = table[score_columns(table)].isna().all(axis="columns")
    return [
        digest(mask) if mask and alone else ""
        for mask, alone in zip(mask_figures(table), is_alone, strict=True)
    ]


def version_1_keys(table: pd.DataFrame) -> list[list[str]]:
    """Where a report of dubio 1.0 filed each case's mark: by its name and the sum of its columns of numbers.

    That report had the table's columns or, if scores have been added since, just those of its own default.
    It had no features.
    """
    if is_classifier_table(table):
        return _of_a_predicted_table(table)
    columns = [name for name in number_columns(table) if not feature_of(name)]
    added = [
        name
        for name in known_scores(table)
        if name.removeprefix(EPISTEMIC_PREFIX) not in _DEFAULTS_OF_VERSION_1
    ]
    choices = [columns, [name for name in columns if name not in added]] if added else [columns]
    return [_by_name_and_sum(table, chosen) for chosen in choices if chosen]


def _of_a_predicted_table(table: pd.DataFrame) -> list[list[str]]:
    """dubio 1.0 reviewed only the table of `dubio predict`, and summed its class too if that was a number."""
    if not (scores := [name for name in HEAD_SCORES if name in table]):
        return []
    numbers = table[["case", *scores, *probability_columns(table)]]
    numbers.insert(1, PREDICTION, pd.to_numeric(table[PREDICTION], errors="coerce"))
    return [_by_name_and_sum(numbers, list(numbers)[1:])]


def _by_name_and_sum(table: pd.DataFrame, columns: list[str]) -> list[str]:
    sums = table[columns].sum(axis="columns").astype(float).tolist()
    rounded = [float(f"{total:.7g}") if math.isfinite(total) else None for total in sums]
    return [digest(pair) for pair in zip(table["case"], rounded, strict=True)]
