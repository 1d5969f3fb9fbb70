"""Runs code on an accelerator: the one that DUBIO_TEST_DEVICE names, or else a pretended one.

`make gpu-check` sets the variable. A pretended accelerator computes on the CPU, but its tensors say that they
are on the device, and what torch would refuse there is refused.
"""

import os
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

REAL = os.environ.get("DUBIO_TEST_DEVICE")
#: The devices that a test should be run on.
DEVICES = (REAL,) if REAL else ("cuda", "mps")
TO_THE_HOST = ("cpu", "numpy", "tolist", "item", "__array__", "__bool__", "__float__")

needs_float64 = pytest.mark.skipif(REAL == "mps", reason="without float64, maps are scored on the host")


@contextmanager
def accelerator(device=DEVICES[0]):
    """Yields the device. dubio chooses it by itself too, and deterministic algorithms are asked for."""
    torch = pytest.importorskip("torch")
    with ExitStack() as stack:
        if REAL:
            stack.callback(torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled())
            torch.use_deterministic_algorithms(True)
            stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        else:
            from tests.pretended import pretending

            stack.enter_context(pretending(torch.device(device)))
            _replace_everywhere(stack, "make_fabric", lambda *_, **__: _fabric_on(device))
        _replace_everywhere(stack, "best_device", lambda: torch.device(device))
        stack.enter_context(mock.patch("dubio.maps.devices.HOST_DEVICES", () if REAL == "cpu" else ("cpu",)))
        yield torch.device(device)


def _replace_everywhere(stack, name, stand_in):
    for module in [module for key, module in sys.modules.items() if key.startswith("dubio.")]:
        if name in vars(module):
            stack.enter_context(mock.patch.object(module, name, stand_in))


def _fabric_on(device):
    from lightning_fabric import Fabric
    from lightning_fabric.strategies import SingleDeviceStrategy

    return Fabric(accelerator="cpu", strategy=SingleDeviceStrategy(device))


def placed(prediction, device):
    """A prediction on that device, with its samples' masks."""
    moved = prediction._replace(**{k: v.to(device) for k, v in prediction._asdict().items() if v is not None})
    if hasattr(moved, "masks"):
        moved.masks = [mask.to(device) for mask in moved.masks]
    return moved


@contextmanager
def copies_to_the_host():
    """Yields the number of values in each."""
    torch = pytest.importorskip("torch")
    copies = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func.__name__ in TO_THE_HOST and args[0].device.type == DEVICES[0]:
                copies.append(args[0].numel())
            return func(*args, **(kwargs or {}))

    with Watch():
        yield copies
