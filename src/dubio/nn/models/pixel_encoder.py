"""A segmenter's encoder: a U-Net with its own classifier, and the latent features that a head reads."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.nn.encoders.backbones import timm_model
from dubio.nn.encoders.latent import LatentMap
from dubio.nn.encoders.spectral import spectral_normalize
from dubio.nn.encoders.unet import CONVOLUTIONS, UNet
from dubio.nn.grids import end_margins, resampled
from dubio.nn.recipes.sections import Recipe
from dubio.validation import suggestion

WIDTH, DEPTH, WIDEST = 16, 4, 320
#: A timm model's strides reach 32.
TIMM_DEPTH = 6
LAYOUTS = {2: torch.channels_last, 3: torch.channels_last_3d}


class PixelEncoder(nn.Module):
    """Standardised images to logits at full resolution, and features at the head's stride."""

    def __init__(
        self, recipe: Recipe, channels: int, dimensions: int, classes: int, *, download: bool
    ) -> None:
        super().__init__()
        assert recipe.segmentation is not None
        settings, encoder = recipe.segmentation, recipe.encoder
        self.layers, self.stride = settings.layers, settings.stride
        levels = (encoder.depth or DEPTH) if encoder.name == "unet" else TIMM_DEPTH
        self.unet = UNet(
            channels,
            dimensions,
            [min((encoder.width or WIDTH) * 2**level, WIDEST) for level in range(levels)],
            dropout=settings.dropout,
            residual=encoder.constraint != "none",
            backbone=_backbone(recipe, channels, dimensions, download),
        )
        for layer in ("up0", *self.layers):
            if layer not in self.unet.widths:
                raise InputError(
                    f"This U-Net has no layer {layer!r}. Raise encoder.depth, or change segmentation.layers. "
                    + suggestion(layer, self.unet.widths)
                )
        self.unet.to(memory_format=LAYOUTS[dimensions])  # type: ignore[call-overload]
        self.classifier = CONVOLUTIONS[dimensions](self.unet.widths["up0"], classes, 1)
        inputs = sum(self.unet.widths[layer] for layer in self.layers)
        self.latent = min(encoder.latent, inputs)  # any more would leave the features without a density
        self.latent_map = LatentMap(inputs, self.latent)
        nn.init.orthogonal_(self.latent_map.linear.weight)  # a frozen map then squashes no direction
        if encoder.constraint == "bi-lipschitz":
            example = torch.zeros(1, channels, *settings.patch_sides(dimensions))
            spectral_normalize(self.unet, example, lipschitz=recipe.lipschitz)
            spectral_normalize(self.latent_map, torch.zeros(1, inputs), lipschitz=recipe.lipschitz)
        self.latent_map.norm = nn.BatchNorm1d(self.latent) if recipe.final_batch_norm else None
        # The decoder reads the latent features, since skip connections would make any other input trivial.
        self.decoder: nn.Module | None = None
        if encoder.reconstruction:
            cell = channels * self.stride**dimensions
            self.decoder = nn.Sequential(nn.Linear(self.latent, 64), nn.ReLU(), nn.Linear(64, cell))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        levels = self.unet(images)
        grid = tuple(math.ceil(length / self.stride) for length in images.shape[2:])
        features = torch.cat([resampled(levels[layer], grid) for layer in self.layers], 1)
        # A softmax over few classes is several times as fast with the classes not last in memory.
        return self.classifier(levels["up0"]).float().contiguous(), features

    def cells(self, images: Tensor) -> Tensor:
        """One row for each position of the features, holding the pixels that it stands for."""
        gaps_to_whole_cells = [-length % self.stride for length in images.shape[2:]]
        cells = F.pad(images, end_margins(gaps_to_whole_cells)).movedim(1, -1)
        for axis in range(1, images.ndim - 1):
            cells = cells.unfold(axis, self.stride, self.stride)
        return cells.flatten(images.ndim - 1).flatten(0, -2)


def _backbone(recipe: Recipe, channels: int, dimensions: int, download: bool) -> nn.Module | None:
    """The timm model that the recipe names, or None for the U-Net's own way down."""
    encoder = recipe.encoder
    if encoder.name == "unet":
        if encoder.pretrained:
            raise InputError("'unet' has no pretrained weights. Name a timm model, such as resnet18.a1_in1k.")
        return None
    if dimensions != 2:
        raise InputError(
            f'The timm model {encoder.name!r} is 2-D, and these are volumes. Set encoder.name = "unet".'
        )
    if encoder.depth is not None or encoder.constraint == "none":
        raise InputError(
            f"The depth and shortcuts of the timm model {encoder.name!r} are fixed. "
            "Leave out encoder.depth and the constraint 'none', or use 'unet'."
        )
    options = {"pretrained": encoder.pretrained and download, "in_chans": channels, "features_only": True}
    # Windowed attention is built for one image size unless it is told otherwise.
    return timm_model(encoder.name, ("unet",), {"strict_img_size": False}, **options)


def segmentation_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus the batch's soft Dice loss, which keeps small classes from being given up."""
    valid = (targets >= 0)[:, None]
    logarithms = logits.log_softmax(1)
    truth = torch.zeros_like(logits).scatter_(1, targets.clamp_min(0)[:, None], valid.to(logits.dtype))
    probabilities, axes = logarithms.exp() * valid, (0, *range(2, logits.ndim))
    dice = (2 * (probabilities * truth).sum(axes) + 1) / (probabilities.sum(axes) + truth.sum(axes) + 1)
    return -(logarithms * truth).sum() / valid.sum().clamp_min(1) + 1 - dice.mean()
