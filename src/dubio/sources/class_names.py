"""The file that `--names` gives: a table of labels, names and colours, a list, or nnU-Net's dataset.json."""

import json
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from dubio.errors import InputError, naming
from dubio.formats.legends import Entry, Legend
from dubio.messages import as_unicode, listed, option
from dubio.sources.name_lists import Listed, OwnClasses, in_order, of_lines
from dubio.sources.options import Place
from dubio.sources.tools.nnunet_labels import read_labels
from dubio.sources.tools.sidecars import sidecar
from dubio.table.delimited import possible_headers
from dubio.table.files import read_cells

_TABLES = (".csv", ".tsv", ".txt", ".parquet")
_LARGEST = 16 * 2**20
#: Spreadsheets and pandas write 1 as 1.0 or 1,00. With three zeros it could be a thousand.
_LABEL = re.compile(r"([-+]?[0-9]{1,9})(?:[.,]00?)?")
_COLOUR = re.compile("#[0-9a-f]{6}")


class Names(NamedTuple):
    """By label, as the masks number them."""

    names: dict[int, str]
    #: As "#rrggbb", for the labels that have one.
    colours: dict[int, str]


class _Row(NamedTuple):
    """One class as it is written."""

    place: str
    label: str
    name: str
    colour: str = ""


def read_names(path: Place, background: int | None = 0, outputs: OwnClasses | None = None) -> Names:
    """The names and colours in the file. Any fault in it is refused.

    A list without labels is read by the masks' `background`, or by a classifier's `outputs` in their order.
    """
    path = Path(path).expanduser()
    with naming(path):
        try:
            rows = _rows(path, background, outputs)
        except OSError as error:
            raise InputError(
                f"cannot be read ({error.strerror or error}). Check the path of ", option("names"), "."
            ) from error
        if not rows:
            raise InputError("names no class. Add one with its label and name.")
        return _checked(rows)


def as_legend(given: Names) -> Legend:
    return Legend(tuple(Entry(label, name, given.colours.get(label)) for label, name in given.names.items()))


def _rows(path: Path, background: int | None, outputs: OwnClasses | None) -> list[_Row]:
    if path.stat().st_size > _LARGEST:
        raise InputError(
            f"is over {_LARGEST >> 20} MiB. Give ", option("names"), " a row for each class only."
        )
    if not path.is_file() or path.suffix.lower() not in (*_TABLES, ".json"):
        raise InputError(
            "is no .csv, .tsv, .parquet, .txt or .json file. Give ",
            option("names"),
            " one of those; save a workbook's sheet as CSV UTF-8.",
        )
    if path.suffix.lower() == ".json":
        return [_Row(*each) for each in _of_json(path, background, outputs)]
    if path.suffix.lower() == ".txt" and not _has_header(path):
        return [_Row(*each) for each in of_lines(path, background, outputs)]
    return _table_rows(path)


def _has_header(path: Path) -> bool:
    return any({"label", "name"} & set(map(str.lower, header)) for header in possible_headers(path))


def _of_json(path: Path, background: int | None, outputs: OwnClasses | None) -> list[Listed]:
    with sidecar(path) as entries:
        if isinstance(entries.get("labels"), dict):
            return [(f"entry {name!r}", str(label), name) for label, name in read_labels(entries).names]
    content = json.loads(path.read_bytes(), object_pairs_hook=tuple)  # a dict would hide a repeated key
    if isinstance(content, list) and all(isinstance(name, str) for name in content):
        names = {f"entry {number}": name for number, name in enumerate(content, 1)}
        return in_order(names, background, outputs)
    if isinstance(content, tuple):
        if all(_LABEL.fullmatch(key) and isinstance(value, str) for key, value in content):
            return [(f"entry {label!r}", label, name) for label, name in content]
        if all(isinstance(value, int) and not _LABEL.fullmatch(key) for key, value in content):
            return [(f"entry {name!r}", str(label), name) for name, label in content]
    raise InputError(
        'has no entry "labels", as nnU-Net\'s dataset.json has, and is no list of names. '
        'Write it as in {"1": "liver", "2": "spleen"}.'
    )


def _table_rows(path: Path) -> list[_Row]:
    cells = read_cells(path, "label")
    columns = [str(column).strip().lower().replace("color", "colour") for column in cells.columns]
    for column in ("label", "name", "colour"):
        if columns.count(column) > 1:
            raise InputError(f"has two columns named {column!r}. Keep one.")
        if column not in columns and column != "colour":
            raise InputError(
                f"has no column `{column}`, only {listed(cells.columns)}. It needs the columns `label` and "
                "`name`, and may have `colour`."
            )
    word = "row" if path.suffix.lower() == ".parquet" else "line"
    return [
        _Row(f"{word} {line}", row["label"], row["name"], row.get("colour", ""))
        for line, row in zip(
            cells.index, (dict(zip(columns, each, strict=True)) for each in cells.to_numpy()), strict=True
        )
    ]


def _checked(rows: list[_Row]) -> Names:
    found = Names({}, {})
    labels: dict[str, int] = {}
    for place, text, name, colour in rows:
        if not (number := _LABEL.fullmatch(text.strip())):
            raise InputError(
                f"{place}: the label {text!r} is no whole number. Give the value that the masks hold."
            )
        label = int(number[1])
        # macOS stores an accent apart from its letter, and fixed-width exports pad with NULs.
        name = unicodedata.normalize("NFC", as_unicode(name)).rstrip("\0")
        if not name.strip():
            raise InputError(f"{place}: label {label} has no name. Name it, or leave it out.")
        if label in found.names:
            raise InputError(
                f"{place}: label {label} is named twice, {found.names[label]!r} and {name!r}. Keep one."
            )
        if labels.setdefault(name, label) != label:
            raise InputError(
                f"{place}: labels {labels[name]} and {label} are both named {name!r}. Give each its own name."
            )
        found.names[label] = name
        if colour := colour.strip().lower():
            if not _COLOUR.fullmatch(colour):
                raise InputError(
                    f"{place}: the colour {colour!r} is not of the form #rrggbb. "
                    "Write it as in #e69f00, or leave it empty."
                )
            found.colours[label] = colour
    return Names(dict(sorted(found.names.items())), dict(sorted(found.colours.items())))
