"""How well the priority finds wrong objects, whether its reasons hold, and the time for 100,000 objects.

    DUBIO_DATA=... python -m benchmarks.objects [accuracy] [reasons] [little] [speed]

An object is wrong if its IoU with every true one is under 0.5. Monitors are fitted on `reference`.

The weights were chosen on the `reference` splits and some shifted ones.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks import cell_phantoms
from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.cases.source_checks import settle_sources
from dubio.evidence import map as map_evidence
from dubio.evidence.objects import measure
from dubio.monitor.objects.model import SCORES, WRONG_BELOW, ObjectMonitor, fit_objects, rank_objects
from dubio.monitor.objects.signs import FRAGMENT, MERGED
from dubio.sources.options import read_options
from dubio.sources.search import find_cases

DATA = Path(os.environ.get("DUBIO_DATA", Path(__file__).parents[2] / "shared" / "data")) / "segmentation"
CARS = 8
#: The options of each set. A value that ends in a slash is a folder of the split.
NUMBERED = {"labels": "objects/", "truth": "true_objects/"}
PIECES = {
    "nuclei": {},
    "worms": {"axes": "SYX"},
    "pranet": {},
    "camvid": {"kind": "uncertainty", "labels": "labels/", "background": None, "ignore": 11},
    "teeth": {},
    "heart": {},
    "hippocampus": {},
}
PHANTOM = NUMBERED | {"axes": "ZYX", "spacing": cell_phantoms.SPACING}


def cases_in(source: Path, **options: Any) -> Iterator[tuple[str, ResolvedCase]]:
    reading = read_options(options)
    for files in settle_sources(find_cases([source], reading), reading):
        with resolve(files, reading) as case:
            yield files.name, case


def objects_in(split: Path, options: dict[str, Any]) -> pd.DataFrame:
    options = {"truth": "truth/", "images": "images/"} | options
    options = {key: split / each if str(each).endswith("/") else each for key, each in options.items()}
    source = split / ("uncertainty" if options.get("kind") == "uncertainty" else "predictions")
    tables = [
        pd.DataFrame(measure(case, SCORES, has_image=True).columns).assign(case=name)
        for name, case in cases_in(source, **options)
    ]
    return pd.concat([table for table in tables if len(table)], ignore_index=True)


def fitted(reference: pd.DataFrame) -> ObjectMonitor:
    return fit_objects(reference, pd.factorize(reference["case"])[0], 0)


def auroc(objects: pd.DataFrame, priority: pd.Series, label: int | None = None) -> float:
    judged = objects["iou"].notna() & (label is None or objects["label"] == label)
    return float(roc_auc_score(objects["iou"][judged] < WRONG_BELOW, priority[judged]))


def without(objects: pd.DataFrame, *kinds: str) -> pd.DataFrame:
    return objects.drop(columns=[name for kind in kinds for name in SCORES[kind]])


def _print_row(name: str, reference: pd.DataFrame, new: pd.DataFrame, label: int | None = None) -> None:
    iou = new["iou"][new["label"] == label] if label else new["iou"]
    blind = new.drop(columns="iou")
    priorities = [
        new.get("uncertainty"),
        rank_objects(blind)["priority"],
        fitted(reference.drop(columns="iou")).check(blind)["priority"],
        fitted(reference).check(blind)["priority"],
    ]
    figures = ["" if each is None else f"{auroc(new, each, label):.3f}" for each in priorities]
    print(
        f"| {name} | {(iou < WRONG_BELOW).sum():,} of {iou.count():,} | {' | '.join(figures)} |", flush=True
    )


def _phantoms(folder: Path) -> Path:
    for seed, split in enumerate(("reference", "test")):
        if not (folder / split).exists():
            cell_phantoms.write(folder / split, 12, seed)
    return folder


def _both(task: Path, options: dict[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    return objects_in(task / "reference", options), objects_in(task / "test", options)


def accuracy(folder: Path) -> None:
    print("| AUROC | Wrong | Mean uncertainty | No reference | Reference | With its truth |")
    print("|---|---|---|---|---|---|")
    reference, test = _both(DATA / "nuclei", NUMBERED)
    _print_row("nuclei, numbered", reference, test)
    _print_row("without images", without(reference, "image"), without(test, "image"))
    _print_row("masks alone", without(reference, "image", "map"), without(test, "image", "map"))
    _print_row("ood_he", reference, objects_in(DATA / "nuclei" / "ood_he", NUMBERED))
    _print_row("3-D phantom, numbered", *_both(_phantoms(folder), PHANTOM))
    for task, options in PIECES.items():
        _print_row(f"{task}, pieces", *_both(DATA / task, options), CARS if task == "camvid" else None)


def _faults(split: Path, objects: pd.DataFrame) -> pd.DataFrame:
    """Merged: it holds most of each of two true objects. A fragment: most of it lies in a true object, and
    so does most of another.
    """
    faults = pd.DataFrame(False, objects.index, [MERGED, FRAGMENT])
    for case, own in objects.groupby("case"):
        paths = [next((split / name).glob(f"{case}.*")) for name in ("objects", "true_objects")]
        ours, theirs = (
            np.load(each) if each.suffix == ".npy" else np.array(Image.open(each)) for each in paths
        )
        shared = np.zeros((int(ours.max()) + 1, int(theirs.max()) + 1))
        np.add.at(shared, (ours, theirs), 1)
        holds = (shared > shared.sum(axis=0) / 2)[1:, 1:]
        lies_in = (shared > shared.sum(axis=1, keepdims=True) / 2)[1:, 1:]
        rows = own["object"].fillna(ours.max()).to_numpy(int) - 1  # a lone number is not kept
        faults.loc[own.index, MERGED] = holds.sum(axis=1)[rows] > 1
        faults.loc[own.index, FRAGMENT] = (lies_in & (lies_in.sum(axis=0) > 1)).any(axis=1)[rows]
    return faults


def reasons(folder: Path) -> None:
    print("| Set | Reason | Given | Right | Objects of which it is true |")
    print("|---|---|---|---|---|")
    for name, task, options in (
        ("nuclei", DATA / "nuclei", NUMBERED),
        ("phantom", _phantoms(folder), PHANTOM),
    ):
        reference, test = _both(task, options)
        given = fitted(reference.drop(columns="iou")).check(test)["reason"]
        for reason, is_true in _faults(task / "test", test).items():
            said = given == reason
            counts = f"{said.sum()} | {is_true[said].sum()} | {is_true.sum()} of {len(test)}"
            print(f"| {name} | {reason} | {counts} |")


def little(folder: Path) -> None:
    print("| Set | Objects with truth | Change in AUROC over 20 draws: least | mean |")
    print("|---|---|---|---|")
    for task, options in (("nuclei", NUMBERED), ("teeth", {})):
        reference, test = _both(DATA / task, options)
        blind = auroc(test, fitted(reference.drop(columns="iou")).check(test)["priority"])
        for count in (30, 100, 300, 1000):
            changes = []
            for seed in range(20):
                # Truth comes by the case.
                names = np.random.default_rng(seed).permutation(reference["case"].unique())
                kept = reference["case"].map({name: rank for rank, name in enumerate(names)}).nsmallest(count)
                monitor = fitted(reference.assign(iou=reference["iou"][kept.index]))
                changes.append(auroc(test, monitor.check(test)["priority"]) - blind)
            print(f"| {task} | {count} | {min(changes):+.3f} | {np.mean(changes):+.3f} |", flush=True)


def _write_crowd(folder: Path) -> None:
    """317 × 317 discs of several sizes, each in its own square of 13 pixels."""
    rng = np.random.default_rng(0)
    square = np.ones((13, 13), np.int32)
    numbers = np.kron(rng.permutation(317**2).reshape(317, 317).astype(np.int32) + 1, square)
    distances = np.tile(np.hypot(*(np.indices(square.shape) - 6.0)), (317, 317))
    depth = (np.kron(rng.uniform(3, 7, (317, 317)), square) - distances).astype(np.float32)
    arrays = {
        "predictions": 1 / (1 + np.exp(-2 * depth)),
        "objects": numbers * (depth > 0),
        "true_objects": numbers * (depth > 0.5),
        "images": (100 * (depth > 0) + rng.integers(0, 50, depth.shape)).astype(np.uint8),
    }
    for name, array in arrays.items():
        (folder / name).mkdir(parents=True)
        np.save(folder / name / "crowd.npy", array)


def _seconds(work: Callable[[], Any]) -> float:
    """The least processor time of three runs, which leaves out compiling."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed(folder: Path) -> None:
    crowd = folder / "crowd"
    _write_crowd(crowd)
    print("| 100,489 objects in 4,121 × 4,121 pixels | Seconds | Times the sixteen map scores |")
    print("|---|---|---|")
    everything = {"images": crowd / "images", "truth": crowd / "true_objects"}
    for name, options in (("map and mask", {}), ("with image and truth", everything)):
        for _, case in cases_in(crowd / "predictions", labels=crowd / "objects", **options):
            scores = _seconds(lambda case=case: map_evidence.measure(case, None))
            own = _seconds(lambda case=case, given=options: measure(case, SCORES, has_image=bool(given)))
            objects = pd.DataFrame(measure(case, SCORES, has_image=bool(options)).columns).assign(
                case="crowd"
            )
            print(f"| {name} | {own:.1f} | {own / scores:.1f} |", flush=True)
    print(f"| priority and reason | {_seconds(lambda: rank_objects(objects)):.1f} | |")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, reasons, little, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](Path(folder))
            print()


if __name__ == "__main__":
    main()
