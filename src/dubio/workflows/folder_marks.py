"""The marks that a review's folder holds, and what a new run into it makes of them."""

from pathlib import Path

import pandas as pd

from dubio.errors import InputError, warn, wording
from dubio.messages import counted
from dubio.progress import log
from dubio.sources.mark_store import stored_marks
from dubio.sources.review_marks import Marks
from dubio.table.marks import Mark, standing

#: Written by `dubio serve` alone.
STORE = "marks.sqlite"
#: A copy of what --marks gave the latest run. It is apart so that correcting that table takes effect.
GIVEN = ".dubio-given-marks.sqlite"


def marks_in(folder: Path, name: str) -> list[Mark]:
    return list(stored_marks(folder / name).values())


def kept_marks(folder: Path | None, new: pd.DataFrame, *, signs_off: bool) -> Marks:
    """What reviewers have stored in the output folder. A sign-off cannot do without their rejections."""
    if folder is None:
        return Marks([])
    try:
        kept = Marks(marks_in(folder, STORE))
    except InputError as error:
        if signs_off:
            raise
        warn(wording(error), " The report shows none of its marks.")
        return Marks([])
    if total := len(kept.in_force().records):
        others, unknown = kept.strangers(new)
        left = {"on predictions that have changed": others, "on no case here": unknown}
        parts = [f"{len(names):,} {where}" for where, names in left.items() if names]
        unapplied = f" Kept but not applied: {' and '.join(parts)}." if parts else ""
        log.info(f"{folder / STORE} holds {counted(total, 'mark')}.{unapplied}")
    return kept


def most_wanted_first(marks: Marks, new: pd.DataFrame) -> list[Mark]:
    """The standing marks, in the order in which they get room in the report."""
    latest = Marks(standing(marks.records))
    pairs = zip(latest.records, latest.are_on(new), strict=True)
    # A page that lacks room for some must not show a rejected case as accepted.
    turns = {mark: (not is_on, mark.mark != "rejected", mark.mark != "") for mark, is_on in pairs}
    return sorted(turns, key=turns.__getitem__)
