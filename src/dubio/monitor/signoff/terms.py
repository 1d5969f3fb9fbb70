"""What a user asks of a sign-off, and what a reference has to back it."""

import itertools
from dataclasses import dataclass
from numbers import Real

import numpy as np

from dubio.errors import InputError, warn
from dubio.messages import option
from dubio.monitor.flags import cases_needed
from dubio.monitor.signoff.outcomes import Outcomes
from dubio.monitor.signoff.selection import group_sizes

USUAL_RISK = 0.05
_LEAST_RISK = 1e-6


@dataclass(frozen=True)
class Terms:
    #: The lowest Dice of a good case. With None, a good case is one that a reviewer would accept.
    good: float | None
    risk: float
    #: Whether a good case is one that a classifier predicts correctly. `good` is then None.
    of_labels: bool = False

    @property
    def passing(self) -> float | None:
        """The lowest outcome of a good case. A correct prediction counts as a Dice of 1."""
        return 1.0 if self.of_labels else self.good

    @property
    def groups_needed(self) -> int:
        """With fewer independent reference cases, even a reference with no bad one proves too little."""
        return cases_needed(self.risk)


@dataclass(frozen=True)
class Basis:
    """The reference's cases, as these terms count them."""

    cases: int
    bad: int
    #: How many have neither a Dice that counts nor a mark, and how many have only a mark.
    unknown: int
    by_marks: int
    is_grouped: bool
    #: How many groups have a case with a known outcome, and how many of equal size those are worth.
    known_groups: int
    worth: int
    #: How many of those the risk needs, given that some are flagged.
    needed: int
    is_enough: bool


def basis_of(outcomes: Outcomes, usual: np.ndarray, terms: Terms, alpha: float) -> Basis:
    """Only the `usual` reference cases, which would not be flagged, stand for the new ones."""
    groups, known = np.array(outcomes.groups), outcomes.known(terms.passing)
    worth, lacking = _worth(groups[known]), terms.groups_needed - _worth(groups[known & usual])
    sizes = itertools.count(max(terms.groups_needed, int((terms.groups_needed - 1) / (1 - alpha))))
    needed = next(size for size in sizes if size - int(alpha * (size + 1) + 1e-9) >= terms.groups_needed)
    return Basis(
        cases=len(groups),
        bad=int(outcomes.failed(terms.passing).sum()),
        unknown=int((~known).sum()),
        by_marks=int((outcomes.has_mark & ~outcomes.has_dice).sum()),
        is_grouped=len(set(groups)) < len(groups),
        known_groups=len(set(groups[known])),
        worth=worth,
        needed=needed if lacking <= 0 else max(needed, worth + lacking),
        is_enough=lacking <= 0,
    )


def _worth(groups: np.ndarray) -> int:
    """Kish's effective number of groups."""
    return len(groups) ** 2 // max(int((group_sizes(groups) ** 2).sum()), 1)


def terms_of(good: float | None, risk: float | None) -> Terms | None:
    """None if no sign-off is asked for."""
    if good is None and risk is None:
        return None
    if good is not None and not (_is_number(good) and 0 < good <= 1):
        raise InputError(option("good", good), ": give a Dice above 0 and up to 1, such as 0.8.")
    if risk is not None and not (_is_number(risk) and _LEAST_RISK <= risk < 1):
        raise InputError(option("risk", risk), ": give a share between 0 and 1, such as 0.05 for 5%.")
    if risk is not None and risk > 0.5:
        warn(
            option("risk", risk),
            f" lets most accepted cases be bad. For {risk:.0%} good ones, give {1 - risk:.2g}.",
        )
    return Terms(None if good is None else float(good), USUAL_RISK if risk is None else float(risk))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
