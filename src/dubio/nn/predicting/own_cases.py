"""The cases of a user's folder or loader: each one's name, the model's input, and the grid of its maps."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from dubio.cases.placement import names_its_axes
from dubio.errors import AmbiguousInputError, InputError, add_advice
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.nn.data.reader import Spacing, as_tensor, checked_finite, upright_views
from dubio.nn.predicting.alignment import Alignment, align, from_affine, unchanged
from dubio.nn.predicting.batches import Loaded, each_image, failure, images_in, keeps_order, plain
from dubio.sources import names

Preprocess = Callable[[Tensor], Any]


class Prepared(NamedTuple):
    """What the model is given, (channels, *spatial), and the grid on which its maps are stored."""

    inputs: Tensor
    alignment: Alignment
    shape: tuple[int, ...]
    spacing: Spacing = None


@dataclass(frozen=True)
class Case:
    name: str
    #: Its image, if dubio can read that.
    file: Path | None
    prepare: Callable[[], Prepared]


def of_files(
    files: dict[str, Path], preprocess: Preprocess | None, *, dimensions: int | None, models_own: int | None
) -> Iterator[Case]:
    """`dimensions` is the user's word. `models_own` serves for a file that does not name its axes."""

    def prepare(file: Path) -> Prepared:
        with open_array(file, role="image") as stored:
            image, spacing = _upright(file, stored, dimensions or _dimensions(file, stored, models_own))
        if preprocess is None:
            return Prepared(image, unchanged(image.ndim - 1), image.shape[1:], spacing)
        inputs = _preprocessed(image, preprocess)
        return Prepared(inputs, align(image, inputs, None), image.shape[1:], spacing)

    return (Case(name, file, partial(prepare, file)) for name, file in files.items())


def of_loader(loader: Iterable[Any], cases: Sequence[str] | None) -> Iterator[Case]:
    """`cases` are names or files in the loader's order. They come before those that its batches hold."""
    seen: set[str] = set()
    for index, loaded in enumerate(each_image(loader)):
        if (cases is not None or loaded.origin is None) and not keeps_order(loader):
            raise InputError("The loader has its own order, so no case can be named. Pass it shuffle=False.")
        if cases is not None and index == len(cases):
            raise InputError(f"The loader gives more images than the {len(cases)} of cases=. List them all.")
        origins = [text for text in (None if cases is None else cases[index], loaded.origin) if text]
        name = _case_name(origins[0]) if origins else f"{index:05}"
        if name.casefold() in seen:
            raise InputError(
                f"Two of the loader's images are named {name}. Pass cases= with a name for each. If they are "
                "patches of one image, load it whole and wrap the model in SlidingWindows."
            )
        seen.add(name.casefold())
        paths = (Path(text).expanduser() for text in origins)
        file = next((path for path in paths if names.suffix(path) and path.exists()), None)
        yield Case(name, file, partial(_of_loaded, loaded, file))
    if cases is not None and len(seen) < len(cases):
        raise InputError(f"The loader gave {len(seen)} images, and cases= has {len(cases)}. Make them agree.")


def _case_name(text: str) -> str:
    path = Path(text)
    name = names.stem(path) if names.suffix(path) else names.cleaned(path.name)
    if not name or name.startswith(".") or not name.isprintable() or len(os.fsencode(name)) > 240:
        raise InputError(f"{text!r} cannot name a case's file. Pass cases= with a name for each image.")
    return name


def _of_loaded(loaded: Loaded, file: Path | None) -> Prepared:
    if isinstance(loaded.inputs, InputError):
        raise loaded.inputs
    inputs = _finite(loaded.inputs.cpu())
    if file is None:
        return _by_metadata(loaded, inputs)
    with open_array(file, role="image") as stored:
        image, spacing = _upright(file, stored, inputs.ndim - 1)
    shape = image.shape[1:]
    return Prepared(inputs, align(image, inputs, _stated(loaded, shape)), shape, spacing)


