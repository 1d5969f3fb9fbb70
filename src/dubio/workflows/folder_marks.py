"""The marks that a review's folder holds, and what a new run into it makes of them."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn, wording
from dubio.messages import counted, option
from dubio.progress import log
from dubio.sources.mark_store import STORE, marks_in
from dubio.sources.review_marks import DOWNLOADED, Marks, marks_beside_store
from dubio.table.marks import Mark, standing


def kept_marks(folder: Path | None, new: pd.DataFrame, *, signs_off: bool) -> Marks:
    """What reviewers have stored in the output folder. A sign-off cannot do without their rejections."""
    if folder is None:
        return Marks([])
    try:
        kept = Marks(marks_in(folder / STORE))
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


def warn_of_marks_left_out(folder: Path | None, new: pd.DataFrame, used: Marks, given: Marks | None) -> None:
    """Of those in the output folder that this run does not read, if they would change how a case counts."""
    if folder is None:
        return
    with suppress(InputError):  # a file that nobody named must not stop the run
        named = set(given.records if given else ())
        if not (others := [mark for mark in marks_beside_store(folder) if mark not in named]):
            return
        with_them = Marks([*used.records, *others]).rejected_in(new)
        differs = ~np.isnan(with_them) & (with_them != used.rejected_in(new))
        if differs.any():
            warn(
                f"This run leaves out marks on {counted(int(differs.sum()), 'case')}, such as "
                f"{new['case'][differs].iloc[0]}, that are in {folder / DOWNLOADED} or were given to the "
                "last run. To count them, give their table with ",
                option("marks"),
                ".",
            )


def most_wanted_first(marks: Marks, new: pd.DataFrame) -> list[Mark]:
    """The standing marks, in the order in which they get room in the report."""
    latest = Marks(standing(marks.records))
    pairs = zip(latest.records, latest.are_on(new), strict=True)
    # A page that lacks room for some must not show a rejected case as accepted.
    turns = {mark: (not is_on, mark.mark != "rejected", mark.mark != "") for mark, is_on in pairs}
    return sorted(turns, key=turns.__getitem__)
