"""Images and their true masks, from files of any format, in dubio's axis order."""

from pathlib import Path

import numpy as np

from dubio.cases.masks import Mask
from dubio.cases.numbering import VOID
from dubio.cases.placement import long_sides, names_its_axes, placements
from dubio.errors import InputError, warn
from dubio.formats import open_array
from dubio.maps.blocks import everything
from dubio.nn.data.patches import Pair
from dubio.nn.data.reader import checked_finite, conform, fits_unchanged, segmenter_form, upright_views
from dubio.nn.recipes.sections import SegmentationSettings
from dubio.progress import log, progress
from dubio.sources import names
from dubio.sources.listing import expand, known_suffixes
from dubio.sources.pairing import Partners, shortenings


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


def read_pairs(folder: Path, settings: SegmentationSettings) -> tuple[list[Pair], int]:
    """Every image with its truth, and the number of classes."""
    if not ((folder / "images").is_dir() and (folder / "truth").is_dir()):
        raise InputError(f"{folder}: must hold the folders images/ and truth/, with files of the same names.")
    files, masks = image_files(folder / "images"), Partners(folder / "truth", "truth")
    pairs, present = {}, {}
    with progress("Reading", len(files)) as advance:
        for case, file in files.items():
            found = (masks.find(name) for name in shortenings(case, "images"))
            mask = next(filter(None, found), None)
            if mask is None:
                raise InputError(
                    f"{file}: has no mask of that name in {folder / 'truth'}. Add it or remove the image. "
                    "The channels of one image belong in one file."
                )
            pairs[file] = _read_pair(file, mask)
            present[mask] = set(np.unique(pairs[file].truth).tolist()) - {settings.ignore}
            advance(1)
    merged, classes = _classes(present, settings)
    dimensions = next(iter(pairs.values())).truth.ndim
    channels = max(len(pair.image) for pair in pairs.values())
    form = segmenter_form(channels, dimensions)
    for file, pair in pairs.items():
        if not fits_unchanged(pair.image, form):
            raise InputError(
                f"{file}: has shape {pair.image.shape} with the channels first, and other images are "
                f"{dimensions}-D with {channels} channels. Convert them all alike."
            )
        truth = (pair.truth != 0 if merged else pair.truth).astype(np.int16)
        truth[pair.truth == settings.ignore] = -1
        pairs[file] = Pair(conform(pair.image[None], form, file)[0].numpy(), truth)
    log.info(f"Read {len(pairs)} {dimensions}-D images with {channels} channel(s) and {classes} classes.")
    return list(pairs.values()), classes


def _read_pair(file: Path, mask: Path) -> Pair:
    """The mask decides how many of the image's axes are spatial."""
    with open_array(file, role="image") as image, open_array(mask, role="mask") as truth:
        has_colours = truth.axes == "YXC" and truth.shape[-1] > 1
        dimensions = max(2, len(long_sides(truth.shape)) - has_colours)
        views = upright_views(file, image, dimensions)
        for view in views if dimensions <= 3 else ():
            for placed in placements(truth, view, named=names_its_axes(image)):
                if placed.shape[1:] == view.shape[1:]:
                    labels = Mask(mask, placed).read(everything(view.shape[1:]))
                    return Pair(checked_finite(view.whole(), file), labels)
        raise InputError(
            f"{mask}: has shape {truth.shape}, and its image {image.shape}. Give both on one grid."
        )


def _classes(present: dict[Path, set[int]], settings: SegmentationSettings) -> tuple[bool, int]:
    """Whether every label but 0 is one class, and how many classes there are."""
    labels, folder = set().union(*present.values()), next(iter(present)).parent
    if len(labels) < 2:
        raise InputError(f"{folder}: the masks hold fewer than two classes. Check them.")
    merged = settings.binary or labels == {0, VOID}
    # A label from VOID on marks void or numbers an object far more often than it is a class.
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
        warn(
            f"{folder}: the masks hold {len(labels)} labels up to {max(labels)}, so most "
            f"of the model's {classes} classes have no pixel. Number the classes from 0, or set "
            "segmentation.binary = true in the recipe if every label but 0 is foreground."
        )
    return merged, classes
