"""Deterministic Uncertainty Estimation: a sparse variational Gaussian process for each class.

The loss is the negative ELBO, and the inducing points start at k-means centres. The single-pass paper
predicts the softmax of the mean, on which the variance has no effect. Here the softmax is averaged over
draws.
"""

import math
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from dubio.errors import InputError
from dubio.maps.tensors import precise
from dubio.nn.checks import check_at_least, check_choice, check_positive
from dubio.nn.heads.base import Head, Prediction, entropy
from dubio.nn.heads.kernels import KERNELS
from dubio.nn.precision import placed_like

JITTER = 1e-4
INITIAL_SAMPLE = 1000
#: For the start by regression: the logits' prior variance, their noise's, and the true class's log-odds.
START_SCALE, START_NOISE, START_ODDS = 10.0, 4.0, 4.0


def stratified_normals(count: int, classes: int) -> Tensor:
    """A Latin hypercube. Independent draws, once saved, would favour the same class in every prediction."""
    quantiles = torch.special.ndtri((torch.arange(count) + 0.5) / count)
    quantiles /= quantiles.square().mean().sqrt().clamp_min(1e-6)
    return quantiles[torch.rand(count, classes).argsort(0)]


def _before_softplus(value: float) -> float:
    return value + math.log(-math.expm1(-value))


