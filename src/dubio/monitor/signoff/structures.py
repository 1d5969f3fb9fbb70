"""Signs off structures by their own Dice."""

from collections.abc import Sequence

import numpy as np

from dubio.monitor.signoff.cases import Comparison
from dubio.monitor.signoff.outcomes import DECIMALS, UNKNOWN, Outcomes
from dubio.monitor.signoff.selection import Examples, selected
from dubio.monitor.structures.model import Judged, StructureModel


def accepted_structures(
    model: StructureModel,
    judged: Judged,
    outcomes: Outcomes,
    compared: Sequence[Comparison],
    good: float,
    risk: float,
) -> np.ndarray:
    """A row for each case, and a column for each class of `judged`.

    Predicted and absent structures are signed off apart, or many rightly absent ones would dilute the risk.
    """
    assert model.quality is not None and model.outcomes is not None
    known, measured = model.outcomes, judged.measured
    scores = model.quality.losses(judged.signs_of_error(), measured.present).round(DECIMALS)
    has_truth = (known.dice != UNKNOWN).any(axis=0)
    is_class_known = np.pad(has_truth, (0, scores.shape[1] - len(has_truth)))
    is_like_reference = measured.has & (measured.has_doubt | (not model.usual.has_doubt))
    candidates = is_like_reference[:, None] & is_class_known & ~np.isnan(scores)
    groups = np.broadcast_to(np.array(outcomes.groups)[known.cases, None], known.dice.shape)

    accepted = np.zeros(scores.shape, bool)
    for state in (False, True):
        p_values = np.full(scores.shape, np.nan)
        for each in compared:
            ours = candidates & each.rows[:, None] & (measured.present == state)
            theirs = each.reference[known.cases, None] & has_truth & (np.array(known.present) == state)
            examples = Examples(known.scores[theirs], known.dice[theirs] < good, groups[theirs])
            p_values[ours] = examples.p_values(scores[ours])
        tested = ~np.isnan(p_values)
        accepted[tested] = selected(p_values[tested], risk)
    return accepted
