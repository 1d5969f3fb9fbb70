"""What the monitor's tests of drift share with an evaluation's comparisons."""

import numpy as np


def midranks(values: np.ndarray) -> np.ndarray:
    """Each value's rank, from 1. Equal values share the mean of theirs."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (ties.cumsum() - (ties - 1) / 2)[places]


def holm(p_values: np.ndarray) -> np.ndarray:
    """P-values adjusted so that the chance of any false claim among them all stays at the level chosen."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
