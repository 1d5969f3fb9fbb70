"""Exact tests of counts, and the correction of many tests for their number."""

import math

import numpy as np

from dubio.monitor.rank_tests import holm


def excess_p_value(hits: int, size: int, all_hits: int, total: int) -> float:
    """Fisher's one-sided test: the chance of so many hits or more among `size` of the `total` cases."""
    fewest, most = max(0, size + all_hits - total), min(size, all_hits)
    if hits <= fewest:
        return 1.0
    first = _log_choose(all_hits, hits) + _log_choose(total - all_hits, size - hits)
    k = np.arange(hits, most, dtype=float)
    steps = np.log((all_hits - k) * (size - k) / ((k + 1) * (total - all_hits - size + k + 1)))
    log_chances = first - _log_choose(total, size) + np.concatenate([[0], steps.cumsum()])
    return min(1.0, float(np.exp(log_chances).sum()))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def corrected(p_values: np.ndarray, least: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Holm's p-values, and which tests were counted. It holds however the tests depend on each other.

    `least` is the lowest p-value that each test could give. By Tarone's rule, those that could never
    reach their share of the level are not counted, and they come out above it.
    """
    shares = np.arange(1, len(least) + 2)
    could_reach = np.searchsorted(np.sort(least), level / shares, side="right")
    share = shares[could_reach <= shares][0]
    is_counted = least <= level / share

    result = np.maximum(np.maximum(p_values, least) * share, np.nextafter(level, 1))
    result[is_counted] = holm(p_values[is_counted])
    return np.minimum(result, 1), is_counted
