"""Names an export's files."""

import itertools
import re
import unicodedata
from pathlib import Path

_LONGEST_NAME = 80


class Draft:
    """The hidden folder in which an export is made."""

    def __init__(self, folder: Path, taken: set[str]) -> None:
        self.folder = folder
        self._taken = {name.casefold() for name in taken}

    def path_for(self, stem: str, suffix: str) -> Path:
        """A path whose name no other file has, in any letter case, here or among those that will stay."""
        names = itertools.chain([stem + suffix], (f"{stem}-{count}{suffix}" for count in itertools.count(2)))
        name = next(name for name in names if name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return self.folder / name


def stem_of(rank: int, case: str) -> str:
    """A name that every system and viewer takes. The rank sorts the files, and keeps them apart."""
    letters = "".join(each for each in unicodedata.normalize("NFKD", case) if not unicodedata.combining(each))
    plain = re.sub("[^A-Za-z0-9-]+", "_", letters)[-_LONGEST_NAME:].strip("_")
    return f"{rank:04d}_{plain or 'case'}"
