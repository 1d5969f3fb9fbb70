"""The scores of a classifier's outputs, one row a case. Higher means more suspicious."""

from typing import NamedTuple

import numpy as np

#: Values at a time, so that the float64 copies stay small.
_BLOCK = 2**20


class Classified(NamedTuple):
    """A row that holds no usable values is NaN throughout."""

    #: float32, of shape (N, C).
    probabilities: np.ndarray
    #: The place of the likeliest class.
    best: np.ndarray
    scores: dict[str, np.ndarray]


def classified(values: np.ndarray, *, are_logits: bool) -> Classified:
    """Score (N, C) logits, or probabilities. Those are divided by their sum, which rounding has moved."""
    probabilities = np.empty(values.shape, np.float32)
    best = np.empty(len(values), np.intp)
    parts = []
    step = max(_BLOCK // values.shape[1], 1)
    for start in range(0, len(values), step):
        rows = slice(start, start + step)
        block = values[rows].astype(np.float64)
        best[rows] = block.argmax(axis=1)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            probabilities[rows], scores = _of_block(block, best[rows], are_logits)
        parts.append(scores)
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return Classified(probabilities, best, joined)


def _of_block(block: np.ndarray, best: np.ndarray, are_logits: bool) -> tuple[np.ndarray, dict]:
    """All is worked out from the other classes' odds against the likeliest, which are exact near 0."""
    from scipy.special import entr

    winners = np.arange(len(block)), best
    top = block[winners]
    odds = np.exp(block - top[:, None]) if are_logits else block / top[:, None]
    odds[~np.isfinite(top)] = np.nan
    odds[winners] = 0
    rest, second = odds.sum(axis=1), odds.max(axis=1)
    total, log_total = 1 + rest, np.log1p(rest)
    probabilities = odds / total[:, None]
    entropy = entr(probabilities).sum(axis=1) + log_total / total
    probabilities[winners] = 1 / total
    scores = {
        "max_softmax_loss": rest / total,
        "margin_loss": (rest + second) / total,
        "entropy": np.minimum(entropy / np.log(block.shape[1]), 1),
    }
    if are_logits:
        scores["energy"] = -(top + log_total)
    return probabilities, scores
