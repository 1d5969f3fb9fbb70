"""The image reader: from a file or an array to the values that a model takes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dubio.cases.oriented import Oriented, letters_of, orient
from dubio.cases.placement import channel_axes
from dubio.errors import InputError, naming
from dubio.formats import open_array
from dubio.formats.photos import read_photo, turned_upright
from dubio.formats.stored import StoredArray, World
from dubio.maps.probe import full_scale
from dubio.messages import counted

Spacing = tuple[float, ...] | None

#: The shares of red, green and blue in grey.
LUMINANCE = (0.299, 0.587, 0.114)
#: Sums of larger values overflow in float32, so these count as infinite.
LARGEST = 1e30


@dataclass(frozen=True, kw_only=True)
class InputForm:
    """How a model takes its images. Saved models depend on these choices."""

    #: None keeps the image's own, here and in `size`.
    channels: int | None
    dimensions: int = 2
    size: tuple[int, ...] | None = None
    #: Whether 8- and 16-bit pixels are scaled to [0, 1]. All others keep their values.
    scaled: bool
    #: Whether colours are mixed into grey. If not, three channels pass for one only where they are equal.
    mixes_colours: bool
    #: Whether spatial axes are put in dubio's order, (Z,) Y, X. If not, they stay in the file's.
    upright: bool
    #: Whether a picture is turned by its EXIF orientation, and a large JPEG decoded coarsely.
    photos: bool = False


def classifier_form(
    channels: int | None = None, size: tuple[int, ...] | None = None, *, photos: bool = True
) -> InputForm:
    """Pictures of any origin become comparable."""
    return InputForm(
        channels=channels, size=size, scaled=True, mixes_colours=True, upright=False, photos=photos
    )


def segmenter_form(channels: int, dimensions: int) -> InputForm:
    """Values are measurements, and maps must lie on their image, so neither is changed."""
    return InputForm(
        channels=channels, dimensions=dimensions, scaled=False, mixes_colours=False, upright=True
    )


def read_image(path: Path, form: InputForm) -> tuple[Tensor, Spacing]:
    """One file as (channels, *spatial), and the spacing of an upright one."""
    least_side = 2 * max(form.size) if form.size else None
    if form.photos and (photo := read_photo(path, least_side)) is not None:
        return conform(np.moveaxis(np.atleast_3d(photo), 2, 0)[None], form, path)[0], None
    with open_array(path, role="image") as stored:
        if form.upright:
            pixels, spacing = _upright(path, stored, form)
        else:
            pixels, spacing = _in_stored_order(path, stored, form), None
    return conform(pixels[None], form, path)[0], spacing


def conform(pixels: np.ndarray, form: InputForm, source: object) -> Tensor:
    """Scale images (N, channels, *spatial), give them the form's channels, and resize them."""
    if form.scaled:
        images = torch.from_numpy(pixels.astype(np.float32)) / full_scale(pixels.dtype)
    else:
        images = as_tensor(pixels)
    found = images.shape[1]
    wanted = form.channels or found
    if (found, wanted) == (3, 1) and form.mixes_colours:
        images = (images * torch.tensor(LUMINANCE)[:, None, None]).sum(1, keepdim=True)
    elif (found, wanted) == (3, 1):
        images = images[:, :1]
    elif found not in (1, wanted):
        raise InputError(f"has {found} channels, and the model takes {wanted}. Convert it.", file=source)
    if form.size is not None and images.shape[2:] != form.size:
        images = _resized(images, form.size, source)
    return images.expand(-1, wanted, *images.shape[2:])


def as_tensor(values: Tensor | np.ndarray) -> Tensor:
    """In its own type, and without a copy unless torch cannot use the array's memory."""
    if isinstance(values, Tensor):
        return values
    shareable = values.flags.writeable and min(values.strides) >= 0
    return torch.from_numpy(values if shareable else values.copy())


