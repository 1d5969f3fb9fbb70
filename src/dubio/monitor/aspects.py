"""One aspect of the evidence, held against the reference, and how several join into one novelty."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.monitor import defaults
from dubio.monitor.density import Density, DensityFitter
from dubio.monitor.gaussian import Gaussian
from dubio.monitor.groups import deal_folds
from dubio.monitor.parts import Part
from dubio.monitor.wide import WideGaussian, fit_wide

#: Held out several at a time, reference cases are a little farther than new ones. That errs on the safe side.
_FOLDS = 20
#: Distances that hardly vary in the reference count as varying by this much, in their logarithm.
_LEAST_SCALE = 0.1
#: Where a case is as far as the reference's median, or lacks the aspect.
USUAL = float(np.log(2))

Model = Density | WideGaussian
#: For each aspect, a value for each case. NaN where the case lacks it.
ByAspect = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Aspect:
    scores: list[str]
    model: Model
    #: The middle and the spread of the logarithms of `held_out`, strays aside.
    centre: float
    scale: float
    #: Each reference case's distance from the cases outside its group. 0 where it lacks the aspect.
    held_out: np.ndarray

    def distance(self, part: Part) -> np.ndarray:
        """NaN for the cases that lack the aspect."""
        distance = np.full(len(part.has), np.nan)
        distance[part.has] = self.model.novelty(part.values[part.has])
        return distance

    @property
    def reference_distance(self) -> np.ndarray:
        return np.where(self.held_out > 0, self.held_out, np.nan)

    def z(self, distance: np.ndarray) -> np.ndarray:
        """How far a distance is above the reference's, on a scale that all aspects share."""
        return (np.log(distance) - self.centre) / self.scale

    def reference_z(self, ordinary: np.ndarray) -> np.ndarray:
        """Each reference case's z by the spread of the others, since a new case has no part in it either."""
        z, count = self.z(self.reference_distance), np.count_nonzero(self.held_out[ordinary])
        of_others = np.sqrt(np.maximum(count - z**2, 0) / max(count - 1, 1))
        return np.where(ordinary, z / np.maximum(of_others, _LEAST_SCALE / self.scale), z)

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Splits each case's `surprise`, less `USUAL`, as the Shapley values of its distance are split."""
        gaussian = self.model if isinstance(self.model, WideGaussian) else self.model.model
        assert isinstance(gaussian, Gaussian | WideGaussian)
        # Shapley values measure from the cases that were fitted on, which are nearer than held-out ones.
        typical = np.maximum(gaussian.typical, 1e-9)
        shapley = self.model.shapley(values)
        shapley -= (np.exp(self.centre) - self.model.baseline) * typical / typical.sum()
        excess = shapley.sum(axis=1)
        gain = surprise(self.z(self.model.novelty(values))) - USUAL
        slope = np.divide(gain, excess, out=np.zeros_like(gain), where=np.abs(excess) > 1e-9)
        return shapley * slope[:, None]


def surprise(z: np.ndarray) -> np.ndarray:
    """Grows like z where that is high, and levels off below: one ordinary aspect cannot excuse another."""
    return np.logaddexp(0, np.nan_to_num(z))


def joined(z: ByAspect) -> np.ndarray:
    """Novelty, from the z of each aspect."""
    return np.sum([surprise(values) for values in z.values()], axis=0)


def middle_and_spread(values: np.ndarray, least: float) -> tuple[float, float]:
    """The median, and the root mean square distance from it. An aspect with wild cases so counts for less."""
    middle = float(np.median(values))
    return middle, max(float(np.sqrt(np.mean((values - middle) ** 2))), least)


def standing(distance: np.ndarray, among: np.ndarray) -> np.ndarray:
    """z of distances, by the rows `among` that have one."""
    known = distance[among & ~np.isnan(distance)]
    if not len(known):
        return np.full(len(distance), np.nan)
    centre, scale = middle_and_spread(np.log(known), _LEAST_SCALE)
    return (np.log(distance) - centre) / scale


def fit_model(name: str, part: Part, rows: np.ndarray, fitter: DensityFitter) -> Model:
    if name == "map":
        return fitter.fit(part.values[rows], part.scores)
    return fit_features(name, part.values[rows])


def fit_features(name: str, values: np.ndarray) -> WideGaussian:
    least_spread = None if name in ("map", "embedding") else defaults.LEAST_SPREAD
    return fit_wide(values, defaults.SHRINKAGE, least_spread)


def cross_fitted(name: str, part: Part, fitted_on: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each case's distance from those of `fitted_on` that are outside its fold."""
    distance = np.full(len(folds), np.nan)
    for fold in np.unique(folds[part.has]):
        own, others = part.has & (folds == fold), part.has & fitted_on & (folds != fold)
        if others.any():
            distance[own] = fit_model(name, part, others, DensityFitter()).novelty(part.values[own])
    return distance


def fit_aspect(
    name: str, part: Part, far: np.ndarray, stray: np.ndarray, groups: np.ndarray, fitter: DensityFitter
) -> Aspect:
    """Fit on the cases that have the aspect and are not far. They must be of more than one group."""
    rows = part.has & ~far
    model = fit_model(name, part, rows, fitter)
    own_groups = pd.factorize(groups[rows])[0]
    held_out = np.zeros(len(rows))
    held_out[part.has & ~rows] = model.novelty(part.values[part.has & ~rows])
    if isinstance(model, Density):
        held_out[rows] = fitter.held_out(model, part.values[rows], part.scores, own_groups)
    else:
        folds = deal_folds(own_groups, _FOLDS, np.random.default_rng(fitter.seed))
        held_out[rows] = cross_fitted(name, part.of(rows), np.ones(len(folds), bool), folds)
    return Aspect(
        part.scores, model, *middle_and_spread(np.log(held_out[part.has & ~stray]), _LEAST_SCALE), held_out
    )
