"""What a mask's header, or a user's table, says that its labels are."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

#: Named labels are below this, so that a look-up table of them stays small.
LABEL_LIMIT = 2**20


class Entry(NamedTuple):
    label: int
    name: str
    #: As "#rrggbb".
    colour: str | None = None


@dataclass(frozen=True)
class Legend:
    entries: tuple[Entry, ...] = ()
    #: Whether the numbers belong to this file alone, so that only a name identifies a class.
    by_name: bool = False
    #: For the case's row: why there are no entries, or what else was done about them.
    note: str | None = None

    @property
    def names(self) -> dict[int, str]:
        return {entry.label: entry.name for entry in self.entries}

    @property
    def colours(self) -> dict[int, str]:
        return {entry.label: entry.colour for entry in self.entries if entry.colour}


def header_entry(label: int, name: str, shares: Iterable[str]) -> Entry:
    """An entry from a header's fields. `shares` are red, green and blue, from 0 to 1."""
    if not 0 < label < LABEL_LIMIT:
        raise ValueError(f"label {label}")
    return Entry(label, unicodedata.normalize("NFC", name.strip()) or str(label), _colour(shares))


def _colour(shares: Iterable[str]) -> str | None:
    try:
        red, green, blue = map(float, shares)
    except ValueError:
        return None
    if not all(0 <= share <= 1 for share in (red, green, blue)):
        return None
    return "#" + "".join(f"{round(255 * share):02x}" for share in (red, green, blue))
