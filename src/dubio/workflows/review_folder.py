"""Writes a review's files, and clears away those of an earlier review that would mislead beside them."""

import itertools
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from dubio.atomic import write_text
from dubio.errors import InputError
from dubio.progress import log
from dubio.table.files import write_table
from dubio.workflows.monitor import Monitor, fitted_of

TABLE, STRUCTURES, OBJECTS = "review.csv", "structures.csv", "objects.csv"
REPORT, MONITOR = "report.html", "monitor.json"
_HEADER = b"rank,case,"


def write_review(
    folder: Path,
    page: str,
    tables: Mapping[str, pd.DataFrame | None],
    monitor: Monitor | None,
    *,
    is_new: bool,
) -> list[Path]:
    """The files written, the report first. A table is None if the review has none."""
    written = [folder / REPORT]
    for name, table in tables.items():
        if table is not None:
            write_table(table, folder / name)
            written.append(folder / name)
        elif _is_of_a_review(folder / name):
            _set_aside(folder / name)
    write_text(folder / REPORT, page)
    if monitor is not None and is_new:
        monitor.save(folder / MONITOR)
        written.append(folder / MONITOR)
    elif (folder / MONITOR).is_file() and not _holds(folder / MONITOR, monitor):
        _set_aside(folder / MONITOR)
    return written


def _set_aside(earlier: Path) -> None:
    """Rename a file that is not this review's: it would mislead, but may have been costly to make."""
    names = (earlier.with_stem(f"earlier-{earlier.stem}-{number}") for number in itertools.count(1))
    kept = earlier.rename(next(name for name in names if not name.exists()))
    log.info(f"{earlier} is not this review's {earlier.stem}, so it is now {kept.name}.")


def _is_of_a_review(table: Path) -> bool:
    """A file of that name may also be the user's own."""
    if not table.is_file():
        return False
    with table.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER


def _holds(file: Path, monitor: Monitor | None) -> bool:
    """Whether the file holds this monitor, in any version of the format."""
    from dubio.monitor.schema import to_text

    try:
        return monitor is not None and to_text(fitted_of(Monitor.load(file))) == to_text(fitted_of(monitor))
    except InputError:
        return False
