"""Tells tensors from arrays, without importing torch for those who never gave one."""

import sys
from typing import Any

import numpy as np

from dubio.errors import InputError

#: Tensors on these devices are viewed as arrays, since the Numba kernels are far faster there than PyTorch.
HOST_DEVICES: tuple[str, ...] = ("cpu",)


def is_tensor(values: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(values, torch.Tensor)


def has_float64(device: Any) -> bool:
    """Apple's GPUs lack it, and so do some of Intel's."""
    if device.type == "xpu":
        return sys.modules["torch"].xpu.get_device_properties(device).has_fp64
    return device.type != "mps"


def stays_on_device(values: Any) -> bool:
    """Whether the tensor back end takes this. It needs float64, since sums over a map drift in float32."""
    return is_tensor(values) and values.device.type not in HOST_DEVICES and has_float64(values.device)


def on_host(values: Any) -> Any:
    """A tensor as an array, which shares its memory if it is on the CPU. Anything else as it is."""
    if not is_tensor(values):
        if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
            raise InputError(
                "A masked array would be read without its mask. Fill it; to leave pixels out of scores or "
                "Dice, give them a label of their own and pass that as ignore=."
            )
        return values
    unknown_to_numpy = (
        values.is_floating_point() and values.itemsize < 4 and str(values.dtype) != "torch.float16"
    )
    return (values.float() if unknown_to_numpy else values).numpy(force=True)


def like(original: Any, result: Any) -> Any:
    """An array as a tensor, if it was made from one."""
    return sys.modules["torch"].as_tensor(result, device=original.device) if is_tensor(original) else result
