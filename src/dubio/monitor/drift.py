"""Whether a batch as a whole has moved away from the reference.

The level is approximate. It allows for the reference's groups, and assumes that the batch is grouped alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubio.monitor.rank_tests import midranks

#: The chance of calling a batch drifted when it is not.
LEVEL = 0.01
#: The share of the reference that counts as its tail.
_TAIL = 0.05


@dataclass(frozen=True)
class Drift:
    """`drifted` says whether `p_value` is at most 0.01, and `sentence` says so in words."""

    p_value: float
    drifted: bool
    sentence: str


@dataclass(frozen=True)
class DriftTest(Drift):
    """With what only dubio needs. The fields of `Drift` are public."""

    #: What so many cases would get if all were beyond the reference.
    least_p_value: float


def batch_drift(
    samples: Sequence[tuple[np.ndarray, np.ndarray]],
    design_effect: float,
    least_tail: int = 1,
    group_size: float | None = None,
) -> DriftTest:
    """Two one-sided tests, joined by Bonferroni's rule: all cases a little more novel, or some much more.

    Both compare two samples, because the cases' own p-values share one reference and are not independent.
    `samples` pairs the novelty of each part of the batch with the reference's that it compares with.
    """
    if not (total := sum(len(novelty) for novelty, _ in samples)):
        return DriftTest(1.0, False, "There are no valid cases to compare with the reference.", 1.0)
    p_value = least = 1.0
    for novelty, held_out in samples:
        rank = min(len(held_out), max(least_tail, int(_TAIL * (len(held_out) + 1))))
        of_tail = _effect_in_tail(design_effect, group_size, rank / (len(held_out) + 1))
        found, at_worst = (
            min(_rank_sum(values, held_out, design_effect), _tail_count(values, held_out, of_tail, rank))
            for values in (novelty, np.full(len(novelty), np.inf))
        )
        p_value = min(p_value, 2 * found * (total / len(novelty)))
        least = min(least, 2 * at_worst * (total / len(novelty)))
    if p_value <= LEVEL:
        sentence = f"The batch as a whole has drifted from the reference ({figure(p_value)})."
    else:
        sentence = f"There is no clear sign that the batch as a whole has drifted ({figure(p_value)})."
    return DriftTest(p_value, bool(p_value <= LEVEL), sentence, least)


def figure(p_value: float) -> str:
    """A p-value as a sentence gives it."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _effect_in_tail(design_effect: float, group_size: float | None, tail: float) -> float:
    """A group's cases agree less on lying in the tail than on their ranks. This is by a normal copula."""
    if group_size is None or not 1 < design_effect < group_size:
        return design_effect
    from scipy.special import ndtri, owens_t

    correlation = 2 * math.sin(math.pi / 6 * (design_effect - 1) / (group_size - 1))
    only_one = 2 * owens_t(ndtri(tail), math.sqrt((1 - correlation) / (1 + correlation)))
    return float(1 + (group_size - 1) * (1 - only_one / (tail * (1 - tail))))


def _rank_sum(novelty: np.ndarray, held_out: np.ndarray, design_effect: float) -> float:
    ranks = midranks(np.concatenate([novelty, held_out]))
    variance = len(novelty) * len(held_out) / (len(ranks) - 1) * ranks.var() * design_effect
    excess = (ranks[: len(novelty)] - ranks.mean()).sum() - 0.5
    return math.erfc(excess / math.sqrt(2 * variance)) / 2 if variance > 0 else 1.0


def _tail_count(novelty: np.ndarray, held_out: np.ndarray, design_effect: float, rank: int) -> float:
    """How many new cases pass the reference's value of this rank from the top is beta-binomial."""
    beyond = int((novelty > held_out[-rank]).sum() / design_effect)
    size = max(beyond, math.ceil(len(novelty) / design_effect))
    a, b = rank / design_effect, (len(held_out) + 1 - rank) / design_effect
    k = np.arange(size)
    log_odds = np.concatenate([[0], np.log((size - k) * (a + k) / ((k + 1) * (b + size - k - 1))).cumsum()])
    odds = np.exp(log_odds - log_odds.max())
    return float(odds[beyond:].sum() / odds.sum())
