"""Stationary kernels of unit height, as functions of r² = (distance / length scale)²."""

from collections.abc import Callable

from torch import Tensor


def _root(squared: Tensor) -> Tensor:
    return squared.clamp_min(1e-30).sqrt()  # the slope of √ is infinite at 0, as between duplicate points


def _rbf(squared: Tensor, mixture: Tensor) -> Tensor:
    return (squared * -0.5).exp()


def _matern12(squared: Tensor, mixture: Tensor) -> Tensor:
    return (-_root(squared)).exp()


def _matern32(squared: Tensor, mixture: Tensor) -> Tensor:
    scaled = _root(3 * squared)
    return (1 + scaled) * (-scaled).exp()


def _matern52(squared: Tensor, mixture: Tensor) -> Tensor:
    scaled = _root(5 * squared)
    return (1 + scaled + scaled.square() / 3) * (-scaled).exp()


def _rational_quadratic(squared: Tensor, mixture: Tensor) -> Tensor:
    return (-mixture * (squared / (2 * mixture)).log1p()).exp()


#: Only the rational quadratic uses the second argument.
KERNELS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "rbf": _rbf,
    "matern12": _matern12,
    "matern32": _matern32,
    "matern52": _matern52,
    "rq": _rational_quadratic,
}
