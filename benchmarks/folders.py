"""Whole folders: compressed nnU-Net volumes against NumPy's time to load them, and two threads against one.

    python -m benchmarks.folders [--cpu-time]

Each ratio is the median of three rounds, with the files in the page cache. With --cpu-time, for a busy
machine, only the ratios to NumPy are measured.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image
from scipy import ndimage, special

import dubio


def probabilities(shape: tuple[int, ...], classes: int) -> np.ndarray:
    """Confident regions with uncertain borders. As in a network's output, the low bits are noise."""
    rng = np.random.default_rng(0)
    coarse = rng.standard_normal((classes, *(side // 16 + 2 for side in shape)), np.float32)
    logits = np.stack([ndimage.zoom(field, np.divide(shape, field.shape), order=1) for field in coarse])
    return special.softmax(8 * logits + 0.1 * rng.standard_normal(logits.shape, np.float32), axis=0)


def copy_first(folder: Path, count: int) -> None:
    for path in list(folder.glob("case0.*")):
        for index in range(1, count):
            path.with_name(path.name.replace("0", str(index), 1)).write_bytes(path.read_bytes())


def write_nnunet(folder: Path, shape: tuple[int, ...], classes: int, count: int) -> None:
    values = probabilities(shape, classes)
    np.savez_compressed(folder / "case0.npz", probabilities=values)
    mask = values.argmax(axis=0).astype(np.uint8).T
    nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), folder / "case0.nii.gz")
    labels = {"background": 0} | {f"organ{label}": label for label in range(1, classes)}
    (folder / "dataset.json").write_text(json.dumps({"labels": labels, "file_ending": ".nii.gz"}))
    copy_first(folder, count)


def write_npy(folder: Path, shape: tuple[int, ...], classes: int, count: int) -> None:
    np.save(folder / "case0.npy", probabilities(shape, classes))
    copy_first(folder, count)


def write_png(folder: Path, shape: tuple[int, ...], classes: int, count: int) -> None:
    Image.fromarray((255 * probabilities(shape, classes)[1]).round().astype(np.uint8)).save(
        folder / "case0.png"
    )
    copy_first(folder, count)


FOLDERS = (
    ("nnU-Net", write_nnunet, (40, 48, 36), 3, 100),
    ("nnU-Net", write_nnunet, (96, 160, 160), 4, 6),
    ("nnU-Net", write_nnunet, (96, 192, 192), 14, 2),  # too large to hold, so it is read in slabs
    ("npy", write_npy, (512, 512), 19, 40),
    ("PNG", write_png, (1024, 1024), 2, 40),
    ("PNG", write_png, (128, 128), 2, 600),
)


def load_with_numpy(folder: Path) -> None:
    for path in folder.glob("*.npz"):
        with np.load(path) as archive:
            archive["probabilities"]


def score(folder: Path, workers: int) -> None:
    assert (dubio.score(folder, workers=workers)["status"] == "ok").all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true")
    busy = parser.parse_args().cpu_time
    clock = time.process_time if busy else time.perf_counter

    def seconds(call: Callable[[], None]) -> float:
        start = clock()
        call()
        return clock() - start

    for title, write, shape, classes, count in FOLDERS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write(folder, shape, classes, count)
            dubio.score(min(folder.glob("case0.*"), key=lambda path: path.suffix == ".gz"))  # compiles
            calls = {"one": partial(score, folder, 1)}
            calls |= {"numpy": partial(load_with_numpy, folder)} if write is write_nnunet else {}
            calls |= {} if busy else {"two": partial(score, folder, 2)}
            rounds = [{key: seconds(call) for key, call in calls.items()} for _ in range(3)]
        one = statistics.median(times["one"] for times in rounds)
        sides = " × ".join(map(str, (classes, *shape)))
        line = f"{count} {title} of {sides}: {1000 * one / count:.1f} ms a case"
        if "numpy" in calls:
            line += f", {statistics.median(t['one'] / t['numpy'] for t in rounds):.2f} times np.load"
        if "two" in calls:
            line += f", two threads {statistics.median(t['one'] / t['two'] for t in rounds):.2f} times one"
        print(line, flush=True)


if __name__ == "__main__":
    main()