def _stated(loaded: Loaded, shape: Sequence[int]) -> Alignment | None:
    """What MONAI's affines say. Its readers give X first, also for a picture."""
    if loaded.affine is None or not np.isfinite(loaded.affine).all():
        return None
    original = np.eye(len(loaded.affine)) if loaded.original_affine is None else loaded.original_affine
    if original.shape != loaded.affine.shape or len(original) <= len(shape):
        return None
    return from_affine(np.linalg.pinv(loaded.affine.astype(float)) @ original, shape)


def _by_metadata(loaded: Loaded, inputs: Tensor) -> Prepared:
    """With no file to check against: the grid that MONAI read, or else the tensor's own."""
    grid = inputs.shape[1:]
    if loaded.affine is None:
        return Prepared(inputs, unchanged(len(grid)), grid)
    if loaded.original_shape is None:
        affine, shape, alignment = loaded.affine, tuple(grid[::-1]), unchanged(len(grid))[::-1]
    else:
        affine = np.eye(4) if loaded.original_affine is None else loaded.original_affine
        shape = tuple(int(length) for length in loaded.original_shape[: len(grid)][::-1])
        if len(shape) < len(grid) or (stated := _stated(loaded, shape)) is None:
            raise InputError("its affines and its shape do not fit together. Pass cases= with the files.")
        alignment = stated
    steps = np.linalg.norm(affine[:-1, : len(grid)], axis=0)[::-1]
    is_stated = not np.allclose(steps, 1) and bool(((steps > 0) & (steps < np.inf)).all())
    return Prepared(inputs, alignment, shape, tuple(steps.tolist()) if is_stated else None)


def _dimensions(file: Path, stored: StoredArray, models_own: int | None) -> int:
    long = [letter for letter, length in zip(stored.axes, stored.shape, strict=True) if length > 1]
    if len(long) != 3:
        return 2 if len(long) < 3 else 3
    if names_its_axes(stored) and ("Z" in long or "C" in long):
        return 3 if "Z" in long else 2
    if models_own is None:
        raise AmbiguousInputError(
            f"has shape {stored.shape}. Pass dimensions=3 if it is a volume, or dimensions=2 if one axis "
            "holds its channels.",
            file=file,
        )
    return models_own


def _upright(file: Path, stored: StoredArray, dimensions: int) -> tuple[Tensor, Spacing]:
    """As (channels, (Z,) Y, X): 8-bit pixels as they are, and others as float32."""
    views = [view for view in upright_views(file, stored, dimensions) if len(view.shape) == dimensions + 1]
    if not views:
        raise InputError(f"has shape {stored.shape}, and is not one {dimensions}-D image. Give one a file.")
    view = min(views, key=lambda view: view.shape[0])
    pixels = checked_finite(view.whole(), file)
    image = as_tensor(pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32, copy=False))
    return image, view.spacing


def _preprocessed(image: Tensor, preprocess: Preprocess) -> Tensor:
    try:
        returned = preprocess(image.clone())  # it may work in place
    except Exception as error:
        refusal = failure(f"For a tensor of shape {tuple(image.shape)}, preprocess", error)
        if "PIL" in str(error):
            add_advice(refusal, "Start it with torchvision's ToPILImage().")
        raise refusal from error
    inputs = images_in(returned)
    if isinstance(inputs, Tensor | np.ndarray) and inputs.ndim == image.ndim + 1 and len(inputs) == 1:
        inputs = inputs[0]  # a processor of transformers makes a batch
    if not isinstance(inputs, Tensor | np.ndarray) or inputs.ndim != image.ndim:
        given = f"shape {tuple(inputs.shape)}" if hasattr(inputs, "shape") else f"a {type(inputs).__name__}"
        raise InputError(
            f"preprocess was given shape {tuple(image.shape)} and gave {given}. Have it return a tensor "
            "(channels, *spatial) with as many axes."
        )
    return _finite(plain(inputs).cpu())


def _finite(inputs: Tensor) -> Tensor:
    if not inputs.isfinite().all():
        raise InputError("the model's input holds NaN or infinity. Check the image and its preprocessing.")
    return inputs
