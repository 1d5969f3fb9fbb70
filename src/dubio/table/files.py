"""Score tables, manifests and groups, in CSV or Parquet."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from dubio.atomic import replacing
from dubio.errors import InputError, warn, within
from dubio.extras import require
from dubio.formats.limits import TABLE_BYTES, in_words
from dubio.messages import as_unicode, option
from dubio.out_of_memory import is_out_of_memory
from dubio.table import delimited
from dubio.table.classifier import LABEL, is_classifier_table, with_usual_types
from dubio.table.columns import (
    ANATOMY,
    CIRCUMSTANCES,
    JUDGED_ON,
    KEPT_COLUMNS,
    OWN_SCORES,
    RESERVED,
    SETTINGS,
    catalog_score,
)
from dubio.table.evidence import feature_of
from dubio.table.kept import listed_columns
from dubio.table.limits import MOST_COLUMNS, check_size, check_width, quoted
from dubio.table.spelling import as_seen, trimmed
from dubio.table.structures import of_structure
from dubio.table.taken_names import plain_name
from dubio.table.texts import as_text, as_texts
from dubio.table.users_columns import named_columns

_WRITTEN = (".csv", ".tsv", ".parquet")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_MANIFEST = ("prediction", "labels", "truth", "image")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "median", "std")
#: Stay text even where they look like numbers, and are "" where nothing is said.
_TEXT = frozenset(
    {"case", "status", "note", "group", "source", "reason", JUDGED_ON, OWN_SCORES, *CIRCUMSTANCES, *_MANIFEST}
    | {"worst_structure", "structure", *ANATOMY, KEPT_COLUMNS}
)


def is_table(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in _WRITTEN + _WORKBOOKS


def read_table(
    path: str | os.PathLike[str],
    *,
    as_written: Callable[[pd.DataFrame], bool] | None = None,
    texts: Collection[str] = (),
) -> pd.DataFrame:
    """A table with a column `case`, as `tidy` leaves it. One for which `as_written` holds stays as it is.

    The user's columns that `texts` names are not read as numbers.
    """
    path = Path(path).expanduser()
    with within(path):
        if path.suffix.lower() in _WORKBOOKS:
            raise InputError("is a workbook. Save the sheet as CSV UTF-8.")
        try:
            if path.stat().st_size > TABLE_BYTES:
                raise InputError(f"is past the limit of {in_words(TABLE_BYTES)} for a table. Split it.")
            is_parquet = path.suffix.lower() == ".parquet"
            frame = read_parquet(path) if is_parquet else delimited.read_cells(path)
            if as_written and as_written(frame):
                return frame
            return tidy(frame if is_parquet else with_numbers(frame, texts))
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror or error}). Check the path.") from error


def read_cells(path: Path, key: str) -> pd.DataFrame:
    """The text of each cell of a table with the column `key`, indexed by the number of its line or row."""
    if path.suffix.lower() != ".parquet":
        return delimited.read_cells(path, key)
    frame = read_parquet(path).astype(object).map(as_text)
    return frame.set_axis(range(1, len(frame) + 1))


def tidy(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy with dubio's own columns in lower case, names as text, and whole-number settings as integers."""
    if _usual_name(frame.index.name) == "case" and "case" not in frame:
        frame = frame.reset_index()
    # The copy is in one piece. pandas warns when a column is added to a table of many.
    frame = frame.rename(columns=_usual_name).copy().reset_index(drop=True)
    _check_columns(frame)
    if is_classifier_table(frame):
        frame = with_usual_types(frame)
    for name in _TEXT.intersection(frame.columns):
        texts = [as_text(value) for value in frame[name].tolist()]
        if name == "case":  # macOS stores an accent apart from its letter
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        elif name == "group":
            texts = [as_seen(text) for text in texts]
        elif name == "status":
            texts = [trimmed(text).lower() for text in texts]
        frame[name] = pd.Series(texts, dtype=str)
    for name in set(SETTINGS).intersection(frame.columns):
        numbers = pd.to_numeric(frame[name], errors="coerce").astype(float)
        is_whole = (numbers % 1 == 0) & (numbers.abs() < 2**63)
        if is_whole.sum() == frame[name].count():
            frame[name] = numbers.astype("Int64")
        else:
            frame[name] = pd.Series([as_text(value) or None for value in frame[name]])
    kept = listed_columns(frame)
    for name in kept:
        frame[name] = as_texts(frame[name])
    return frame.copy() if kept else frame


