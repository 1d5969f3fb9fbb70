"""Deep Deterministic Uncertainty: a Gaussian for each class, fitted after training."""

import math

import torch
from torch import Tensor

from dubio.maps.tensors import precise
from dubio.nn.heads.base import Prediction
from dubio.nn.heads.softmax import Softmax
from dubio.nn.precision import placed_like


def cholesky_with_jitter(matrix: Tensor, jitter: float) -> Tensor:
    """The lower factor of matrix + jitter·I, raising the jitter tenfold until there is one."""
    identity = torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)
    for attempt in range(12):
        factor, failed = torch.linalg.cholesky_ex(matrix + jitter * 10**attempt * identity)
        if not failed:
            break
    return factor


class DDU(Softmax):
    """A linear classifier beside a Gaussian mixture of the features.

    `aleatoric` is the softmax entropy. `epistemic` is −log Σ_c Normal(z; μ_c, Σ_c), and is None until
    `finalize` has fitted the Gaussians.
    """

    _fits_on_features = True
    means: Tensor
    whitening: Tensor
    log_normalizers: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes)
        self.register_buffer("means", torch.zeros(classes, features))
        self.register_buffer("whitening", torch.zeros(classes, features, features))
        self.register_buffer("log_normalizers", torch.zeros(classes))

    def _predict(self, rows: Tensor) -> Prediction:
        probabilities, predictive, *_ = super()._predict(rows)
        if not self._prepared:
            return Prediction(probabilities, predictive, predictive)
        distances = ((rows - self.means[:, None]) @ self.whitening).square().sum(2)
        log_densities = self.log_normalizers[:, None] - distances / 2
        return Prediction(probabilities, predictive, predictive, -log_densities.logsumexp(0))

    def _finalize(self, rows: Tensor, labels: Tensor) -> None:
        # Relative to the features' scale, so that rescaling them changes no ranking.
        jitter = 1e-6 * (float(rows.var(0, correction=0).mean()) or 1.0)
        self.log_normalizers.fill_(-math.inf)  # a class with no example explains nothing
        for label in labels.unique().tolist():
            members = precise(rows[labels == label])
            centred = members - members.mean(0)
            factor = cholesky_with_jitter(centred.T @ centred / max(len(members) - 1, 1), jitter)
            self.means[label] = placed_like(members.mean(0), rows)
            self.whitening[label] = placed_like(torch.linalg.inv(factor).T, rows)
            log_volume = float(factor.diagonal().log().sum())
            self.log_normalizers[label] = -log_volume - self.features / 2 * math.log(2 * math.pi)
        self._mark_prepared()
