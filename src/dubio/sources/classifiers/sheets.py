"""Reads a table that may hold a classifier's outputs. Unlike a score table, it need have no column `case`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.formats.limits import MIB, TABLE_BYTES
from dubio.messages import as_unicode
from dubio.sources.classifiers.headings import embedding_group, groups_of, has_a_segmenters_scores
from dubio.sources.classifiers.outputs import EMBEDDING_WORDS, KIND_WORDS
from dubio.table import delimited
from dubio.table.files import parquet_headings, read_parquet
from dubio.table.limits import check_size, quoted
from dubio.table.taken_names import is_unnamed, plain_name

#: A larger CSV has its numbers parsed in bulk.
_BULK_BYTES = MIB
_OF_LISTS = (*EMBEDDING_WORDS, *(word for words in KIND_WORDS.values() for word in words))


def sheet_of(source: Path | pd.DataFrame) -> pd.DataFrame | None:
    """The cells under headings of text. None if it is evidently a segmenter's, or its own reader must refuse.

    A CSV's cells are text, but for the outputs in a large one.
    """
    cells = source if isinstance(source, pd.DataFrame) else _in_file(source)
    if cells is None or _is_a_segmenters(cells.columns):
        return None
    if isinstance(source, pd.DataFrame):
        check_size(cells)
    cells = _with_index_as_column(cells.rename(columns=lambda name: as_unicode(str(name))))
    if cells.columns.has_duplicates:
        if not groups_of(list(cells.columns)):
            return None
        raise InputError(
            f"has two columns named {quoted(cells.columns[cells.columns.duplicated()][0])}. Keep one."
        )
    return _with_lists_spread(cells) if groups_of(list(cells.columns)) else cells


def numbers_in(cells: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """These columns side by side as floats. A cell that is no number is refused."""
    part = cells[list(columns)]
    if texts := [name for name, dtype in part.dtypes.items() if dtype.kind not in "biuf"]:
        written = part[texts].astype(object).map(lambda cell: "" if pd.isna(cell) is True else str(cell))
        parsed = delimited.with_numbers(written, text=(), must_be_numbers=lambda _: True)
        part = pd.concat([part.drop(columns=texts), parsed], axis="columns")[list(columns)]
    is_narrow = all(dtype in (np.float16, np.float32) for dtype in part.dtypes)
    return part.to_numpy(dtype=np.float32 if is_narrow else np.float64, na_value=np.nan)


def fraction_columns(cells: pd.DataFrame) -> dict[str, np.ndarray]:
    """The columns that hold only numbers, of which some are not whole, or all are 0.0."""
    found = {}
    for name in cells.columns:
        with suppress(InputError):
            numbers_in(cells.iloc[:1], [name])  # most text shows at once
            values = numbers_in(cells, [name])[:, 0]
            # A class that is never predicted has such zeros.
            is_never = len(values) and not values.any() and not str(cells[name].iloc[0]).isalnum()
            if is_never or (values[np.isfinite(values)] % 1).any():
                found[name] = values
    return found


def _is_a_segmenters(headings: Iterable[str]) -> bool:
    return has_a_segmenters_scores([plain_name(name) for name in headings])


def _in_file(path: Path) -> pd.DataFrame | None:
    """Of a segmenter's table only the headings are read, since its own reader comes next."""
    if not path.is_file() or path.stat().st_size > TABLE_BYTES:
        return None
    if path.suffix.lower() == ".parquet":
        return None if _is_a_segmenters(parquet_headings(path)) else read_parquet(path)
    return _delimited(path) if path.suffix.lower() in (".csv", ".tsv") else None


def _delimited(path: Path) -> pd.DataFrame | None:
    headers = delimited.possible_headers(path)
    known = (each for each in headers if "case" in map(str.lower, each) or groups_of(each))
    header = next(known, headers[0] if headers else [])
    if not header or _is_a_segmenters(header):
        return None
    groups = groups_of(header)
    outputs = [name for group in groups.values() for name in group.columns]
    key = "case" if "case" in map(str.lower, header) else next(filter(None, [*outputs, *header])).lower()
    if not groups and any(map(_is_a_fraction, header)):  # so the table has no header
        return None
    if groups and path.stat().st_size > _BULK_BYTES:
        bulk = delimited.read_bulk(path, key, {*outputs, *embedding_group(header)})
        if bulk is not None:
            return bulk
    try:
        return delimited.read_cells(path, key, any_rows=True)
    except InputError:
        if groups:
            raise
        return None


def _is_a_fraction(text: str) -> bool:
    try:
        return not text.isdecimal() and np.isfinite(float(text))
    except ValueError:
        return False


def _with_index_as_column(cells: pd.DataFrame) -> pd.DataFrame:
    """pandas and R leave the rows' names without a heading. They name the cases, unless they only count."""
    unnamed = np.array([is_unnamed(name) for name in cells.columns], bool)
    index = cells.loc[:, unnamed].iloc[:, 0] if unnamed.any() else cells.index.to_series()
    heading = str(cells.index.name or "name")
    cells = cells.loc[:, ~unnamed] if unnamed.any() else cells
    texts = [str(each) for each in index.tolist()]
    are_numbers = all(each.isdecimal() or not each for each in texts)
    if (are_numbers and not cells.index.name) or heading in cells:
        return cells
    return pd.concat([pd.Series(texts, cells.index, object, heading), cells], axis="columns")


def _with_lists_spread(cells: pd.DataFrame) -> pd.DataFrame:
    """A column `logits` whose cells are lists becomes logits_0, logits_1 and so on."""
    for name in [name for name in cells.columns if name.lower() in _OF_LISTS]:
        lists = [_as_list(cell) for cell in cells[name].tolist()]
        lengths = {len(each) for each in lists if each is not None}
        if not lengths:
            continue
        try:
            (length,) = lengths
            values = np.array([np.full(length, np.nan) if each is None else each for each in lists], float)
            spread = pd.DataFrame(values, cells.index, [f"{name}_{place}" for place in range(length)])
        except (TypeError, ValueError):
            raise InputError(
                f"the lists in its column {name} differ in length, or hold more than numbers. Save all the "
                "values of each case."
            ) from None
        cells = pd.concat([cells.drop(columns=name), spread], axis="columns")
    return cells


def _as_list(cell: object) -> Sequence[object] | np.ndarray | None:
    """In a CSV, Python parts a list's numbers by commas and NumPy by spaces."""
    if isinstance(cell, str) and cell.startswith("[") and cell.endswith("]"):
        parts = cell[1:-1].replace(",", " ").split()
        return parts if any(map(str.isdigit, cell)) or "nan" in parts else None
    return cell if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim) else None
