"""Writes a review's files, and clears away those of an earlier review that would mislead beside them."""

import itertools
import shutil
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from dubio.atomic import replacing, replacing_together, write_text
from dubio.errors import InputError
from dubio.progress import log
from dubio.table.files import write_table
from dubio.workflows.monitor import Monitor, fitted_of
from dubio.workflows.outputs import first_columns

TABLE, STRUCTURES, OBJECTS = "review.csv", "structures.csv", "objects.csv"
REPORT, MONITOR = "report.html", "monitor.json"


def write_review(
    folder: Path,
    page: str,
    tables: Mapping[str, pd.DataFrame | None],
    monitor: Monitor | None,
    *,
    is_new: bool,
) -> list[Path]:
    """The files written, the report first. A table is None if the review has none.

    The folder changes from the earlier review to this one in a single step.
    """
    present = {name: table for name, table in tables.items() if table is not None}
    written = [REPORT, *present]
    stale = [name for name in tables if name not in present and _is_of_a_review(folder / name)]
    # A user's own file may have the name of one of the tables.
    stale += [name for name in present if (folder / name).is_file() and not _is_of_a_review(folder / name)]
    if (folder / MONITOR).is_file() and not is_new and not _holds(folder / MONITOR, monitor):
        stale.append(MONITOR)
    set_aside = {name: _free_name(folder / name) for name in stale}
    with replacing_together(folder, removing=stale) as draft:
        for name, table in present.items():
            write_table(table, draft / name)
        write_text(draft / REPORT, page)
        if monitor is not None and is_new:
            monitor.save(draft / MONITOR)
            written.append(MONITOR)
        for name, kept in set_aside.items():
            with replacing(draft / kept) as copy:
                shutil.copy2(folder / name, copy)
    for name, kept in set_aside.items():
        log.info(f"{folder / name} is not this review's {Path(name).stem}, so it is now {kept}.")
    return [folder / name for name in written]


def _free_name(earlier: Path) -> str:
    """For a file that is not this review's: it would mislead, but may have been costly to make."""
    paths = (earlier.with_stem(f"earlier-{earlier.stem}-{number}") for number in itertools.count(1))
    return next(path.name for path in paths if not path.exists())


def _is_of_a_review(table: Path) -> bool:
    """A file of that name may also be the user's own."""
    return first_columns(table)[:2] == ["rank", "case"]


def _holds(file: Path, monitor: Monitor | None) -> bool:
    """Whether the file holds this monitor, in any version of the format."""
    from dubio.monitor.schema import to_text

    try:
        return monitor is not None and to_text(fitted_of(Monitor.load(file))) == to_text(fitted_of(monitor))
    except InputError:
        return False
