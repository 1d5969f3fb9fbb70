"""The last layer above a frozen backbone, which cannot shape its features for the head."""

import torch
from torch import Tensor, nn

from dubio.nn.encoders.latent import LatentMap
from dubio.nn.precision import placed_like

#: Directions found beyond those wanted, which makes the wanted ones accurate.
SPARE_DIRECTIONS = 16
#: Of each latent feature. NatPN's budget gives next to no evidence to features as wide as a standard normal.
DEVIATION = 0.5


class FittedMap(LatentMap):
    """Projects features (N, D) onto discriminant directions, and scales each row to one length.

    A random projection would lose most of what tells the classes apart. And an unfamiliar image excites the
    features of no class, so it lands amid all of them, where a density is high. On a sphere there is no such
    middle.

    The price is that nothing is far away on it, not even an image that was multiplied by 255.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, inputs: int, latent: int, norm: nn.BatchNorm1d | None) -> None:
        super().__init__(inputs, latent)
        self.norm = norm
        if norm is not None:
            nn.init.constant_(norm.weight, DEVIATION)
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.tensor(1.0))

    def _projected(self, features: Tensor) -> Tensor:
        latent = self.linear((features - self.centre) / self.spread)
        return nn.functional.normalize(latent, dim=-1) * (DEVIATION * self.linear.out_features**0.5)

    @torch.no_grad()
    def fit(self, features: Tensor, targets: Tensor) -> None:
        """Standardise by these features, so that one learning rate suits every backbone, and project them."""
        rows = features.cpu().double()
        centre = rows.mean(0)
        spread = float((rows - centre).square().mean().sqrt()) or 1.0
        self.centre.copy_(placed_like(centre, self.centre))
        self.spread.fill_(spread)
        weight = discriminants((rows - centre) / spread, targets.cpu(), self.linear.out_features)
        self._assign(placed_like(weight, self.centre), torch.zeros(len(weight)))


def discriminants(rows: Tensor, targets: Tensor, count: int) -> Tensor:
    """(count, D): the principal directions of centred rows, once the scatter within classes is whitened.

    Those between the classes come first. If the rows span fewer than `count`, the rest are zero.
    """
    members = nn.functional.one_hot(targets.unique(return_inverse=True)[1]).to(rows)
    means = members.T @ rows / members.sum(0)[:, None]
    residuals = rows - members @ means
    within = residuals.T @ residuals / len(rows)
    # Half is a multiple of the identity, since a few thousand images cannot settle so large a covariance.
    ridge = within.diagonal().mean().clamp_min(1e-4) * torch.eye(len(within))
    root = torch.linalg.cholesky((within + ridge) / 2)
    whitened = torch.linalg.solve_triangular(root, rows.T, upper=False).T
    _, lengths, axes = torch.svd_lowrank(whitened, min(count + SPARE_DIRECTIONS, *rows.shape), niter=4)
    axes = axes[:, lengths > 1e-6 * lengths[0]][:, :count]
    directions = torch.linalg.solve_triangular(root.T, axes, upper=True).T
    return nn.functional.pad(directions, (0, 0, 0, count - len(directions)))
