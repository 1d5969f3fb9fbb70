"""What to evaluate: the sources of each data set, from arguments or from a TOML file."""

import dataclasses
import difflib
import os
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.sources.options import ReadOptions

_READING = tuple(each.name for each in dataclasses.fields(ReadOptions))
_SHARED = (*_READING, "scores", "groups")
_SOURCES = ("reference", "test", "ood", "gradual", "table")
_PATHS = ("labels", "truth", "images", "groups")
#: The TOML types that a shared key may have. The others take text.
_TYPES: dict[str, tuple[type, ...]] = {
    "background": (int, str),
    "ignore": (int, str),
    "spacing": (list, str),
    "ensemble": (bool,),
    "scores": (list, str),
}


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One data set. Each split is a list of sources, unless `table` holds them all with a column `split`."""

    name: str
    options: ReadOptions
    scores: Any = None
    groups: Any = None
    reference: list[Any] = field(default_factory=list)
    test: list[Any] = field(default_factory=list)
    shifts: dict[str, list[Any]] = field(default_factory=dict)
    series: dict[str, list[list[Any]]] = field(default_factory=dict)
    table: str | None = None

    @property
    def paths(self) -> list[Any]:
        levels = [level for levels in self.series.values() for level in levels]
        splits = [self.reference, self.test, *self.shifts.values(), *levels, [self.table, self.groups]]
        return [source for split in splits for source in split if isinstance(source, str | os.PathLike)]


def as_list(sources: Any) -> list[Any]:
    return [] if sources is None else list(sources) if isinstance(sources, list | tuple) else [sources]


def named_shifts(ood: Any, test: Sequence[Any], ensemble: bool) -> dict[str, list[Any]]:
    """A mapping's own names, or for each source the part of its path that sets it apart from the others."""
    if isinstance(ood, Mapping):
        return {str(name): as_list(sources) for name, sources in ood.items()}
    sources = as_list(ood)
    shifts = [sources] if ensemble and sources else [as_list(source) for source in sources]
    paths = [_parts(next(iter(each), None)) for each in (test, *shifts)]
    names = []
    for number, parts in enumerate(paths[1:], 1):
        others = [path for place, path in enumerate(paths) if place != number]
        own = [part for part in parts if not any(part in other for other in others)]
        plain = own and own[-1] not in ("reference", "test", "none", "*")
        names.append(own[-1] if plain else "ood" if len(shifts) == 1 else f"ood_{number}")
    if len(set(names)) < len(names):
        names = [f"ood_{number}" for number in range(1, len(names) + 1)]
    return dict(zip(names, shifts, strict=True))


def _parts(source: Any) -> tuple[str, ...]:
    if not isinstance(source, str | os.PathLike):
        return ()
    path = Path(source).absolute()
    return (*path.parent.parts, path.name if path.is_dir() else path.stem)


def read_suite(path: str | os.PathLike[str], given: Entry) -> list[Entry]:
    """The file's data sets. A data set's own keys come before the file's, and those before `given`'s."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Give a suite's TOML file, or --reference and --test."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: is not TOML ({error}). Correct it; docs/evaluation.md has an example."
        ) from error
    home = Path(path).parent
    try:
        _check_keys(document, ("datasets", *_SHARED), "at the top")
        datasets = document.get("datasets")
        if not (
            isinstance(datasets, dict) and datasets and all(isinstance(d, dict) for d in datasets.values())
        ):
            raise InputError("names no data sets. Start each with a line such as [datasets.liver].")
        shared = _with_shared(given, document, home)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    entries = []
    for name, keys in datasets.items():
        try:
            entries.append(_entry(dataclasses.replace(shared, name=name), keys, home))
        except InputError as error:
            raise InputError(f"{path}, [datasets.{name}]: {error}") from error
    return entries


def _check_keys(keys: Collection[str], known: Sequence[str], where: str) -> None:
    for key in keys:
        if key in _SOURCES and key not in known:
            raise InputError(f"{key} belongs to a data set. Put it under a line such as [datasets.liver].")
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys {where} are: {', '.join(known)}."
            raise InputError(f"there is no key {key!r}. {hint}")


def _with_shared(entry: Entry, keys: Mapping[str, Any], home: Path) -> Entry:
    values = {key: keys[key] for key in _SHARED if key in keys}
    for key, value in values.items():
        if type(value) not in (types := _TYPES.get(key, (str,))):
            words = {int: "a whole number", str: "text in quotes", list: "a list", bool: "true or false"}
            raise InputError(f"{key} is {value!r}. Give {' or '.join(words[each] for each in types)}.")
        if key in _PATHS:
            values[key] = _placed(value, home)
    reading = {key: values.pop(key) for key in _READING if key in values}
    return dataclasses.replace(entry, options=dataclasses.replace(entry.options, **reading), **values)


def _placed(path: str, home: Path) -> str:
    return path if path.startswith("{source}") else str(home / Path(path).expanduser())


def _entry(shared: Entry, keys: Mapping[str, Any], home: Path) -> Entry:
    _check_keys(keys, (*_SOURCES, *_SHARED), "of a data set")
    entry = _with_shared(shared, keys, home)

    def sources(key: str, value: Any) -> list[str]:
        paths = as_list(value)
        if not paths or not all(isinstance(path, str) and path for path in paths):
            raise InputError(f"{key} is {value!r}. Give a path in quotes, or a list of them.")
        return [_placed(path, home) for path in paths]

    series = keys.get("gradual", {})
    series = series if isinstance(series, dict) else {"gradual": series}
    for name, levels in series.items():
        if not isinstance(levels, list) or len(levels) < 2:
            raise InputError(
                f"the gradual shift {name} needs a list of two or more levels, the weakest first."
            )
    entry = dataclasses.replace(
        entry, series={name: [sources(name, level) for level in levels] for name, levels in series.items()}
    )
    if "table" in keys:
        if others := [key for key in ("reference", "test", "ood") if key in keys]:
            raise InputError(f"has both table and {others[0]}. A table holds every split, so keep one.")
        if not isinstance(keys["table"], str):
            raise InputError(f"table is {keys['table']!r}. Give one path in quotes.")
        return dataclasses.replace(entry, table=_placed(keys["table"], home))
    if lacking := [key for key in ("reference", "test") if key not in keys]:
        raise InputError(f"has no {lacking[0]}. Give reference and test, or one table with a column split.")
    reference, test = sources("reference", keys["reference"]), sources("test", keys["test"])
    ood = keys.get("ood", [])
    if isinstance(ood, dict):
        ood = {name: sources(f"ood.{name}", value) for name, value in ood.items()}
    elif ood != []:
        ood = sources("ood", ood)
    shifts = named_shifts(ood, test, entry.options.ensemble)
    return dataclasses.replace(entry, reference=reference, test=test, shifts=shifts)
