"""Turns TOML tables into dataclasses, and names any key that is unknown or holds the wrong type."""

import dataclasses
import tomllib
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.nn.checks import suggestion

_WORDS = {
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    bool: "true or false",
    dict: "a table",
}


def locate(name: str | Path, built_in: Path, what: str, beside: Path = Path()) -> Path:
    """The file of a built-in name, or else the file at that path."""
    known = {path.stem: path for path in sorted(built_in.glob("*.toml"))}
    if isinstance(name, str) and name in known:
        return known[name]
    if (beside / name).is_file():
        return beside / name
    raise InputError(f"{name}: there is no such file, and no such built-in {what}. {suggestion(name, known)}")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: cannot be read as TOML ({error}). Correct it, or name another file."
        ) from error


def merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`table` with `changes` laid over it, at every depth. A key such as "a.b" stands for a nested one."""
    result = dict(table)
    for dotted, given in changes.items():
        key, dot, rest = dotted.partition(".")
        value = {rest: given} if dot else given
        if isinstance(value, Mapping):
            value = merged(result[key] if isinstance(result.get(key), Mapping) else {}, value)
        result[key] = value
    return result


def checked(value: Any, expected: Any, key: str) -> Any:
    """`value` as the annotated type."""
    origin, arguments = typing.get_origin(expected), typing.get_args(expected)
    if origin in (types.UnionType, typing.Union):
        if value is None and types.NoneType in arguments:
            return None
        *others, last = (option for option in arguments if option is not types.NoneType)
        for option in others:
            try:
                return checked(value, option, key)
            except InputError:
                continue
        return checked(value, last, key)
    if isinstance(value, Mapping) and hasattr(expected, "from_table"):
        return expected.from_table(value, key)
    if isinstance(value, Mapping) and dataclasses.is_dataclass(expected):
        return from_table(expected, value, key)
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(checked(item, arguments[0], key) for item in value)
    if expected is float and type(value) is int:
        return float(value)
    if type(value) is (origin or expected) or (expected is float and isinstance(value, float)):
        return value
    wanted = "a list" if origin is tuple else _WORDS.get(origin or expected, "a table")
    raise InputError(f"{key} must be {wanted}, not {value!r}.")


def checked_keys(table: Mapping[str, Any], types_: Mapping[str, Any], section: str) -> dict[str, Any]:
    prefix = f"{section}." if section else ""
    for key in table:
        if key not in types_:
            raise InputError(f"{prefix}{key} is not a known key. {suggestion(key, types_)}")
    return {key: checked(value, types_[key], prefix + key) for key, value in table.items()}


def from_table(kind: Any, table: Mapping[str, Any], section: str = "") -> Any:
    """An instance of the dataclass `kind`. Keys that a nested table omits keep its field's defaults."""
    hints, given = typing.get_type_hints(kind), dict(table)
    for field in dataclasses.fields(kind):
        if dataclasses.is_dataclass(field.default) and isinstance(given.get(field.name), Mapping):
            given[field.name] = merged(to_table(field.default), given[field.name])
    values = checked_keys(
        given, {field.name: hints[field.name] for field in dataclasses.fields(kind)}, section
    )
    try:
        return kind(**values)
    except InputError as error:
        raise InputError(f"in [{section}], {error}" if section else str(error)) from None


def to_table(settings: Any) -> dict[str, Any]:
    """The inverse of `from_table`. Keys that are None are left out, as TOML must."""
    if hasattr(settings, "to_table"):
        return settings.to_table()
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return {
        key: to_table(value) if dataclasses.is_dataclass(value) else value
        for key, value in values.items()
        if value is not None
    }
