"""A scaling and a density fitted together, and the reference's own novelty when held out from them."""

from dataclasses import dataclass

import numpy as np

from dubio.errors import InputError
from dubio.monitor import defaults
from dubio.monitor.gaussian import Gaussian, fit_gaussian, held_out_novelty
from dubio.monitor.groups import deal_folds
from dubio.monitor.mixture import Mixture, fit_mixture
from dubio.monitor.scaling import SCALINGS, Linear, Scaling, fit_scaling

METHODS = ("default", "gmm")
_FOLDS = 10


@dataclass(frozen=True)
class Density:
    """Novelty as a function of unscaled scores."""

    scaling: Scaling
    model: Gaussian | Mixture

    @property
    def baseline(self) -> float:
        """The reference's mean novelty, from which Shapley values measure."""
        return self.model.baseline

    def novelty(self, values: np.ndarray) -> np.ndarray:
        return self.model.novelty(self.scaling(values))

    def shapley(self, values: np.ndarray) -> np.ndarray:
        return self.model.shapley(self.scaling(values))

    def leading(self, values: np.ndarray) -> np.ndarray:
        """Shapley values that may be rough, where exact ones would be slow."""
        if isinstance(self.model, Mixture):
            return self.model.leading(self.scaling(values))
        return self.shapley(values)


@dataclass(frozen=True)
class DensityFitter:
    """How to fit a density."""

    method: str = "default"
    scaling: str = "standard"
    seed: int = 0
    #: Whether a mixture may cut its search short.
    quick: bool = False

    def __post_init__(self) -> None:
        for name, value, known in (("method", self.method, METHODS), ("scaling", self.scaling, SCALINGS)):
            if value not in known:
                raise InputError(f"There is no {name} {value!r}. Choose from: {', '.join(known)}.")
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"The seed is {self.seed!r}. Give a whole number, 0 or more.")

    @property
    def _is_leverage(self) -> bool:
        """The Gaussian standardises for itself, so then nothing else is learnt and its guarantee holds."""
        return self.method == "default" and self.scaling in ("standard", "none")

    def fit(self, values: np.ndarray, scores: list[str], components: int | None = None) -> Density:
        values = values[canonical_order(values)]
        scaling: Scaling
        if self._is_leverage:
            scaling = Linear(np.zeros(len(scores)), np.ones(len(scores)))
        else:
            scaling = fit_scaling(self.scaling, values, scores)
        if self.method == "gmm":
            rng = np.random.default_rng(self.seed)
            return Density(scaling, fit_mixture(scaling(values), rng, components, quick=self.quick))
        slack = defaults.slack(scores) if self._is_leverage else 0
        return Density(
            scaling, fit_gaussian(scaling(values), defaults.SHRINKAGE, defaults.rise(scores), slack)
        )

    def held_out(
        self, fitted: Density, values: np.ndarray, scores: list[str], groups: np.ndarray
    ) -> np.ndarray:
        """Each reference case's novelty under a density that saw nothing of its group."""
        if self._is_leverage and isinstance(fitted.model, Gaussian):
            return held_out_novelty(values, groups, fitted.model, defaults.SHRINKAGE, defaults.slack(scores))
        components = fitted.model.components if isinstance(fitted.model, Mixture) else None
        folds = deal_folds(groups, _FOLDS, np.random.default_rng(self.seed))
        novelty = np.empty(len(values))
        for fold in np.unique(folds):
            out = folds == fold
            novelty[out] = self.fit(values[~out], scores, components).novelty(values[out])
        return novelty


def canonical_order(values: np.ndarray) -> np.ndarray:
    """An order of the rows that depends on their values alone."""
    return np.lexsort(values.T[::-1])
