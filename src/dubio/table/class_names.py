"""The column `class_names`, and what to call each class of a table.

A class's key ends the names of its columns. It is its label or, where only a name identifies it, that name.
A cell maps each key to the other of the two: {"1": "liver"}, or {"liver": 1}.
"""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from dubio.errors import InputError
from dubio.table.columns import CLASS_NAMES
from dubio.table.geometry import texts_in

if TYPE_CHECKING:  # a helper process makes rows, and starts sooner without it
    import pandas as pd

Cell = dict[str, str | int]
_LABEL = re.compile(r"-?[0-9]{1,10}")


class Called(NamedTuple):
    label: int | None
    name: str


def names_cell(names: Mapping[int, str], *, by_name: bool = False) -> str:
    pairs = sorted(names.items())
    cell = {name: label for label, name in pairs} if by_name else {str(label): name for label, name in pairs}
    return json.dumps(cell, ensure_ascii=False)


def read_cell(text: str) -> Cell:
    try:
        cell = json.loads(text or "{}")
    except (ValueError, RecursionError):
        cell = None
    if not isinstance(cell, dict) or not all(map(_is_name_or_label, cell.values())):
        raise InputError(
            f'The column {CLASS_NAMES} must name labels, as in {{"1": "liver"}}. Correct it, or rename it.'
        )
    return cell


def _is_name_or_label(value: object) -> bool:
    return isinstance(value, str) or (isinstance(value, int) and abs(value) < 2**32)


def names_in(table: "pd.DataFrame") -> Cell:
    """What all its cells say. Where they differ, the first in the order of their texts wins."""
    texts = sorted(set(texts_in(table, CLASS_NAMES)), reverse=True)
    return {key: value for text in texts for key, value in read_cell(text).items()}


def called(key: str, cell: Mapping[str, str | int]) -> Called:
    given = cell.get(key)
    if isinstance(given, int) or not _LABEL.fullmatch(key):
        return Called(given if isinstance(given, int) else None, key)
    return Called(int(key), given or f"class {key}")


def each_cell(table: "pd.DataFrame", fallback: Mapping[str, str]) -> list[Cell]:
    """For each case, its cell. `fallback` has the names that it lacks."""
    texts = texts_in(table, CLASS_NAMES)
    cells: dict[str, Cell] = {text: {**fallback, **read_cell(text)} for text in set(texts)}
    return [cells[text] for text in texts]


def renamed(table: "pd.DataFrame", names: Mapping[int, str]) -> "pd.DataFrame":
    """The table with these names for its labels, but for the cases whose classes go by their names."""
    texts, given = texts_in(table, CLASS_NAMES), read_cell(names_cell(names))
    backgrounds = texts_in(table, "background")
    for key in set(backgrounds) | set(texts_in(table, "ignore")) if "background" in table else {"0"}:
        given.pop(key, None)
    new = {}
    for text in set(texts):
        cell = read_cell(text)
        is_by_name = any(isinstance(value, int) for value in cell.values())
        new[text] = text if is_by_name else json.dumps(cell | given, ensure_ascii=False)
    return table.assign(**{CLASS_NAMES: [new[text] for text in texts]})
