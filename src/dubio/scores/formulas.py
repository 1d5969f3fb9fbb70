"""Each score, as a formula over shared statistics. No formula sees a pixel.

A score of a region that the case lacks is the map's largest value, so that a miss never looks safe.
"""

import math

import numpy as np

from dubio.scores.dice import dice_of_counts
from dubio.scores.statistics import FLATNESS, ClassSums, Rim, Statistics, Tail, quantile_ranks


def mean(s: Statistics) -> float:
    return s.total / s.count


def _deviation(tail: Tail) -> float:
    return math.sqrt(max(0.0, tail.squares / tail.size - (tail.total / tail.size) ** 2)) if tail.size else 0.0


def deviation(s: Statistics) -> float:
    return _deviation(Tail(s.count, s.total, s.squares))


def above_mean(s: Statistics, threshold: float) -> float:
    tail = s.above[threshold]
    return tail.total / tail.size if tail.size else 0.0


def above_deviation(s: Statistics, threshold: float) -> float:
    return _deviation(s.above[threshold])


def top_mean(s: Statistics, q: float) -> float:
    tail = s.top[quantile_ranks(q, s.count)[0]]
    return tail.total / tail.size


def top_deviation(s: Statistics, q: float) -> float:
    return _deviation(s.top[quantile_ranks(q, s.count)[0]])


def quantile(s: Statistics, q: float) -> float:
    upper, lower, nearness = quantile_ranks(q, s.count)
    return nearness * s.top[upper].smallest + (1 - nearness) * s.top[lower].smallest


def balanced_class_mean(s: Statistics) -> float:
    _, sizes, totals = s.foreground
    return float((totals / sizes).sum()) / len(sizes) if len(sizes) else s.maximum


def foreground_mean(s: Statistics) -> float:
    _, sizes, totals = s.foreground
    return float(totals.sum() / sizes.sum()) if len(sizes) else s.maximum


def foreground_top_mean(s: Statistics) -> float:
    size = int(s.foreground.sizes.sum())
    return s.top[size].total / size if size else s.maximum


def foreground_share(s: Statistics) -> float:
    return int(s.foreground.sizes.sum()) / s.count


def _of_class(sums: ClassSums, label: int) -> tuple[int, float]:
    own = sums.labels == label
    return int(sums.sizes[own].sum()), float(sums.totals[own].sum())


def class_mean(s: Statistics, label: int) -> float:
    size, total = _of_class(s.classes, label)
    return total / size if size else s.maximum


def weighted_class_mean(s: Statistics, weights: tuple[tuple[int, float], ...]) -> float:
    return sum(weight * class_mean(s, label) for label, weight in weights) / sum(w for _, w in weights)


def interior_mean(s: Statistics, label: int, rim: Rim) -> float:
    size, total = _of_class(s.interiors[rim], label)
    return total / size if size else s.maximum


def boundary_mean(s: Statistics, label: int, rim: Rim) -> float:
    size, total = _of_class(s.classes, label)
    inner_size, inner_total = _of_class(s.interiors[rim], label)
    return (total - inner_total) / (size - inner_size) if size else s.maximum


def mass_ratio(s: Statistics, weight: str) -> float:
    return min(1.0, s.mass[weight] / s.total) if s.total else 0.0


def _variance(s: Statistics) -> float:
    """0 for a map that is flat, or that has no neighbours to compare."""
    spread = deviation(s)
    return spread**2 if s.pairs.size and spread > FLATNESS * mean(s) else 0.0


def moran(s: Statistics) -> float:
    variance, centre = _variance(s), mean(s)
    if not variance:
        return 1.0
    return ((s.pairs.products - centre * s.pairs.total) / s.pairs.size + centre**2) / variance


def geary(s: Statistics) -> float:
    variance = _variance(s)
    return (s.count - 1) * s.pairs.gaps / (2 * s.pairs.size * s.count * variance) if variance else 1.0


def soft_dice_loss(s: Statistics) -> float:
    assert s.overlap is not None
    sums = s.overlap
    kept = (sums.area > 0) & (sums.labels != s.background)
    dice = 2 * sums.hit[kept] / (sums.mass[kept] + sums.area[kept])
    return max(0.0, 1 - float(dice.sum()) / len(dice)) if len(dice) else 1.0


def pairwise_dice_loss(s: Statistics) -> float:
    assert s.overlap is not None
    shared = s.overlap.agreement[..., s.overlap.labels != s.background]
    a, b = np.triu_indices(len(shared), 1)
    return 1 - float(dice_of_counts(shared[a, b], shared[a, a] + shared[b, b], "macro").mean())
