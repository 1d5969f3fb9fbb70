"""Tables that list each case's files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from dubio.errors import InputError
from dubio.messages import as_unicode
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import PARTNER_OPTIONS

#: The source of cases whose manifest is a DataFrame.
UNNAMED = "the manifest"
COLUMNS = ("case", "prediction", "labels", "truth", "image", "group")
#: The flags are `--labels` and `--images`, so either number is an easy slip.
SPELLINGS = {"predictions": "prediction", "label": "labels", "images": "image", "groups": "group"}


def _column(name: object) -> str:
    text = str(name).strip().lower()
    return SPELLINGS.get(text, text)


def is_manifest(table: pd.DataFrame) -> bool:
    return any(_column(name) == "prediction" for name in table.columns)


def manifest_cases(
    table: pd.DataFrame, source: str, home: Path, case_of: Callable[[Path, str], CaseFiles]
) -> list[CaseFiles]:
    """One case for each row. Paths are relative to `home`, and `case_of` gives a prediction's own case."""
    table = table.rename(columns=_column)
    if "case" not in table or "prediction" not in table or table.columns.has_duplicates:
        raise InputError(
            f"{source}: a manifest has one column `case` and one `prediction`, and optionally labels, truth, "
            f"image and group. This table has {', '.join(table.columns)}."
        )
    if table.empty:
        raise InputError(f"{source}: lists no cases. Add one row for each.")
    cells = table.reindex(columns=COLUMNS).astype(object)
    cases = []
    for number, row in enumerate(cells.where(cells.notna(), None).itertuples(index=False), 1):
        name, *places, group = (_text(cell) for cell in row)
        prediction, labels, truth, image = (_path(place, home) for place in places)
        if name is None:
            raise InputError(f"{source}: row {number} has no case name. Fill it in, or remove the row.")
        name = as_unicode(name)
        if prediction is None or not prediction.exists():
            problem = f"{prediction}: no such file" if prediction else f"row {number} names no prediction"
            problem += f". Paths in {source} are relative to its folder."
            case = CaseFiles(name=name, source=source, predictions=(), problem=problem)
        else:
            case = case_of(prediction, source)
        listed = tuple(
            role for role, path in zip(PARTNER_OPTIONS, (labels, truth, image), strict=True) if path
        )
        case = replace(case, name=name, group=group, listed=listed)
        cases.append(replace(case, labels=labels or case.labels, truth=truth, image=image))
    return cases


def _text(cell: Any) -> str | None:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # a column of numbers with a gap
    return None if cell is None else str(cell).strip() or None


def _path(text: str | None, home: Path) -> Path | None:
    """The file that a cell names, which may have been written on Windows."""
    if text is None:
        return None
    path = home / Path(text).expanduser() if text.startswith("~/") else home / text
    return home / PureWindowsPath(text).as_posix() if "\\" in text and not path.exists() else path
