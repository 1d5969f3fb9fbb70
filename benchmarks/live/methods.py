"""Every way of getting an uncertainty map. All but the deep ensemble start from one and the same U-Net."""

import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.live.backbones import Logits, backbone, trained
from benchmarks.live.layers import fitting_images
from benchmarks.live.tables import Maker
from benchmarks.live.tasks import Task, batches, cases
from dubio.nn import Augmented, CheckpointEnsemble, Ensemble, MCDropout, PlainSoftmax, add_density

REPEATS = 3

#: Changes to the task's recipe. The heads are small enough to cost less than the U-Net, or not much more.
HEADS = {
    "ddu": {},
    "natpn": {
        "head": {"name": "natpn", "flow": "radial"},
        "encoder.reset": False,
        "training": {"warmup_epochs": 0, "finetune_epochs": 5, "cached_rows": 20_000},
    },
    "due": {"head": {"name": "due", "inducing_points": 16, "samples": 8}, "training.head.rate": 0.02},
    "sngp": {"head": {"name": "sngp", "random_features": 256}, "training.head.rate": 0.02},
}


def methods(task: Task, seed: int, cache: Path, members: int) -> dict[str, Maker]:
    home = cache / task.name / f"residual-{seed}"

    def network(seed: int = seed) -> Logits:
        return Logits(backbone(task, seed, cache))

    def head(name: str):
        return trained(task, task.recipe.changed(HEADS[name]), seed, home / name, backbone(task, seed, cache))

    augmentations = task.recipe.segmentation.augmentations
    return {
        "softmax": lambda: PlainSoftmax(network(), kind="logits"),
        "dropout": lambda: MCDropout(network(), samples=10, kind="logits"),
        "augmentation": lambda: Augmented(network(), augmentations=augmentations, kind="logits"),
        "checkpoints": lambda: CheckpointEnsemble(network(), sorted(home.glob("epoch-*")), kind="logits"),
        "ensemble": lambda: Ensemble([network(member) for member in range(members)], kind="logits"),
        "energy": lambda: add_density(network(), fitting_images(task), head="energy", kind="logits"),
        **{name: partial(head, name) for name in HEADS},
    }


def inference_times(task: Task, makers: dict[str, Maker]) -> dict[str, float]:
    """Median CPU milliseconds for one image. Methods take turns, so other load falls on all alike."""
    made = {name: make() for name, make in makers.items()}
    times = {name: [] for name in made}
    _, images = next(batches(cases(task, "test")))
    for _ in range(REPEATS + 1):
        for name, method in made.items():
            began = time.process_time()
            method(images)
            times[name].append(time.process_time() - began)
    return {name: 1e3 * float(np.median(own[1:])) / len(images) for name, own in times.items()}
