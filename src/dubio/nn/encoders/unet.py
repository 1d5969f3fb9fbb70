"""A U-Net in two or three dimensions, whose way down is its own or a timm model.

It is hand-written because one network must take images and volumes of any size, and name every level.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.evidence.encoder_files import cause_of
from dubio.nn.encoders.backbones import trained_side
from dubio.nn.modes import is_traced
from dubio.out_of_memory import is_out_of_memory

SUITABLE = "resnet18, tf_efficientnetv2_s or convnext_tiny"


class Conv3d(nn.Conv3d):
    """For one small volume, PyTorch passes over oneDNN for a CPU kernel that is several times slower."""

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        plain = input.is_cpu and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        traced = torch.is_grad_enabled() or torch.compiler.is_compiling()
        if traced or not plain or len(input) > 1 or not torch.backends.mkldnn.is_available():
            return super()._conv_forward(input, weight, bias)
        return torch.mkldnn_convolution(input, weight, bias, self.padding, self.stride, self.dilation, 1)  # type: ignore[arg-type]


CONVOLUTIONS = {2: nn.Conv2d, 3: Conv3d}
NORMS = {2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
DROPOUTS = {2: nn.Dropout2d, 3: nn.Dropout3d}


class DoubleConvolution(nn.Module):
    """Two convolutions, each with batch norm, and optionally a shortcut around them."""

    def __init__(
        self, inputs: int, outputs: int, dimensions: int, *, stride: int = 1, residual: bool
    ) -> None:
        super().__init__()
        convolution, norm = CONVOLUTIONS[dimensions], NORMS[dimensions]
        self.body = nn.Sequential(
            convolution(inputs, outputs, 3, stride, 1, bias=False),
            norm(outputs),
            nn.LeakyReLU(inplace=True),
            convolution(outputs, outputs, 3, 1, 1, bias=False),
            norm(outputs),
        )
        self.shortcut = convolution(inputs, outputs, 1, bias=False) if residual else None
        # Not a stride of the shortcut's own: with few channels, oneDNN's backward pass for that crashes.
        self.kept = (slice(None),) * 2 + (slice(None, None, stride),) * dimensions

    def forward(self, features: Tensor) -> Tensor:
        result = self.body(features)
        return F.leaky_relu(result if self.shortcut is None else result + self.shortcut(features[self.kept]))


class UNet(nn.Module):
    """Images (N, channels, *spatial) of any size to the features of every level, by name.

    Level k has stride 2^k. `down0`, `down1`, ... lead down, and ..., `up1`, `up0` lead back. `widths` has
    one entry a level. A timm `backbone` supplies the levels on the way down that it has.
    """

    def __init__(
        self,
        channels: int,
        dimensions: int,
        widths: Sequence[int],
        *,
        dropout: float = 0.0,
        residual: bool = True,
        backbone: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = DROPOUTS[dimensions](dropout)
        borrowed = _levels(backbone) if backbone is not None else {}
        own = widths[: min(borrowed)] if borrowed else widths
        self.down = nn.ModuleList(
            DoubleConvolution(inputs, outputs, dimensions, stride=2 if level else 1, residual=residual)
            for level, (inputs, outputs) in enumerate(pairwise([channels, *own]))
        )
        self.borrowed = list(borrowed.values())
        skips = [*own, *self.borrowed]
        self.widths = {f"down{level}": width for level, width in enumerate(skips)}
        self.narrow, self.up = nn.ModuleList(), nn.ModuleList()
        below = skips[-1]
        for level in reversed(range(len(skips) - 1)):
            width = widths[min(level, len(widths) - 1)]
            self.narrow.append(CONVOLUTIONS[dimensions](below, width, 1, bias=False))
            self.up.append(DoubleConvolution(skips[level] + width, width, dimensions, residual=residual))
            below = self.widths[f"up{level}"] = width

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        skips, features = [], images
        for level, block in enumerate(self.down):
            features = self._drop(block(features), level)
            skips.append(features)
        if self.backbone is not None:
            skips += self._backbone_levels(self.backbone, images)
        levels = {f"down{level}": found for level, found in enumerate(skips)}
        features = skips.pop()
        for narrow, block in zip(self.narrow, self.up, strict=True):
            skip = skips.pop()
            features = F.interpolate(narrow(features), scale_factor=2.0)[:, :, *map(slice, skip.shape[2:])]
            features = self._drop(block(torch.cat([skip, features], 1)), len(skips))
            levels[f"up{len(skips)}"] = features
        return levels

    def _backbone_levels(self, backbone: nn.Module, images: Tensor) -> list[Tensor]:
        """Backbones round odd sizes each their own way, or refuse them, so they get a padded image."""
        first, (height, width) = len(self.down), images.shape[2:]
        stride = 2 ** (first + len(self.borrowed) - 1)
        found = _stages(backbone, F.pad(images, (0, -width % stride, 0, -height % stride)))
        levels = []
        for level, features in enumerate(found, first):
            rows, columns = math.ceil(height / 2**level), math.ceil(width / 2**level)
            if not is_traced() and (features.shape[2] < rows or features.shape[3] < columns):
                raise InputError(
                    "This encoder cuts a margin off its feature maps, so they do not cover the image. "
                    f"Choose one that pads, such as {SUITABLE}."
                )
            levels.append(self._drop(features[..., :rows, :columns], level))
        return levels

    def _drop(self, features: Tensor, level: int) -> Tensor:
        """The full-resolution level has too few channels to spare any."""
        return self.dropout(features) if level else features


def _stages(backbone: nn.Module, images: Tensor) -> list[Tensor]:
    """The features of each stage, channels first. Only a run tells what a model takes."""
    try:
        found = backbone(images)
    except (RuntimeError, AssertionError, IndexError) as error:
        if is_out_of_memory(error):
            raise
        side = trained_side(backbone)
        raise InputError(
            f"This encoder cannot take images of shape {tuple(images.shape[1:])} ({cause_of(error)}). It "
            f"was made for {side}×{side}. Choose one that takes any size, such as {SUITABLE}."
        ) from error
    if str(getattr(backbone, "output_fmt", "")).endswith("NHWC"):
        found = [features.movedim(-1, 1) for features in found]
    return found


def _levels(backbone: nn.Module) -> dict[int, int]:
    """The number of channels at each level of a timm feature extractor."""
    info = backbone.feature_info
    strides, channels = info.reduction(), info.channels()  # type: ignore[operator, union-attr]
    first = strides[0].bit_length() - 1
    if first < 1 or strides != [2**level for level in range(first, first + len(strides))]:
        raise InputError(
            f"This encoder has features at strides {strides}, and a U-Net needs strides that double from 2 "
            f"or 4 on. Choose a model with stages, such as {SUITABLE}."
        )
    return dict(enumerate(channels, first))