def check_table_path(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work is done, a name that `write_table` would refuse."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITTEN:
        raise InputError(
            "a table's suffix says its format. End the name in .csv, .tsv or .parquet.", file=path
        )
    if suffix == ".parquet":
        require("pyarrow", extra="formats", purpose="Parquet")


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write atomically. Text and floats read back exactly, and no cell is a formula to a spreadsheet."""
    check_table_path(path)
    suffix = Path(path).suffix.lower()
    if len(frame.columns) > MOST_COLUMNS:  # whatever is written must open again
        raise InputError(
            f"would have {len(frame.columns):,} columns, and the limit for a table is {MOST_COLUMNS:,}. "
            "Each class of any case takes up to 28. Merge classes, or pass ",
            option("evidence", "map"),
            ".",
            file=path,
        )
    with within(path):
        check_size(frame)
    with replacing(path) as draft:
        if suffix == ".parquet":
            draft.write_bytes(frame.to_parquet(index=False))  # pyarrow takes no path that is not UTF-8
        else:
            delimited.write_cells(frame, draft, "\t" if suffix == ".tsv" else ",")
        if draft.stat().st_size > TABLE_BYTES:
            warn(f"{path}: is over {in_words(TABLE_BYTES)}, so dubio will not read it again. Write Parquet.")


def read_groups(path: str | os.PathLike[str]) -> dict[str, str]:
    """The group of each case that has one."""
    table = read_table(path)
    if "group" not in table:
        raise InputError("has no column `group`. It needs the columns `case` and `group`.", file=path)
    groups: dict[str, str] = {}
    for case, group in zip(table["case"], table["group"], strict=True):
        if group and groups.setdefault(case, group) != group:
            raise InputError(
                f"puts case {case!r} in two groups, {groups[case]!r} and {group!r}. Keep one.", file=path
            )
    return groups


def with_numbers(cells: pd.DataFrame, texts: Collection[str]) -> pd.DataFrame:
    """A CSV's cells, with numbers where those belong. `texts` names the user's columns that stay text."""
    cells.columns = pd.Index([_usual_name(name) for name in cells.columns])
    _check_columns(cells)
    _refuse_summaries(cells)
    text = _TEXT.union(listed_columns(cells), named_columns(cells, texts))
    if is_classifier_table(cells):
        text |= {LABEL}
    return delimited.with_numbers(cells, text=text, must_be_numbers=_is_number_column)


def read_parquet(path: Path) -> pd.DataFrame:
    with _opened_parquet(path) as file:
        frame = file.read().to_pandas(ignore_metadata=True)
    check_size(frame)
    return frame


def parquet_headings(path: Path) -> list[str]:
    """The names of its columns, without reading a row."""
    with _opened_parquet(path) as file:
        return list(file.schema_arrow.names)


@contextmanager
def _opened_parquet(path: Path) -> Iterator[Any]:
    parquet = require("pyarrow.parquet", extra="formats", purpose="Parquet")
    try:
        with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
            check_width(file.metadata.num_columns)
            floats = sum(column.physical_type == "FLOAT" for column in file.schema)
            if file.metadata.num_rows * (file.metadata.num_columns * 8 - floats * 4) > TABLE_BYTES:
                raise InputError(
                    f"unpacks to more than the limit of {in_words(TABLE_BYTES)} for a table. Split it."
                )
            yield file
    except Exception as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        raise InputError(f"is not a whole Parquet file ({error}). Copy or write it again.") from error


def _is_number_column(name: str) -> bool:
    return name == "dice" or any(find(name) is not None for find in (catalog_score, feature_of, of_structure))


def _usual_name(name: object) -> str:
    """Any letter case will do for the columns that dubio knows. The others keep theirs."""
    plain = plain_name(name)
    return plain if plain in RESERVED or plain in _TEXT or catalog_score(plain) else as_unicode(str(name))


def _check_columns(frame: pd.DataFrame) -> None:
    if "case" not in frame:
        raise InputError("has no column `case`. Give that name to the column that names the cases.")
    if frame.columns.has_duplicates:
        raise InputError(
            f"has two columns named {quoted(frame.columns[frame.columns.duplicated()][0])}. Keep one."
        )


def _refuse_summaries(cells: pd.DataFrame) -> None:
    """A spreadsheet's row of totals would pass for one more case. dubio's own rows have a status."""
    if "prediction" in cells or not any(map(_is_number_column, cells.columns)):
        return
    for line, case in cells["case"].items():
        if not ("status" in cells and cells["status"][line]):
            refuse_summary(case, f"line {line}")


def refuse_summary(case: str, place: str) -> None:
    if case.lower().rstrip(":") in _SUMMARIES:
        raise InputError(
            f"{place}: {case!r} looks like a summary of the other rows. Delete the line, or if it is a case, "
            "rename it."
        )
