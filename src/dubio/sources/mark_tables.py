"""Marks from a table, as the page downloads it or a spreadsheet saves it.

templates/review/marks/table.js reads the same files in the same way.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import counted, listed
from dubio.table.files import tidy
from dubio.table.limits import quoted
from dubio.table.marks import LONGEST_FIELD, Mark
from dubio.table.spelling import as_seen
from dubio.table.texts import as_text

NEEDS = "It needs the columns `case` and `mark`, as the report's button Download marks writes them."
NO_MARKS = "holds no marks. Mark cases in the report, and download them again."
_WORDS: dict[str, Literal["accepted", "rejected", ""]] = {
    "": "",
    "accepted": "accepted",
    "accept": "accepted",
    "structure accepted": "accepted",
    "rejected": "rejected",
    "reject": "rejected",
}
_TIME = re.compile(
    r"2\d{3}-\d\d-\d\d[T ]([01]\d|2[0-3]):\d\d(:\d\d([.,]\d+)?)?(Z|[+-]([01]\d|2[0-3]):?[0-5]\d)?", re.ASCII
)


def marks_in_table(table: pd.DataFrame, name: object) -> list[Mark]:
    """`name` is what a warning calls the table."""
    rows = _rows(tidy(table))
    marks = [_mark(row) for row in rows]
    if unread := [
        row["time"] for row, mark in zip(rows, marks, strict=True) if row["time"] and not mark.time
    ]:
        warn(
            f"{name}: {counted(len(unread), 'time')} cannot be read, such as {quoted(unread[0])}. Any other "
            "mark by the same reviewer counts as later. Write times as in 2026-01-31T09:05:00Z."
        )
    if not (said := [mark for mark in marks if mark.mark or mark.comment or mark.time]):
        raise InputError(NO_MARKS)
    return said


def _rows(table: pd.DataFrame) -> list[dict[str, str]]:
    columns = {}
    for field in Mark._fields:
        named = [name for name in table if as_seen(name).lower() == field]
        if len(named) > 1:
            raise InputError(f"has two columns named {quoted(field)}. Keep one.")
        if not named and field == "mark":
            raise InputError(f"has the columns {listed(table.columns)}. {NEEDS}")
        columns[field] = [as_text(cell) for cell in table[named[0]].tolist()] if named else [""] * len(table)
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _mark(row: dict[str, str]) -> Mark:
    case, word, reviewer = row["case"], as_seen(row["mark"]).lower(), as_seen(row["reviewer"])
    if word not in _WORDS:
        raise InputError(
            f"gives case {quoted(case)} the mark {quoted(word)}. "
            "Write accepted or rejected, or leave it empty."
        )
    if word == "structure accepted" and not row["structure"]:
        raise InputError(f"accepts a structure of case {quoted(case)}, but names none. Fill in `structure`.")
    if max(map(len, row.values())) > LONGEST_FIELD:
        raise InputError(f"has a cell of over {LONGEST_FIELD:,} characters for {quoted(case)}. Shorten it.")
    comment = re.sub(r"\r\n?", "\n", row["comment"])
    return Mark(
        case=case,
        fingerprint=row["fingerprint"],
        label=row["label"].removesuffix(".0") if row["structure"] else "",
        structure=row["structure"],
        mark=_WORDS[word],
        reviewer=reviewer,
        reviewer_id=_own_id(row["reviewer_id"], reviewer)
        or ("" if reviewer else _unsigned_id(word, comment)),
        time=_in_utc(row["time"]),
        comment=comment,
    )


def _own_id(cell: str, reviewer: str) -> str:
    """The cell repeats the name after the id. A row whose name has been changed is another reviewer's."""
    found, _, name = as_seen(cell).partition(" ")
    return found if name == reviewer else ""


def _unsigned_id(word: str, comment: str) -> str:
    """Unsigned marks that differ may be two people's, so neither may replace the other."""
    return f"unsigned-{_WORDS[word]}{sum(map(ord, comment)) or ''}"


def _in_utc(text: str) -> str:
    """Empty unless it is ISO 8601, since 01/02/2026 has two readings. With no zone it is UTC."""
    if _TIME.fullmatch(text):
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
            time = time.astimezone(UTC) if time.tzinfo else time
            return f"{time.replace(tzinfo=None).isoformat(timespec='milliseconds')}Z"
    return ""
