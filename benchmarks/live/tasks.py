"""The four segmentation tasks: their recipes, their splits, and the shifts that are made here."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from dubio.nn.data.pairs import image_files, read_pairs
from dubio.nn.recipes.reading import read_recipe
from dubio.nn.recipes.sections import Recipe
from dubio.table.files import read_groups

DATA = Path(os.environ.get("DUBIO_DATA", Path(__file__).parents[3] / "shared" / "data")) / "segmentation"

#: The gradual shift: (blur in pixels, noise in standard deviations of the image), on the first test images.
LEVELS = [(0.4 * step, 0.08 * step) for step in range(5)]
GRADUAL_IMAGES = 8
BATCH = 8


@dataclass(frozen=True)
class Case:
    name: str
    image: torch.Tensor
    truth: np.ndarray


@dataclass(frozen=True)
class Task:
    name: str
    shifts: tuple[str, ...]
    base: str = "unet-small"
    labels: dict = field(default_factory=dict, hash=False)

    @cached_property
    def recipe(self) -> Recipe:
        return read_recipe(self.base).changed({"segmentation": self.labels})

    @property
    def folder(self) -> Path:
        return DATA / self.name

    @cached_property
    def groups(self) -> dict[str, str]:
        return read_groups(self.folder / "groups.csv")

    @property
    def splits(self) -> list[str]:
        return ["reference", "test", *self.shifts, *(f"level_{level}" for level in range(len(LEVELS)))]


TASKS = {
    task.name: task
    for task in (
        Task("nuclei", ("ood_brightfield", "ood_he")),
        Task("worms", ("ood_dead", "ood_fluorescence")),
        Task("camvid", ("ood_dusk",), labels={"background": "none", "ignore": 11}),
        Task("hippocampus", ("ood_degraded",), base="unet-small-3d"),
    )
}


@cache
def cases(task: Task, split: str) -> list[Case]:
    """Truth is -1 where it is ignored."""
    if split == "ood_degraded":  # it has no images, so they are made as the data's notes describe
        return _shifted(cases(task, "test"), split, lambda image: gaussian_filter1d(image, 1.5, axis=1), 0.25)
    if split.startswith("level_"):
        blur, noise = LEVELS[int(split.removeprefix("level_"))]
        first = cases(task, "test")[:GRADUAL_IMAGES]
        return _shifted(
            first, split, lambda image: gaussian_filter(image, blur, axes=range(1, image.ndim)), noise
        )
    pairs, _ = read_pairs(task.folder / split, task.recipe.segmentation)
    names = image_files(task.folder / split / "images")
    return [
        Case(name, torch.tensor(p.image.astype("f")), p.truth) for name, p in zip(names, pairs, strict=True)
    ]


def batches(chosen: list[Case]) -> Iterator[tuple[list[Case], torch.Tensor]]:
    """Runs of images of one size, with their tensor."""
    for _, alike in groupby(chosen, lambda case: case.image.shape):
        run = list(alike)
        for start in range(0, len(run), BATCH):
            yield run[start : start + BATCH], torch.stack([case.image for case in run[start : start + BATCH]])


def _shifted(originals: list[Case], suffix: str, blur, noise: float) -> list[Case]:
    random, shifted = np.random.default_rng(0), []
    for case in originals:
        image = case.image.numpy()
        image = blur(image) + noise * image.std() * random.standard_normal(image.shape, np.float32)
        name = case.name if suffix.startswith("level_") else f"{case.name}_{suffix}"
        shifted.append(Case(name, torch.from_numpy(image), case.truth))
    return shifted
