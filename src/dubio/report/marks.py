"""The keys under which a browser files a reviewer's marks. templates/review/marks.js stores them."""

import math

import pandas as pd

from dubio.scores.catalog import PRESETS
from dubio.table.columns import EPISTEMIC_PREFIX
from dubio.table.evidence import feature_of
from dubio.table.fingerprints import digest, mask_figures
from dubio.table.score_columns import known_scores, number_columns, score_columns

_DEFAULTS_OF_VERSION_1 = (*PRESETS["paper"], "foreground", "soft_dice_loss", "pairwise_dice_loss")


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
    columns = [name for name in number_columns(table) if not feature_of(name)]
    added = [
        name
        for name in known_scores(table)
        if name.removeprefix(EPISTEMIC_PREFIX) not in _DEFAULTS_OF_VERSION_1
    ]
    choices = [columns, [name for name in columns if name not in added]] if added else [columns]
    return [_by_name_and_sum(table, chosen) for chosen in choices if chosen]


def _by_name_and_sum(table: pd.DataFrame, columns: list[str]) -> list[str]:
    sums = table[columns].sum(axis="columns").astype(float).tolist()
    rounded = [float(f"{total:.7g}") if math.isfinite(total) else None for total in sums]
    return [digest(pair) for pair in zip(table["case"], rounded, strict=True)]
