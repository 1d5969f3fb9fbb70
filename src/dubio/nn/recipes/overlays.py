"""Lays changes over the tables of a recipe."""

from collections.abc import Mapping
from typing import Any

#: The keys of [encoder] that mean something else for another backbone.
BACKBONE_KEYS = ("width", "depth", "pretrained")


def overlaid(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`table` with `changes`. Another head or encoder does not inherit the options of the old one."""
    table, changes = _merged({}, table), _merged({}, changes)
    for section in ("head", "encoder"):
        old, new = table.get(section), changes.get(section)
        if isinstance(old, dict) and isinstance(new, dict) and new.get("name") not in (None, old.get("name")):
            dropped = tuple(old) if section == "head" and "name" in old else BACKBONE_KEYS
            if old.get("frozen"):  # or naming another backbone would freeze random weights
                dropped = tuple(key for key in dropped if key != "pretrained")
            table[section] = {key: value for key, value in old.items() if key not in dropped}
    return _merged(table, changes)


def _merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`table` with `changes`, at every depth. A key such as "a.b" stands for a nested one."""
    result = dict(table)
    for dotted, given in changes.items():
        key, dot, rest = dotted.partition(".")
        value = {rest: given} if dot else given
        if isinstance(value, Mapping):
            value = _merged(result[key] if isinstance(result.get(key), Mapping) else {}, value)
        result[key] = value
    return result
