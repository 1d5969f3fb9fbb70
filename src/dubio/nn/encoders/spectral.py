"""Soft spectral normalisation: W ← W / max(1, σ/c), where σ is the norm of the layer as an operator."""

from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.conv import _ConvNd
from torch.nn.utils import parametrize

from dubio.nn.checks import check_positive
from dubio.nn.modes import evaluating

AnyModule = TypeVar("AnyModule", bound=nn.Module)

#: By the number of spatial axes. A convolution's norm barely grows beyond this side, and its cost does.
LARGEST_SIDE = {1: 256, 2: 32, 3: 16}


class MatrixBound(nn.Module):
    """Bounds a weight matrix. One power iteration runs in each training pass, and none at evaluation."""

    vector: Tensor

    def __init__(self, lipschitz: float, weight: Tensor, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.lipschitz = lipschitz
        start = torch.randn(shape)
        self.register_buffer("vector", (start / start.norm()).to(weight))

    def operator(self, weight: Tensor, vector: Tensor) -> Tensor:
        return weight.flatten(1) @ vector

    def adjoint(self, weight: Tensor, image: Tensor) -> Tensor:
        return image @ weight.flatten(1)

    @torch.no_grad()
    def iterate(self, weight: Tensor) -> None:
        following = self.adjoint(weight, self.operator(weight, self.vector))
        length = following.norm()
        # A layer that starts at zero must keep a vector to iterate on later.
        self.vector.copy_(torch.where(length > 0, following / length, self.vector))

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            if self.training:
                self.iterate(weight)
            norm = self.operator(weight, self.vector.clone()).norm()
        return weight / (norm / self.lipschitz).clamp_min(1)


class ConvolutionBound(MatrixBound):
    """Bounds the convolution itself, whose norm can be several times its reshaped kernel's."""

    def __init__(self, lipschitz: float, layer: _ConvNd, size: tuple[int, ...]) -> None:
        reach = [gap * (side - 1) + 1 for gap, side in zip(layer.dilation, layer.kernel_size, strict=True)]
        padding: Any = layer.padding
        if isinstance(padding, str):
            padding = [span // 2 if padding == "same" else 0 for span in reach]
        sides = [
            max(min(side, max(LARGEST_SIDE[len(size)], 4 * span)), span - 2 * pad)
            for side, span, pad in zip(size, reach, padding, strict=True)
        ]
        super().__init__(lipschitz, layer.weight, (1, layer.weight.shape[1] * layer.groups, *sides))
        self.geometry, self.groups = (layer.stride, padding, layer.dilation), layer.groups
        #: The input's last rows, which a stride skips and the adjoint must give back.
        self.skipped = [
            (side + 2 * pad - span) % stride
            for side, pad, span, stride in zip(sides, padding, reach, layer.stride, strict=True)
        ]

    def operator(self, weight: Tensor, vector: Tensor) -> Tensor:
        return torch.convolution(
            vector, weight, None, *self.geometry, False, [0] * len(self.skipped), self.groups
        )

    def adjoint(self, weight: Tensor, image: Tensor) -> Tensor:
        return torch.convolution(image, weight, None, *self.geometry, True, self.skipped, self.groups)


class BatchNormBound(nn.Module):
    """Bounds the largest gain, |γ| / √(running variance + ε)."""

    def __init__(self, lipschitz: float, layer: _BatchNorm) -> None:
        super().__init__()
        self.lipschitz = lipschitz
        self.owner = [layer]  # in a list, or the layer would become its own descendant

    def forward(self, weight: Tensor) -> Tensor:
        layer = self.owner[0]
        assert layer.running_var is not None
        norm = (weight.abs() * (layer.running_var + layer.eps).rsqrt()).max()
        return weight / (norm / self.lipschitz).clamp_min(1)


def _convolved_sizes(module: nn.Module, example: Tensor) -> dict[nn.Module, tuple[int, ...]]:
    """What each convolution reads. A transposed one has the norm of the convolution that reads its output."""
    sizes: dict[nn.Module, tuple[int, ...]] = {}

    def record(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        sizes[layer] = tuple((output if layer.transposed else inputs[0]).shape[2:])

    with evaluating(module), torch.no_grad(), ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, _ConvNd):
                hooks.enter_context(layer.register_forward_hook(record))
        module(example)
    return sizes


def converge(module: nn.Module, iterations: int = 20) -> None:
    """Bring every estimate of a norm up to date with weights that were just drawn or loaded."""
    for chain in module.modules():
        if isinstance(chain, parametrize.ParametrizationList) and isinstance(chain[-1], MatrixBound):
            for _ in range(iterations):
                chain[-1].iterate(chain.original)


def spectral_normalize(module: AnyModule, example: Tensor, *, lipschitz: float = 4.0) -> AnyModule:
    """Bound the norm of every linear, convolution and batch-norm layer by `lipschitz`, in place.

    `example` is one input batch, which gives each convolution its size. Other sizes still run afterwards.
    With residual connections this is the bi-Lipschitz constraint. Call it before making an optimiser.

    Attention and layer norms are not bounded as a whole.
    """
    check_positive(lipschitz=lipschitz)
    sizes = _convolved_sizes(module, example)
    for layer in list(module.modules()):
        bound: nn.Module
        if parametrize.is_parametrized(layer, "weight"):
            continue
        if isinstance(layer, _BatchNorm) and layer.affine and layer.track_running_stats:
            bound, layer.momentum = BatchNormBound(lipschitz, layer), 0.01
        elif isinstance(layer, _ConvNd) and (max(layer.kernel_size) > 1 or layer.groups > 1):
            bound = ConvolutionBound(lipschitz, layer, sizes.get(layer, (256,) * len(layer.kernel_size)))
        elif isinstance(layer, nn.Linear | _ConvNd):
            bound = MatrixBound(lipschitz, layer.weight, (layer.weight[0].numel(),))
        else:
            continue
        parametrize.register_parametrization(layer, "weight", bound)
    converge(module)
    return module
