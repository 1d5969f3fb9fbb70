"""Published data sets: torchvision's by name, and CIFAR-C and Camelyon17 in their own layouts."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats import open_array
from dubio.nn.data.reader import channels_first
from dubio.nn.data.sets import Files, ImageSet, Stack

TORCHVISION = ("MNIST", "KMNIST", "FashionMNIST", "CIFAR10", "CIFAR100", "SVHN", "STL10", "CelebA")
CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
SEVERITIES = 5
#: As WILDS splits it: the hospital kept for testing under shift, and the one kept for validating.
CAMELYON_TEST, CAMELYON_VALIDATION = 2, 1


def torchvision_name(text: str) -> str | None:
    plain = text.lower().replace("-", "").replace("_", "")
    return next((name for name in TORCHVISION if name.lower() == plain), None)


def read_torchvision(name: str, train: bool) -> ImageSet:
    """Downloads on first use, into `datasets` under TORCH_HOME."""
    datasets = require("torchvision.datasets", extra="torch", purpose=f"The data set {name}")
    root = Path(os.environ.get("TORCH_HOME", "~/.cache/torch"), "datasets").expanduser()
    by_split = name in ("SVHN", "STL10", "CelebA")
    part: dict[str, Any] = {"split": "train" if train else "test"} if by_split else {"train": train}
    try:
        found = getattr(datasets, name)(str(root), download=True, **part)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"{name}: cannot be downloaded ({' '.join(str(error).split())[:200]}). "
            f"Connect to the internet, or put torchvision's files in {root}."
        ) from error
    if name == "CelebA":
        folder = root / found.base_folder / "img_align_celeba"
        return Files(name, np.array([folder / file for file in found.filename]))
    labels = np.asarray(found.labels if by_split else found.targets).astype(str)
    return Stack(name, channels_first(np.asarray(found.data), name), labels)


def is_cifar_c(folder: Path) -> bool:
    has_corruptions = any((folder / f"{name}.npy").is_file() for name in CORRUPTIONS)
    return has_corruptions and (folder / "labels.npy").is_file()


def _mildest(path: Path) -> np.ndarray:
    """The first fifth of a CIFAR-C file, which is severity 1."""
    with open_array(path, role="image") as stored:
        if not stored.shape or stored.shape[0] % SEVERITIES:
            raise InputError(
                f"{path}: has shape {stored.shape}, not five severities in a row. Download it again."
            )
        return stored.read((slice(stored.shape[0] // SEVERITIES), *(slice(None) for _ in stored.shape[1:])))


def read_cifar_c(folder: Path) -> ImageSet:
    """The 15 corruptions at severity 1. They are equally large, so they weigh the same in a mean."""
    labels = _mildest(folder / "labels.npy").astype(str)
    stacks = [_mildest(folder / f"{name}.npy") for name in CORRUPTIONS]
    if any(stack.shape != (len(labels), *stacks[0].shape[1:]) for stack in stacks):
        raise InputError(f"{folder}: its corruptions and labels.npy differ in size. Download it again.")
    return Stack(
        str(folder), channels_first(np.concatenate(stacks), folder), np.tile(labels, len(CORRUPTIONS))
    )


def is_camelyon(folder: Path) -> bool:
    return (folder / "metadata.csv").is_file() and (folder / "patches").is_dir()


def read_camelyon(folder: Path, part: str) -> ImageSet:
    """`test` is the familiar hospitals' held-out patches, and `shifted` the test hospital's."""
    path = folder / "metadata.csv"
    try:
        table = pd.read_csv(path, dtype={"patient": str})
        familiar = ~table["center"].isin((CAMELYON_TEST, CAMELYON_VALIDATION))
        parts = {"train": familiar & (table["split"] == 0), "test": familiar & (table["split"] == 1)}
        table = table[parts.get(part, table["center"] == CAMELYON_TEST)]
        slides = "patient_" + table["patient"] + "_node_" + table["node"].astype(str)
        places = zip(slides, table["x_coord"], table["y_coord"], strict=True)
        labels = table["tumor"].to_numpy().astype(str)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: is not Camelyon17's table ({error!r}). Download it again.") from error
    paths = [folder / "patches" / slide / f"patch_{slide}_x_{x}_y_{y}.png" for slide, x, y in places]
    if not paths:
        raise InputError(f"{path}: lists no patch of the {part} part. Download it again.")
    return Files(str(folder), np.array(paths), labels)
