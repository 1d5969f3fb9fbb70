"""Times the sixteen scores of `paper` in the tensor back end and in the kernels, on a GPU if there is one.

python -m benchmarks.tensors [--profile]
"""

import statistics
import sys
import time
from typing import NamedTuple
from unittest import mock

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

import dubio
from dubio.maps import devices
from dubio.maps.tensors import best_device

SHAPES = ((256, 256), (1024, 2048), (96, 192, 192))
#: Seconds for which each scoring is repeated, after a first call that compiles or sets up.
PATIENCE = 1.0


class Comparison(NamedTuple):
    shape: tuple[int, ...]
    kernels: float
    tensors: float
    difference: float

    def __str__(self):
        return (
            f"{'×'.join(map(str, self.shape))}: tensors {1e3 * self.tensors:.2f} ms, kernels on one core "
            f"{1e3 * self.kernels:.2f} ms, largest difference {self.difference:.0e}"
        )


def made_up(shape):
    """A map that is uncertain along the outlines of blobs, and their mask."""
    field = gaussian_filter(np.random.default_rng(0).standard_normal(shape, np.float32), 6)
    field /= field.std()
    return np.exp(-8 * field**2), (field > 0).astype("u1")


def synchronize(device):
    torch.get_device_module(device).synchronize()


def timed(values, labels, device):
    """The scores, and the median seconds that they take."""
    scores, times = dubio.aggregate(values, labels=labels), []
    while sum(times) < PATIENCE:
        synchronize(device)
        began = time.perf_counter()
        dubio.aggregate(values, labels=labels)
        synchronize(device)
        times.append(time.perf_counter() - began)
    return scores, statistics.median(times)


def compare(shape, device):
    """The tensors are on the device before the clock starts, as a model's outputs are."""
    arrays = made_up(shape)
    expected, kernels = timed(*arrays, torch.device("cpu"))
    with mock.patch.object(devices, "HOST_DEVICES", ()):
        scores, tensors = timed(*(torch.from_numpy(array).to(device) for array in arrays), device)
    difference = np.max([abs(scores[name] - expected[name]) for name in expected])
    return Comparison(shape, kernels, tensors, difference)


def profile(device):
    values, labels = (torch.from_numpy(array).to(device) for array in made_up((1024, 2048)))
    with mock.patch.object(devices, "HOST_DEVICES", ()), torch.profiler.profile() as recording:
        dubio.aggregate(values, labels=labels)
    spent = "self_cpu_time_total" if device.type == "cpu" else "self_device_time_total"
    print(recording.key_averages().table(sort_by=spent, row_limit=15))


def main():
    device = best_device()
    print(f"On {device}")
    for shape in SHAPES:
        print(compare(shape, device))
    if "--profile" in sys.argv:
        profile(device)


if __name__ == "__main__":
    main()
