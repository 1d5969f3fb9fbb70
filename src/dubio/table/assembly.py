"""Makes a score table: from rows, from a table that a user gives, or from several of either."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dubio.errors import InputError, warn
from dubio.table.columns import AFTER_SCORES, IDENTITY, OWN_SCORES, VERDICT
from dubio.table.evidence import in_usual_order
from dubio.table.files import tidy
from dubio.table.levels import is_of_a_finer_level
from dubio.table.score_columns import (
    feature_columns,
    known_scores,
    number_columns,
    own_scores,
    own_scores_cell,
    with_only,
)
from dubio.table.selection import Selection
from dubio.table.structures import structure_columns
from dubio.table.values import is_ok


def from_given(given: pd.DataFrame, scores: Selection, kinds: Sequence[str] | None = None) -> pd.DataFrame:
    """A user's table as a score table with the chosen scores. A review's table will do too."""
    table = tidy(given).drop(columns=list(VERDICT), errors="ignore")
    if table.empty:
        raise InputError("lists no cases. Add one row for each.")
    if (table["case"] == "").any():
        raise InputError("has a row that names no case. Name it, or delete the row.")
    if (twice := table["case"][table["case"].duplicated()]).size:
        if is_of_a_finer_level(table):
            raise InputError(
                "has a row for each structure or object. Give a table of cases, such as review.csv."
            )
        raise InputError(f"has two rows for the case {twice.iloc[0]}. Keep one, or rename one.")
    own = own_scores(table)
    if scores is not None:
        table = with_only(table, scores, kinds)
    if own:
        table[OWN_SCORES] = own_scores_cell([name for name in own if name in table])
    if not (present := number_columns(table)):
        raise InputError(
            "has no column of scores, and no column `prediction` as a manifest has. "
            f"It has: {', '.join(table)}."
        )
    status = table["status"].replace("", "ok") if "status" in table else pd.Series("ok", table.index)
    if odd := set(status) - {"ok", "invalid"}:
        raise InputError(f"has the status {min(odd)!r}, which is neither ok nor invalid. Rename that column.")
    note = table["note"] if "note" in table else pd.Series("", table.index)
    blank = (status == "ok") & table[present].isna().all(axis=1)
    table["status"] = status.mask(blank, "invalid")
    table["note"] = note.mask(blank, "its row in the table holds no scores")
    return table


def from_rows(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The score table of cases that were just scored."""
    table = tidy(pd.DataFrame(rows))
    return _in_order(table, known_scores(table))


def concatenated(parts: Sequence[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Score tables, each tidy and with its name, one below the other."""
    origins: dict[str, str] = {}
    for name, part in parts:
        if shared := next((case for case in part["case"] if case in origins), None):
            raise InputError(
                f"{origins[shared]} and {name} both give the case name {shared}. "
                "Use them separately, or rename one."
            )
        origins.update(dict.fromkeys(part["case"], name))
    tables = [part for _, part in parts]
    table = tables[0] if len(tables) == 1 else tidy(pd.concat(tables, ignore_index=True))
    known = {column for part in tables for column in known_scores(part)}
    scores = [column for column in table if column in known]
    for name, part in parts:
        lacking = [column for column in scores if column not in part]
        if lacking and is_ok(part).any():
            warn(f"{name}: lacks {', '.join(lacking)}, which other sources have. Those cells stay empty.")
    return _in_order(table, scores)


def _in_order(table: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """dubio's columns in their usual order, then any others, and last the many features."""
    ours = [column for column in (*IDENTITY, *scores, *AFTER_SCORES) if column in table]
    features = in_usual_order(feature_columns(table)) + structure_columns(table)
    placed = {*ours, *features}
    return table[ours + [column for column in table if column not in placed] + features]
