"""Times the sixteen scores of a 1024×2048 map in the tensor back end, on a GPU if there is one.

python -m benchmarks.tensors [--profile]
"""

import sys
import time

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

import dubio
from dubio.maps import devices
from dubio.nn.devices import best_device


def fastest(values, labels, repeats):
    """The scores and the least time. Scores come back as numbers, so the device has finished."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        scores = dubio.aggregate(values, labels=labels)
        times.append(time.perf_counter() - began)
    return scores, min(times[1:])


def main():
    field = gaussian_filter(np.random.default_rng(0).normal(size=(1024, 2048)).astype("f"), 6)
    field /= field.std()
    values, labels = np.exp(-8 * field**2), (field > 0).astype("u1")
    expected, kernels = fastest(values, labels, 5)

    device, devices.HOST_DEVICES = best_device(), ()
    tensors = [torch.from_numpy(array).to(device) for array in (values, labels)]
    scores, seconds = fastest(*tensors, 1 if device.type == "cpu" else 50)
    print(f"Numba kernels, one thread: {1e3 * kernels:.1f} ms")
    print(f"Tensor back end on {device}: {1e3 * seconds:.1f} ms")
    print(f"Largest difference: {max(abs(scores[name] - expected[name]) for name in expected):.1e}")
    if "--profile" in sys.argv:
        with torch.profiler.profile() as profile:
            dubio.aggregate(tensors[0], labels=tensors[1])
        spent = "self_cpu_time_total" if device.type == "cpu" else "self_device_time_total"
        print(profile.key_averages().table(sort_by=spent, row_limit=15))


if __name__ == "__main__":
    main()