class DUE(Head):
    """Gaussian processes that share their inducing points, with a softmax likelihood.

    `probabilities` average the softmax over one saved set of draws, so a result never depends on the batch
    or the call. `aleatoric` is the draws' mean entropy, and `epistemic` is what remains of `predictive`: the
    mutual information. `initialize` must come before `loss`, and after the last change to the encoder.

    Args:
        kernel: rbf, matern12, matern32, matern52 or rq.
        inducing_points: How many; by default one for each class.
        initial_length: The first length scale, as a share of the features' mean distance. A shorter one
            finds unfamiliar inputs better, and takes longer to become confident of familiar ones.
        train_samples: Fresh draws for each example in the loss.
        samples: Saved draws for predicting.
    """

    draws: Tensor
    examples: Tensor
    cached_factors: Tensor

    def __init__(
        self,
        features: int,
        classes: int,
        *,
        kernel: str = "rbf",
        inducing_points: int | None = None,
        initial_length: float = 1.0,
        train_samples: int = 10,
        samples: int = 32,
    ) -> None:
        super().__init__(features, classes)
        points = classes if inducing_points is None else inducing_points
        check_choice(KERNELS, kernel=kernel)
        check_at_least(1, inducing_points=points, train_samples=train_samples, samples=samples)
        check_positive(initial_length=initial_length)
        self.kernel, self.initial_length, self.train_samples = kernel, initial_length, train_samples
        self.inducing_points = nn.Parameter(torch.randn(points, features))
        self.constant = nn.Parameter(torch.zeros(classes))
        self.raw_output_scale = nn.Parameter(torch.zeros(classes))
        self.raw_length_scale = nn.Parameter(torch.zeros(classes))
        self.raw_mixture = nn.Parameter(torch.zeros(classes), requires_grad=kernel == "rq")
        self.posterior_mean = nn.Parameter(1e-3 * torch.randn(classes, points))
        self.posterior_root = nn.Parameter(torch.eye(points).repeat(classes, 1, 1))
        self.register_buffer("draws", stratified_normals(samples, classes)[:, :, None])
        self.register_buffer("examples", torch.tensor(1))
        self.register_buffer("cached_factors", torch.zeros(classes, 2 * points + 1, points), persistent=False)
        self._cached_for: list[tuple[int, int]] | None = None

    def _covariance(self, squared_distances: Tensor, classes: slice = slice(None)) -> Tensor:
        """(M, N) -> (C, M, N), in the distances' precision."""
        raw = torch.stack([self.raw_output_scale, self.raw_length_scale, self.raw_mixture])[:, classes]
        height, length, mixture = softplus(placed_like(raw, squared_distances))[:, :, None, None].unbind()
        return height * KERNELS[self.kernel](squared_distances * length.pow(-2), mixture)

    def _factors(self) -> Tensor:
        """L⁻¹, RᵀL⁻¹ and mᵀL⁻¹, stacked so that one product with k(U, z) gives mean and variance."""
        points = precise(self.inducing_points)
        identity = torch.eye(len(points), dtype=points.dtype, device=points.device)
        prior = self._covariance((points[:, None] - points).square().sum(2)) + JITTER * identity
        # In float64 the jitter always suffices. Diverged parameters give NaN, for the trainer to report.
        lower = torch.linalg.cholesky_ex(prior).L
        inverse = torch.linalg.solve_triangular(lower, identity, upper=False)
        posterior = torch.cat([self.posterior_root.tril().mT, self.posterior_mean[:, None]], 1)
        return placed_like(torch.cat([inverse, precise(posterior) @ inverse], 1), self.inducing_points)

    def _inference_factors(self) -> Tensor:
        """`_factors`, computed again only when a parameter has changed."""
        if torch.compiler.is_compiling():
            return self._factors() if self._cached_for is None else self.cached_factors
        # An optimiser step, a load or a move changes a parameter's version or address.
        state = [(p.data_ptr(), 0 if p.is_inference() else p._version) for p in self.parameters(False)]
        if state != self._cached_for:
            with torch.inference_mode(False), torch.no_grad():
                self.cached_factors, self._cached_for = self._factors(), state
        return self.cached_factors

    def _moments(self, rows: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and variance of the logits, each (C, N): rows come last, where the CPU vectorises."""
        # Centred, the expanded square cancels little. The ONNX exporter would store `.mean(0)` as a constant
        # named "mean", and fail in any model that has a buffer of that name.
        centre = self.inducing_points.sum(0) / self.inducing_points.shape[0]
        points, rows = self.inducing_points - centre, rows - centre
        norms = points.square().sum(1, keepdim=True) + rows.square().sum(1)
        products = factors @ self._covariance(torch.addmm(norms, points, rows.T, alpha=-2).clamp_min(0))
        explained, remaining = products[:, :-1].square().unflatten(1, (2, -1)).sum(2).unbind(1)
        variance = (softplus(self.raw_output_scale) + JITTER)[:, None] - explained + remaining
        return self.constant[:, None] + products[:, -1], variance.clamp_min(1e-8)

    def _predict(self, rows: Tensor) -> Prediction:
        mean, variance = self._moments(rows, self._factors() if self.training else self._inference_factors())
        logarithms = torch.addcmul(mean, self.draws, variance.sqrt()).log_softmax(1)
        sampled = logarithms.exp()
        probabilities = sampled.mean(0)
        predictive = entropy(probabilities, 0)
        aleatoric = (sampled * logarithms).sum((0, 1)) / -self.draws.shape[0]
        return Prediction(probabilities.T, predictive, aleatoric, (predictive - aleatoric).clamp_min(0))

    def _divergence(self) -> Tensor:
        """KL from the whitened prior, summed over the classes."""
        root = self.posterior_root.tril()
        log_determinant = root.diagonal(dim1=1, dim2=2).square().log().sum()
        squares = root.square().sum() + self.posterior_mean.square().sum()
        return (squares - self.posterior_mean.numel() - log_determinant) / 2

    def _loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        if not self._prepared:
            raise InputError(
                "DUE has no inducing points yet. Before training, call head.initialize(features, targets) "
                "with the encoder's features of the training set."
            )
        self._cached_for = None
        mean, variance = self._moments(rows, self._factors())
        noise = torch.randn(self.train_samples, *mean.shape, dtype=mean.dtype, device=mean.device)
        logits = mean + noise * variance.sqrt()
        # For logits with a third axis, CUDA has no deterministic form of cross_entropy's own mean.
        misfit = nn.functional.cross_entropy(logits, labels.expand(self.train_samples, -1), reduction="none")
        return misfit.mean() + self._divergence() / self.examples

    def _initialize(self, rows: Tensor, labels: Tensor, examples: int) -> None:
        from sklearn.cluster import MiniBatchKMeans

        count = len(self.inducing_points)
        sample = rows[torch.randperm(len(rows))[: max(INITIAL_SAMPLE, count)]].cpu().double()
        length = (float(torch.pdist(sample).mean()) if len(sample) > 1 else 0.0) or 1.0
        length *= self.initial_length
        if len(sample) > count:
            seed = int(torch.randint(2**31, ()))
            means = MiniBatchKMeans(count, batch_size=10 * count, n_init=3, random_state=seed)
            centres = torch.from_numpy(means.fit(sample.numpy()).cluster_centers_)
        else:
            repeated = sample[torch.arange(count) % len(sample)]
            centres = repeated + length / 100 * torch.randn(count, self.features)
        self.inducing_points.copy_(placed_like(centres, rows))
        self.raw_length_scale.fill_(_before_softplus(length))
        self.examples.fill_(examples)
        self._cached_for = None
        self._mark_prepared()

    def _start_ahead(self, rows: Tensor, labels: Tensor) -> None:
        """Start as the exact posterior of a regression on confident logits.

        From the prior it takes thousands of steps to get there, unless an encoder learns alongside.
        """
        count = len(self.inducing_points)
        members = nn.functional.one_hot(labels, self.classes).to(rows)
        present = members.any(0)
        means = (members.T @ rows)[present] / members.sum(0)[present, None]
        if len(means) <= count:  # k-means can leave a class with no point
            self.inducing_points[: len(means)] = means
        self.raw_output_scale.fill_(_before_softplus(START_SCALE))
        # All classes still have the same kernel, so the first stands for them.
        whitening = self._factors()[0, :count]
        squared_distances = torch.cdist(self.inducing_points, rows).square()
        basis = precise(whitening @ self._covariance(squared_distances, slice(1))[0])
        logits = (START_ODDS + math.log(self.classes)) * (precise(members) - 1 / self.classes)
        covariance = torch.linalg.inv(placed_like(torch.eye(count), basis) + basis @ basis.T / START_NOISE)
        self.posterior_mean.copy_(placed_like((covariance @ basis @ logits).T / START_NOISE, rows))
        self.posterior_root.copy_(placed_like(torch.linalg.cholesky(covariance), rows))
        self._cached_for = None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self._cached_for = None
        if not mode:
            self._inference_factors()
        return self

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self.train(self.training)  # renews the factors, which an export cannot compute
