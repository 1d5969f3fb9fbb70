"""A suite: the TOML file that names several data sets."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo, create_model, model_validator

from dubio.errors import InputError, within
from dubio.evaluation.entries import Entry, as_list, named_shifts
from dubio.messages import message, option
from dubio.sources.options import PARTNER_OPTIONS, ReadOptions
from dubio.validation import Schema, read_toml, validated

_READING = tuple(ReadOptions.__dataclass_fields__)
#: The TOML types of the reading options that are not just text.
_TYPES: dict[str, Any] = {
    "background": int | str,
    "ignore": int | str,
    "spacing": list | str,
    "nodata": int | float | str,
    "scale": int | float | str,
    "truth_map": int | dict | str,
    "ensemble": bool,
    "evidence": list | str,
}
_READING_KEYS: dict[str, Any] = {name: (_TYPES.get(name, str), None) for name in _READING}

#: The keys that may stand at the top, for all data sets, or in one.
_Shared: Any = create_model(
    "_Shared", __base__=Schema, **_READING_KEYS, scores=(list | str, None), groups=(str, None)
)


def _paths(value: Any, where: ValidationInfo) -> Any:
    paths = value if isinstance(value, list) else [value]
    if not paths or not all(path and isinstance(path, str) for path in paths):
        raise InputError(f"{where.field_name} is {value!r}. Give a path in quotes, or a list of them.")
    return value


_Paths = Annotated[Any, AfterValidator(_paths)]


class _DataSet(_Shared):
    reference: _Paths = None
    test: _Paths = None
    #: Unlike the others, this may be an empty list.
    ood: dict[str, _Paths] | Annotated[list, Field(max_length=0)] | _Paths = Field(default_factory=list)
    gradual: list[_Paths] | dict[str, list[_Paths]] = Field(default_factory=dict)
    table: str | None = None


class _Suite(_Shared):
    #: Each is checked as a `_DataSet` in its turn, so that a refusal can name it.
    datasets: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _refuse_sources(cls, document: dict[str, Any]) -> dict[str, Any]:
        for key in document:
            if key in _DataSet.model_fields and key not in cls.model_fields:
                raise InputError(
                    f"{key} belongs to a data set. Put it under a line such as [datasets.liver]."
                )
        return document


def read_suite(path: Path, given: Entry) -> list[Entry]:
    """The file's data sets. A data set's own keys come before the file's, and those before `given`'s."""
    document = read_toml(
        path,
        if_unreadable=message(
            "Give a suite's TOML file, or ", option("reference"), " and ", option("test"), "."
        ),
        if_malformed="Correct it; docs/evaluation.md has an example.",
    )
    with within(path):
        suite = validated(_Suite, document)
        if not suite.datasets:
            raise InputError("names no data sets. Start each with a line such as [datasets.liver].")
        shared = _with_shared(given, suite, path.parent)
    entries = []
    for name, keys in suite.datasets.items():
        with within(f"{path}, [datasets.{name}]"):
            entries.append(_entry(replace(shared, name=name), validated(_DataSet, keys), path.parent))
    return entries


def _with_shared(entry: Entry, keys: Schema, home: Path) -> Entry:
    """The entry with the shared keys that this table sets."""
    values = {key: getattr(keys, key) for key in keys.model_fields_set if key in _Shared.model_fields}
    for key in values.keys() & {*PARTNER_OPTIONS, "names", "groups"}:
        values[key] = _from_home(values[key], home)
    if "encoder" in values and os.path.isdir(_from_home(values["encoder"], home)):  # noqa: PTH112 (never raises)
        values["encoder"] = _from_home(values["encoder"], home)
    reading = {key: values.pop(key) for key in _READING if key in values}
    return replace(entry, options=replace(entry.options, **reading), **values)


def _from_home(path: str, home: Path) -> str:
    """A path from the suite's folder."""
    return path if path.startswith("{source}") else str(home / Path(path).expanduser())


def _entry(shared: Entry, keys: _DataSet, home: Path) -> Entry:
    def sources(paths: Any) -> list[str]:
        return [_from_home(path, home) for path in as_list(paths)]

    series = {}
    gradual = keys.gradual if isinstance(keys.gradual, dict) else {"gradual": keys.gradual}
    for name, levels in gradual.items():
        if len(levels) < 2:
            raise InputError(
                f"the gradual shift {name} needs a list of two or more levels, the weakest first."
            )
        series[name] = [sources(level) for level in levels]
    entry = replace(_with_shared(shared, keys, home), series=series)
    if keys.table is not None:
        if others := [key for key in ("reference", "test", "ood") if key in keys.model_fields_set]:
            raise InputError(f"has both table and {others[0]}. A table holds every split, so keep one.")
        return replace(entry, table=_from_home(keys.table, home))
    if lacking := [key for key in ("reference", "test") if key not in keys.model_fields_set]:
        raise InputError(f"has no {lacking[0]}. Give reference and test, or one table with a column split.")
    test = sources(keys.test)
    ood = (
        {name: sources(paths) for name, paths in keys.ood.items()}
        if isinstance(keys.ood, dict)
        else sources(keys.ood)
    )
    shifts = named_shifts(ood, test, entry.options.ensemble)
    return replace(entry, reference=sources(keys.reference), test=test, shifts=shifts)
