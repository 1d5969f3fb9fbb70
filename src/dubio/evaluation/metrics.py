"""AUROC, AURC and E-AURC, each computed for many resamples of the cases at once.

A resample is a row of `counts`: how often each case was drawn. The cases are sorted once for all rows.
"""

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError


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

    Cases are accepted from the lowest score up, and tied cases share their mean risk. Risk is usually 1 − Dice.

    >>> eaurc([1, 2, 3], [0.0, 0.1, 0.9])
    0.0
    """
    scores, risks = _pair(score, risk, "risk")
    if np.isinf(risks).any():
        raise InputError("risk holds infinite values. Give a finite loss for each case, such as 1 − Dice.")
    once = _once(scores)
    return max(0.0, float((resampled_aurc(scores, risks, once) - resampled_aurc(risks, risks, once))[0]))


def resampled_auroc(score: np.ndarray, shifted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """AUROC for each row of `counts`."""
    positives, negatives = _tie_sums(score, counts * shifted, counts * ~shifted)
    beaten = negatives.cumsum(axis=1) - negatives / 2
    return (positives * beaten).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))


def resampled_aurc(score: np.ndarray, risk: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """AURC for each row of `counts`, every row drawing as many cases as there are."""
    size = len(score)
    # The area is linear in the risks: the case accepted i-th adds 1/k to each selective risk k ≥ i,
    # and the trapezoids with a flat start count the first of those 1.5 times and the last half.
    weight = np.cumsum(1 / np.arange(size, 0, -1))[::-1] - 0.5 / size
    weight[0] += 0.5
    weight_up_to = np.concatenate([[0], weight.cumsum() / size])
    drawn, risks = _tie_sums(score, counts, counts * risk)
    ends = drawn.cumsum(axis=1)
    return (risks / np.maximum(drawn, 1) * (weight_up_to[ends] - weight_up_to[ends - drawn])).sum(axis=1)


def roc_curve(score: np.ndarray, shifted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from (0, 0) to (1, 1), one point for each distinct score."""
    sums = _tie_sums(-score, _once(score) * ~shifted, _once(score) * shifted)
    false, true = (np.concatenate([[0], each[0].cumsum() / each.sum()]) for each in sums)
    return false, true


def risk_coverage_curve(score: np.ndarray, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coverage and selective risk, from coverage 0 to 1. The area under it is AURC."""
    drawn, risks = (each[0] for each in _tie_sums(score, _once(score), risk[None]))
    accepted = np.arange(len(score) + 1)
    selective = np.repeat(risks / drawn, drawn).cumsum() / accepted[1:]
    return accepted / len(score), np.concatenate([selective[:1], selective])


def _once(score: np.ndarray) -> np.ndarray:
    return np.ones((1, len(score)), np.int64)


def _tie_sums(score: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
    """Each table's columns added up over cases of equal score, lowest score first."""
    order = np.argsort(score, kind="stable")
    ordered = score[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    if len(starts) == len(score):
        return [table[:, order] for table in tables]
    return [np.add.reduceat(table[:, order], starts, axis=1) for table in tables]


def _pair(score: ArrayLike, other: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    first, second = _vector(score, "score"), _vector(other, name)
    if len(first) != len(second):
        raise InputError(
            f"score has {len(first)} values and {name} has {len(second)}. Give one of each a case."
        )
    return first, second


def _vector(values: ArrayLike, name: str) -> np.ndarray:
    try:
        vector = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a list of numbers ({error}). Give one number a case.") from error
    if vector.ndim != 1 or not len(vector):
        raise InputError(f"{name} has shape {vector.shape}. Give a flat list with one number a case.")
    if missing := int(np.isnan(vector).sum()):
        raise InputError(f"{name} is NaN for {missing} of {len(vector)} cases. Leave the invalid cases out.")
    return vector
