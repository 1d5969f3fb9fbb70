"""Normalising flows. Each maps rows (N, H) to their log-density (N,)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from dubio.extras import require

BINS, BOUND, SMALLEST = 8, 3.0, 1e-3


def normal_log_density(points: Tensor) -> Tensor:
    return -(points.square().sum(1) + points.shape[1] * math.log(2 * math.pi)) / 2


def _log_add_exp(first: Tensor, second: Tensor) -> Tensor:
    """As `torch.logaddexp`, whose form in ONNX underflows."""
    return torch.maximum(first, second) + softplus(-(first - second).abs())


def _knots_below(knots: Tensor, values: Tensor) -> Tensor:
    return (knots < values[..., None]).sum(-1)


class Radial(nn.Module):
    """Stretches or shrinks space around one point. Like every layer, returns (output, log-determinant)."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        limit = 1 / math.sqrt(dimensions)
        self.centre = nn.Parameter(torch.empty(dimensions).uniform_(-limit, limit))
        self.raw = nn.Parameter(torch.empty(2).uniform_(-limit, limit))

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        reach, total = softplus(self.raw).unbind()
        offset = points - self.centre
        closeness = 1 / (reach + torch.linalg.vector_norm(offset, dim=1))
        stretch = (total - reach) * closeness
        log_determinant = (points.shape[1] - 1) * stretch.log1p() + (reach * stretch * closeness).log1p()
        return points + stretch[:, None] * offset, log_determinant


class PermutedLU(nn.Module):
    """A fixed permutation, then an affine map L·U·z + b that starts as the identity."""

    order: Tensor

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("order", torch.randperm(dimensions))
        self.triangles = nn.Parameter(torch.zeros(dimensions, dimensions))
        self.raw_diagonal = nn.Parameter(torch.full((dimensions,), math.log(math.expm1(1 - SMALLEST))))
        self.bias = nn.Parameter(torch.zeros(dimensions))

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        diagonal = softplus(self.raw_diagonal) + SMALLEST
        identity = torch.eye(diagonal.shape[0], dtype=diagonal.dtype, device=diagonal.device)
        upper = self.triangles.triu(1) + diagonal * identity  # the TorchScript exporter lacks `diag`
        weight = upper + self.triangles.tril(-1) @ upper
        return nn.functional.linear(points[:, self.order], weight, self.bias), diagonal.log().sum()


class Spline(nn.Module):
    """An autoregressive rational-quadratic spline on [−3, 3], the identity outside and at the start."""

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        zuko = require("zuko", extra="torch", purpose="A spline flow")
        self.transform = zuko.transforms.MonotonicRQSTransform
        # The network reads a constant before the coordinates, so that it exists in one dimension too.
        reads = torch.ones(dimensions, dimensions, dtype=torch.bool).tril()
        self.network = zuko.nn.MaskedMLP(
            reads.repeat_interleave(3 * BINS - 1, 0), hidden_features=(width, width), residual=True
        )
        for layer in self.network.modules():
            if isinstance(layer, zuko.nn.MaskedLinear):
                layer.mask = layer.mask.clone()  # safetensors refuses masks that share memory
        for parameter in self.network[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        earlier = nn.functional.pad(points[:, :-1], (1, 0))
        knots = self.network(earlier).unflatten(1, (points.shape[1], 3 * BINS - 1))
        spline = self.transform(*knots.split([BINS, BINS, BINS - 1], 2), bound=BOUND, slope=SMALLEST)
        spline.searchsorted = _knots_below  # zuko 1.3 calls torch.searchsorted, which ONNX lacks
        output, log_slopes = spline.call_and_ladj(points)
        return output, log_slopes.sum(1)


class ResampledNormal(nn.Module):
    """A standard normal thinned by a learned acceptance probability, with at most 100 tries."""

    TRIES, MOMENTUM = 100, 0.1
    acceptance_rate: Tensor

    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.dimensions = dimensions
        self.acceptance = nn.Sequential(
            nn.Linear(dimensions, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )
        self.register_buffer("acceptance_rate", torch.tensor(0.5))
        self.estimate_rate(batches=1)

    @torch.no_grad()
    def estimate_rate(self, batches: int = 128) -> None:
        """Replace the running estimate of the normaliser by one from many seeded draws."""
        generator = torch.Generator().manual_seed(0)
        draws = (torch.randn(1024, self.dimensions, generator=generator) for _ in range(batches))
        rates = [self.acceptance(batch.to(self.acceptance_rate)).sigmoid().mean() for batch in draws]
        self.acceptance_rate.copy_(torch.stack(rates).mean())

    def forward(self, points: Tensor) -> Tensor:
        rate = self.acceptance_rate
        if self.training and len(points):
            batch_rate = self.acceptance(torch.randn_like(points)).sigmoid().mean()
            rate.lerp_(batch_rate.detach(), self.MOMENTUM)
            rate = rate + (batch_rate - batch_rate.detach())  # the running value, with the batch's gradient
        rate = rate.clamp(1e-6, 1 - 1e-6)
        log_exhausted = (self.TRIES - 1) * (-rate).log1p()
        # ONNX has no exact expm1 or logsigmoid, so the series is summed, and softplus gives the logarithm.
        tries = ((1 - rate) ** torch.arange(self.TRIES - 1, dtype=rate.dtype, device=rate.device)).sum()
        log_accepted = tries.log() - softplus(-self.acceptance(points)[:, 0])
        return normal_log_density(points) + _log_add_exp(log_accepted, log_exhausted)


class ClassMixture(nn.Module):
    """An equal mixture of round Gaussians of one fixed width, whose means start at the classes'.

    It has few enough parameters to be learned from a handful of examples a class.
    """

    log_deviation: Tensor

    def __init__(self, dimensions: int, classes: int) -> None:
        super().__init__()
        self.means = nn.Parameter(torch.randn(classes, dimensions))
        self.register_buffer("log_deviation", torch.zeros(()))

    @torch.no_grad()
    def start_at(self, means: Tensor, variance: Tensor) -> None:
        self.means.copy_(means)
        self.log_deviation.copy_(variance.clamp_min(SMALLEST).log() / 2)

    def forward(self, points: Tensor) -> Tensor:
        classes, dimensions = self.means.shape
        points, means = points / self.log_deviation.exp(), self.means / self.log_deviation.exp()
        # Each component's log-density, less that of the standard normal.
        shifts = points @ means.T - means.square().sum(1) / 2
        log_volume = dimensions * self.log_deviation + math.log(classes)
        return normal_log_density(points) + shifts.logsumexp(1) - log_volume


class Flow(nn.Module):
    """Layers that lead from the features to a base density: the standard normal unless one is given."""

    def __init__(self, layers: Sequence[nn.Module], base: nn.Module | None = None) -> None:
        super().__init__()
        self.layers, self.base = nn.ModuleList(layers), base

    def forward(self, points: Tensor) -> Tensor:
        total = torch.zeros_like(points[:, 0])
        for layer in self.layers:
            points, log_determinant = layer(points)
            total = total + log_determinant
        return total + (normal_log_density(points) if self.base is None else self.base(points))


def radial_flow(dimensions: int, layers: int, base: nn.Module | None = None) -> Flow:
    return Flow([Radial(dimensions) for _ in range(layers)], base)


def spline_flow(dimensions: int, layers: int, width: int, base: nn.Module | None = None) -> Flow:
    steps = [step for _ in range(layers) for step in (PermutedLU(dimensions), Spline(dimensions, width))]
    return Flow(steps, base or ResampledNormal(dimensions, 2 * width))
