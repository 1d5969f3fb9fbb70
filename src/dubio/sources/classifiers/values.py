"""Settles whether a classifier's values are logits or probabilities, and on what scale.

Rows are probabilities, whatever their name, if they sum to 1, to 100 or to the option `scale`, or if their
exponentials sum to 1. Others are logits if they are named so, or have no name and go below 0. One column is a
binary classifier's value for class 1.
"""

from typing import NamedTuple

import numpy as np

from dubio.errors import InputError
from dubio.maps.kinds import AS_LOGITS, AS_PROBABILITIES, AS_SCORES
from dubio.maps.values import ROUNDING, USUAL_SCALES
from dubio.messages import message, option
from dubio.sources.classifiers.outputs import LOGITS, PROBABILITIES, Outputs
from dubio.sources.options import ReadOptions

#: How far from 1 a row may sum, and how far if it was rounded to a few decimals.
_WITHIN, _ROUNDED_WITHIN = 0.02, 0.1
#: So many rows decide the reading. Every row is then held against it.
_SAMPLE = 2_000
_MULTI_LABEL = (
    "If they are a multi-label classifier's sigmoids, dubio cannot judge them together, since it needs "
    "classes that exclude each other: give one class's column at a time. If they are only the leading "
    "classes, or were rounded, save them all in full."
)


class Values(NamedTuple):
    """One of the two arrays is set, with two columns at least."""

    logits: np.ndarray | None
    probabilities: np.ndarray | None
    #: The reading in words.
    said: str
    #: For the rows that contradict it, why. They are NaN.
    faults: dict[int, str]


def sums_to_one(values: np.ndarray) -> bool:
    """Whether most rows are evidently probabilities of their columns, on any usual scale or as logarithms."""
    rows = _sample(values)
    if rows.shape[1] < 2 or not len(rows) or _is_hard(rows):
        return False
    return _scale_of(rows) is not None or _are_logarithms(rows)


