"""Images and their true masks, from files of any format, in dubio's axis order."""

import warnings
from pathlib import Path

import numpy as np

from dubio.cases.masks import Mask
from dubio.cases.oriented import Oriented, letters_of, orient
from dubio.cases.placement import channel_axes, long_sides, names_its_axes, placements
from dubio.errors import DubioWarning, InputError
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import everything
from dubio.nn.data.patches import Pair
from dubio.nn.recipes.sections import SegmentationSettings
from dubio.progress import log, progress
from dubio.sources import names
from dubio.sources.listing import expand, known_suffixes
from dubio.sources.pairing import Partners

#: A label from here on marks void or numbers an object far more often than it is a class.
VOID = 255


def image_files(place: Path) -> dict[str, Path]:
    """Each image by the name of its case."""
    found: dict[str, Path] = {}
    for file in expand(str(place)):
        if (other := found.setdefault(names.stem(file), file)) != file:
            remedy = f"Give {place / 'images'} alone" if (place / "images").is_dir() else "Rename one"
            raise InputError(f"{other} and {file} give the same case name. {remedy}.")
    if not found:
        raise InputError(f"{place}: holds no images. Give a folder of {known_suffixes()} files.")
    return found


def read_image(path: Path, channels: int, dimensions: int) -> tuple[np.ndarray, tuple[float, ...] | None]:
    """The values (channels, *spatial) for a model of this kind, and the spacing."""
    with open_array(path, role="image") as stored:
        ways = [way for way in _ways(path, stored, dimensions) if len(way.shape) == dimensions + 1]
        for way in sorted(ways, key=lambda way: way.shape[0] != channels):
            if (values := _with_channels(_finite(path, way.whole()), channels)) is not None:
                return values, way.spacing
        raise InputError(
            f"{path}: has shape {stored.shape}, and the model takes {dimensions}-D images with "
            f"{channels} channel{'s' * (channels > 1)}. Convert it as the training images were."
        )


def read_pairs(folder: Path, settings: SegmentationSettings) -> tuple[list[Pair], int]:
    """Every image with its truth, and the number of classes."""
    if not ((folder / "images").is_dir() and (folder / "truth").is_dir()):
        raise InputError(f"{folder}: must hold the folders images/ and truth/, with files of the same names.")
    files, masks = image_files(folder / "images"), Partners(folder / "truth", "truth")
    pairs, present = {}, {}
    with progress("Reading", len(files)) as advance:
        for case, file in files.items():
            mask = next(filter(None, map(masks.find, names.shortenings(case, "images"))), None)
            if mask is None:
                raise InputError(
                    f"{file}: has no mask of that name in {folder / 'truth'}. Add it or remove the image. "
                    "The channels of one image belong in one file."
                )
            pairs[file] = _read_pair(file, mask)
            present[mask] = set(np.unique(pairs[file].truth).tolist()) - {settings.ignore}
            advance(1)
    merged, classes = _classes(present, settings)
    first, channels = next(iter(pairs.values())), max(len(pair.image) for pair in pairs.values())
    for file, pair in pairs.items():
        image = _with_channels(pair.image, channels)
        if image is None or image.ndim != first.image.ndim:
            raise InputError(
                f"{file}: has shape {pair.image.shape} with the channels first, and other images are "
                f"{first.truth.ndim}-D with {channels} channels. Convert them all alike."
            )
        truth = (pair.truth != 0 if merged else pair.truth).astype(np.int16)
        truth[pair.truth == settings.ignore] = -1
        pairs[file] = Pair(image, truth)
    log.info(
        f"Read {len(pairs)} {first.truth.ndim}-D images with {channels} channel(s) and {classes} classes."
    )
    return list(pairs.values()), classes


def _ways(path: Path, stored: StoredArray, dimensions: int) -> list[Oriented]:
    """As (channels, *spatial), for each axis that may hold the channels."""
    long = "".join(letter for letter, length in zip(stored.axes, stored.shape, strict=True) if length > 1)
    if dimensions == 3 and long == "YXC":
        return []  # colours are not slices
    if dimensions == 2 and set(long) == set("ZYX") and stored.affine is not None:
        return []  # nor are a scan's slices channels
    try:
        ways = [
            orient(stored, letters_of(stored, axis), lead="C") for axis in channel_axes(stored, dimensions)
        ]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return ways


def _read_pair(file: Path, mask: Path) -> Pair:
    with open_array(file, role="image") as image, open_array(mask, role="mask") as truth:
        dimensions = max(2, len(long_sides(truth.shape)) - (truth.axes == "YXC" and truth.shape[-1] > 1))
        for way in _ways(file, image, dimensions):
            for placed in placements(truth, way, named=names_its_axes(image)) if dimensions <= 3 else ():
                if placed.shape[1:] == way.shape[1:]:
                    labels = Mask(mask, placed).read(everything(way.shape[1:]))
                    return Pair(_finite(file, way.whole()), labels)
        raise InputError(
            f"{mask}: has shape {truth.shape}, and its image {image.shape}. Give both on one grid."
        )


def _finite(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f" and not float(np.abs([values.min(), values.max()]).max()) < 1e30:
        raise InputError(f"{path}: holds NaN or infinity. Replace those values.")
    return values


def _with_channels(image: np.ndarray, channels: int) -> np.ndarray | None:
    """Grey may be stored as one channel or as three equal ones."""
    if len(image) == channels:
        return image
    if (len(image), channels) == (1, 3):
        return image.repeat(3, 0)
    return image[:1] if (len(image), channels) == (3, 1) and (image[:1] == image).all() else None


def _classes(present: dict[Path, set[int]], settings: SegmentationSettings) -> tuple[bool, int]:
    """Whether every label but 0 is one class, and how many classes there are."""
    labels = set().union(*present.values())
    if len(labels) < 2:
        raise InputError(f"{next(iter(present)).parent}: the masks hold fewer than two classes. Check them.")
    merged = settings.binary or labels == {0, VOID}
    for mask, own in present.items():
        if odd := [label for label in own if label < 0 or (label >= VOID and not merged)]:
            raise InputError(
                f"{mask}: holds label {odd[0]}, and classes run from 0 to {VOID - 1}. In the recipe's "
                f"[segmentation], set ignore = {odd[0]} if it marks unlabelled pixels, or binary = true "
                "if every label but 0 is foreground."
            )
    classes = 2 if merged else max(labels) + 1
    if (settings.background_class or 0) >= classes:
        raise InputError(
            f"segmentation.background is {settings.background}, and the classes end at {classes - 1}."
        )
    if classes > 2 * len(labels):
        warnings.warn(
            f"{next(iter(present)).parent}: the masks hold {len(labels)} labels up to {max(labels)}, so most "
            f"of the model's {classes} classes have no pixel. Number the classes from 0, or set "
            "segmentation.binary = true in the recipe if every label but 0 is foreground.",
            DubioWarning,
            stacklevel=2,
        )
    return merged, classes
