"""What a sign-off decided, as a column and in words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubio.errors import warn
from dubio.messages import counted, listed
from dubio.monitor.signoff.terms import Basis, Terms
from dubio.table.columns import ACCEPT, REVIEW


class _Words(NamedTuple):
    """What a bad case is expected to do, what it has, and what tells besides a mark, if anything."""

    expected_to: str
    has: str
    truth: str


@dataclass(frozen=True, kw_only=True)
class SignOff:
    terms: Terms
    basis: Basis
    #: For each row of the table that was checked.
    names: np.ndarray
    accepted: np.ndarray
    #: For each row of its structures, case by case. None if those have no promise of their own.
    of_structures: np.ndarray | None
    #: Why no promise holds for this batch, or "".
    void: str
    #: The sites or days that the promise leaves out, since they have drifted.
    left_out: list[str]

    @property
    def decisions(self) -> np.ndarray:
        return np.where(self.accepted, ACCEPT, REVIEW)

    def with_decisions(self, structures: pd.DataFrame) -> pd.DataFrame:
        """The structures' rows, in the monitor's own order, with a `decision` if they get one."""
        if self.of_structures is not None:
            return structures.assign(decision=np.where(self.of_structures, ACCEPT, REVIEW))
        if self.terms.good is not None and structures["structure"].nunique() > 1:
            return structures  # a case's Dice promises nothing of each of its structures
        to_review = structures["case"].isin(self.names[~self.accepted])
        return structures.assign(decision=np.where(to_review, REVIEW, ACCEPT))

    @property
    def headline(self) -> str:
        total, accepted = len(self.accepted), int(self.accepted.sum())
        rest = _need(total - accepted, total)
        none = f"None is accepted, and {rest}."
        if self.void:
            return f"The promise is void: {self.void}. {none}"
        if not self.basis.is_enough:
            known = "a label" if self.terms.of_labels else "truth"
            lack = f"has too few cases with {known} or a mark" if self.basis.unknown else "is too small"
            return f"The reference {lack} to sign off. {none}"
        void = f"The promise is void for {listed(self.left_out, 3)}. " if self.left_out else ""
        if not accepted:
            return f"{void}No case can be accepted unseen at a risk of {self._risk}, so {rest}."
        return f"{void}{accepted:,} of {counted(total)} can be accepted unseen, and {rest}."

    @property
    def sentences(self) -> list[str]:
        """What is promised, or what it would take."""
        if self.void:
            related = (
                "" if self.basis.is_grouped else " If its cases share patients or slides, give their groups."
            )
            return [f"To sign off such cases, draw a reference at random from cases like them.{related}"]
        if not self.basis.is_enough:
            # Where most lack a mark, a few more marks would not help.
            is_partly_known = self.basis.unknown and self.basis.cases >= self.basis.needed
            return [*([] if is_partly_known else [self._on_size()]), *self._on_unknown()]
        said = [self._promise() if self.accepted.any() else self._why_none(), *self._on_unknown()]
        if self.of_structures is not None:
            accepted, total = int(self.of_structures.sum()), len(self.of_structures)
            promise = ", with the same promise for their own Dice" if accepted else ""
            said.append(f"{accepted:,} of {counted(total, 'structure')} can be accepted{promise}.")
        return said

    def warn_if_withheld(self) -> None:
        """For those who get only the table: say so where the reference or drift holds cases back."""
        if len(self.names) and (self.void or self.left_out or self.basis.unknown or not self.basis.is_enough):
            warn(" ".join([self.headline, *self.sentences]))

    @property
    def _risk(self) -> str:
        return f"{100 * self.terms.risk:g}%"

    @property
    def _words(self) -> _Words:
        if self.terms.of_labels:
            return _Words("be misclassified", "been misclassified", "a label")
        if self.terms.good:
            under = f"a Dice under {self.terms.good:g}"
            return _Words(f"have {under}", under, "truth")
        return _Words("fail a reviewer's check", "been rejected", "")

    def _promise(self) -> str:
        fault = self._words.expected_to
        stand_in = ""
        if self._words.truth and self.basis.by_marks:
            stand_in = f" Marks stand in for the truth of {counted(self.basis.by_marks, 'reference case')}."
        return (
            f"At most {self._risk} of the accepted cases are expected to {fault}. That is an average "
            f"over references and batches like these, and one batch can have more.{stand_in}"
        )

    def _why_none(self) -> str:
        basis = self.basis
        if not basis.bad and not basis.unknown:
            return "The reference has too few cases like these. Add more."
        fault = self._words.has
        has = "has" if basis.bad == 1 else "have"
        return (
            f"Of {counted(basis.cases, 'reference case')}, {basis.bad:,} {has} {fault}, and too few of the "
            "others look clearly safer. A larger reference or a higher risk may accept some."
        )

    def _on_size(self) -> str:
        basis, needed = self.basis, self.terms.groups_needed
        unit = "groups of reference cases" if basis.is_grouped else "reference cases"
        flags = (
            f" ({basis.needed:,} in all, since the most unusual do not count)"
            if basis.needed > needed
            else ""
        )
        known = f"{self._words.truth} or a mark" if self._words.truth else "a mark"
        unequal = f", of such unequal sizes that they count as {basis.worth:,}"
        return (
            f"A risk of {self._risk} needs at least {needed:,} {unit} with {known}{flags}, and there are "
            f"{basis.known_groups:,}{unequal if basis.worth < basis.known_groups else ''}. Each bad one that "
            "looks safe takes as many again."
        )

    def _on_unknown(self) -> list[str]:
        if not (unknown := self.basis.unknown):
            return []
        has, counts = ("has", "it counts") if unknown == 1 else ("have", "they count")
        lacks = f"neither {self._words.truth} nor a mark" if self._words.truth else "no mark"
        return [
            f"{unknown:,} of the {counted(self.basis.cases, 'reference case')} {has} {lacks}, so {counts} as "
            "bad: the others may be no fair sample, as the top of a list is not. Mark every case of the "
            "reference, or draw a smaller one at random and mark all of that. "
            f"A risk of {self._risk} needs at least {self.terms.groups_needed:,}."
        ]


def _need(count: int, total: int) -> str:
    if count == total:
        return "it needs review" if total == 1 else f"all {total:,} need review"
    return f"{count:,} need review" if count > 1 else f"{count or 'none'} needs review"
