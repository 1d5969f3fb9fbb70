"""Speed of the scores and of entropy on one thread, against aggrigator and NumPy in the same run.

    python -m benchmarks.kernels [--full]

aggrigator needs minutes for 1024×2048, so its cost for each pixel is taken at 512×512 unless --full is given.
Its figure is one call. The others are medians of a second or more of repeats, after a call that compiles.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage, special

import dubio
from benchmarks.peers import by_aggrigator, by_numpy


def seconds(call: Callable[[], object], duration: float = 1) -> float:
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < duration:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def prediction(shape: tuple[int, ...], classes: int) -> np.ndarray:
    """Probabilities as a segmenter gives them: confident regions with uncertain borders, and some noise."""
    rng = np.random.default_rng(0)
    fields = np.stack([ndimage.gaussian_filter(rng.standard_normal(shape, "f"), 6) for _ in range(classes)])
    return special.softmax(4 * fields / fields.std() + 0.1 * rng.standard_normal(fields.shape, "f"), axis=0)


def scene(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    p = prediction(shape, 4)
    return dubio.uncertainty(p, axes="C" + "ZYX"[-len(shape) :]), p.argmax(axis=0).astype(np.uint8)


def per_pixel(values: np.ndarray, labels: np.ndarray, duration: float = 1) -> float:
    return seconds(partial(dubio.aggregate, values, labels=labels), duration) / values.size * 1e9


def sixteen_scores(full: bool) -> None:
    by_aggrigator(*scene((64, 64)))
    peer = 0.0
    for shape in (512, 512), (1024, 2048):
        u, labels = scene(shape)
        found = dubio.aggregate(u, labels=labels)
        np.testing.assert_allclose(list(by_numpy(u, labels).values()), list(found.values()), atol=1e-4)
        if full or not peer:
            start = time.perf_counter()
            theirs = by_aggrigator(u, labels)
            peer = (time.perf_counter() - start) / u.size * 1e9
            np.testing.assert_allclose(list(theirs.values()), list(found.values()), atol=1e-4)
        ours, plain = per_pixel(u, labels, 10), seconds(partial(by_numpy, u, labels)) / u.size * 1e9
        quantiles = seconds(partial(np.quantile, u, [0.6, 0.75, 0.9])) / u.size * 1e9
        print(f"Sixteen scores, {shape[0]}×{shape[1]}, ns a pixel")
        print(f"  dubio                  {ours:9.1f}")
        print(f"  aggrigator             {peer:9.0f}   {peer / ours:7.0f} times dubio")
        print(f"  NumPy                  {plain:9.1f}   {plain / ours:7.1f} times dubio")
        print(f"  NumPy, three quantiles {quantiles:9.1f}")
        print(f"  reading the map once   {seconds(u.max) / u.size * 1e9:9.2f}")


def other_maps() -> None:
    u, labels = scene((1024, 2048))
    rng = np.random.default_rng(0)
    cases = {
        "saturated": ((4 * u - 1).clip(0, 1), labels),
        "8-bit": (np.round(u * 255) / 255, labels),
        "constant": (np.full_like(u, 0.3), labels),
        "noise": (rng.random(u.shape, "f"), labels),
        "5,000 labels": (
            u,
            np.kron(np.arange(5000).reshape(50, 100), np.ones((21, 21), "i"))[:1024, :2048].astype("i"),
        ),
        "volume 128×128×128": scene((128, 128, 128)),
        "volume 35×50×35": scene((35, 50, 35)),
    }
    print("Other maps, ns a pixel, and as a multiple of the 1024×2048 map timed just before")
    for name, case in cases.items():
        usual, cost = per_pixel(u, labels), per_pixel(*case)
        print(f"  {name:22} {cost:9.1f}   {cost / usual:7.2f}")


def entropy() -> None:
    from dubio.maps.reduce import Reducer

    p = prediction((512, 512), 19)
    ours = seconds(lambda: Reducer(samples=1, channels=19, overlap=False).reduce(p[None]))
    public = seconds(lambda: dubio.uncertainty(p))
    plain = seconds(lambda: (-(p * np.log(p)).sum(axis=0) / np.log(19), p.argmax(axis=0)))
    print("Entropy and labels from 19×512×512 probabilities, ms")
    print(f"  dubio                  {ours * 1e3:9.1f}")
    print(f"  dubio.uncertainty      {public * 1e3:9.1f}   with axes and kind inferred")
    print(f"  NumPy                  {plain * 1e3:9.1f}   {plain / ours:.1f} and {plain / public:.1f} times")
    print(f"  reading them once      {seconds(p.max) * 1e3:9.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="run aggrigator on 1024×2048 too")
    sixteen_scores(parser.parse_args().full)
    other_maps()
    entropy()
