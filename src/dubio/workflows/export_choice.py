"""Which of a review's cases to export."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import counted, listed, message, option
from dubio.progress import log
from dubio.sources.options import Place
from dubio.sources.review_marks import marks_on_reference
from dubio.table.columns import DECISION, REVIEW
from dubio.table.values import is_ok
from dubio.workflows.reopen import Reopened

DEFAULT_TOP = 20
_TOP, _MARKED = option("top"), option("marked")


def check_choice(top: int | None, marked: str | None, marks: Sequence[Place]) -> None:
    if top is not None and marked is not None:
        raise InputError("Give either ", _TOP, " or ", _MARKED, ".")
    if top is not None and top < 1:
        raise InputError(option("top", top), ": give a number of cases, from 1.")
    if marked not in (None, "rejected"):
        raise InputError(option("marked", marked), ": the only choice is rejected.")
    if marks and marked is None:
        raise InputError(option("marks"), " needs a mark to go by. Add ", option("marked", "rejected"), ".")


def chosen_rows(
    review: Reopened, top: int | None, marked: str | None, marks: Sequence[Place]
) -> pd.DataFrame:
    """The rows of the chosen valid cases, by rank."""
    table = review.table
    valid = table[is_ok(table)]
    if top is not None:
        return valid.head(top)
    if marked is not None:
        return _valid(table[_is_rejected(review, marks)])
    if review.summary.get("sign_off") and DECISION in table:
        rows, what = _valid(table[table[DECISION] == REVIEW]), "that the sign-off leaves to review"
    elif (is_flagged := valid["flagged"].isin([True])).any():
        rows, what = valid[is_flagged], "that the review flagged"
    else:
        rows, what = valid.head(DEFAULT_TOP), "of highest rank, since none is flagged"
    log.info(
        message(f"Taking the {counted(len(rows))} {what}. For others, pass ", _TOP, " or ", _MARKED, ".")
    )
    return rows


def _is_rejected(review: Reopened, marks: Sequence[Place]) -> np.ndarray:
    """For each row, whether anyone rejected the case or one of its structures."""
    rejected = marks_on_reference(review.table, list(marks) or review.folder)
    assert rejected is not None
    return rejected == 1


def _valid(rows: pd.DataFrame) -> pd.DataFrame:
    if (invalid := rows["case"][~is_ok(rows)]).size:
        log.info(f"Left out, since the review could not read them: {listed(invalid)}.")
    return rows[is_ok(rows)]
