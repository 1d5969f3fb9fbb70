"""Finds what belongs to a classifier's case, which may be named by a path, with or without a suffix."""

import glob
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from dubio.formats import split_suffix
from dubio.sources.listing import DEEPEST, expand, is_folder, walk
from dubio.sources.names import cleaned
from dubio.sources.pairing import shortenings

#: A name's folders and its stem, and then its suffix.
_Parts = tuple[tuple[str, ...], str]
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})


def place_for(place: str, source: str) -> str:
    """An option's place, with the source's folder for {source}."""
    path = Path(source).expanduser()
    return place.replace("{source}", str(path if is_folder(path) else path.parent))


def files_under(place: str) -> list[Path]:
    """The files in a folder and in all its subfolders, or those of a glob."""
    path = Path(place).expanduser()
    if is_folder(path):
        return walk(path, DEEPEST, skip_unreadable=True)
    if not path.exists() and glob.escape(place) == place:
        return []
    return expand(place)


class NameIndex:
    """Paths or names, found by their last parts: 7, cat/7 and /data/cat/7.png all find train/cat/7.png."""

    def __init__(self, names: Iterable[object], cases: Iterable[str]) -> None:
        """`cases` are all that will be looked for."""
        self._paths = [_parts(str(name)) for name in names]
        self._common = _folders(self._paths) & _folders(map(_parts, cases))
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._by_folder: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, (parts, _) in enumerate(self._paths):
            self._by_stem[parts[-1]].append(place)
            self._by_folder[parts[-2:]].append(place)

    def find(self, case: str, hint: str = "") -> list[int]:
        """The places of the names that share the most with this one. Several mean that it is not settled.

        Among equals, those go first that lie in a folder named `hint`.
        """
        parts, suffix = _parts(case)
        stem = next((each for each in shortenings(parts[-1], "prediction") if each in self._by_stem), None)
        if stem is None:
            return []
        parts = (*parts[:-1], stem)
        names_a_folder = len(parts) > 1 and (1, parts[-2]) in self._common
        places = self._by_folder.get(parts[-2:], []) if names_a_folder else self._by_stem[stem]
        fits = {place: _fit((parts, suffix), self._paths[place], hint) for place in places}
        best = max(fits.values(), default=None)
        return [place for place in places if fits[place] == best and not self._is_elsewhere(parts, place)]

    def each(self, cases: Sequence[str], hint: str) -> list[int | None]:
        """The one place for each case. Where several cases lead to one, only the closest gets it."""
        rivals = defaultdict(list)
        for row, case in enumerate(cases):
            if len(places := self.find(case, hint)) == 1:
                rivals[places[0]].append(row)
        found: list[int | None] = [None] * len(cases)
        for place, rows in rivals.items():
            fits = [self.fit(cases[row], place, hint) for row in rows]
            if fits.count(max(fits)) == 1:
                found[rows[fits.index(max(fits))]] = place
        return found

    def fit(self, case: str, place: int, hint: str) -> tuple[int, bool, bool]:
        """The greater, the closer."""
        return _fit(_parts(case), self._paths[place], hint)

    def _is_elsewhere(self, case: tuple[str, ...], place: int) -> bool:
        """cat/7 is not dog/7, nor train/cat/7 val/cat/7. Folders that only one side knows may have moved."""
        pairs = enumerate(zip(reversed(case), reversed(self._paths[place][0]), strict=False))
        for height, (ours, theirs) in pairs:
            if ours != theirs:
                are_splits = ours.lower() != theirs.lower() and {ours.lower(), theirs.lower()} <= _SPLITS
                return are_splits or not self._common.isdisjoint({(height, ours), (height, theirs)})
        return False


def _folders(paths: Iterable[_Parts]) -> set[tuple[int, str]]:
    """Each folder, with how far above the file it lies."""
    return {each for parts, _ in paths for each in enumerate(reversed(parts[:-1]), 1)}


def _parts(name: str) -> _Parts:
    *folders, last = cleaned(name).replace("\\", "/").split("/")
    stem, suffix = split_suffix(last) or (last, "")
    return (*folders, stem), suffix


def _fit(case: _Parts, path: _Parts, hint: str) -> tuple[int, bool, bool]:
    """How many last parts they share, whether their suffixes agree, and whether the path has the hint."""
    alike = map(operator.eq, reversed(case[0]), reversed(path[0]))
    return sum(takewhile(bool, alike)), case[1] == path[1], bool(hint) and hint in path[0][:-1]
