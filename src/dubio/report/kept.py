"""A user's own columns, such as site or scanner, which the page shows and searches but never measures."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from dubio.report.packing import coded, shortened
from dubio.table.columns import RESERVED
from dubio.table.score_columns import feature_columns, known_scores
from dubio.table.texts import as_texts

_SHOWN_ALREADY = ("case", "note", "group", "source")


def kept_texts(table: pd.DataFrame, kept: Sequence[str]) -> list[tuple[str, dict[str, list[Any]]]]:
    """Each column's name and texts. They are pairs, since not every name is safe as a key in JavaScript."""
    names = [name for name in dict.fromkeys(kept) if name not in _SHOWN_ALREADY]
    return [(shortened(name), coded(as_texts(table[name]))) for name in names]


def without_kept(table: pd.DataFrame, kept: Sequence[str], monitored: Collection[str]) -> pd.DataFrame:
    """The table without those columns, so that a number among them is no score and moves no mark."""
    needed = {*RESERVED, *monitored, *known_scores(table), *feature_columns(table)}
    return table.drop(columns=[name for name in kept if name not in needed])
