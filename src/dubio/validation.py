"""Checks a suite, a recipe or a monitor's file against its schema, and words what is wrong.

Importing pydantic takes a while, so this module is imported only where such a file is read.
"""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from dubio.errors import InputError, within, wording
from dubio.messages import Message, message

_REMEDY = "Correct it, or name another file."

#: The limits on a recipe, a study or a suite: its size, and how deep its tables, lists and dotted keys go.
TOML_BYTES, DEEPEST = 2**20, 100
_TOO_DEEP = f"its keys, tables or lists are nested past the limit of {DEEPEST} levels. Flatten them."
#: tomllib's time and memory grow with the square of a key's parts, so a long one is found beforehand.
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{DEEPEST}}}")

#: For pydantic's kinds of fault, what the value should have been.
_WANTED = {
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text in quotes",
    "bool_type": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a table",
    "model_type": "a table",
}


class _UnknownKeyError(InputError):
    """Its message starts with the key, so that the names of the tables around it can go in front."""


class Schema(pydantic.BaseModel):
    """A table that people write. No value is converted to another type, and an unknown key is refused.

    A validator raises an `InputError` that names the key at fault, and `validated` adds the key's table.
    """

    model_config = pydantic.ConfigDict(strict=True, frozen=True, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, Mapping) else ():
            if key not in cls.model_fields:
                raise _UnknownKeyError(
                    f"{key!s:.200} is not a known key. {suggestion(key, cls.model_fields)}"
                )
        return table


Model = TypeVar("Model", bound=pydantic.BaseModel)


def validated(schema: type[Model], document: Any) -> Model:
    """`document` as an instance of `schema`. A refusal names the key at fault, but no file."""
    try:
        return schema.model_validate(document)
    except pydantic.ValidationError as error:
        faults = error.errors()
        raise _class_of(faults[0])(_explain(faults, document)) from None


def _class_of(fault: Any) -> type[InputError]:
    """That of a validator's own refusal, so that a caller can tell it apart."""
    refusal = fault.get("ctx", {}).get("error")
    is_own = isinstance(refusal, InputError) and not isinstance(refusal, _UnknownKeyError)
    return type(refusal) if is_own else InputError


def read_toml(
    path: Path, *, if_unreadable: object = _REMEDY, if_malformed: object = _REMEDY
) -> dict[str, Any]:
    """The tables of a TOML file. The keywords are the remedies that a refusal ends with."""
    try:
        with within(path):
            return _parsed(path)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). ", if_unreadable, file=path) from error
    except RecursionError as error:
        raise InputError(_TOO_DEEP, file=path) from error
    except ValueError as error:
        raise InputError(f"is not TOML ({error!s:.200}). ", if_malformed, file=path) from error


def _parsed(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(TOML_BYTES + 1)
    if len(content) > TOML_BYTES:
        raise InputError(
            f"is past the limit of {TOML_BYTES >> 20} MiB for a TOML file. Check that it is the right file, "
            "and give long lists of cases as folders or manifests."
        )
    text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
    if _DEEP_KEY.search(text):
        raise InputError(_TOO_DEEP)
    document = tomllib.loads(text)
    check_limits(document)
    return document


def check_limits(value: object, depth: int = 0) -> None:
    """Refuse tables that are nested too deep to check, or that hold a number too long to print."""
    if depth > DEEPEST:
        raise InputError(_TOO_DEEP)
    if isinstance(value, Mapping):
        for key, inner in value.items():
            check_limits(inner, depth + 1 + str(key).count("."))
    elif isinstance(value, list | tuple):
        for inner in value:
            check_limits(inner, depth + 1)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise InputError("holds a whole number past TOML's limit of 64 bits. Correct it.")


def suggestion(given: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, and lists them."""
    names = list(known)
    near = difflib.get_close_matches(str(given).lower()[:200], names, n=1)
    guess = f"Did you mean {near[0]!r}? " if near else ""
    return f"{guess}Choose from: {', '.join(names)}."


def _explain(faults: Sequence[Any], document: Any) -> Message:
    """Word the deepest fault. A value that may have several types fails once for each."""
    places = [_keys_along(fault["loc"], document) for fault in faults]
    place = max(places, key=len)
    here = [fault for fault, other in zip(faults, places, strict=True) if other == place]
    key, first = ".".join(place), here[0]
    section = f"in [{key}], " if key else ""
    if refused := next((fault for fault in here if fault["type"] == "value_error"), None):
        return _with_tables(
            refused["ctx"]["error"], place if isinstance(refused["input"], Mapping) else place[:-1]
        )
    if first["type"] == "missing":
        return message(section, f"{first['loc'][-1]} is missing.")
    wanted = dict.fromkeys(_WANTED[fault["type"]] for fault in here if fault["type"] in _WANTED)
    if not wanted:
        return message(f"{key}: {first['msg']}.")
    return message(f"{key} must be {' or '.join(wanted)}, not {first['input']!r:.60}.")


def _with_tables(refusal: Exception, tables: list[str]) -> Message:
    """A validator's refusal, behind the names of the tables that hold the key at fault."""
    table = ".".join(tables)
    prefix = f"{table}." if isinstance(refusal, _UnknownKeyError) else f"in [{table}], "
    return message(prefix if table else "", wording(refusal))


def _keys_along(location: Sequence[int | str], document: Any) -> list[str]:
    """The document's own keys in a fault's location, which also holds list indices and names of types."""
    keys = []
    for step in location:
        if isinstance(document, Mapping) and step in document:
            keys.append(str(step))
            document = document[step]
        elif isinstance(document, list) and isinstance(step, int) and step < len(document):
            document = document[step]
    return keys
