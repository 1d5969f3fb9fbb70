"""A review's sign-off: what it refuses before any work, and which marks go to which cases."""

from pathlib import Path

import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import counted, option
from dubio.monitor.signoff.decide import terms_for
from dubio.monitor.signoff.terms import Terms
from dubio.sources.given import Source
from dubio.sources.review_marks import Marks
from dubio.table.classifier import is_classifier_table
from dubio.workflows.monitor import Monitor, fitted_of

_MARKS, _REFERENCE = option("marks"), option("reference")
_ONE_COHORT = (
    "With only one cohort, set a random sample of it apart as the reference, and review the rest. "
    "The top of a ranked list is no such sample."
)


def check_sign_off(
    terms: Terms | None, marks: Marks | None, references: list[Source] | None, monitor: Monitor | None
) -> None:
    if terms is None:
        return
    if monitor is not None:
        terms_for(fitted_of(monitor), terms)
    elif references is None:
        raise InputError(
            "Signing off needs ",
            _REFERENCE,
            " or ",
            option("monitor"),
            f", with truth, labels or marks for its cases. {_ONE_COHORT}",
        )
    elif not any(isinstance(each, pd.DataFrame) or Path(each).expanduser().is_file() for each in references):
        _require_a_standard(terms, marks)  # a file may hold a classifier's outputs, which only reading tells


def _require_a_standard(terms: Terms, marks: Marks | None) -> None:
    if terms.good is None and marks is None:
        raise InputError(
            option("risk"),
            " needs to know what a good case is. With truth, give the lowest Dice, as in ",
            option("good", 0.8),
            ". Without, give a reviewer's ",
            _MARKS,
            " on the reference.",
        )


def check_reference(terms: Terms | None, marks: Marks | None, known: pd.DataFrame, monitor: Monitor) -> None:
    """Once the reference is scored, and before the new cases are."""
    if terms is None:
        return
    if not is_classifier_table(known):
        _require_a_standard(terms, marks)
    try:
        terms_for(fitted_of(monitor), terms)
    except InputError:
        if marks is None or marks.are_on(known).any() or (terms.good and is_classifier_table(known)):
            raise
        marks.warn_of_strangers(known)
        raise InputError(
            "None of the marks is on a case of the reference, so nothing can be signed off. Mark its cases. "
            + _ONE_COHORT
        ) from None


def marks_for_batch(marks: Marks | None, new: pd.DataFrame, known: pd.DataFrame | None) -> Marks:
    """All that are not the reference's. A mark that fits a case on both sides is the reference's."""
    if marks is None:
        return Marks([])
    if known is None:
        marks.warn_of_strangers(new)
        return marks
    marks.warn_of_strangers(new, known)
    on_reference = marks.are_on(known)
    if both := [each.case for each in marks.only(on_reference & marks.are_on(new)).in_force().records]:
        warn(
            f"The reference and the new cases share the name of {counted(len(set(both)), 'marked case')}, "
            f"such as {both[0]}. Those marks are taken to be on the reference. If they are not, no "
            "promise holds."
        )
    return marks.only(~on_reference)
