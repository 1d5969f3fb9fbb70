"""A backbone, global average pooling and a linear map to the latent features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.nn.checks import check_at_least, check_choice
from dubio.nn.encoders.backbones import BACKBONES, Backbone, timm_backbone
from dubio.nn.encoders.decoders import MapDecoder, dense_decoder
from dubio.nn.encoders.latent import LatentMap
from dubio.nn.encoders.published import PooledFeatures, Published, is_beyond_timm
from dubio.nn.encoders.spectral import spectral_normalize

CONSTRAINTS = ("none", "residual", "bi-lipschitz")


class Encoder(nn.Module):
    """Maps inputs (N, *shape) to latent features (N, latent).

    Args:
        name: mlp, cnn, narrow-resnet18, wide-resnet-28-10, any timm model, such as resnet18.a1_in1k,
            a Hugging Face model, such as facebook/dinov2-small, or a folder that holds either kind.
        shape: Of one input: (channels, height, width), or anything for mlp.
        latent: The latent dimension.
        width: Of a built-in backbone's first stage.
        depth: Blocks (mlp), stages (cnn), or blocks in each stage (the ResNets).
        pretrained: Load a published model's weights.
        constraint: none drops every shortcut, residual keeps them, bi-lipschitz adds spectral normalisation.
        lipschitz: The bound on each layer's norm under bi-lipschitz.
        final_batch_norm: End with a batch norm.
        decoder: Add the decoder that `reconstruct` needs.
    """

    def __init__(
        self,
        name: str | Backbone,
        shape: Sequence[int],
        *,
        latent: int = 64,
        width: int | None = None,
        depth: int | None = None,
        pretrained: bool = False,
        constraint: str = "residual",
        lipschitz: float = 4.0,
        final_batch_norm: bool = False,
        decoder: bool = False,
    ) -> None:
        super().__init__()
        shape, residual = tuple(shape), constraint != "none"
        sizes = {key: value for key, value in (("width", width), ("depth", depth)) if value is not None}
        check_choice(CONSTRAINTS, constraint=constraint)
        check_at_least(1, latent=latent, **sizes)
        if name != "mlp" and len(shape) != 3:
            raise InputError(f"The encoder {name!r} needs a shape (channels, height, width), not {shape}.")
        if isinstance(name, str) and name in BACKBONES:
            if pretrained:
                raise InputError(
                    f"{name!r} has no pretrained weights. Name a timm model, such as resnet18.a1_in1k."
                )
            self.backbone = BACKBONES[name](shape, residual, **sizes)
        elif sizes or not residual:
            raise InputError(
                "The width, depth and shortcuts of a timm or Hugging Face model are fixed. "
                f"Leave out width, depth and the constraint 'none', or use one of: {', '.join(BACKBONES)}."
            )
        elif isinstance(name, Backbone):
            self.backbone = name
        elif is_beyond_timm(name):
            self.backbone = Published(name).backbone(shape, pretrained)
        else:
            self.backbone = timm_backbone(name, shape, pretrained)
        if decoder and isinstance(self.backbone[0], PooledFeatures):
            raise InputError(
                "This backbone gives no feature map to reconstruct from. Leave out the reconstruction."
            )
        self.latent_map = LatentMap(self.backbone.width, latent)
        self.decoder: nn.Module | None = None
        if constraint == "bi-lipschitz":
            spectral_normalize(self, torch.zeros(1, *shape), lipschitz=lipschitz)
        # Neither of these is bounded: the norm must be free to standardise, and the decoder to invert.
        self.latent_map.norm = nn.BatchNorm1d(latent) if final_batch_norm else None
        if decoder and name == "mlp":
            self.decoder = dense_decoder(latent, shape, residual, self.backbone.width, len(self.backbone) - 2)
        elif decoder:
            self.decoder = MapDecoder(self.backbone.width, shape)

    def _map_and_pooled(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        if inputs.ndim == 4 and not torch.compiler.is_compiling():  # convolutions are faster in this layout
            inputs = inputs.to(memory_format=torch.channels_last)
        features = self.backbone(inputs)
        return features, features.mean((2, 3)) if features.ndim == 4 else features

    def _pooled(self, inputs: Tensor) -> Tensor:
        """The backbone's features (N, width)."""
        return self._map_and_pooled(inputs)[1]

    def forward(self, inputs: Tensor) -> Tensor:
        return self.latent_map(self._pooled(inputs))

    def reconstruct(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The latent features, and the decoder's copy of the inputs, from one pass."""
        if self.decoder is None:
            raise InputError("This encoder cannot reconstruct. Make it with decoder=True.")
        features, pooled = self._map_and_pooled(inputs)
        latent = self.latent_map(pooled)
        return latent, self.decoder(features if features.ndim == 4 else latent)
