"""The score table: built from rows, taken from elsewhere, and joined."""

import glob
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import DubioWarning, InputError
from dubio.scores import catalog
from dubio.sources.manifests import is_manifest
from dubio.table.columns import DETAILS, EPISTEMIC_PREFIX, IDENTITY, RESERVED, SETTINGS, VERDICT
from dubio.table.files import is_table, read_table, tidy
from dubio.table.values import in_catalog, sort_columns


def each_source(sources: Any) -> Iterator[Any]:
    """One source or several, with a glob of tables spelled out."""
    single = isinstance(sources, str | os.PathLike | pd.DataFrame | np.ndarray)
    for source in [sources] if single or not isinstance(sources, Iterable) else sources:
        if not isinstance(source, str | os.PathLike | pd.DataFrame):
            raise InputError(
                f"A source is a path or a DataFrame, and this is of type {type(source).__name__}. "
                "For arrays in memory use dubio.uncertainty and dubio.aggregate."
            )
        if isinstance(source, pd.DataFrame) or not is_table(source) or os.path.exists(source):  # noqa: PTH110 (never raises)
            yield source
        else:
            pattern = os.fspath(Path(source).expanduser())
            yield from sorted(glob.glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207


def name_of(source: Any) -> str:
    return "the table" if isinstance(source, pd.DataFrame) else os.fspath(source)


def as_score_table(source: Any, scores: catalog.Selection) -> pd.DataFrame | None:
    """The score table that a source is; None if it is files, or a manifest of them."""
    if isinstance(source, pd.DataFrame):
        table = source
    elif is_table(source) and not Path(source).is_dir():
        table = read_table(source)
    else:
        return None
    # A classifier's table has `prediction` too, for its class.
    if is_manifest(table) and "predictive" not in table:
        return None
    try:
        return _checked(tidy(table), scores)
    except InputError as error:
        raise InputError(f"{name_of(source)}: {error}") from error


def from_rows(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        [{k: as_unicode(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows]
    )


def as_unicode(text: str) -> str:
    """With any bytes of a file's name that are not UTF-8 spelled out, since no table can hold them."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def score_columns(table: pd.DataFrame) -> list[str]:
    numeric = table.select_dtypes("number")
    return [name for name in numeric if name not in RESERVED]


def _checked(table: pd.DataFrame, scores: catalog.Selection) -> pd.DataFrame:
    table = table.drop(columns=list(VERDICT), errors="ignore")  # review.csv is a score table too
    if table.empty:
        raise InputError("lists no cases. Add one row for each.")
    if (table["case"] == "").any():
        raise InputError("has a row that names no case. Name it, or delete the row.")
    if (twice := table["case"][table["case"].duplicated()]).size:
        raise InputError(f"has two rows for the case {twice.iloc[0]}. Keep one, or rename one.")
    if scores is not None:
        table = _narrowed(table, scores)
    if not (present := score_columns(table)):
        raise InputError(
            "has no column of scores, and no column `prediction` as a manifest has. "
            f"It has: {', '.join(table)}."
        )
    status = table["status"].replace("", "ok") if "status" in table else pd.Series("ok", table.index)
    if odd := set(status) - {"ok", "invalid"}:
        raise InputError(f"has the status {min(odd)!r}, which is neither ok nor invalid. Rename that column.")
    note = table["note"] if "note" in table else pd.Series("", table.index)
    blank = (status == "ok") & table[present].isna().all(axis=1)
    return table.assign(
        status=status.mask(blank, "invalid"), note=note.mask(blank, "its row in the table holds no scores")
    )


def _narrowed(table: pd.DataFrame, scores: catalog.Selection) -> pd.DataFrame:
    """Only the chosen scores. A table's own columns may be chosen, though the catalog does not know them."""
    present = score_columns(table)
    wanted: set[str] = set()
    for item in _each_choice(scores):
        if isinstance(item, str) and item in present:
            wanted.add(item)
            continue
        names = {score.name for score in catalog.select(item, labels=True, soft=True, pairwise=True)}
        missing = names.difference(present)
        if missing == names or (missing and not (isinstance(item, str) and item in catalog.PRESETS)):
            raise InputError(
                f"has no column {min(missing)}. Score the predictions again with it, or choose from: "
                f"{', '.join(present)}."
            )
        wanted |= names
    return table.drop(columns=[n for n in present if not wanted & {n, n.removeprefix(EPISTEMIC_PREFIX)}])


def _each_choice(scores: Any) -> Iterator[Any]:
    if isinstance(scores, str):
        yield from filter(None, map(str.strip, scores.split(",")))
    elif isinstance(scores, Iterable) and not isinstance(scores, Mapping):
        for item in scores:
            yield from _each_choice(item)
    else:
        yield scores


def joined(parts: Sequence[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Named tables, one below the other, with the columns in their usual order."""
    origins: dict[str, str] = {}
    for name, part in parts:
        if shared := next((case for case in part["case"] if case in origins), None):
            raise InputError(
                f"{origins[shared]} and {name} both give the case name {shared}. "
                "Use them separately, or rename one."
            )
        origins.update(dict.fromkeys(part["case"], name))
    table = tidy(pd.concat([part for _, part in parts], ignore_index=True))
    # A monitor takes what stands between `note` and the settings for scores, so other columns go last.
    known = {column for _, part in parts for column in sort_columns(part)[0]}
    middle = [column for column in table if column in known or in_catalog(column)]
    for name, part in parts:
        if (lacking := [column for column in middle if column not in part]) and (
            part["status"] == "ok"
        ).any():
            message = f"{name}: lacks {', '.join(lacking)}, which other sources have. Those cells stay empty."
            warnings.warn(message, DubioWarning, stacklevel=2)
    fixed = [column for column in (*DETAILS[:1], *SETTINGS, *DETAILS[1:]) if column in table]
    return table[list(dict.fromkeys([*IDENTITY, *middle, *fixed, *table]))]
