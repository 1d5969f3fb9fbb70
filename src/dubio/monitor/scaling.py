"""Increasing functions that put each score on the scale where a density is fitted."""

import warnings
from dataclasses import dataclass

import numpy as np

from dubio.errors import InputError
from dubio.messages import option
from dubio.monitor.gaussian import mean_and_spread

SCALINGS = ("standard", "none", "quantile", "beta")

_EPSILON = 1e-10
_QUANTILES = 1000
_TAIL = 1e-7


def _squeeze(values: np.ndarray) -> np.ndarray:
    return (1 - 2 * _EPSILON) * (values - 0.5) + 0.5


def _probit(shares: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri(np.clip(shares, _TAIL, 1 - _TAIL))


@dataclass(frozen=True)
class Linear:
    """Subtracts `centre` and divides by `spread`."""

    centre: np.ndarray
    spread: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.spread


@dataclass(frozen=True)
class Quantile:
    """The normal quantile of a value's place among the reference's `quantiles`, one row a score."""

    quantiles: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        levels = np.linspace(0, 1, self.quantiles.shape[1])
        # Interpolating from both ends gives a run of equal quantiles its middle level.
        shares = [
            (np.interp(column, known, levels) - np.interp(-column, -known[::-1], -levels[::-1])) / 2
            for column, known in zip(values.T, self.quantiles, strict=True)
        ]
        return _probit(np.column_stack(shares))


@dataclass(frozen=True)
class Beta:
    """The normal quantile of a fitted beta distribution's CDF."""

    a: np.ndarray
    b: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        from scipy.special import betainc

        return _probit(betainc(self.a, self.b, _squeeze(np.clip(values, 0, 1))))


Scaling = Linear | Quantile | Beta


def fit_scaling(name: str, values: np.ndarray, scores: list[str]) -> Scaling:
    """One of the paper's four scalings, fitted on the reference."""
    if name == "quantile":
        return Quantile(np.quantile(values, np.linspace(0, 1, min(len(values), _QUANTILES)), axis=0).T)
    if name == "beta":
        shapes = np.array(
            [_beta_shapes(column, score) for column, score in zip(values.T, scores, strict=True)]
        )
        return Beta(shapes[:, 0], shapes[:, 1])
    if name == "none":  # the squeeze alone
        return Linear(np.full(len(scores), -_EPSILON), np.full(len(scores), 1 / (1 - 2 * _EPSILON)))
    # Standardising undoes the squeeze, which is linear.
    return Linear(*mean_and_spread(values))


def _beta_shapes(values: np.ndarray, score: str) -> tuple[float, float]:
    from scipy import stats

    if values.min() < 0 or values.max() > 1:
        raise InputError(
            f"The beta scaling needs scores in [0, 1], but {score} runs from {values.min():g} to "
            f"{values.max():g}. Choose another ",
            option("scaling"),
            ", or leave that score out with ",
            option("scores"),
            ".",
        )
    squeezed = _squeeze(values)
    if np.ptp(squeezed) < 1e-8:
        return 1.0, 1.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return stats.beta.fit(squeezed, floc=0, fscale=1)[:2]
        except RuntimeError:  # the likelihood's solver did not converge, so match the moments
            mean = squeezed.mean()
            total = max(mean * (1 - mean) / squeezed.var() - 1, 1e-3)
            return mean * total, (1 - mean) * total
