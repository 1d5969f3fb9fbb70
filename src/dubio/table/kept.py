"""A user's other columns, such as site and date. They go with a case into every table, and change no result.

They hold text. The column `kept_columns` lists them, so that 007 is no number when a file is read again.
"""

import json

import pandas as pd

from dubio.errors import InputError
from dubio.progress import log
from dubio.table.classifier import described_columns
from dubio.table.columns import KEPT_COLUMNS
from dubio.table.geometry import texts_in
from dubio.table.levels import is_of_a_finer_level
from dubio.table.taken_names import free_names, is_of_a_score_table, is_unnamed, renaming
from dubio.table.texts import as_texts
from dubio.table.values import case_names

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "complex")


def kept_columns(table: pd.DataFrame) -> list[str]:
    """The user's other columns: those that the table lists, and any of text that dubio does not know."""
    if is_of_a_finer_level(table):
        return listed_columns(table)
    described = set(described_columns(table))
    texts = [name for name in table.columns if name not in described and _is_users_text(table, name)]
    found = {*listed_columns(table), *texts}
    return [name for name in table.columns if name in found]


def _is_users_text(table: pd.DataFrame, name: object) -> bool:
    """A classifier's table has its class in `prediction`."""
    if not isinstance(name, str) or name == "prediction" or is_of_a_score_table(name) or is_unnamed(name):
        return False
    return pd.api.types.infer_dtype(table[name]) not in _NUMBERS


def listed_columns(table: pd.DataFrame) -> list[str]:
    """Those of its columns that any cell of `kept_columns` lists. Tables that were joined differ in that."""
    if KEPT_COLUMNS not in table:
        return []
    names = {name for cell in set(texts_in(table, KEPT_COLUMNS)) for name in _names_in(cell)}
    return [name for name in table.columns if name in names and not is_of_a_score_table(name)]


def _names_in(cell: str) -> list[str]:
    try:
        names = json.loads(cell or "[]")
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(
            f'The column {KEPT_COLUMNS} must list columns, as in ["site"]. Correct it, or rename it.'
        )
    return names


def with_listing(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table with these names in each cell of `kept_columns`. With none, it has no such column."""
    table = table.drop(columns=KEPT_COLUMNS, errors="ignore")
    if not names:
        return table
    cell = json.dumps(names, ensure_ascii=False)
    return pd.concat([table, pd.Series(cell, table.index, str, KEPT_COLUMNS)], axis="columns")


def without_listed(table: pd.DataFrame) -> pd.DataFrame:
    """The table without `kept_columns` and the columns that it lists."""
    return with_listing(table.drop(columns=listed_columns(table)), [])


def kept_cells(table: pd.DataFrame) -> pd.DataFrame:
    """The text of the user's other columns, indexed by case."""
    cells = pd.DataFrame({name: as_texts(table[name]).array for name in kept_columns(table)})
    return cells.reindex(range(len(table))).set_axis(pd.Index(case_names(table)))


def with_kept(rows: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """dubio's rows, each followed by the row of `cells` in the same place."""
    if cells.columns.empty:
        return rows
    names = free_names(list(cells), beside=set(rows))
    if said := renaming(list(cells), names):
        log.info(said)
    texts = cells.fillna("").astype(str).set_axis(names, axis="columns").set_axis(rows.index)
    return pd.concat([with_listing(rows, names), texts], axis="columns").copy()


def with_kept_of_cases(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """dubio's rows, each with the other columns that its case has in this score table."""
    return with_kept(rows, kept_cells(table).reindex(rows["case"]))
