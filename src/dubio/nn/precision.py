"""Arithmetic as precise on a GPU as on the CPU."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor


def placed_like(values: Tensor, other: Tensor) -> Tensor:
    """With the other's device and type. Done in one call, that fails or gives zeros on Apple's GPUs."""
    if other.dtype == torch.float64:
        return values.to(other.device).double()
    return values.to(other.dtype).to(other.device)


def full_precision(values: Tensor) -> AbstractContextManager[Any]:
    """Without autocast on their device, and without the TF32 products that a program may have asked for."""
    device = values.device.type
    is_autocast = torch.is_autocast_enabled(device)
    no_autocast = torch.autocast(device, enabled=False) if is_autocast else nullcontext()
    if device != "cuda" or torch.compiler.is_compiling():
        return no_autocast
    return _without_tf32(no_autocast)


@contextmanager
def _without_tf32(inner: AbstractContextManager[Any]) -> Iterator[None]:
    turn, before, off = _tf32_switch()
    if before != off:
        turn(off)
    try:
        with inner:
            yield
    finally:
        if before != off:
            turn(before)


def _tf32_switch() -> tuple[Callable[[Any], None], object, object]:
    """Of torch's three switches, which must not be mixed, the one in use: its setter, state and off state."""
    matmul = torch.backends.cuda.matmul
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:  # which is how torch says that its newest switch was used
        return partial(setattr, matmul, "fp32_precision"), matmul.fp32_precision, "ieee"
    if precision == "medium":
        return torch.set_float32_matmul_precision, precision, "highest"
    return partial(setattr, matmul, "allow_tf32"), precision == "high", False
