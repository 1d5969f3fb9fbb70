"""AUROC, AURC and E-AURC, each computed for many resamples of the cases at once.

A resample is a column of `counts`: how often each case was drawn. The cases are sorted once for them all.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError
from dubio.maps.devices import is_tensor, on_host

_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def auroc(score: ArrayLike, is_ood: ArrayLike) -> float:
    """The chance that a shifted case scores above a familiar one. Ties count half.

    >>> auroc([98, 99, 100, 101], [0, 0, 1, 1])
    1.0
    """
    scores, shifted = _pair(score, is_ood, "is_ood")
    if not np.isin(shifted, (0, 1)).all():
        raise InputError("is_ood holds values other than 0 and 1. Give 1 or True for each shifted case.")
    if shifted.min() == shifted.max():
        raise InputError("is_ood holds one kind of case only. AUROC needs both familiar and shifted cases.")
    return float(resampled_auroc(scores, shifted == 1, _once(scores))[0])


def eaurc(score: ArrayLike, risk: ArrayLike) -> float:
    """The area under the risk-coverage curve, less that of the ideal order. Lower is better; 0 is ideal.

    Cases are accepted from the lowest score up, and ties share their mean risk. Risk is usually 1 − Dice.

    >>> eaurc([1, 2, 3], [0.0, 0.1, 0.9])
    0.0
    """
    scores, risks = _pair(score, risk, "risk")
    if np.isinf(risks).any():
        raise InputError("risk holds infinite values. Give a finite loss for each case, such as 1 − Dice.")
    once = _once(scores)
    return max(0.0, float((resampled_aurc(scores, risks, once) - resampled_aurc(risks, risks, once))[0]))


def resampled_auroc(score: np.ndarray, shifted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """AUROC for each column of `counts`."""
    familiar = np.flatnonzero(~shifted)[np.argsort(score[~shifted])]
    drawn, positives = _running(counts[familiar]), counts[shifted]
    below, up_to = (drawn[np.searchsorted(score[familiar], score[shifted], side)] for side in _SIDES)
    wins = np.einsum("ij,ij->j", positives, below + up_to, dtype=np.float64) / 2
    return wins / positives.sum(axis=0) / drawn[-1]


def resampled_aurc(score: np.ndarray, risk: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """AURC for each column of `counts`, every column drawing as many cases as there are."""
    size = len(score)
    # The area is linear in the risks: the case accepted i-th adds 1/k to each selective risk k ≥ i,
    # and the trapezoids with a flat start count the first of those 1.5 times and the last half.
    weight = np.cumsum(1 / np.arange(size, 0, -1))[::-1] - 0.5 / size
    weight[0] += 0.5
    order = np.argsort(score)
    ordered, counts = score[order], counts[order]
    accepted = _running(counts)
    area = _running(weight / size)[accepted]
    if (ordered[1:] != ordered[:-1]).all():
        return risk[order] @ np.diff(area, axis=0)
    first, last = (np.searchsorted(ordered, ordered, side) for side in _SIDES)
    share_of_tie = counts / np.maximum(accepted[last] - accepted[first], 1)
    return risk[order] @ (share_of_tie * (area[last] - area[first]))


def roc_curve(score: np.ndarray, shifted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from (0, 0) to (1, 1), one point for each distinct score."""
    tie = np.unique(-score, return_inverse=True)[1]
    false, true = (_running(np.bincount(tie, kind)) / kind.sum() for kind in (~shifted, shifted))
    return false, true


def risk_coverage_curve(score: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coverage and selective risk, from coverage 0 to 1. The area under it is AURC."""
    _, tie, sizes = np.unique(score, return_inverse=True, return_counts=True)
    accepted = np.arange(len(score) + 1)
    selective = np.repeat(np.bincount(tie, risk) / sizes, sizes).cumsum() / accepted[1:]
    return accepted / len(score), np.concatenate([selective[:1], selective])


def _once(score: np.ndarray) -> np.ndarray:
    return np.ones((len(score), 1), np.int64)


def _running(values: np.ndarray) -> np.ndarray:
    """Sums of the first 0, 1, 2, ... rows."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), values.dtype)
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


def _pair(score: ArrayLike, other: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    first, second = _vector(score, "score"), _vector(other, name)
    if len(first) != len(second):
        raise InputError(
            f"score has {len(first)} values and {name} has {len(second)}. Give one of each a case."
        )
    return first, second


def _vector(values: ArrayLike, name: str) -> np.ndarray:
    try:
        vector = np.asarray(on_host(values) if is_tensor(values) else values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a list of numbers ({error}). Give one number a case.") from error
    if vector.ndim != 1 or not len(vector):
        raise InputError(f"{name} has shape {vector.shape}. Give a flat list with one number a case.")
    if missing := int(np.isnan(vector).sum()):
        raise InputError(f"{name} is NaN for {missing} of {len(vector)} cases. Leave the invalid cases out.")
    return vector
