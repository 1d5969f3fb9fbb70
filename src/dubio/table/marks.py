"""A reviewer's mark, and which of many still stand. templates/review/marks/records.js has the same rules."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

from dubio.table.fingerprints import fingerprints
from dubio.table.values import is_ok

#: In characters, for each field.
LONGEST_FIELD = 10_000
#: Agrees with no mask and no map, so a mark on an unreadable case does not pass to the mended one.
_UNREADABLE = "m- u-"


class Mark(NamedTuple):
    """One reviewer's word on a case, or on one of its structures. It is never changed, only followed."""

    case: str
    fingerprint: str
    label: str
    #: Empty for the whole case.
    structure: str
    #: Empty for a comment alone, and where an earlier mark is withdrawn.
    mark: Literal["accepted", "rejected", ""]
    reviewer: str
    #: Stays the same when a reviewer's name is typed or corrected.
    reviewer_id: str
    #: In UTC, as in 2026-01-31T09:05:00.000Z, so that it sorts as text. Empty is earlier than any.
    time: str
    comment: str


def standing(marks: Iterable[Mark]) -> list[Mark]:
    """Each reviewer's latest word on each thing. Words of the same time all stand."""
    distinct = list(dict.fromkeys(marks))
    latest: dict[tuple[str, ...], str] = {}
    for mark in distinct:
        for voice in _voices(mark):
            latest[voice] = max(latest.get(voice, ""), mark.time)
    return [mark for mark in distinct if all(latest[voice] == mark.time for voice in _voices(mark))]


def _voices(mark: Mark) -> list[tuple[str, ...]]:
    """Two marks are one reviewer's if they share the name or the id."""
    thing = (mark.case, mark.fingerprint, mark.structure and (mark.label or mark.structure))
    known_by = {"name": mark.reviewer, "id": mark.reviewer_id}
    return [(*thing, kind, value) for kind, value in known_by.items() if value]


def is_rejected(marks: Iterable[Mark]) -> bool | None:
    """What the standing marks of one case come to. None if they neither reject it nor accept all of it."""
    words = {each.mark for each in marks if each.mark == "rejected" or not each.structure}
    return True if "rejected" in words else False if "accepted" in words else None


def mark_fingerprints(table: pd.DataFrame) -> list[str]:
    pairs = zip(fingerprints(table), is_ok(table), strict=True)
    return [found if found or ok else _UNREADABLE for found, ok in pairs]
