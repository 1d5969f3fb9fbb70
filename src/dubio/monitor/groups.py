"""Which reference cases belong together, and so are held out together."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.table.values import case_names, listed


def group_numbers(frame: pd.DataFrame, groups: Any, rows: np.ndarray) -> np.ndarray:
    """For the given rows, group numbers from 0 up in order of first appearance.

    Without `groups` or a `group` column, only rows that repeat a case's name share a group.
    """
    names = case_names(frame)[rows]
    if groups is None and not ("group" in frame and frame["group"].iloc[rows].notna().any()):
        numbers = pd.factorize(names)[0]
        return numbers if "case" in frame and numbers.max() > 0 else np.arange(len(rows))
    labels = _labels(frame, "group" if groups is None else groups)[rows]
    lacking = pd.isna(labels) | (np.array([str(label) for label in labels]) == "")
    if lacking.any() and groups is not None:
        raise InputError(
            f"{_title(groups)} gives no group for {lacking.sum()} of {len(rows)} reference cases: "
            f"{listed(names[lacking], 3)}. Name every case as in the score table."
        )
    keys = np.where(lacking, "case " + names, [f"group {label}" for label in labels])
    numbers = pd.factorize(keys)[0]
    if numbers.max() == 0:
        raise InputError(
            f"Every reference case is in the group {labels[0]}, so none can be held out. "
            "Add cases from other groups, or give no groups if new cases come from this same one."
        )
    return numbers


def _title(groups: Any) -> str:
    return str(groups) if isinstance(groups, str | os.PathLike) else "groups"


def _labels(frame: pd.DataFrame, groups: Any) -> np.ndarray:
    if isinstance(groups, str) and groups in frame:
        groups = list(frame[groups])
    elif isinstance(groups, str | os.PathLike):
        from dubio.table.files import read_groups

        if not Path(groups).suffix and not Path(groups).exists():
            raise InputError(
                f"The table has no column {groups}, and no file has that name. Check the groups."
            )
        groups = read_groups(groups)
    elif isinstance(groups, pd.DataFrame):
        if not {"case", "group"} <= set(groups.columns):
            raise InputError(f"groups has the columns {listed(groups.columns)}. It needs case and group.")
        groups = dict(zip(groups["case"], groups["group"], strict=True))
    elif isinstance(groups, pd.Series) and not groups.index.equals(frame.index):
        is_column = groups.index.is_unique and frame.index.isin(groups.index).all()
        groups = groups.loc[frame.index] if is_column else groups.to_dict()
    if isinstance(groups, Mapping):
        groups = _looked_up(case_names(frame), {str(case): group for case, group in groups.items()})
    if not hasattr(groups, "__len__") or len(groups) != len(frame):
        raise InputError(
            f"groups does not fit the table's {len(frame)} rows. Give one label a row, a column's name, "
            "a dict from case to group, or a table with the columns case and group."
        )
    return np.fromiter(groups, dtype=object, count=len(frame))


def _looked_up(cases: np.ndarray, groups: dict[str, Any]) -> list[Any]:
    """People list their images, so a.tif or plain a also stands for the case a_Probabilities."""
    if all(case in groups for case in cases):
        return [groups[case] for case in cases]
    from dubio.sources import names

    by_stem = defaultdict(set)
    for name, group in groups.items():
        by_stem[names.stem(Path(name)) if names.suffix(Path(name)) else name].add(group)
    known = {stem: found.pop() for stem, found in by_stem.items() if len(found) == 1} | groups
    return [
        next((known[name] for name in names.shortenings(case, "prediction") if name in known), None)
        for case in cases
    ]


def deal_folds(groups: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each case. Whole groups are dealt out at random into at most `most` folds."""
    return (rng.permutation(groups.max() + 1) % most)[groups]


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """How many times the variance of the values' mean rank exceeds that of as many independent cases."""
    count = groups.max() + 1
    ranks = pd.Series(values).rank().to_numpy() - (len(values) + 1) / 2
    if count == len(values) or not ranks.any():
        return 1.0
    return max(1.0, float(count / (count - 1) * (np.bincount(groups, ranks) ** 2).sum() / (ranks**2).sum()))
