"""The keys under which a browser files a reviewer's marks. templates/review/marks.js stores them."""

import hashlib
import math

import numpy as np
import pandas as pd

from dubio.scores.catalog import PRESETS
from dubio.table.columns import EPISTEMIC_PREFIX
from dubio.table.evidence import feature_of
from dubio.table.score_columns import known_scores, number_columns, score_columns

_DEFAULTS_OF_VERSION_1 = (*PRESETS["paper"], "foreground", "soft_dice_loss", "pairwise_dice_loss")
#: The features that tell one mask from another.
_TELLING = ("classes", "size", "place_z", "place_y", "place_x")


def mark_keys(table: pd.DataFrame) -> list[str]:
    """A digest of each case's name, since other pages may be able to read the browser's storage."""
    return [_digest(name) for name in table["case"]]


def mask_digests(table: pd.DataFrame) -> list[str]:
    """What stands in for the scores of a mask alone, to tell it from another of its name. Else empty."""
    features = {name: feature_of(name) for name in number_columns(table)}
    columns = [
        name for name, each in features.items() if each and each.aspect == "shape" and each.name in _TELLING
    ]
    values = table[columns].to_numpy(float, na_value=np.nan)
    is_alone = table[score_columns(table)].isna().all(axis="columns") & table[columns].notna().any(
        axis="columns"
    )
    # The other cases decide which columns there are, and in what order, so neither may count.
    return [
        _digest(np.sort(row[~np.isnan(row)]).round(5).tolist()) if alone else ""
        for row, alone in zip(values, is_alone, strict=True)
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
    return [_digest(pair) for pair in zip(table["case"], rounded, strict=True)]


def _digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=7).hexdigest()
