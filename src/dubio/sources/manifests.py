"""Tables that list each case's files."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pandas as pd

from dubio.errors import InputError
from dubio.progress import log
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import PARTNER_OPTIONS
from dubio.table.classifier import is_classifier_table
from dubio.table.files import tidy
from dubio.table.kept import with_kept
from dubio.table.limits import quoted
from dubio.table.spelling import as_seen
from dubio.table.taken_names import free_names, is_unnamed, plain_name, renaming
from dubio.table.texts import as_text, as_texts

#: The source of cases whose manifest is a DataFrame.
UNNAMED = "the manifest"
COLUMNS = ("case", "prediction", "labels", "truth", "image", "group")
#: The flags are `--labels` and `--images`, so either number is an easy slip.
SPELLINGS = {"predictions": "prediction", "label": "labels", "images": "image", "groups": "group"}
#: What a spreadsheet heads a column of its tables with, until someone names it.
_PLACEHOLDER = re.compile(r"Column ?\d+")


def is_manifest(table: pd.DataFrame) -> bool:
    """A classifier's table has a column `prediction` too."""
    is_of_a_classifier = is_classifier_table(table.rename(columns=plain_name))
    return "prediction" in _roles(table) and not is_of_a_classifier


def manifest_cases(
    table: pd.DataFrame, source: str, home: Path, case_of: Callable[[Path, str], CaseFiles]
) -> list[CaseFiles]:
    """One case for each row. Paths are relative to `home`, and `case_of` gives a prediction's own case."""
    cells = _own_columns(table, source)
    others, renamed = _other_columns(table, source)
    if renamed:
        log.info(f"{source}: {renamed}")
    cases = []
    for number, row in enumerate(cells.reindex(columns=COLUMNS).itertuples(index=False), 1):
        name, *places, group = (as_text(cell).strip() or None for cell in row)
        prediction, labels, truth, image = (_path(place, home) for place in places)
        if name is None:
            raise InputError(f"{source}: row {number} has no case name. Fill it in, or remove the row.")
        if prediction is None or not prediction.exists():
            problem = f"{prediction}: no such file" if prediction else f"row {number} names no prediction"
            problem += f". Paths in {source} are relative to its folder."
            case = CaseFiles(name=name, source=source, predictions=(), problem=problem)
        else:
            case = case_of(prediction, source)
        listed = tuple(
            role for role, path in zip(PARTNER_OPTIONS, (labels, truth, image), strict=True) if path
        )
        kept = tuple((column, texts[number - 1]) for column, texts in others.items())
        case = replace(case, name=name, group=group, listed=listed, kept=kept)
        cases.append(replace(case, labels=labels or case.labels, truth=truth, image=image))
    return cases


def descriptions(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Each row's case, group and other columns, as its score table will have them."""
    cells = _own_columns(table, source)
    others, _ = _other_columns(table, source)
    return with_kept(cells.filter(["case", "group"]), pd.DataFrame(others))


def _own_columns(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Those of `COLUMNS` that it has."""
    roles = _roles(table)
    own = [role for role in roles if role]
    if "case" not in own or "prediction" not in own or len(set(own)) < len(own):
        raise InputError(
            f"{source}: a manifest has one column `case` and one `prediction`, and optionally labels, truth, "
            f"image and group. This table has {', '.join(map(str, table.columns))}."
        )
    if table.empty:
        raise InputError(f"{source}: lists no cases. Add one row for each.")
    return tidy(table.loc[:, [bool(role) for role in roles]].set_axis(own, axis="columns"))


def _roles(table: pd.DataFrame) -> list[str | None]:
    """Which of `COLUMNS` each column is, if any. Beside `labels`, a column `label` is no slip."""
    names = [plain_name(name) for name in table.columns]
    slips = {slip: meant for slip, meant in SPELLINGS.items() if meant not in names}
    return [name if name in COLUMNS else slips.get(name) for name in names]


def _other_columns(table: pd.DataFrame, source: str) -> tuple[dict[str, list[str]], str]:
    """The text of each named column, under one that dubio does not use, and what to say of that."""
    columns: dict[str, list[str]] = {}
    for heading, column in table.loc[:, [not role for role in _roles(table)]].items():
        name, texts = as_seen(as_text(heading)), as_texts(column).tolist()
        if is_unnamed(name) or (_PLACEHOLDER.fullmatch(name) and not any(texts)):
            continue
        if name in columns:
            raise InputError(f"{source}: has two columns named {quoted(name)}. Keep one, or rename one.")
        columns[name] = texts
    names = free_names(list(columns))
    return dict(zip(names, columns.values(), strict=True)), renaming(list(columns), names)


def _path(text: str | None, home: Path) -> Path | None:
    """The file that a cell names, which may have been written on Windows."""
    if text is None:
        return None
    path = home / Path(text).expanduser() if text.startswith("~/") else home / text
    return home / PureWindowsPath(text).as_posix() if "\\" in text and not path.exists() else path
