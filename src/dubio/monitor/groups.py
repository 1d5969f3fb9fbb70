"""Which reference cases belong together, and so are held out together."""

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import listed
from dubio.table.spelling import as_seen
from dubio.table.values import case_names


def group_numbers(table: pd.DataFrame, groups: pd.Series | None, rows: np.ndarray) -> np.ndarray:
    """For the given rows, group numbers from 0 up in order of first appearance.

    `groups` is named after where it came from. Without it or a `group` column, only rows that repeat a
    case's name share a group.
    """
    names = case_names(table)[rows]
    if groups is None and not ("group" in table and table["group"].iloc[rows].notna().any()):
        numbers = pd.factorize(names)[0]
        return numbers if "case" in table and numbers.max() > 0 else np.arange(len(rows))
    labels = (table["group"] if groups is None else groups).to_numpy(dtype=object)[rows]
    texts = np.array([as_seen(str(label)) for label in labels], dtype=object)
    lacking = pd.isna(labels) | (texts == "")
    if lacking.any() and groups is not None:
        raise InputError(
            f"{groups.name} gives no group for {lacking.sum()} of {len(rows)} reference cases: "
            f"{listed(names[lacking], 3)}. Name every case as in the score table."
        )
    keys = np.where(lacking, "case " + names, "group " + texts)
    numbers = pd.factorize(keys)[0]
    if numbers.max() == 0:
        raise InputError(
            f"Every reference case is in the group {labels[0]}, so none can be held out. "
            "Add cases from other groups, or give no groups if new cases come from this same one."
        )
    return numbers


def deal_folds(groups: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each case. Whole groups are dealt out at random into at most `most` folds."""
    return (rng.permutation(groups.max() + 1) % most)[groups]


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """How many times the variance of the values' mean rank exceeds that of as many independent cases."""
    count = groups.max() + 1
    ranks = pd.Series(values).rank().to_numpy() - (len(values) + 1) / 2
    if count == len(values) or not ranks.any():
        return 1.0
    by_group = (np.bincount(groups, ranks) ** 2).sum()
    return max(1.0, float(count / (count - 1) * by_group / (ranks**2).sum()))
