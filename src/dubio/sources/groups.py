"""From a user's `groups` option to the group of each row of a score table."""

import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import listed
from dubio.sources import names
from dubio.sources.pairing import shortenings
from dubio.table.files import is_table, read_groups
from dubio.table.spelling import as_seen
from dubio.table.values import case_names


def check_groups_file(groups: Any) -> None:
    """Read a file of groups, so that a mistake in it shows before any case is scored."""
    if isinstance(groups, os.PathLike) or (isinstance(groups, str) and is_table(groups)):
        read_groups(groups)


def group_labels(table: pd.DataFrame, groups: Any) -> pd.Series | None:
    """A label for each row, empty where it has none. The series is named after where they came from."""
    if groups is None:
        return None
    labels = _one_a_row(table, groups)
    if not hasattr(labels, "__len__") or len(labels) != len(table):
        raise InputError(
            f"groups does not fit the table's {len(table)} rows. Give one label a row, a column's name, "
            "a dict from case to group, or a table with the columns case and group."
        )
    origin = str(groups) if isinstance(groups, str | os.PathLike) else "groups"
    return pd.Series(np.fromiter(labels, dtype=object, count=len(table)), dtype=object, name=origin)


def _one_a_row(table: pd.DataFrame, groups: Any) -> Any:
    """The labels in the order of the table's rows, from any of the forms that `Monitor.fit` documents."""
    if isinstance(groups, str) and groups in table:
        return table[groups]
    if isinstance(groups, str | os.PathLike):
        if not Path(groups).suffix and not Path(groups).exists():
            raise InputError(
                f"The table has no column {groups}, and no file has that name. Check the groups."
            )
        return _looked_up(table, read_groups(groups))
    if isinstance(groups, pd.DataFrame):
        if not {"case", "group"} <= set(groups.columns):
            raise InputError(f"groups has the columns {listed(groups.columns)}. It needs case and group.")
        return _looked_up(table, dict(zip(groups["case"], groups["group"], strict=True)))
    if isinstance(groups, pd.Series) and not groups.index.equals(table.index):
        is_column = groups.index.is_unique and table.index.isin(groups.index).all()
        return groups.loc[table.index] if is_column else _looked_up(table, groups.to_dict())
    return _looked_up(table, groups) if isinstance(groups, Mapping) else groups


def _looked_up(table: pd.DataFrame, by_case: Mapping[Any, Any]) -> list[Any]:
    """Each case's group. People list their images, so a.tif or a also stands for the case a_Probabilities."""
    cases, groups = case_names(table), {str(case): group for case, group in by_case.items()}
    if all(case in groups for case in cases):
        return [groups[case] for case in cases]
    by_stem = defaultdict(set)
    for name, group in groups.items():
        file = Path(as_seen(name))
        by_stem[names.stem(file) if names.suffix(file) else as_seen(name)].add(group)
    known = {stem: found.pop() for stem, found in by_stem.items() if len(found) == 1} | groups

    def group_of(case: str) -> Any:
        spellings = (case, *shortenings(as_seen(case), "prediction"))
        return next((known[name] for name in spellings if name in known), None)

    return [group_of(case) for case in cases]