def checked_finite(pixels: np.ndarray, source: object) -> np.ndarray:
    if pixels.dtype.kind == "f" and not -LARGEST < float(pixels.min()) <= float(pixels.max()) < LARGEST:
        raise InputError("holds NaN or infinity. Replace those values.", file=source)
    return pixels


def channels_first(stack: np.ndarray, source: object) -> np.ndarray:
    """(N, C, H, W) from that, (N, H, W, C) or (N, H, W). Rows (N, D) become images one pixel high."""
    if stack.ndim not in (2, 3, 4) or not stack.size:
        raise InputError(f"has images of shape {stack.shape}. Give (N, H, W) or (N, H, W, C).", file=source)
    if stack.ndim < 4:
        return stack[:, None, None] if stack.ndim == 2 else stack[:, None]
    first, last = stack.shape[1], stack.shape[3]
    channels_are_last = last in (1, 3) or last <= first
    return np.moveaxis(stack, 3, 1) if channels_are_last else stack


def upright_views(path: Path, stored: StoredArray, dimensions: int) -> list[Oriented]:
    """The file as (channels, *spatial), once for each axis that may hold the channels."""
    long = "".join(letter for letter, length in zip(stored.axes, stored.shape, strict=True) if length > 1)
    if dimensions == 3 and long == "YXC":
        return []  # colours are not slices
    is_a_scan = stored.affine is not None and stored.world is World.PATIENT
    if dimensions == 2 and set(long) == set("ZYX") and is_a_scan:
        return []  # nor are a scan's slices channels
    with naming(path):
        return [orient(stored, letters_of(stored, c), lead="C") for c in channel_axes(stored, dimensions)]


def fits_unchanged(image: np.ndarray, form: InputForm) -> bool:
    """Whether (channels, *spatial) has the form's axes and channels. Grey may be one channel or three."""
    if image.ndim != form.dimensions + 1:
        return False
    if (len(image), form.channels) == (3, 1):
        return bool((image[:1] == image).all())
    return len(image) == form.channels or (len(image), form.channels) == (1, 3)


def _upright(path: Path, stored: StoredArray, form: InputForm) -> tuple[np.ndarray, Spacing]:
    """The pixels and spacing of the view that fits, preferring one whose channels need no change."""
    views = [v for v in upright_views(path, stored, form.dimensions) if len(v.shape) == form.dimensions + 1]
    for view in sorted(views, key=lambda view: view.shape[0] != form.channels):
        pixels = checked_finite(view.whole(), path)
        if fits_unchanged(pixels, form):
            return pixels, view.spacing
    raise InputError(
        f"{path}: has shape {stored.shape}, and the model takes {form.dimensions}-D images with "
        f"{counted(form.channels or 1, 'channel')}. Convert it as the training images were."
    )


def _in_stored_order(path: Path, stored: StoredArray, form: InputForm) -> np.ndarray:
    if len(stored.shape) not in (2, 3) or "Z" in stored.axes:
        raise InputError(f"has shape {stored.shape}, and is not one 2-D image. Give one a file.", file=path)
    pixels = checked_finite(stored.whole(), path)
    if form.photos:
        pixels = turned_upright(pixels, path)
    if pixels.ndim == 3 and "C" in stored.axes:
        return np.moveaxis(pixels, stored.axes.index("C"), 0)
    return channels_first(pixels[None], path)[0]


def _resized(images: Tensor, size: tuple[int, ...], source: object) -> Tensor:
    if 1 in (images.shape[2], size[0]):  # resizing would mix columns that have nothing in common
        raise InputError(
            f"{source}: has inputs of size {tuple(images.shape[2:])}, and the model takes {size}. "
            "Rows (N, D) are not resized. Give images as (N, H, W), or rows of the model's length, "
            "with no data.size in the recipe."
        )
    return torch.nn.functional.interpolate(images, size, mode="bilinear", antialias=True)
