"""What a user gives as a SOURCE: predictions to score, or a score table to take as it is."""

import glob
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dubio.errors import InputError, within
from dubio.messages import as_unicode
from dubio.sources.manifests import is_manifest
from dubio.sources.options import Place
from dubio.table.assembly import from_given
from dubio.table.files import is_table, read_table
from dubio.table.limits import check_size
from dubio.table.selection import Selection

Source: TypeAlias = Place | pd.DataFrame
Sources: TypeAlias = Source | Sequence[Source]


def each_source(sources: Any) -> Iterator[Source]:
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


def name_of(source: Source) -> str:
    """What to call a source in a message or a report."""
    return "the table" if isinstance(source, pd.DataFrame) else as_unicode(os.fspath(source))


def table_in(source: Source, by: Collection[str] = ()) -> pd.DataFrame | None:
    """The manifest or score table that a source is; None if it is files. `by` names columns of text."""
    if isinstance(source, pd.DataFrame):
        with within(name_of(source)):
            check_size(source)
        return source
    if is_table(source) and not Path(source).is_dir():
        return read_table(source, as_written=is_manifest, texts=by)
    return None


def as_score_table(
    source: Source, scores: Selection, kinds: tuple[str, ...] | None = None, by: Collection[str] = ()
) -> pd.DataFrame | None:
    """The score table that a source is; None if it is files, or a manifest of them."""
    table = table_in(source, by)
    if table is None or is_manifest(table):
        return None
    with within(name_of(source)):
        return from_given(table, scores, kinds, by)


def distinct_name(sources: Sequence[Source], place: int) -> str:
    """Like `name_of`, but a table in memory is told from other sources by its place among them."""
    is_nameless = isinstance(sources[place], pd.DataFrame) and len(sources) > 1
    return f"table {place + 1}" if is_nameless else name_of(sources[place])
