"""The order of review: the model's own doubt, overruled by novelty where a case is far from the reference.

Doubt ranks the errors of ordinary cases best, and novelty only adds noise there. But a model can be
confidently wrong on a shifted case.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.aspects import ByAspect, joined, middle_and_spread, surprise
from dubio.monitor.parts import Part
from dubio.monitor.quality import dice_loss, slopes_in_spreads

#: asinh(score / this) is as good as a logarithm, and takes any number.
_SMALL = 0.02
#: A reference's few empty predictions say little about how much their doubt varies.
_LEAST_SPREAD_OF_EMPTY = 0.5
_LEVELS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Doubt:
    """A weighted sum of the logarithms of the map's scores. In the reference it has median 0 and spread 1."""

    weights: np.ndarray
    offset: float
    #: The reference's values at each percent.
    percentiles: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (np.arcsinh(values / _SMALL) * self.weights).sum(axis=1) + self.offset

    def share_surer(self, doubt: np.ndarray) -> np.ndarray:
        """The share of the reference that has less doubt, rounded down to a percent."""
        return _LEVELS[np.maximum(np.searchsorted(self.percentiles, doubt - 1e-9) - 1, 0)]


def fit_doubt(part: Part, weights: Mapping[str, float], least_spread: float = 0.02) -> Doubt:
    """`weights` are for the standardised logarithms."""
    logs = np.arcsinh(part.values / _SMALL)
    spreads = np.array([middle_and_spread(column, least_spread)[1] for column in logs.T])
    return _standardised(logs, np.array([weights.get(score, 0) for score in part.scores]) / spreads)


def with_truth(doubt: Doubt, part: Part, dice: np.ndarray) -> Doubt:
    """The mean of the doubt and a regression of the errors on all scores, if enough cases have a Dice.

    A regression that explains little varies little, and so changes little.
    """
    logs, known = np.arcsinh(part.values / _SMALL), ~np.isnan(dice)
    if known.sum() < defaults.FEWEST_WITH_TRUTH:
        return doubt
    learnt = slopes_in_spreads(logs[known], dice_loss(dice[known]))
    return _standardised(logs, doubt.weights + defaults.TRUTH_WEIGHT * learnt)


def _standardised(logs: np.ndarray, weights: np.ndarray) -> Doubt:
    total = (logs * weights).sum(axis=1)
    middle, spread = middle_and_spread(total, 0.5)
    return Doubt(weights / spread, -middle / spread, np.quantile((total - middle) / spread, _LEVELS))


@dataclass(frozen=True)
class Priority:
    """Doubt, plus rate · max(0, the map's z − gate), plus shape_rate · the shape's surprise."""

    doubt: Doubt | None
    #: Takes its place for an empty prediction, if those are usual in the reference.
    doubt_of_empty: Doubt | None
    #: The median z of those empty predictions. Being that far is no news for another one.
    z_of_empty: dict[str, float]
    gate: float
    rate: float
    shape_rate: float

    def doubts(self, part: Part, empty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each case's doubt, and the share of like reference cases that have less. NaN without a map."""
        doubts, shares = np.full((2, len(empty)), np.nan)
        for doubt, rows in ((self.doubt, part.has), (self.doubt_of_empty, part.has & empty)):
            if doubt is not None:
                doubts[rows] = doubt(part.values[rows])
                shares[rows] = doubt.share_surer(doubts[rows])
        return doubts, shares

    def excused(self, z: ByAspect, empty: np.ndarray) -> dict[str, np.ndarray]:
        """z, less what is usual for an empty prediction."""
        return {name: values - empty * self.z_of_empty.get(name, 0) for name, values in z.items()}

    def far(self, z: ByAspect, empty: np.ndarray) -> np.ndarray:
        """What the map's distance adds. NaN without a map."""
        of_map = self.excused(z, empty).get("map", np.full(len(empty), np.nan))
        return self.rate * np.maximum(of_map - self.gate, 0)

    def __call__(self, doubt: np.ndarray, z: ByAspect, empty: np.ndarray) -> np.ndarray:
        far, z = self.far(z, empty), self.excused(z, empty)
        absent = np.full(len(empty), np.nan)
        of_map, of_shape = z.get("map", absent), z.get("shape", absent)
        # The farther a case is, the less its confidence is worth.
        credited = np.where(doubt < 0, doubt * np.exp(-far), doubt)
        priority = credited + far + self.shape_rate * surprise(of_shape)
        # Without doubt, the aspect that says most about errors stands in for it.
        for stand_in in (np.fmax(of_map, of_shape), joined(z) / len(z)):
            priority = np.where(np.isnan(priority), stand_in, priority)
        return priority


def fit_priority(
    part: Part | None, z: ByAspect, empty: np.ndarray, dice: np.ndarray, *, map_scale: float, from_votes: bool
) -> Priority:
    """From the reference but for its strays: the map's scores, held-out z, which are empty, and Dice."""
    is_usual = empty.sum() >= max(2, min(defaults.USUAL_EMPTY, 0.05 * len(empty)))
    doubt = doubt_of_empty = None
    if part is not None and (weights := defaults.doubt_weights(part.scores, from_votes=from_votes)):
        filled = part.has & ~empty
        rows = filled if filled.sum() > 2 else part.has
        doubt = with_truth(fit_doubt(part.of(rows), weights), part.of(rows), dice[rows])
        if is_usual and (part.has & empty).any():
            weights = defaults.doubt_weights_of_empty(part.scores)
            doubt_of_empty = fit_doubt(part.of(part.has & empty), weights, _LEAST_SPREAD_OF_EMPTY)
    usual = {name: max(0.0, float(np.median(np.nan_to_num(z[name][empty])))) for name in z if is_usual}
    gate = float(np.nanquantile(z["map"], defaults.GATE)) if "map" in z else 0.0
    return Priority(doubt, doubt_of_empty, usual, gate, defaults.RATE * map_scale, defaults.SHAPE_RATE)
