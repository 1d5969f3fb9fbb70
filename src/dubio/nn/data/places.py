"""Finds the images that a path or a name stands for."""

import os
from pathlib import Path

import numpy as np

from dubio.errors import InputError, warn
from dubio.formats import list_keys, open_array, split_suffix
from dubio.messages import as_unicode, counted
from dubio.nn.data import published
from dubio.nn.data.reader import channels_first
from dubio.nn.data.sets import Files, ImageSet, Stack
from dubio.sources.listing import is_folder, walk

#: How many levels of folders are searched.
DEEPEST = 8
#: Of pictures that cameras and browsers save, and that dubio does not read.
UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".gif", ".jfif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw")


def read_images(
    place: str | os.PathLike[str], part: str = "train", *, labels: bool = True, download: bool = True
) -> ImageSet:
    """The set at `place`. Where that holds several, `part` chooses: train, test or shifted."""
    path = Path(place).expanduser()
    if is_folder(path):
        if published.is_camelyon(path):
            return published.read_camelyon(path, part)
        return published.read_cifar_c(path) if published.is_cifar_c(path) else _read_folder(path)
    if path.exists():
        is_npz = path.suffix.lower() == ".npz"
        return _read_npz(path, labels) if is_npz else Files(str(path), np.array([path]))
    if name := published.known_name(str(place)):
        return published.read_named(name, part, download)
    raise InputError(
        f"{place}: does not exist. Give a folder, an npz file, or one of these data sets: "
        f"{', '.join(published.NAMED)}."
    )


def own_test_set(place: str | os.PathLike[str]) -> str | None:
    """A training set's test images, if any: in itself, or beside it, named with test for train."""
    path = Path(place).expanduser()
    if published.is_camelyon(path) or (not path.exists() and published.known_name(str(place))):
        return str(place)
    stem, suffix = split_suffix(path.name) or (path.name, "")
    if stem != "train" and not stem.endswith(("_train", "-train")):
        return None
    sibling = path.with_name(f"{stem.removesuffix('train')}test{suffix}")
    return str(sibling) if sibling.exists() else None


def _read_folder(folder: Path) -> ImageSet:
    """It has labels if its images all lie in subfolders, which then are the classes."""
    paths = walk(folder, DEEPEST, skip_unreadable=False)  # or a class would go missing unnoticed
    if not paths:
        raise InputError(f"{folder}: holds no images. Give a folder of PNG, JPEG, WebP, BMP or TIFF files.")
    _warn_of_unread(folder, paths)
    if archive := next((path for path in paths if path.suffix.lower() == ".npz"), None):
        raise InputError(f"{folder}: holds npz files. Give one of them, such as {archive}.")
    places = [path.relative_to(folder).parts for path in paths]
    classes = {parts[0] if len(parts) > 1 else None for parts in places}
    # These are a segmenter's data and a set's splits, which would train without complaint and mean nothing.
    splits = "train" in classes and classes <= {"train", "test", "val", "valid", "validation"}
    labelled = None not in classes and not splits and not {"images", "truth"} <= classes
    labels = np.array([as_unicode(parts[0]) for parts in places]) if labelled else None
    return Files(str(folder), np.array(paths), labels)


def _warn_of_unread(folder: Path, read: list[Path]) -> None:
    """A picture with a converted copy beside it is not missed."""
    found = [path for path in folder.rglob("[!.]*") if path.suffix.lower() in UNREAD_SUFFIXES]
    converted = {path.with_suffix("") for path in read} if found else set()
    if unread := sorted(path for path in found if path.with_suffix("") not in converted):
        warn(
            f"{folder}: leaving out {counted(len(unread), 'picture')} in a format that dubio does not read, "
            f"such as {unread[0]}. Convert to JPEG or PNG."
        )


def _read_npz(path: Path, labels: bool) -> ImageSet:
    keys = list_keys(path)
    if "images" not in keys:
        raise InputError(f"{path}: has no array `images`, only: {', '.join(keys) or 'none'}. Rename one.")
    with open_array(path, key="images", role="image") as stored:
        pixels = channels_first(stored.whole(), path)
    return Stack(str(path), pixels, _read_labels(path, len(pixels)) if labels and "labels" in keys else None)


def _read_labels(path: Path, count: int) -> np.ndarray:
    """An npz's `labels` as text, one for each of its `count` images."""
    try:
        with np.load(path, allow_pickle=False) as archive:  # they may be text, which open_array refuses
            labels = archive["labels"]
    except Exception as error:  # zip and zlib raise many kinds
        raise InputError(
            f"{path}: `labels` cannot be read ({error}). Save them as integers or text."
        ) from error
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{path}: has {count} images and `labels` of shape {labels.shape}. Give one class each."
        )
    if labels.dtype.kind == "S":
        return np.char.decode(labels.ravel(), "utf-8", "backslashreplace")
    if labels.dtype.kind == "U":
        return labels.ravel().astype(str)
    if labels.dtype.kind not in "biuf" or not np.isfinite(labels).all() or (labels % 1).any():
        raise InputError(f"{path}: `labels` are not all whole numbers. Give each image's class.")
    return labels.ravel().astype(np.int64).astype(str)
