"""The columns that a review is broken down by, checked as early as the sources allow."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import listed, option
from dubio.monitor.breakdown.subsets import check_number
from dubio.progress import log
from dubio.sources import manifests
from dubio.sources.given import Source
from dubio.table.categories import Categories, categories, column_key, shown
from dubio.table.columns import CIRCUMSTANCES, RESERVED, SETTINGS, VERDICT
from dubio.table.files import is_table, read_table
from dubio.table.score_columns import feature_columns, is_classifier_table, known_scores
from dubio.table.spelling import as_seen
from dubio.table.structures import structure_columns

#: dubio's own columns that describe a case. Scoring may add them, so no source need have them.
_DESCRIPTIONS = ("source", "group", "case", *SETTINGS, *CIRCUMSTANCES)
#: Cases that were chosen by their own results would always seem to have drifted.
_RESULTS = (*VERDICT, "status", "note", "dice", "object_f1")
#: Any review can be broken down by these. A case that has none counts as an empty cell.
_ALWAYS = ("source", "group")


def requested_columns(by: str | Sequence[str] | None, sources: list[Source], *, can_flag: bool) -> list[str]:
    """Before any case is scored. `can_flag` is whether there is a reference or a monitor."""
    names = _names(by)
    if not names:
        return []
    if not can_flag:
        raise InputError(
            option("by", names[0]),
            " counts flags and tests for drift, which takes something to compare with. Give ",
            option("reference"),
            " or ",
            option("monitor"),
            ".",
        )
    tables = [table for table in map(_table, sources) if table is not None]
    own = list(dict.fromkeys(name for table in tables for name in _own_columns(table)))
    results = [name for table in tables for name in _results(table)]
    known = {column_key(name) for name in own}
    parts = [part for name in names for part in ([name] if column_key(name) in known else name.split(","))]
    columns = _found(parts, [*own, *_DESCRIPTIONS], results)
    if "case" in columns and len(tables) < len(sources):
        raise InputError(
            option("by", "case"),
            ": each file is a case of its own, and one case cannot show drift. Name a column whose values "
            "many cases share, such as a site or a date.",
        )
    if tables:
        _read(_joined(tables, columns), columns)
    return columns


def columns_in(table: pd.DataFrame, requested: list[str]) -> list[str]:
    """The same columns, as the review table spells them."""
    descriptions = [name for name in _DESCRIPTIONS if name in table or name in _ALWAYS]
    columns = _found(requested, [*_own_columns(table), *descriptions], _results(table))
    for name, column in _read(table, columns).items():
        for remark in column.remarks:
            log.info(remark)
        if column.values == [""]:
            warn(
                option("by", name),
                ": no case has a value there, so all count as one. Fill that column in a manifest or table.",
            )
    return columns


def _names(by: object) -> list[str]:
    if by is None:
        return []
    names = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            option("by"), " takes the name of a column, or a list of them, as in ", option("by", "site"), "."
        )
    return list(map(str, names))


def _table(source: Source) -> pd.DataFrame | None:
    """The manifest or score table that a source is, or None if it is predictions."""
    if isinstance(source, pd.DataFrame):
        return source.loc[:, ~source.columns.duplicated()]
    path = Path(source).expanduser()
    return read_table(path) if is_table(path) and not path.is_dir() else None


def _results(table: pd.DataFrame) -> list[str]:
    return [*known_scores(table), *feature_columns(table), *structure_columns(table)]


def _own_columns(table: pd.DataFrame) -> list[str]:
    """Those that a user added to a manifest or a score table."""
    taken = {*RESERVED, *_results(table)}
    if manifests.is_manifest(table) and not is_classifier_table(table):
        taken |= {*manifests.COLUMNS, *manifests.SPELLINGS}
    return [name for name in map(str, table.columns) if name not in taken and column_key(name) not in taken]


def _found(names: list[str], usable: list[str], results: list[str]) -> list[str]:
    """Each name as `usable` spells it, once."""
    spelled = {column_key(name): name for name in reversed(usable)}
    choices = [name for name in usable if spelled[column_key(name)] == name and name not in _DESCRIPTIONS]
    can_use = listed((shown(as_seen(name)) for name in (*choices, *_ALWAYS)), 20)
    advice = (
        f"Choose from: {can_use}. Columns such as a site or a date come from a manifest or a score table "
        "that is given as the source."
    )
    for name in names:
        if column_key(name) in spelled:
            continue
        if column_key(name) in map(column_key, (*_RESULTS, *results)):
            raise InputError(
                option("by", name), f": that is a result, and does not describe a case. {advice}"
            )
        raise InputError(option("by", name), f": the cases have no such column. {advice}")
    return list(dict.fromkeys(spelled[column_key(name)] for name in names))


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    """These columns of all the tables, however each spells them."""
    keys = set(map(column_key, columns))
    parts = [table.loc[:, [column_key(name) in keys for name in table.columns]] for table in tables]
    return pd.concat([part.astype(object) for part in parts], ignore_index=True)


def _read(table: pd.DataFrame, columns: list[str]) -> dict[str, Categories]:
    """Refuses dates that are in doubt, and too many values."""
    read = {name: categories(table, name) for name in columns}
    check_number(read)
    return read
