"""Spectral-normalised Neural Gaussian Process: a GP approximated by random Fourier features.

SNGP's authors weight a precision matrix for each class by p(1 − p). Here one unweighted matrix serves all
classes, since that needs only the features.
"""

import math

import torch
from torch import Tensor, nn

from dubio.maps.tensors import precise
from dubio.nn.checks import check_at_least, check_positive
from dubio.nn.heads.base import CHUNK, Head, Prediction, entropy
from dubio.nn.precision import placed_like


def orthogonal_frequencies(dimensions: int, count: int) -> Tensor:
    """(dimensions, count). Each column is standard normal, and those of one block are orthogonal."""
    blocks = [nn.init.orthogonal_(torch.empty(dimensions, dimensions)) for _ in range(0, count, dimensions)]
    return torch.cat(blocks, 1)[:, :count] * torch.randn(dimensions, count).norm(dim=0)


class SNGP(Head):
    """A linear classifier on random features, whose logits shrink where their posterior variance is large.

    `epistemic` is C / (C + Σ exp(logit)), in [0, 1]. It is None, and the logits are not shrunk, until
    `finalize` has gathered the precision matrix. There is no `aleatoric`.

    Args:
        projection: Size of the fixed random projection that comes before the layer norm.
        random_features: Number of random Fourier features.
        length_scale: Of the RBF kernel that they approximate, after the layer norm.
        mean_field: The logits are divided by √(1 + mean_field · variance).
    """

    _fits_on_features = True
    projection: Tensor
    frequencies: Tensor
    phases: Tensor
    whitening: Tensor

    def __init__(
        self,
        features: int,
        classes: int,
        *,
        projection: int = 128,
        random_features: int = 1024,
        length_scale: float = 4.0,
        mean_field: float = 25.0,
    ) -> None:
        super().__init__(features, classes)
        check_at_least(2, projection=projection, random_features=random_features)
        check_at_least(0, mean_field=mean_field)
        check_positive(length_scale=length_scale)
        self.mean_field = mean_field
        self.register_buffer("projection", torch.randn(features, projection) / math.sqrt(features))
        self.register_buffer(
            "frequencies", orthogonal_frequencies(projection, random_features) / length_scale
        )
        self.register_buffer("phases", 2 * math.pi * torch.rand(random_features))
        self.register_buffer("whitening", torch.eye(random_features))
        self.classifier = nn.Linear(random_features, classes)

    def _fourier_features(self, rows: Tensor) -> Tensor:
        projected = nn.functional.layer_norm(rows @ self.projection, self.projection.shape[1:])
        return torch.addmm(self.phases, projected, self.frequencies).cos() / 2

    def _predict(self, rows: Tensor) -> Prediction:
        fourier = self._fourier_features(rows)
        logits, epistemic = self.classifier(fourier), None
        if self._prepared:
            variance = (fourier @ self.whitening).square().sum(1, keepdim=True)
            logits = logits / (1 + self.mean_field * variance).sqrt()
            epistemic = (math.log(self.classes) - logits.logsumexp(1)).sigmoid()
        probabilities = logits.softmax(1)
        return Prediction(probabilities, entropy(probabilities), None, epistemic)

    def _loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.classifier(self._fourier_features(rows)), labels)

    def _finalize(self, rows: Tensor, labels: Tensor) -> None:
        identity = precise(torch.eye(len(self.phases), device=rows.device))
        precision = identity.clone()
        for chunk in rows.split(CHUNK):
            fourier = precise(self._fourier_features(chunk))
            precision += fourier.T @ fourier
        factor = torch.linalg.cholesky(precision)
        inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
        self.whitening.copy_(placed_like(inverse.T, self.whitening))
        self._mark_prepared()
