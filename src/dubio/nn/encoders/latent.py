"""An encoder's last layer."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from dubio.nn.encoders.spectral import converge
from dubio.nn.grids import channels_last, channels_second


class LatentMap(nn.Module):
    """A linear map (N, D, *spatial) -> (N, H, *spatial), then an optional batch norm.

    The trainer turns `normalizing` off while it pretrains, since the batch norm joins with the head.
    """

    def __init__(self, inputs: int, latent: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, latent)
        self.norm: nn.BatchNorm1d | None = None
        self.normalizing = True

    def forward(self, features: Tensor) -> Tensor:
        latent = self._projected(channels_last(features))
        if self.norm is not None and self.normalizing:
            latent = self.norm(latent.flatten(0, -2)).view_as(latent)
        return channels_second(latent)

    def _projected(self, features: Tensor) -> Tensor:
        return self.linear(features)

    @torch.no_grad()
    def reset(self) -> None:
        """Draw the linear map afresh."""
        fresh = nn.Linear(self.linear.in_features, self.linear.out_features)
        self._assign(fresh.weight, fresh.bias)

    @torch.no_grad()
    def shrink(self, latent: Tensor) -> None:
        """Given rows of its output, centre them, and scale them down to unit variance if they are wider."""
        scale = latent.var(0, correction=0).mean().sqrt().clamp_min(1)
        self._assign(self.linear.weight / scale, (self.linear.bias - latent.mean(0)) / scale)

    def _assign(self, weight: Tensor, bias: Tensor) -> None:
        self.linear.bias.copy_(bias)
        if parametrize.is_parametrized(self.linear):
            self.linear.get_parameter("parametrizations.weight.original").copy_(weight)
            converge(self.linear)
        else:
            self.linear.weight.copy_(weight)
