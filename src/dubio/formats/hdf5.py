"""HDF5, with the axis tags that ilastik writes and the voxel size that Fiji writes."""

import json
import math
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

import h5py
import numpy as np

from dubio.errors import InputError
from dubio.formats.geometry import axis_letters
from dubio.formats.keys import choose_key
from dubio.formats.limits import check_texts
from dubio.formats.stored import Role, StoredArray
from dubio.maps.blocks import Region, extent, inside

#: HDF5 takes a few KiB for each chunk that one read touches, however small the chunk is.
_CHUNKS_AT_ONCE = 4096


def keys(path: Path) -> list[str]:
    with h5py.File(path, "r") as file:
        return _dataset_names(file)


def texts(path: Path, key: str) -> np.ndarray | None:
    with h5py.File(path, "r") as file:
        dataset = file[key]
        if not h5py.check_string_dtype(dataset.dtype) or dataset.is_virtual or dataset.external:
            return None
        check_texts(key, dataset.shape or (), dataset.dtype.itemsize)
        return np.asarray(dataset[()])


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    file = stack.enter_context(h5py.File(path, "r"))
    key = choose_key(_dataset_names(file), key, role, lambda name: file[name].ndim)
    dataset = file[key]
    if dataset.is_virtual or dataset.external:  # HDF5 would read zeros wherever such a file is missing
        raise InputError(f"keeps the values of {key!r} in other files. Save them in this one.")
    axes, spacing, unit = _geometry(dataset)
    return StoredArray(
        shape=dataset.shape or (),
        dtype=dataset.dtype,
        read=partial(_read, dataset),
        axes=axes,
        spacing=spacing,
        millimetres=unit,
        chunks=dataset.chunks,
        key=key,
    )


def _read(dataset: h5py.Dataset, region: Region) -> np.ndarray:
    """In several reads if the chunks are many. One would take all the memory, also from other cases."""
    if not dataset.chunks:
        return dataset[region]
    spans, room = [], _CHUNKS_AT_ONCE
    for part, chunk in zip(region[::-1], dataset.chunks[::-1], strict=True):
        first, step = part.start - part.start % chunk, room * chunk
        starts = range(first, part.stop, step)
        spans.append([slice(max(start, part.start), min(start + step, part.stop)) for start in starts])
        room = max(room // max(len(range(first, part.stop, chunk)), 1), 1)
    pieces = list(product(*spans[::-1]))
    if len(pieces) <= 1:
        return dataset[region]
    values = np.empty(extent(region), dataset.dtype)
    for piece in pieces:
        values[inside(piece, region)] = dataset[piece]
    return values


def _dataset_names(file: h5py.File) -> list[str]:
    names: list[str] = []
    file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
    return names


def _geometry(dataset: h5py.Dataset) -> tuple[str, tuple[float | None, ...], float | None]:
    """Axes, spacing and its unit in millimetres, from the attributes. ilastik's resolutions have no unit."""
    rank, attributes = dataset.ndim, dataset.attrs
    steps: list[float | None] = [None] * rank
    if "axistags" in attributes:
        tags = json.loads(attributes["axistags"])["axes"]
        if len(tags) != rank:
            raise InputError(f"has axistags for {len(tags)} axes, and an array with {rank}. Export it again.")
        axes = axis_letters(tag["key"] for tag in tags)
        steps = [tag.get("resolution") for tag in tags]
    elif "DIMENSION_LABELS" in attributes:
        axes = axis_letters(dimension.label for dimension in dataset.dims)
    else:
        axes = "?" * rank
    unit = None
    if len(sizes := attributes.get("element_size_um", ())) == 3:
        by_letter = dict(zip("ZYX", sizes, strict=True))
        # Where no axis is named, this attribute describes the last three.
        letters = axes if axes.strip("?") else "ZYX".rjust(rank, "?")[-rank:]
        tagged = [
            (step, by_letter[a]) for step, a in zip(steps, letters, strict=False) if step and a in "ZYX"
        ]
        unit = 1e-3 if all(math.isclose(*pair, rel_tol=1e-4) for pair in tagged) else None
        steps = [step or by_letter.get(letter) for step, letter in zip(steps, letters, strict=False)]
    spacing = tuple(None if axis in "SCT" else step for axis, step in zip(axes, steps, strict=True))
    return axes, spacing, unit
