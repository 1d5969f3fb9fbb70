"""Tells apart the cases that have one name in several tables, as when each day has its scan_001."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import counted
from dubio.progress import log
from dubio.table.kept import kept_cells
from dubio.table.score_columns import number_columns
from dubio.table.values import is_ok, numbers_in

#: A spreadsheet that saves a table again cuts its digits.
_SAME_WITHIN = 1e-6


def distinct_names(table: pd.DataFrame, origins: Sequence[str], files: Collection[str]) -> list[str]:
    """A name of its own for each row. `origins` has each row's source, and `files` are the tables' paths."""
    names = table["case"].tolist()
    shared = np.flatnonzero(table["case"].duplicated(keep=False)).tolist()
    if not shared:
        return names
    of_no_file = {names[row] for row in shared if origins[row] not in files}
    _refuse_shared(names, origins, [row for row in shared if names[row] in of_no_file])
    _refuse_repeated(table.iloc[shared], [origins[row] for row in shared])
    prefixes = _differing_parts({origins[row] for row in shared})
    for row in shared:
        names[row] = f"{prefixes[origins[row]]}/{names[row]}"
    _refuse_shared(names, origins, range(len(names)))
    log.info(
        f"{counted(len(shared))} share names across tables, so their paths tell them apart, "
        f"as in {names[shared[0]]}."
    )
    return names


def _refuse_shared(names: Sequence[str], origins: Sequence[str], rows: Sequence[int]) -> None:
    seen: dict[str, int] = {}
    for row in rows:
        if (first := seen.setdefault(names[row], row)) != row:
            _refuse(origins[first], origins[row], names[row], ". Use them separately, or rename one.")


def _refuse_repeated(table: pd.DataFrame, origins: Sequence[str]) -> None:
    """Refuse the very same case twice. An invalid one has no scores to show that, and counts for nothing."""
    values, cells = numbers_in(table, number_columns(table)), kept_cells(table)
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, (texts, is_valid) in enumerate(zip(cells.itertuples(name=None), is_ok(table), strict=True)):
        if not is_valid:
            continue
        if (first := _with_the_same_scores(values, row, alike[texts])) is not None:
            rest = ", with the same scores, so it would count twice. Leave one of them out."
            _refuse(origins[first], origins[row], texts[0], rest)
        alike[texts].append(row)


def _with_the_same_scores(values: np.ndarray, row: int, others: list[int]) -> int | None:
    """The first of the other rows that has scores in common with this one, and agrees in all of those."""
    left, has_agreed = np.array(others, int), np.zeros(len(others), bool)
    for column in np.flatnonzero(np.isfinite(values[row])):
        if not left.size:
            return None
        theirs, ours = values[left, column], values[row, column]
        agrees = np.abs(theirs - ours) <= _SAME_WITHIN * abs(ours)
        stays = agrees | np.isnan(theirs)
        left, has_agreed = left[stays], (has_agreed | agrees)[stays]
    return int(left[has_agreed][0]) if has_agreed.any() else None


def _refuse(one: str, other: str, case: str, rest: str) -> NoReturn:
    raise InputError(f"{one} and {other} both give the case name {case}{rest}")


def _differing_parts(files: Collection[str]) -> dict[str, str]:
    """Each path without the folders that all begin with, and without what all end in."""
    paths = [Path(os.path.normpath(Path(file).expanduser().absolute())) for file in files]
    if len({path.with_suffix("") for path in paths}) == len(paths):
        paths = [path.with_suffix("") for path in paths]
    parts = [path.parts for path in paths]
    while _can_go(parts, 0):
        parts = [each[1:] for each in parts]
    while _can_go(parts, -1):
        parts = [each[:-1] for each in parts]
    return {file: "/".join(each) for file, each in zip(files, parts, strict=True)}


def _can_go(parts: list[tuple[str, ...]], place: int) -> bool:
    """Whether all paths have the same part in this place, and none has only that."""
    return min(map(len, parts)) > 1 and len({each[place] for each in parts}) == 1
