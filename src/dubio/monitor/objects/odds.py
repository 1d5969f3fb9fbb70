"""Between log odds and chances. SciPy has the same, but takes long to load."""

import numpy as np


def log_expit(log_odds: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -log_odds)


def expit(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(log_expit(log_odds))
