"""The aggregation paper's novelty: the negative log-likelihood of a Gaussian mixture chosen by BIC.

The mixtures have full covariances, and each number of components gets ten starts. With d scores and fewer
than 2d² cases, the likelihood is averaged over bootstrap refits.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from dubio.errors import InputError
from dubio.messages import option
from dubio.monitor.em import Fits, fit_mixtures, k_means, log_sum_exp, precisions_and_constants

MOST_COMPONENTS = 11
_STARTS = 10
#: A quick search takes this many starts, and ends when this many more components have not helped.
_QUICK_STARTS, _PATIENCE = 3, 3
_REFITS = 20
_BACKGROUND = 16
#: Up to this many scores, Shapley values go through every order of the scores.
_EXACT = 4
_CHUNK = 2**18


@dataclass(frozen=True)
class Mixture:
    """One mixture, or several bootstrap refits whose negative log-likelihoods are averaged.

    Arrays have the refits along their first axis and the components along their second.
    """

    constants: np.ndarray
    means: np.ndarray
    precisions: np.ndarray
    #: The reference cases whose values stand in for the scores that a coalition lacks.
    background: np.ndarray

    @property
    def components(self) -> int:
        return self.means.shape[1]

    @property
    def baseline(self) -> float:
        return float(self.novelty(self.background).mean())

    def novelty(self, values: np.ndarray) -> np.ndarray:
        step = max(1, _CHUNK // self.means.size)
        novelty = np.empty(len(values))
        for first in range(0, len(values), step):
            # One small product for each case rounds the same way whatever the batch.
            away = (values[first : first + step, None, None] - self.means)[..., None, :]
            joint = self.constants - ((away @ self.precisions) * away).sum(axis=(-2, -1)) / 2
            novelty[first : first + step] = -log_sum_exp(joint, axis=2).mean(axis=1)
        return novelty

    def shapley(self, values: np.ndarray) -> np.ndarray:
        """Means of the steps in novelty as the scores change, one by one, from a background case's to these.

        Every such walk sums to the whole difference. An order and its reverse together are exact for one
        component, so only the switching between components is sampled, by orders that are always the same.
        """
        return self._walk(values, self.background, pairs=2 if len(self.means) > 1 else 8)

    def leading(self, values: np.ndarray) -> np.ndarray:
        """Shapley values against the most typical background case alone: enough to name the leading ones."""
        return self._walk(values, self.background[[self.novelty(self.background).argmin()]], pairs=1)

    def _walk(self, values: np.ndarray, starts: np.ndarray, pairs: int) -> np.ndarray:
        width, step = values.shape[1], max(1, _CHUNK // self.means.size)
        rng, total = np.random.default_rng(0), np.zeros(values.shape)
        for start in starts:
            if width <= _EXACT:
                orders = np.array(list(itertools.permutations(range(width))))
            else:
                orders = np.array([rng.permutation(width) for _ in range(pairs)])
                orders = np.concatenate([orders, orders[:, ::-1]])
            for order, first in itertools.product(orders, range(0, len(values), step)):
                rows = slice(first, first + step)
                total[rows, order] += self._steps(values[rows], start, order) / len(orders)
        return total / len(starts)

    def _steps(self, values: np.ndarray, start: np.ndarray, order: np.ndarray) -> np.ndarray:
        width = len(order)
        precisions = self.precisions[:, :, order][..., order]
        away = (start - self.means)[..., order]
        slope = (precisions @ away[..., None])[..., 0]
        before = self.constants - (slope * away).sum(axis=-1) / 2
        # Changing score j by d_j lowers a component's log density by
        # d_j (slope_j + P_jj d_j / 2 + Σ_{i<j} P_ij d_i).
        earlier = (np.tril(precisions, -1) + precisions * np.eye(width) / 2).reshape(-1, width)
        change = (values - start)[:, order].T
        falls = ((earlier @ change).reshape(*slope.shape, -1) + slope[..., None]) * change
        after = -log_sum_exp(before[..., None, None] - falls.cumsum(axis=2), axis=1).mean(axis=0)
        return np.diff(after, axis=0, prepend=-log_sum_exp(before, axis=1).mean()).T

    def marginal_cdf(self, score: int, grid: np.ndarray) -> np.ndarray:
        """The distribution function of one score alone, on a grid of its scaled values."""
        from scipy.special import ndtr

        covariances = np.linalg.inv(self.precisions)
        weights = np.exp(self.constants + np.linalg.slogdet(2 * np.pi * covariances)[1] / 2)
        away = (grid[:, None, None] - self.means[..., score]) / np.sqrt(covariances[..., score, score])
        return (weights * ndtr(away)).sum(axis=2).mean(axis=1)


def fit_mixture(
    values: np.ndarray, rng: np.random.Generator, components: int | None = None, *, quick: bool = False
) -> Mixture:
    """Fit with this many components, or with the number from 1 to 11 that has the lowest BIC."""
    size, width = values.shape
    most = min(MOST_COMPONENTS, len(np.unique(values, axis=0)))
    scarce = width**2 / size > 0.5
    choices = range(1, most + 1) if components is None else [min(components, most)]
    if components is None or not scarce:
        tried: list[Fits] = []
        for count in choices:
            starts = 1 if count == 1 else _QUICK_STARTS if quick else _STARTS
            tried.append(_fit(values, np.ones((starts, size)), count, rng))
            fits = min(tried, key=lambda each: bic(each, size))
            if quick and count - fits.weights.shape[1] >= _PATIENCE:
                break
        choices, kept = [fits.weights.shape[1]], [fits.log_likelihood.argmax()]
    if scarce:
        counts = rng.multinomial(size, np.full(size, 1 / size), _REFITS).astype(float)
        fits, kept = _fit(values, counts, choices[0], rng), list(np.arange(_REFITS))
    precisions, constants = precisions_and_constants(fits.weights[kept], fits.covariances[kept])
    background = values[np.sort(rng.permutation(size)[:_BACKGROUND])]
    return Mixture(constants, fits.means[kept], precisions, background)


def bic(fits: Fits, size: int) -> float:
    """The Bayesian information criterion of the best of these fits to `size` cases."""
    _, components, width = fits.means.shape
    parameters = components * (1 + width + width * (width + 1) / 2) - 1
    return float(parameters * np.log(size) - 2 * size * fits.log_likelihood.max())


def _fit(values: np.ndarray, counts: np.ndarray, components: int, rng: np.random.Generator) -> Fits:
    try:
        return fit_mixtures(values, counts, k_means(values, counts, components, rng))
    except np.linalg.LinAlgError as error:
        raise InputError(
            "The mixture cannot be fitted, because some scores are too large to be left unscaled. Use ",
            option("scaling", "standard"),
            ".",
        ) from error
