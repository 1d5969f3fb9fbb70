"""Published data sets: some by name, and CIFAR-C and Camelyon17 in their own layouts.

Named sets lie in $TORCH_HOME/datasets. torchvision downloads its own, and WILDS's camelyon17_v1.0 must be put
there by hand. The single-pass paper does not list its 10,000 Camelyon17 patches, so the sample is dubio's.
"""

import importlib.util
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats import open_array
from dubio.nn.data.home import torch_home
from dubio.nn.data.reader import channels_first
from dubio.nn.data.sets import Files, ImageSet, Shape, Stack


class Extent(NamedTuple):
    """How large a published set is, for planning work before it is here."""

    train: int
    test: int
    shape: Shape
    classes: int


CAMELYON = "Camelyon17"
#: All but Camelyon17 are torchvision's. Its `test` is a sample of the test hospital's 85,054 patches.
NAMED = {
    "MNIST": Extent(60_000, 10_000, (1, 28, 28), 10),
    "KMNIST": Extent(60_000, 10_000, (1, 28, 28), 10),
    "FashionMNIST": Extent(60_000, 10_000, (1, 28, 28), 10),
    "CIFAR10": Extent(50_000, 10_000, (3, 32, 32), 10),
    "CIFAR100": Extent(50_000, 10_000, (3, 32, 32), 100),
    "SVHN": Extent(73_257, 26_032, (3, 32, 32), 10),
    "STL10": Extent(5_000, 8_000, (3, 96, 96), 10),
    "CelebA": Extent(162_770, 19_962, (3, 218, 178), 2),
    CAMELYON: Extent(302_436, 10_000, (3, 96, 96), 2),
}
CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    *("snow", "frost", "fog", "brightness"),
    *("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
)
SEVERITIES = 5
#: As WILDS splits it: the hospital kept for testing under shift, and the one kept for validating.
CAMELYON_TEST, CAMELYON_VALIDATION = 2, 1


class NotDownloadedError(InputError):
    """A set is not here yet, and nothing is known that would keep it from being downloaded."""


def known_name(text: str) -> str | None:
    plain = text.lower().replace("-", "").replace("_", "")
    return next((name for name in NAMED if name.lower() == plain), None)


def _root() -> Path:
    return torch_home() / "datasets"


def camelyon_folder() -> Path:
    """Where the name Camelyon17 leads."""
    return _root() / "camelyon17_v1.0"


def read_named(name: str, part: str, download: bool) -> ImageSet:
    """From `datasets` under TORCH_HOME, where torchvision's sets are downloaded on first use."""
    if name == CAMELYON:
        return _read_own_camelyon(camelyon_folder(), part)
    root = _root()
    by_split, train = name in ("SVHN", "STL10", "CelebA"), part == "train"
    options: dict[str, Any] = {"split": "train" if train else "test"} if by_split else {"train": train}
    found = _open_torchvision(name, root, options, download)
    if name == "CelebA":
        folder = root / found.base_folder / "img_align_celeba"
        return Files(name, np.array([folder / file for file in found.filename]))
    labels = np.asarray(found.labels if by_split else found.targets).astype(str)
    return Stack(name, channels_first(np.asarray(found.data), name), labels)


def _open_torchvision(name: str, root: Path, options: dict[str, Any], download: bool) -> Any:
    datasets = require("torchvision.datasets", extra="torch", purpose=f"The data set {name}")
    with suppress(OSError, RuntimeError):
        return getattr(datasets, name)(str(root), download=False, **options)
    by_hand = f"put torchvision's files in {root}."
    if name == "CelebA" and importlib.util.find_spec("gdown") is None:
        raise InputError(f"{name}: downloading it needs gdown. Run `pip install gdown`, or {by_hand}")
    if not download:
        raise NotDownloadedError(f"{name}: is not in {root} yet.")
    try:
        return getattr(datasets, name)(str(root), download=True, **options)
    except Exception as error:  # urllib, gdown and the archives raise many kinds
        raise InputError(
            f"{name}: cannot be downloaded ({' '.join(str(error).split())[:200]}). "
            f"Connect to the internet, or {by_hand}"
        ) from error


def _read_own_camelyon(folder: Path, part: str) -> ImageSet:
    """As `read_camelyon`, but only a fixed sample of the test hospital."""
    if not is_camelyon(folder):
        raise InputError(
            f"{CAMELYON}: is not in {folder}, and dubio does not download it. "
            "Unpack or link WILDS's camelyon17_v1.0 there."
        )
    patches = read_camelyon(folder, part).sample(NAMED[CAMELYON].test if part == "shifted" else None, 0)
    if lost := next((path for path in patches.items if not path.exists()), None):
        raise InputError(f"{CAMELYON}: lacks the patch {lost}. Unpack it again.")
    return patches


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
