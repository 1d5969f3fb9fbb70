"""How soon to look at a structure, and what its structures do to a case's novelty and priority."""

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.structures.checks import MISSING, ORDINARY
from dubio.monitor.structures.model import Judged
from dubio.monitor.structures.usual import LEAST_DOUBT

#: No form is so odd as to come before a structure that is lost.
_LAST, _FIRST = -10.0, float(np.log(1 + LEAST_DOUBT))
#: An odd image alone does not raise a case's priority, and a loss is counted by itself.
_RAISING = [name not in ("fit", "missing") for name in ORDINARY]


def lifted(novelty: np.ndarray, level: np.ndarray, high: np.ndarray | float, aspects: int) -> np.ndarray:
    """A case with an odd structure is at least as novel as the reference's `high` cases, and a little more.

    Added in full, the rare odd structure of a reference case would put it beyond the reach of shifted cases.
    """
    reached = np.minimum(level / defaults.ODD_RAMP, 1)
    return novelty + reached * np.maximum(high + defaults.ODD_NOVELTY * aspects * level - novelty, 0)


def high_novelty(held_out: np.ndarray) -> list[float]:
    """What `lifted` lifts a new case to, and what it lifts a reference case to that is itself as high."""
    rank = int(defaults.HIGH_SHARE * (len(held_out) + 1))
    return np.sort(np.append(held_out, [0, 0]))[::-1][rank : rank + 2].tolist()


def of_cases(priority: np.ndarray, judged: Judged, levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The cases' priority with their structures, in those where that `counts`.

    A loss adds more than all else can, so that a case gains nothing by losing a bad structure.
    """
    odd = np.minimum(defaults.ODD_PRIORITY * levels[_RAISING].max(axis=(0, 2)), defaults.MOST_ODD_PRIORITY)
    lost = (np.where(levels[MISSING] > 0, *defaults.LOST_PRIORITY) * judged.lost).sum(axis=1)
    start, most = defaults.LEVELLING_OFF
    priority = priority + counts * odd
    above = np.maximum(priority - start, 0)
    return priority - above + (most - start) * above / (above + most) + counts * lost


def kept_share(judged: Judged) -> np.ndarray:
    """The share of each case's Dice that is left once its lost structures count as 0."""
    present, lost = judged.measured.present.sum(axis=1), judged.lost.sum(axis=1)
    return 1 - lost / np.maximum(present + lost, 1)


def of_structures(
    judged: Judged, levels: np.ndarray, oddness_weight: float, of_case: np.ndarray, far: np.ndarray
) -> np.ndarray:
    """`of_case` is each case's priority without its structures, and `far` the part that novelty has in it."""
    measured = judged.measured
    oddness = judged.oddness() - 1 + defaults.AROUND_WEIGHT * np.log(judged.compared.doubt_around)
    weight = defaults.ODDNESS_WEIGHT * np.where(np.isnan(measured.doubt), 1, oddness_weight)
    shared = defaults.CASE_WEIGHT * np.arcsinh(of_case)
    if np.count_nonzero(judged.usual.present) == 1:  # then what is wrong with the case is wrong with it
        shared += defaults.FAR_WEIGHT * np.nan_to_num(far)
    priority = np.log(np.maximum(judged.doubt, judged.lost) + LEAST_DOUBT)
    # Which classes have a row at all depends on the batch and its truth, so those must never come first.
    priority[~measured.present & (judged.usual.present == 0) & ~(measured["mass"] > 0)] = _LAST
    # Soft Dice loss falls as a structure grows, so a leak would look like an improvement.
    growth = np.log(np.fmax(judged.compared.size_ratio, 1))
    priority += measured.present * (weight * oddness + defaults.GROWTH_WEIGHT * growth)
    priority = np.minimum(priority, _FIRST) + shared[:, None]
    # An odd structure need not have a low Dice, but it is the one to look at in its own case.
    level = levels.max(axis=0) + (levels[MISSING] > 0) * defaults.MISSING_FIRST
    return np.where(level > 0, priority.max(axis=1, keepdims=True) + defaults.ODD_STRUCTURE * level, priority)
