"""Makes CPU tensors take the path of a GPU's."""

from contextlib import contextmanager
from unittest import mock

import pytest


@contextmanager
def pretend_accelerator():
    """Yields the number of values in each copy to the host.

    New tensors default to the meta device, so one that is made without naming its device cannot be mixed
    with the input, as on a GPU.
    """
    torch = pytest.importorskip("torch")
    copies = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func.__name__ in ("cpu", "numpy", "tolist", "item", "__array__", "__bool__", "__float__"):
                copies.append(args[0].numel())
            return func(*args, **(kwargs or {}))

    with mock.patch("dubio.maps.devices.HOST_DEVICES", ()), torch.device("meta"), Watch():
        yield copies
