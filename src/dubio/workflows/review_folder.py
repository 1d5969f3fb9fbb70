"""Writes a review's files, and clears away those of an earlier review that would mislead beside them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from dubio.atomic import write_text
from dubio.errors import InputError
from dubio.sources.mark_store import GIVEN, store_marks
from dubio.table.files import write_table
from dubio.table.marks import Mark
from dubio.workflows.monitor import Monitor, fitted_of
from dubio.workflows.outputs import first_columns, replacing_and_keeping
from dubio.workflows.summary import is_summary

TABLE, STRUCTURES, OBJECTS = "review.csv", "structures.csv", "objects.csv"
REPORT, SUMMARY, MONITOR = "report.html", "summary.json", "monitor.json"


def files_written(*, has_objects: bool, has_monitor: bool) -> list[str]:
    return [TABLE, REPORT, SUMMARY, STRUCTURES, *[OBJECTS] * has_objects, *[MONITOR] * has_monitor]


def write_review(
    folder: Path,
    page: str,
    summary: str,
    tables: Mapping[str, pd.DataFrame | None],
    monitor: Monitor | None,
    *,
    is_new: bool,
    marks: Sequence[Mark] = (),
) -> list[Path]:
    """The files written, the report first. A table is None if the review has none.

    The folder changes from the earlier review to this one in a single step.
    """
    present = {name: table for name, table in tables.items() if table is not None}
    written = [REPORT, *present, SUMMARY]
    stale = [name for name in tables if name not in present and is_of_a_review(folder / name)]
    # A user's own file may have the name of one of the tables.
    stale += [name for name in present if (folder / name).is_file() and not is_of_a_review(folder / name)]
    if (folder / SUMMARY).is_file() and not is_summary(folder / SUMMARY):
        stale.append(SUMMARY)
    if (folder / MONITOR).is_file() and not _is_replaceable(folder / MONITOR, monitor, is_new):
        stale.append(MONITOR)
    with replacing_and_keeping(folder, "review", keeping=stale, removing=[GIVEN]) as draft:
        for name, table in present.items():
            write_table(table, draft / name)
        write_text(draft / REPORT, page)
        write_text(draft / SUMMARY, summary)
        if marks:
            store_marks(draft / GIVEN, marks)
        if monitor is not None and is_new:
            monitor.save(draft / MONITOR)
            written.append(MONITOR)
    return [folder / name for name in written]


def is_of_a_review(table: Path) -> bool:
    """A file of that name may also be the user's own."""
    return first_columns(table)[:2] == ["rank", "case"]


def _is_replaceable(file: Path, monitor: Monitor | None, is_new: bool) -> bool:
    """Whether it holds this review's monitor, or any monitor if a new one takes its place."""
    from dubio.monitor.schema import to_text

    try:
        earlier = Monitor.load(file)
    except InputError:
        return False
    return is_new or (monitor is not None and to_text(fitted_of(earlier)) == to_text(fitted_of(monitor)))
