"""The time to measure the structures of a volume of 100 classes, beside its sixteen map scores.

python -m benchmarks.structure_speed
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

from dubio.cases.resolve import resolve
from dubio.evidence import map as map_evidence
from dubio.evidence import shape
from dubio.sources.options import ReadOptions
from dubio.sources.search import find_cases

SIDE, CLASSES, ROUNDS = 256, 100, 5


def volume(reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Labels and a map. Each class has the voxels that are nearest to its seed, as far as `reach`."""
    rng, seeds = np.random.default_rng(0), np.zeros((SIDE,) * 3, np.uint8)
    seeds[tuple(rng.integers(16, SIDE - 16, (3, CLASSES)))] = np.arange(1, CLASSES + 1)
    distance, nearest = ndimage.distance_transform_edt(seeds == 0, return_indices=True)
    labels = seeds[tuple(nearest)] * (distance < reach)
    is_rim = ndimage.morphological_gradient(labels, 3) > 0
    return labels, np.float32(0.7 * is_rim + 0.05) * rng.random(labels.shape, np.float32)


def best_time(work: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(labels: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Both start from the map and labels in memory."""
    with tempfile.TemporaryDirectory() as folder:
        for part, array in (("maps", values), ("labels", labels)):
            Path(folder, part).mkdir()
            np.save(Path(folder, part, "case.npy"), array)
        options = ReadOptions(kind="uncertainty", labels=f"{folder}/labels")
        (files,) = find_cases([Path(folder, "maps")], options)
        with resolve(files, options) as case:
            of_map = best_time(lambda: map_evidence.measure(case, "paper"))
            return of_map, best_time(lambda: shape.measure(case, with_doubt=True))


def main() -> None:
    for reach in (24, np.inf):
        labels, values = volume(reach)
        of_map, of_structures = compare(labels, values)
        print(
            f"{(labels > 0).mean():.0%} foreground: map scores {1e3 * of_map:.0f} ms, "
            f"structures {1e3 * of_structures:.0f} ms, {of_structures / of_map:.2f} times as long"
        )


if __name__ == "__main__":
    main()
