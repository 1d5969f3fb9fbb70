"""Networks from images (N, C, H, W) to a feature map (N, `width`, h, w)."""

import difflib
import math
from collections.abc import Callable, Collection
from typing import Any

import torch
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.evidence.encoder_files import cause_of
from dubio.evidence.networks import timm_habits
from dubio.extras import require


class Backbone(nn.Sequential):
    def __init__(self, width: int, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.width = width
        #: The mean and deviation of each channel that pretrained weights expect, where they are known.
        self.normalization: tuple[list[float], list[float]] | None = None


class Block(nn.Module):
    """after(branch(x) + shortcut(x)). With no shortcut it is a plain stack of layers."""

    def __init__(self, branch: nn.Module, shortcut: nn.Module | None, after: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut, self.after = branch, shortcut, after

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.branch(inputs)
        return self.after(outputs if self.shortcut is None else outputs + self.shortcut(inputs))


def _convolution(inputs: int, outputs: int, stride: int = 1, side: int = 3) -> nn.Module:
    if side == 1 and stride > 1:  # oneDNN can crash on a strided 1×1 convolution with few channels
        return nn.Sequential(nn.AvgPool2d(1, stride), _convolution(inputs, outputs, side=1))
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)


def _conv_norm(inputs: int, outputs: int, stride: int = 1, side: int = 3) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, outputs, stride, side), nn.BatchNorm2d(outputs))


def dense_layers(inputs: int, residual: bool, width: int, depth: int) -> list[nn.Module]:
    blocks = (
        Block(nn.Linear(width, width), nn.Identity() if residual else None, nn.ReLU()) for _ in range(depth)
    )
    return [nn.Flatten(), nn.Linear(inputs, width), *blocks]


def mlp(shape: tuple[int, ...], residual: bool, width: int = 64, depth: int = 3) -> Backbone:
    """A linear layer, then `depth` blocks relu(x + linear(x)). It takes inputs of any shape."""
    return Backbone(width, *dense_layers(math.prod(shape), residual, width, depth))


def cnn(shape: tuple[int, ...], residual: bool, width: int = 16, depth: int = 3) -> Backbone:
    """A stem, then `depth` stages of a strided and a residual convolution. The width doubles twice."""
    layers: list[nn.Module] = [_conv_norm(shape[0], width), nn.ReLU(inplace=True)]
    for stage in range(depth):
        inputs, width = width, 2 * width if stage < 2 else width
        block = Block(_conv_norm(width, width), nn.Identity() if residual else None, nn.ReLU(inplace=True))
        layers += [_conv_norm(inputs, width, 2), nn.ReLU(inplace=True), block]
    return Backbone(width, *layers)


def narrow_resnet18(shape: tuple[int, ...], residual: bool, width: int = 32, depth: int = 2) -> Backbone:
    """ResNet18 for small images: a 3×3 stem, no pooling, and `depth` basic blocks in each of four stages."""
    layers: list[nn.Module] = [_conv_norm(shape[0], width), nn.ReLU(inplace=True)]
    for stage in range(4):
        for position in range(depth):
            stride = 2 if stage and not position else 1
            inputs, width = width, width * stride
            branch = nn.Sequential(
                _conv_norm(inputs, width, stride), nn.ReLU(inplace=True), _conv_norm(width, width)
            )
            shortcut = nn.Identity() if stride == 1 else _conv_norm(inputs, width, stride, side=1)
            layers.append(Block(branch, shortcut if residual else None, nn.ReLU(inplace=True)))
    return Backbone(width, *layers)


def wide_resnet(shape: tuple[int, ...], residual: bool, width: int = 160, depth: int = 4) -> Backbone:
    """WideResNet-28-10: three stages of `depth` pre-activation blocks."""
    layers: list[nn.Module] = [_convolution(shape[0], 16)]
    inputs = 16
    for stage in range(3):
        for position in range(depth):
            outputs, stride = width * 2**stage, 2 if stage and not position else 1
            activation = nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))
            branch = nn.Sequential(
                _conv_norm(inputs, outputs, stride), nn.ReLU(), _convolution(outputs, outputs)
            )
            shortcut: nn.Module = nn.Identity()
            if position:
                branch.insert(0, activation)
            else:  # a projecting shortcut reads the activation too
                layers.append(activation)
                shortcut = _convolution(inputs, outputs, stride, side=1)
            layers.append(Block(branch, shortcut if residual else None, nn.Identity()))
            inputs = outputs
    return Backbone(inputs, *layers, nn.BatchNorm2d(inputs), nn.ReLU(inplace=True))


BACKBONES: dict[str, Callable[..., Backbone]] = {
    "mlp": mlp,
    "cnn": cnn,
    "narrow-resnet18": narrow_resnet18,
    "wide-resnet-28-10": wide_resnet,
}


class TimmFeatures(nn.Module):
    """The last feature map of a timm model, channels first whether it convolves or attends."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        features = self.network.forward_features(images)  # type: ignore[operator]
        if not isinstance(features, Tensor):  # several branches, which only its own head can join
            return self.network.forward_head(features, pre_logits=True)[..., None, None]  # type: ignore[operator]
        if features.ndim == 3:  # tokens
            return features.transpose(1, 2)[..., None]
        return features.movedim(3, 1) if getattr(self.network, "output_fmt", "") == "NHWC" else features


def timm_model(name: str, built_in: Collection[str], sizing: dict[str, Any], **options: Any) -> nn.Module:
    """Make a timm model, with `sizing` if it takes that. A refusal offers the `built_in` names too."""
    timm = require("timm", extra="torch", purpose=f"The encoder {name!r}")
    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        near = difflib.get_close_matches(name, [*built_in, *timm.list_models()], n=1)
        guess = f"Did you mean {near[0]!r}? " if near else ""
        raise InputError(f"There is no encoder {name!r}. {guess}Give {', '.join(built_in)} or a timm model.")
    try:
        try:
            return timm.create_model(name, **sizing, **options)
        except TypeError:  # only models with a fixed input size take one
            return timm.create_model(name, **options)
    except Exception as error:  # the hub's client and timm raise many kinds
        remedy = "Check its name."
        if options["pretrained"]:
            remedy = "Check the name's tag and the connection to huggingface.co."
        raise InputError(f"timm cannot make the encoder {name!r} ({error}). {remedy}") from error


def trained_side(network: nn.Module) -> int:
    """Of the images that a timm model was made for."""
    return timm_habits(getattr(network, "pretrained_cfg", {})).size[0]


def timm_backbone(name: str, shape: tuple[int, ...], pretrained: bool) -> Backbone:
    options = {"pretrained": pretrained, "in_chans": shape[0], "num_classes": 0}
    network = timm_model(name, BACKBONES, {"img_size": shape[1:]}, **options)
    features = TimmFeatures(network).eval()
    try:
        with torch.no_grad():
            width = features(torch.zeros(1, *shape)).shape[1]
    except Exception as error:  # timm's models raise every kind on a size that they cannot take
        size = trained_side(network)
        raise InputError(
            f"The encoder {name!r} cannot take images of shape {shape} ({cause_of(error)}). "
            f"Resize them: it was made for {size} pixels a side (data.size = {size})."
        ) from error
    backbone = Backbone(width, features).train()
    trained_on = getattr(network, "pretrained_cfg", {})
    if pretrained and len(trained_on.get("mean", ())) == shape[0]:
        backbone.normalization = list(trained_on["mean"]), list(trained_on["std"])
    return backbone