def settled(outputs: Outputs, options: ReadOptions) -> Values:
    values = outputs.values
    if options.kind not in ("auto", LOGITS, PROBABILITIES, "scores"):
        raise InputError(option("kind", options.kind), " is for maps, and these are a classifier's outputs.")
    if values.ndim == 2:
        return _of_rows(values, outputs, options)
    cases, samples, classes = values.shape
    each = _of_rows(values.reshape(-1, classes), outputs, options)
    probabilities = each.probabilities if each.logits is None else _softmax(each.logits)
    assert probabilities is not None
    faults = {row // samples: fault for row, fault in each.faults.items()}
    mean = probabilities.reshape(cases, samples, -1).mean(axis=1, dtype=np.float64)
    return Values(None, mean, f"the mean of {samples} samples of {each.said}", faults)


def _of_rows(values: np.ndarray, outputs: Outputs, options: ReadOptions) -> Values:
    if options.scale is not None:
        values = values / np.float32(options.scale)
    rows = _sample(values)
    if not len(rows):
        raise InputError(f"every row of {outputs.place} holds NaN or infinity. Check the model's output.")
    if _is_hard(rows) and options.kind != LOGITS:
        raise InputError(
            f"every value in {outputs.place} is 0 or 1, so they hold no uncertainty. Save logits or "
            "probabilities, before the argmax or threshold."
        )
    if values.shape[1] == 1:
        return _of_one_column(values.astype(np.float64), rows, outputs, options)
    if options.kind == "scores":
        return _of_scores(values, rows, outputs)
    if _are_logarithms(rows):  # their energy is 0 throughout, so they do not count as logits
        return _checked(_exp(values), "log-probabilities")
    scale = _scale_of(rows)
    if options.kind == LOGITS and scale == 1:
        raise InputError(
            f"the rows of {outputs.place} sum to 1, so they are probabilities. Leave out ", AS_LOGITS, "."
        )
    if options.kind != LOGITS and scale is not None:
        said = PROBABILITIES if scale == 1 else f"probabilities times {scale:g}"
        said += ", as each row's sum shows" if outputs.called == LOGITS else ""
        return _checked(values / np.float32(scale) if scale != 1 else values, said)
    if _are_logits(rows, outputs, options):
        return Values(values, None, LOGITS, {})
    raise _refusal(rows, outputs)


def _of_one_column(values: np.ndarray, rows: np.ndarray, outputs: Outputs, options: ReadOptions) -> Values:
    """One logit has no energy: that would count doubt against one class only."""
    if _are_logits(rows, outputs, options):
        both = _softmax(np.hstack([np.zeros_like(values), values]))
        return Values(None, both, "a binary classifier's logit", {})
    is_doubted = outputs.called == LOGITS and options.kind == "auto"
    if is_doubted or np.mean(_in_range(rows)) < 0.9:
        raise InputError(
            f"{outputs.place} runs from {rows.min():.4g} to {rows.max():.4g}. For a binary classifier's "
            "logit pass ",
            AS_LOGITS,
            ", and for its probability ",
            AS_PROBABILITIES if is_doubted else message(option("scale"), " with the value that means 1"),
            ".",
            outputs.otherwise,
        )
    return _checked(np.hstack([1 - values, values]), "a binary classifier's probability")


def _of_scores(values: np.ndarray, rows: np.ndarray, outputs: Outputs) -> Values:
    if rows.min() < 0:
        raise InputError(
            f"{outputs.place} has negative values, which ", AS_SCORES, " does not allow. Try ", AS_LOGITS, "."
        )
    with np.errstate(invalid="ignore", divide="ignore"):
        return _checked(values / values.sum(axis=1, keepdims=True, dtype=np.float64), "each class's score")


def _are_logits(rows: np.ndarray, outputs: Outputs, options: ReadOptions) -> bool:
    if options.kind != "auto":
        return options.kind == LOGITS
    if outputs.called == LOGITS:
        return not _in_range(rows).all()
    return outputs.called is None and bool(rows.min() < -ROUNDING)


def _refusal(rows: np.ndarray, outputs: Outputs) -> InputError:
    if outputs.values.ndim == 2 and sums_to_one(outputs.values.T):
        found = f"the columns of {outputs.place} sum to 1, and not its rows. Save a row for each case"
        return InputError(found, ", or for an array pass ", option("axes", "CN"), ".")
    if _in_range(rows).all():
        sums = rows.sum(axis=1)
        found = (
            f"the rows of {outputs.place} sum to between {sums.min():.3g} and {sums.max():.3g}, not to 1. "
        )
        found += _MULTI_LABEL
    else:
        found = (
            f"the values in {outputs.place} run from {rows.min():.4g} to {rows.max():.4g}, so they are no "
        )
        found += "probabilities."
    votes = message(", and for votes or other shares of a whole ", AS_SCORES) if rows.min() >= 0 else ""
    return InputError(found, " For logits pass ", AS_LOGITS, votes, ".", outputs.otherwise)


def _checked(probabilities: np.ndarray, said: str) -> Values:
    """Probabilities, without the rows that are none."""
    within = _tolerance(_sample(probabilities))
    with np.errstate(invalid="ignore"):
        sums = probabilities.sum(axis=1, dtype=np.float64)
    is_outside = np.isfinite(sums) & ~_in_range(probabilities)
    is_off = np.isfinite(sums) & (np.abs(sums - 1) > within)
    faults = {
        int(row): f"its probabilities sum to {sums[row]:.3g}, not to 1" for row in np.flatnonzero(is_off)
    }
    faults |= dict.fromkeys(np.flatnonzero(is_outside).tolist(), "a probability lies outside 0 to 1")
    clipped = np.maximum(probabilities, 0, dtype=np.result_type(probabilities, np.float32))
    clipped[is_off | is_outside | ~np.isfinite(sums)] = np.nan
    return Values(None, clipped, said, faults)


def _sample(values: np.ndarray) -> np.ndarray:
    """Evenly spaced rows as float64, without those whose largest value is NaN or infinite."""
    usable = np.flatnonzero(np.isfinite(values.max(axis=1)))
    return values[usable[:: len(usable) // _SAMPLE + 1]].astype(np.float64)


def _in_range(rows: np.ndarray) -> np.ndarray:
    return (rows.min(axis=1) >= -ROUNDING) & (rows.max(axis=1) <= 1 + ROUNDING)


def _is_hard(rows: np.ndarray) -> bool:
    return bool(((rows == 0) | (rows == 1)).all())


def _tolerance(rows: np.ndarray) -> float:
    for decimals in (1, 2, 3, 4):
        if np.allclose(rows, rows.round(decimals), rtol=0, atol=1e-7):
            return float(np.clip(rows.shape[1] * 10.0**-decimals / 2, _WITHIN, _ROUNDED_WITHIN)) + 1e-6
    return _WITHIN


def _mostly_sum_to_one(rows: np.ndarray) -> bool:
    """Multi-label sigmoids often come near 1, so nearly all rows must do that, or most sum to 1 exactly."""
    is_in_range = _in_range(rows)
    gaps = np.abs(rows[is_in_range].sum(axis=1) - 1)
    near, exact = (gaps <= _tolerance(rows)).sum(), (gaps <= 1e-6).sum()
    return bool(near >= 0.98 * len(rows) or exact > 0.7 * len(rows))


def _scale_of(rows: np.ndarray) -> float | None:
    """The rows of a map in [0, 1] can sum to 100 too, but none of its values comes near that."""
    scales = [1.0, *(scale for scale in USUAL_SCALES if rows.max() > scale / 10)]
    return next((scale for scale in scales if _mostly_sum_to_one(rows / scale)), None)


def _are_logarithms(rows: np.ndarray) -> bool:
    return bool(np.median(rows.max(axis=1)) <= ROUNDING) and _mostly_sum_to_one(_exp(rows))


def _exp(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp(values, dtype=np.float64)


def _softmax(logits: np.ndarray) -> np.ndarray:
    from scipy.special import softmax

    with np.errstate(invalid="ignore"):
        return softmax(logits.astype(np.float64), axis=1)
