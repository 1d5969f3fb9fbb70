"""Makes a score table: from rows, from a table that a user gives, or from several of either."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from dubio.errors import InputError, warn
from dubio.progress import log
from dubio.table.classifier import CORRECT, LABEL, PREDICTION, is_classifier_table, probability_columns
from dubio.table.columns import AFTER_SCORES, IDENTITY, OWN_SCORES, VERDICT, own_scores_cell
from dubio.table.evidence import in_usual_order
from dubio.table.files import tidy
from dubio.table.kept import kept_columns, listed_columns, with_listing
from dubio.table.levels import is_of_a_finer_level
from dubio.table.namesakes import distinct_names
from dubio.table.score_columns import (
    feature_columns,
    known_scores,
    number_columns,
    own_scores,
    with_only,
)
from dubio.table.selection import Selection
from dubio.table.structures import structure_columns
from dubio.table.taken_names import free_name, renaming
from dubio.table.users_columns import with_users_columns
from dubio.table.values import is_ok


def from_given(
    given: pd.DataFrame, scores: Selection, kinds: Sequence[str] | None = None, by: Collection[str] = ()
) -> pd.DataFrame:
    """A user's table as a score table with the chosen scores. A review's table will do too.

    The columns that `by` names are kept as text, even if they hold numbers.
    """
    table, renamed = with_users_columns(tidy(given), by)
    if renamed:
        log.info(renamed)
    table = table.drop(columns=list(VERDICT), errors="ignore")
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
    return _with_texts_listed(table)


def _with_texts_listed(table: pd.DataFrame) -> pd.DataFrame:
    """A site 007 among other texts must stay text in any file that is made of some of these rows."""
    texts = [name for name in kept_columns(table) if any(isinstance(cell, str) for cell in table[name])]
    return tidy(with_listing(table, texts)) if texts else with_listing(table, [])


def from_rows(rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The score table of cases that were just scored."""
    table = tidy(pd.DataFrame(rows))
    return _in_order(table, known_scores(table))


def concatenated(parts: Sequence[tuple[str, pd.DataFrame]], files: Collection[str] = ()) -> pd.DataFrame:
    """Score tables, each tidy and with its name, one below the other. `files` are those read from one."""
    tables = [part for _, part in parts]
    table = tables[0]
    if len(tables) > 1:
        table = pd.concat(_with_scores_apart(tables), ignore_index=True)
        table = tidy(with_listing(table, listed_columns(table)))
        origins = [name for name, part in parts for _ in range(len(part))]
        table["case"] = pd.Series(distinct_names(table, origins, files), dtype=str)
    known = {column for part in tables for column in known_scores(part)}
    scores = [column for column in table if column in known]
    for name, part in parts:
        lacking = [column for column in scores if column not in part]
        if lacking and is_ok(part).any():
            warn(f"{name}: lacks {', '.join(lacking)}, which other sources have. Those cells stay empty.")
    return _in_order(table, scores)


def _with_scores_apart(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """A kept column gets another name where it would share one with another table's scores."""
    scores = {name for table in tables for name in known_scores(table)}
    clashing = sorted(scores.intersection(name for table in tables for name in listed_columns(table)))
    if not clashing:
        return tables
    in_use = {name for table in tables for name in table}
    free = {name: free_name(name, in_use) for name in clashing}
    log.info(renaming(clashing, list(free.values())))
    apart = []
    for table in tables:
        names = {name: free.get(name, name) for name in listed_columns(table)}
        apart.append(with_listing(table.rename(columns=names), list(names.values())))
    return apart


def _in_order(table: pd.DataFrame, scores: list[str]) -> pd.DataFrame:
    """dubio's columns in their usual order, then any others, and last the many features."""
    first, features = [*IDENTITY, *scores], in_usual_order(feature_columns(table)) + structure_columns(table)
    if is_classifier_table(table):
        first = [*IDENTITY, PREDICTION, *scores, LABEL, CORRECT]
        features = probability_columns(table) + features
    ours = [column for column in (*first, *AFTER_SCORES) if column in table]
    placed = {*ours, *features}
    return table[ours + [column for column in table if column not in placed] + features]
