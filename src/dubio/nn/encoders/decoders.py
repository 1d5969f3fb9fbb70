"""Decoders for the reconstruction constraint. Their output is linear, since normalised inputs go below 0."""

import math

from torch import Tensor, nn

from dubio.nn.encoders.backbones import Block, dense_layers


def dense_decoder(latent: int, shape: tuple[int, ...], residual: bool, width: int, depth: int) -> nn.Module:
    """The MLP's mirror image, which reads the latent features."""
    layers = dense_layers(latent, residual, width, depth)
    return nn.Sequential(*layers, nn.Linear(width, math.prod(shape)), nn.Unflatten(1, shape))


def _transposed(inputs: int, outputs: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, 3, padding=1)


def _block(inputs: int, outputs: int, last: bool) -> Block:
    branch = nn.Sequential(
        _transposed(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU(), _transposed(outputs, outputs)
    )
    if not last:
        branch.append(nn.BatchNorm2d(outputs))
    return Block(branch, nn.Conv2d(inputs, outputs, 1), nn.Identity() if last else nn.ReLU())


class MapDecoder(nn.Module):
    """Four residual blocks that read the feature map before pooling, and end at the images' size."""

    def __init__(self, width: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        inner_widths = [max(min(width, 256) // share, 4) for share in (2, 4, 8)]
        widths = [width, *inner_widths, shape[0]]
        self.blocks = nn.ModuleList(_block(widths[i], widths[i + 1], last=i == 3) for i in range(4))
        self.sizes = [[math.ceil(side / share) for side in shape[1:]] for share in (8, 4, 2, 1)]

    def forward(self, features: Tensor) -> Tensor:
        for block, size in zip(self.blocks, self.sizes, strict=True):
            features = block(nn.functional.interpolate(features, size))
        return features
