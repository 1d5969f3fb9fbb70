"""Finds what belongs to a classifier's case, which may be named by a path, with or without a suffix."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from dubio.formats import split_suffix
from dubio.sources.listing import DEEPEST, entries, expand, is_folder
from dubio.sources.names import cleaned
from dubio.sources.pairing import shortenings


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
    """Paths or names, to be found by their last parts: cat/7, 7.png and /data/cat/7.png find train/cat/7.png."""

    def __init__(self, names: Iterable[object]) -> None:
        self._paths = [_parts(str(name)) for name in names]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_folder: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, (parts, _) in enumerate(self._paths):
            self._by_stem[parts[-1]].append(place)
            self._by_folder[parts[-2:]].append(place)

    def find(self, case: str) -> list[int]:
        """The places of the names that share the most with this one. Several mean that it is not settled."""
        parts, suffix = _parts(case)
        stem = next((each for each in shortenings(parts[-1], "prediction") if each in self._by_stem), None)
        if stem is None:
            return []
        parts = (*parts[:-1], stem)
        places = (len(parts) > 1 and self._by_folder.get(parts[-2:])) or self._by_stem[stem]
        if len(places) == 1:
            return places
        fits = [(_shared(parts, self._paths[place][0]), self._paths[place][1] == suffix) for place in places]
        best = max(fits)
        return [place for place, fit in zip(places, fits, strict=True) if fit == best]

    def each(self, cases: Sequence[str]) -> list[int | None]:
        """The one place for each case. Where several cases lead to one, only the closest gets it."""
        found = [places[0] if len(places := self.find(case)) == 1 else None for case in cases]
        rivals = defaultdict(list)
        for row, place in enumerate(found):
            if place is not None:
                rivals[place].append(row)
        for place, rows in rivals.items():
            if len(rows) > 1:
                parts, suffix = self._paths[place]
                fits = [
                    (_shared(own[0], parts), own[1] == suffix) for own in (_parts(cases[row]) for row in rows)
                ]
                for row, fit in zip(rows, fits, strict=True):
                    found[row] = place if fit == max(fits) and fits.count(fit) == 1 else None
        return found


def _parts(name: str) -> tuple[tuple[str, ...], str]:
    """Its folders and its stem, and its suffix."""
    *folders, last = cleaned(name).replace("\\", "/").split("/")
    stem, suffix = split_suffix(last) or (last, "")
    return (*folders, stem), suffix


def _shared(one: tuple[str, ...], other: tuple[str, ...]) -> int:
    return len(os.path.commonprefix([one[::-1], other[::-1]]))  # type: ignore[arg-type]
