"""The default monitor's one setting for all data. benchmarks/monitors.py compares it with its rivals."""

from collections.abc import Sequence

import numpy as np

#: The share of each score's variance that is added to the covariance's diagonal.
SHRINKAGE = 0.1

#: Scores that rise as the model grows less sure of its own mask.
DOUBT = ("bca", "qfr", "soft_dice_loss", "pairwise_dice_loss")
#: What stands in for them in a table made without labels.
DOUBT_WITHOUT_LABELS = ("aqa_0.9", "plm_10", "avg")


def doubt_scores(scores: Sequence[str]) -> list[int]:
    """The places of the scores that say how unsure the model is, if there are any."""
    for names in (DOUBT, DOUBT_WITHOUT_LABELS):
        if places := [place for place, score in enumerate(scores) if score in names]:
            return places
    return []


def exponents(scores: Sequence[str]) -> np.ndarray:
    return np.ones(len(scores))


def rise(scores: Sequence[str]) -> np.ndarray:
    return np.zeros(len(scores))
