"""The columns that a review is broken down by, checked as early as the sources allow."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from dubio.errors import InputError, warn, within
from dubio.messages import listed, option
from dubio.monitor.breakdown.subsets import check_number
from dubio.progress import log
from dubio.sources import manifests
from dubio.sources.classifiers.finding import may_be_outputs
from dubio.sources.given import Source, distinct_name, table_in
from dubio.table.categories import categories, cells_of, shown
from dubio.table.classifier import described_columns
from dubio.table.columns import CIRCUMSTANCES, DECISION, SETTINGS, VERDICT
from dubio.table.files import tidy
from dubio.table.kept import kept_columns
from dubio.table.score_columns import feature_columns, known_scores
from dubio.table.spelling import as_seen
from dubio.table.structures import structure_columns
from dubio.table.taken_names import free_name, plain_name, users_name
from dubio.table.users_columns import can_be_users, with_users_columns

#: dubio's own columns that describe a case. Scoring may add them, so no source need have them.
_DESCRIPTIONS = ("source", "group", "case", *SETTINGS, *CIRCUMSTANCES)
#: Cases that were chosen by their own results would always seem to have drifted.
_RESULTS = (*VERDICT, DECISION, "status", "note", "dice", "object_f1")
#: Any review can be broken down by these. A case that has none counts as an empty cell.
_ALWAYS = ("source", "group")
#: Each of their values may have its own way to write dates, as may each file.
_PLACES = ("source", "site", "centre", "center", "hospital", "institution", "country")


def requested_columns(
    by: str | Sequence[str] | None,
    sources: list[Source],
    *,
    has_monitor: bool,
    monitored: Collection[str] = (),
) -> list[str]:
    """Before any case is scored.

    `has_monitor` is whether one is given or will be fitted, and `monitored` are the scores of a given one.
    """
    names = _names(by)
    if not names:
        return []
    if not has_monitor:
        raise InputError(
            option("by", names[0]),
            " counts flags and tests for drift, which takes something to compare with. Give ",
            option("reference"),
            " or ",
            option("monitor"),
            ".",
        )
    if may_be_outputs(sources):  # which are read at once, and only then show their columns
        return [part for name in names for part in name.split(",")]
    tables = _tables(sources, [*names, *(part for name in names for part in name.split(","))])
    own = list(dict.fromkeys(name for _, table in tables for name in kept_columns(table)))
    results = [name for _, table in tables for name in _results(table)]
    parts = [part for name in names for part in ([name] if _meant(name, own, results) else name.split(","))]
    columns = _found(parts, own, _DESCRIPTIONS, results)
    _check_no_scores([name for name in columns if name in own], monitored)
    if "case" in columns and len(tables) < len(sources):
        raise InputError(
            option("by", "case"),
            ": each file is a case of its own, and one case cannot show drift. Name a column whose values "
            "many cases share, such as a site or a date.",
        )
    if tables:
        _check_values(tables, columns)
    return columns


def columns_in(table: pd.DataFrame, requested: list[str]) -> list[str]:
    """The same columns, as the review table spells them."""
    descriptions = [name for name in _DESCRIPTIONS if name in table or name in _ALWAYS]
    columns = _found(requested, kept_columns(table), descriptions, _results(table))
    read = {name: categories(table, name) for name in columns}
    check_number(read)
    for name, column in read.items():
        for remark in column.remarks:
            log.info(remark)
        for doubt in column.doubts:
            warn(doubt)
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


def _tables(sources: list[Source], names: list[str]) -> list[tuple[str, pd.DataFrame]]:
    """The name of each manifest and score table, and its columns as a review by `names` will have them."""
    tables = []
    for place, source in enumerate(sources):
        origin, table = distinct_name(sources, place), table_in(source, names)
        if table is None:
            continue
        if manifests.is_manifest(table):
            table = manifests.descriptions(table, origin)
        else:
            with within(origin):
                table, _ = with_users_columns(tidy(table), names)
        tables.append((origin, table))
    return tables


def _results(table: pd.DataFrame) -> list[str]:
    """A hard class is always more novel than the whole reference, so a classifier's classes count too."""
    return [
        *known_scores(table),
        *described_columns(table),
        *feature_columns(table),
        *structure_columns(table),
    ]


def _found(names: list[str], own: list[str], descriptions: Sequence[str], results: list[str]) -> list[str]:
    """The column that each name means, once. A user's `own` goes before one of dubio's `descriptions`."""
    can_use = listed((shown(as_seen(name)) for name in (*own, *_ALWAYS)), 20)
    advice = (
        f"Choose from: {can_use}. Columns such as a site or a date come from a manifest or a score table "
        "that is given as the source."
    )
    columns = []
    for name in names:
        if column := _meant(name, own, results):
            columns.append(column)
        elif plain_name(name) in descriptions:
            columns.append(plain_name(name))
        elif plain_name(name) in map(plain_name, (*_RESULTS, *results)):
            raise InputError(
                option("by", name), f": that is a result, and does not describe a case. {advice}"
            )
        else:
            raise InputError(option("by", name), f": the cases have no such column. {advice}")
    return list(dict.fromkeys(columns))


def _meant(name: str, own: list[str], results: list[str]) -> str | None:
    """The user's column of this name, or the one that had it before it was renamed."""
    alike = [column for column in own if users_name(column) == users_name(name)]
    if name in results:  # it gave way to a score of the user's own
        alike += [column for column in own if column == free_name(name, ())]

    def closeness(column: str) -> tuple[bool, bool, bool, int]:
        # Beside a `user_size` of the user's own, `size` has become `user_user_size`.
        return column == name, plain_name(column) == plain_name(name), column.endswith(name), len(column)

    return max(alike, key=closeness, default=None)


def _check_no_scores(columns: list[str], monitored: Collection[str]) -> None:
    # A manifest's `user_avg` is not the score `avg`.
    scores = {users_name(score): score for score in monitored if can_be_users(score)}
    for name in columns:
        if score := scores.get(users_name(name)):
            raise InputError(
                option("by", name),
                f": the monitor reads the column {shown(score)} as a score, so any value that its reference "
                "lacked would seem to have drifted. Fit it again with ",
                option("scores"),
                " naming only the scores, or name another column.",
            )


def _check_values(tables: list[tuple[str, pd.DataFrame]], columns: list[str]) -> None:
    """Refuse dates that are in doubt, and too many values. Only here is each cell's file still known."""
    files = [origin for origin, table in tables for _ in range(len(table))]
    names = dict.fromkeys([*columns, *_PLACES])
    cells = {name: [cell for _, table in tables for cell in cells_of(table, name)] for name in names}
    joined = pd.DataFrame(cells, dtype=object)
    read = {}
    for name in columns:
        writers = [cells[other] for other in names if other != name]
        read[name] = categories(joined[[name]], name, files=files, writers=writers)
    check_number(read)
