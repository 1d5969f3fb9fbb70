"""Expectation-maximisation for many full-covariance Gaussian mixtures at once.

The steps and stopping rule are scikit-learn's, which the tests compare with. It is not used because the
paper's monitor makes over a hundred small fits and its ablations thousands: one by one, they mostly wait.
"""

from dataclasses import dataclass

import numpy as np

RIDGE = 1e-6
_TOLERANCE = 1e-3
_STEPS = 100


@dataclass(frozen=True)
class Fits:
    """Mixtures along the first axis, their components along the second."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    #: The mean over the cases.
    log_likelihood: np.ndarray


def log_sum_exp(values: np.ndarray, axis: int) -> np.ndarray:
    top = values.max(axis=axis, keepdims=True)
    # The floor keeps exp away from subnormal numbers, which are slow.
    return top.squeeze(axis) + np.log(np.exp(np.maximum(values - top, -100)).sum(axis=axis))


def k_means(values: np.ndarray, counts: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
    """One-hot clusters (fits, components, cases), by greedy k-means++ and Lloyd's steps.

    `counts` (fits, cases) says how often each fit sees each case.
    """
    values = values - values.mean(axis=0)
    fits, lengths = np.arange(len(counts)), (values**2).sum(axis=1)

    def distances(centres: np.ndarray) -> np.ndarray:
        return np.maximum((centres**2).sum(axis=2)[..., None] - 2 * centres @ values.T + lengths, 0)

    def draw(odds: np.ndarray, times: int) -> np.ndarray:
        ends = (odds + 1e-300 * counts).cumsum(axis=1)
        return (ends[:, None] < rng.random((len(odds), times, 1)) * ends[:, None, -1:]).sum(axis=2)

    centres = values[draw(counts, 1)]
    nearest = distances(centres)[:, 0]
    for _ in range(1, components):
        tried = values[draw(counts * nearest, 2 + int(np.log(components)))]
        after = np.minimum(nearest[:, None], distances(tried))
        best = (after * counts[:, None]).sum(axis=2).argmin(axis=1)
        centres, nearest = np.concatenate([centres, tried[fits, best, None]], axis=1), after[fits, best]
    for _ in range(_STEPS):
        clusters = distances(centres).argmin(axis=1)[:, None] == np.arange(components)[:, None]
        members = clusters * counts[:, None]
        sizes = members.sum(axis=2, keepdims=True)
        before, centres = centres, np.where(sizes > 0, members @ values / np.maximum(sizes, 1), centres)
        if ((centres - before) ** 2).sum(axis=(1, 2)).max() <= 1e-4 * lengths.mean() / values.shape[1]:
            break
    return clusters


def fit_mixtures(values: np.ndarray, counts: np.ndarray, clusters: np.ndarray) -> Fits:
    """Run EM from each of the `clusters` that `k_means` gives."""
    centre, width = values.mean(axis=0), values.shape[1]
    values = values - centre
    upper = np.triu_indices(width)
    # A Gaussian's moments and its log density are both linear in these, so each step is one matrix product.
    powers = np.column_stack([np.ones(len(values)), values, values[:, upper[0]] * values[:, upper[1]]])
    shares = counts / counts.sum(axis=1, keepdims=True)
    weights, means, covariances = _maximise(clusters * shares[:, None], powers, width)
    likelihood, running = np.full(len(counts), -np.inf), np.arange(len(counts))
    for _ in range(_STEPS):
        joint = _log_joint(weights[running], means[running], covariances[running], powers)
        each = log_sum_exp(joint, axis=1)
        belonging = np.exp(np.maximum(joint - each[:, None], -100)) * shares[running, None]
        weights[running], means[running], covariances[running] = _maximise(belonging, powers, width)
        now = (each * shares[running]).sum(axis=1)
        change, likelihood[running] = np.abs(now - likelihood[running]), now
        running = running[change >= _TOLERANCE]
        if not len(running):
            break
    each = log_sum_exp(_log_joint(weights, means, covariances, powers), axis=1)
    return Fits(weights, means + centre, covariances, (each * shares).sum(axis=1))


def _maximise(belonging: np.ndarray, powers: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    sums = (belonging.reshape(-1, len(powers)) @ powers).reshape(*belonging.shape[:2], -1)
    weights = sums[..., 0] + 1e-18
    moments = sums / weights[..., None]
    means = moments[..., 1 : 1 + width]
    place = np.zeros((width, width), int)
    place[np.triu_indices(width)] = np.arange(1 + width, powers.shape[1])
    covariances = moments[..., np.maximum(place, place.T)] - means[..., None] * means[..., None, :]
    return weights, means, covariances + RIDGE * np.eye(width)


def precisions_and_constants(weights: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's inverse covariance, and the log of its weighted density at its own mean."""
    lower = np.linalg.cholesky(covariances)
    width, diagonal = lower.shape[-1], lower.diagonal(axis1=-2, axis2=-1)
    inverse = np.zeros_like(lower)
    for row in range(width):
        inverse[..., row, :row] = -(lower[..., row, None, :row] @ inverse[..., :row, :row])[..., 0, :]
        inverse[..., row, row] = 1
        inverse[..., row, : row + 1] /= diagonal[..., row, None]
    constants = np.log(weights) - np.log(diagonal).sum(axis=-1) - width / 2 * np.log(2 * np.pi)
    return inverse.swapaxes(-1, -2) @ inverse, constants


def _log_joint(
    weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, powers: np.ndarray
) -> np.ndarray:
    precisions, constants = precisions_and_constants(weights, covariances)
    rows, columns = np.triu_indices(means.shape[-1])
    linear = (precisions @ means[..., None])[..., 0]
    constants = constants - (linear * means).sum(axis=-1) / 2
    quadratic = precisions[..., rows, columns] * np.where(rows == columns, -0.5, -1.0)
    factors = np.concatenate([constants[..., None], linear, quadratic], axis=-1)
    return (factors.reshape(-1, powers.shape[1]) @ powers.T).reshape(*weights.shape, -1)
