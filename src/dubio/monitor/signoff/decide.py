"""Signs off a batch that a monitor has checked."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import message, option
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.classifier.signoff import compare_classifier
from dubio.monitor.fitting import FittedMonitor
from dubio.monitor.joint import JointMonitor
from dubio.monitor.signoff.cases import compare
from dubio.monitor.signoff.likeness import Likeness
from dubio.monitor.signoff.result import SignOff
from dubio.monitor.signoff.structures import accepted_structures
from dubio.monitor.signoff.terms import Terms, basis_of
from dubio.table.values import case_names


def sign_off(
    monitor: FittedMonitor,
    table: pd.DataFrame,
    checked: pd.DataFrame,
    terms: Terms,
    alpha: float,
    *,
    drifted_parts: Mapping[str, np.ndarray] | None = None,
    rejected: np.ndarray | bool = False,
) -> SignOff:
    """`checked` is what the monitor made of `table`, row for row.

    `drifted_parts` names the rows of each site or day that has drifted. A reviewer has `rejected` some.
    """
    asked, terms = terms, terms_for(monitor, terms)
    if terms.good != asked.good:
        warn(option("good"), " has no effect: no reference case has truth, so the marks say what is good.")
    unflagged = (checked["p_value"].notna() & ~checked["flagged"]).to_numpy()
    if isinstance(monitor, ClassifierMonitor):
        compared = compare_classifier(monitor, checked, unflagged, terms.passing, alpha)
        model = judged = None
    else:
        assert isinstance(monitor, JointMonitor)
        monitor = monitor.for_table(table)
        seen, _ = monitor.read(table)
        compared = compare(monitor, seen, unflagged, terms.good, alpha)
        model, judged = monitor.structures, seen.structures
    assert monitor.outcomes is not None

    likeness = Likeness(monitor, checked, compared, alpha)
    parts = {name: np.isin(np.arange(len(table)), rows) for name, rows in (drifted_parts or {}).items()}
    left_out = [name for name, rows in parts.items() if likeness.why_void(rows, has_drifted=True)]
    promised = ~np.any([np.zeros(len(table), bool), *(parts[name] for name in left_out)], axis=0)
    rest = promised if promised.any() else ~promised
    has_drifted = bool(left_out and not promised.any()) or monitor.drift(checked[rest]).drifted
    void = likeness.why_void(rest, has_drifted=has_drifted)

    basis = basis_of(monitor.outcomes, compared.examples.usual, terms, alpha)
    rows, accepted = compared.rows & promised & (basis.is_enough and not void), np.zeros(len(table), bool)
    accepted[rows] = compared.examples.accepted(compared.scores[rows], terms.risk, int(rows.sum()))
    # Rejected cases go only afterwards. Taken out before, they would make the rest look better than it is.
    kept = ~np.broadcast_to(rejected, len(table))

    of_structures = None
    if terms.good is not None and model and model.outcomes and judged:
        grid = accepted_structures(model, judged, compared, rows, terms.good, terms.risk)
        of_structures = (grid & kept[:, None])[judged.measured.has & seen.parts["shape"].has].ravel()
    return SignOff(
        terms=terms,
        basis=basis,
        names=case_names(table),
        accepted=accepted & kept,
        of_structures=of_structures,
        void=void,
        left_out=[] if void else left_out,
    )


def terms_for(monitor: FittedMonitor, terms: Terms) -> Terms:
    """The terms that this monitor can sign off on. With marks and no truth, no Dice is promised."""
    truth, marks = option("truth"), option("marks")
    if isinstance(monitor, ClassifierMonitor):
        return _terms_for_classifier(monitor, terms)
    if not isinstance(monitor, JointMonitor):
        made = "is a Gaussian mixture" if monitor.method == "gmm" else "was fitted by dubio 1.0"
        raise InputError(
            f"This monitor {made}, and cannot sign off. Fit a default one, with ", truth, " or ", marks, "."
        )
    where = message(" with ", option("reference"), ", or when you fit the monitor.")
    if monitor.outcomes is None:
        lack = "Signing off needs to know which reference cases are good, and none has truth or a mark."
        raise InputError(lack, " Give ", truth, " or ", marks, where)
    if terms.good is None and not monitor.outcomes.has_mark.any():
        lack = "No reference case has a mark, so say which Dice is good enough, as in "
        raise InputError(lack, option("good", 0.8), ". Or give ", marks, where)
    return terms if monitor.outcomes.has_dice.any() else replace(terms, good=None)


def _terms_for_classifier(monitor: ClassifierMonitor, terms: Terms) -> Terms:
    if terms.good is not None:
        raise InputError(
            option("good"),
            " is a Dice, which a classifier does not have: its good cases are the correct ones. Give only ",
            option("risk", terms.risk),
            ".",
        )
    if monitor.outcomes is None:
        raise InputError(
            "Signing off needs to know which reference cases are correct, and none has a label or a mark. "
            "Save labels with the reference's outputs, or give a reviewer's ",
            option("marks"),
            " on them. A saved monitor must then be fitted again.",
        )
    return replace(terms, of_labels=bool(monitor.outcomes.has_dice.any()))
