"""Finds what belongs to a classifier's case, which may be named by a path, with or without a suffix."""

import glob
import operator
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from dubio.formats import split_suffix
from dubio.sources.listing import DEEPEST, entries, expand, is_folder
from dubio.sources.names import cleaned
from dubio.sources.pairing import shortenings

#: A name's folders and its stem, and then its suffix.
_Parts = tuple[tuple[str, ...], str]


def place_for(place: str, source: str) -> str:
    """An option's place, with the source's folder for {source}."""
    path = Path(source).expanduser()
    return place.replace("{source}", str(path if is_folder(path) else path.parent))


def files_under(place: str) -> list[Path]:
    """The files in a folder and in all its subfolders, or those of a glob."""
    path = Path(place).expanduser()
    if is_folder(path):
        return _walk(path, DEEPEST)
    if not path.exists() and glob.escape(place) == place:
        return []
    return expand(place)


def _walk(folder: Path, depth: int) -> list[Path]:
    files, folders = entries(folder)
    readable = [inner for inner in folders if depth and os.access(inner, os.R_OK)]
    return files + [file for inner in readable for file in _walk(inner, depth - 1)]


class NameIndex:
    """Paths or names, found by their last parts: 7, cat/7 and /data/cat/7.png all find train/cat/7.png."""

    def __init__(self, names: Iterable[object]) -> None:
        self._paths = [_parts(str(name)) for name in names]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_folder: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, (parts, _) in enumerate(self._paths):
            self._by_stem[parts[-1]].append(place)
            self._by_folder[parts[-2:]].append(place)
        self._folders = {parts[-2] for parts, _ in self._paths if len(parts) > 1}

    def find(self, case: str, hint: str = "") -> list[int]:
        """The places of the names that share the most with this one. Several mean that it is not settled.

        Among equals, those go first that lie in a folder named `hint`.
        """
        parts, suffix = _parts(case)
        stem = next((each for each in shortenings(parts[-1], "prediction") if each in self._by_stem), None)
        if stem is None:
            return []
        parts = (*parts[:-1], stem)
        names_a_folder = len(parts) > 1 and parts[-2] in self._folders  # cat/7 is never dog/7.png
        places = self._by_folder.get(parts[-2:], []) if names_a_folder else self._by_stem[stem]
        if len(places) < 2:
            return places
        fits = [_fit((parts, suffix), self._paths[place], hint) for place in places]
        best = max(fits)
        return [place for place, fit in zip(places, fits, strict=True) if fit == best]

    def each(self, cases: Sequence[str], hints: Sequence[str]) -> list[int | None]:
        """The one place for each case. Where several cases lead to one, only the closest gets it."""
        rivals = defaultdict(list)
        for row, (case, hint) in enumerate(zip(cases, hints, strict=True)):
            if len(places := self.find(case, hint)) == 1:
                rivals[places[0]].append(row)
        found: list[int | None] = [None] * len(cases)
        for place, rows in rivals.items():
            fits = [_fit(_parts(cases[row]), self._paths[place], hints[row]) for row in rows]
            if fits.count(max(fits)) == 1:
                found[rows[fits.index(max(fits))]] = place
        return found


def _parts(name: str) -> _Parts:
    *folders, last = cleaned(name).replace("\\", "/").split("/")
    stem, suffix = split_suffix(last) or (last, "")
    return (*folders, stem), suffix


def _fit(case: _Parts, path: _Parts, hint: str) -> tuple[int, bool, bool]:
    """How many last parts they share, whether their suffixes agree, and whether the path has the hint."""
    alike = map(operator.eq, reversed(case[0]), reversed(path[0]))
    return sum(takewhile(bool, alike)), case[1] == path[1], bool(hint) and hint in path[0][:-1]
