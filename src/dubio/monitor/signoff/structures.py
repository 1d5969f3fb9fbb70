"""Signs off structures by their own Dice."""

import numpy as np

from dubio.monitor.signoff.cases import Comparison
from dubio.monitor.signoff.outcomes import DECIMALS, UNKNOWN
from dubio.monitor.signoff.selection import Examples
from dubio.monitor.structures.model import Judged, StructureModel


def accepted_structures(
    model: StructureModel, judged: Judged, compared: Comparison, rows: np.ndarray, good: float, risk: float
) -> np.ndarray:
    """A row for each case, of which `rows` may be signed off, and a column for each class of `judged`.

    Predicted and absent structures are signed off apart, or many rightly absent ones would dilute the risk.
    """
    assert model.quality is not None and model.outcomes is not None
    known, measured = model.outcomes, judged.measured
    scores = model.quality.losses(judged.signs_of_error(), measured.present).round(DECIMALS)
    has_truth = (known.dice != UNKNOWN).any(axis=0)
    is_class_known = np.pad(has_truth, (0, scores.shape[1] - len(has_truth)))
    rows = rows & model.usual.is_comparable(measured)
    candidates = rows[:, None] & is_class_known & ~np.isnan(scores)

    def by_case(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values[known.cases, None], known.dice.shape)

    usual, groups = by_case(compared.unflagged), by_case(compared.examples.groups)
    bad = (known.dice < good) & (usual | by_case(compared.borderline))
    accepted = np.zeros(scores.shape, bool)
    for state in (False, True):
        ours, theirs = (
            candidates & (measured.present == state),
            has_truth & (np.array(known.present) == state),
        )
        examples = Examples(known.scores[theirs], bad[theirs], groups[theirs], usual[theirs])
        accepted[ours] = examples.accepted(scores[ours], risk, int(ours.any(axis=1).sum()))
    return accepted
