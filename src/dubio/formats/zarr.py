"""Zarr of version 2 or 3, and OME-Zarr, of which the finest level is read."""

import base64
import json
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats.geometry import axis_letters
from dubio.formats.keys import choose_key
from dubio.formats.limits import check_texts
from dubio.formats.ome_zarr import as_level, pyramid_of, says_it_holds_labels
from dubio.formats.packing import unpacked, with_nodata
from dubio.formats.stored import Role, StoredArray, unnamed_array
from dubio.messages import listed, option

_METADATA = ("zarr.json", ".zarray", ".zgroup")
#: Groups are searched for arrays down to this depth.
_DEEPEST = 6


def keys(path: Path) -> list[str]:
    return [name for name in dict(_images(path, path)) if name != "."]


def texts(path: Path, key: str) -> np.ndarray | None:
    array = _open(path / key)
    if not _is_array(array) or array.dtype.kind not in "SUTO":  # T and O are texts of any length
        return None
    check_texts(key, array.shape, array.dtype.itemsize)
    check_texts(key, array.chunks, array.dtype.itemsize)
    return np.asarray(array[...])


def data_files(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file())


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    if not _is_node(path):
        raise InputError("is not a Zarr store: it holds no zarr.json, .zarray or .zgroup. Copy it whole.")
    root, node = path, _open(path)
    if _is_array(node):
        key = None  # there is nothing to choose
    elif key is not None and _is_node(path / key.strip("/")):
        path = path / key.strip("/")
        node = _open(path)
    elif key is None and role != "mask" and pyramid_of(node):
        pass  # the image, whatever labels it has
    else:
        images = dict(_images(path, path))
        name = _chosen(root, images, key, role)
        path, node, key = path / name, images[name], None if name == "." else name
    if _is_array(node):
        return replace(_as_cf_says(_single_array(path, node), node, role), key=key)
    array = replace(_finest_level(path, node), key=key)
    if path != root and _is_label_image(path, node):
        return _with_its_images_steps(array, path)
    return replace(array, is_declared_image=role == "mask" and not says_it_holds_labels(node))


def _chosen(root: Path, images: dict[str, Any], key: str | None, role: Role) -> str:
    """Of an OME-Zarr's images, a mask is the one that holds labels, and anything else is not."""
    labels = [name for name, node in images.items() if name != "." and _is_label_image(root / name, node)]
    names = list(images)
    if key is None and role == "mask" and labels:
        if len(labels) > 1:
            raise InputError(
                f"holds several label images: {listed(labels)}. Each is a store itself. Copy the one that is "
                f"meant to a folder of masks, as {root.name}, and give that folder."
            )
        return labels[0]
    if key is None and "." in images:
        return "."
    if key is None:
        names = [name for name in names if name not in labels] or names
    return choose_key(names, key, role, lambda name: getattr(images[name], "ndim", 2))


def _is_label_image(path: Path, node: Any) -> bool:
    return not _is_array(node) and (says_it_holds_labels(node) or path.parent.name == "labels")


def _with_its_images_steps(labels: StoredArray, path: Path) -> StoredArray:
    """Labels are often written with the default scale, though their image has a real one."""
    home = path.parent.parent
    if not labels.has_default_step or not _is_node(home) or not pyramid_of(group := _open(home)):
        return labels
    image = _finest_level(home, group)
    if any(image.length(letter) != labels.length(letter) for letter in "ZYX"):
        return labels
    steps = dict(zip(image.axes, image.spacing, strict=True))
    return replace(
        labels,
        spacing=tuple(steps.get(letter) for letter in labels.axes),
        millimetres=image.millimetres,
        has_default_step=image.has_default_step,
        affine=image.affine,
    )


def _is_node(path: Path) -> bool:
    """Whether the folder is an array or a group."""
    return any((path / name).is_file() for name in _METADATA)


def _open(path: Path) -> Any:
    """An array or a group, unless reading it would unpickle."""
    for file in (path / name for name in _METADATA if (path / name).is_file()):
        metadata = json.loads(file.read_bytes())
        if "pickle" in str([metadata.get(name) for name in ("filters", "compressor", "codecs")]):
            raise InputError(
                "is encoded with pickle, which dubio never loads because that can run code. "
                "Save one plain array of numbers."
            )
    return require("zarr", extra="formats", purpose="Zarr").open(path, mode="r")


def _is_array(node: Any) -> bool:
    return hasattr(node, "shape")


def _images(root: Path, path: Path) -> Iterator[tuple[str, Any]]:
    """Arrays and pyramids by name. A pyramid's levels are not listed."""
    node, name = _open(path), path.relative_to(root)
    if _is_array(node):
        yield name.as_posix(), node
        return
    levels = set()
    if pyramid := pyramid_of(node):
        yield name.as_posix(), node
        levels = {level["path"].split("/")[0] for level in pyramid["datasets"]}
    if len(name.parts) < _DEEPEST:
        for inner in sorted(path.iterdir()):
            if inner.name not in levels and _is_node(inner):
                yield from _images(root, inner)


def _single_array(path: Path, array: Any) -> StoredArray:
    """An array that was named itself. It may still be a level of the pyramid around it."""
    if _is_node(path.parent) and (pyramid := pyramid_of(_open(path.parent))):
        for level in pyramid["datasets"]:
            if level["path"] == path.name:
                return as_level(_stored(array), pyramid, level)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    axes = axis_letters(names) if len(names) == array.ndim else "?" * array.ndim
    return replace(_stored(array), axes=axes)


def _finest_level(path: Path, group: Any) -> StoredArray:
    if not (pyramid := pyramid_of(group)):
        raise InputError(
            f"has a group, not an array, at {path.name!r}. Give ", option("key"), " the array's whole path."
        )
    level = pyramid["datasets"][0]
    return as_level(_stored(_open(path / level["path"])), pyramid, level)


def _stored(array: Any) -> StoredArray:
    return replace(unnamed_array(array.shape, array.dtype, array.__getitem__), chunks=array.chunks)


def _as_cf_says(stored: StoredArray, array: Any, role: Role) -> StoredArray:
    """The CF conventions, which xarray follows. A store's own fill value is no mark: it is usually 0."""
    notes = array.attrs.asdict()
    marks = [mark for name in ("_FillValue", "missing_value") for mark in _numbers(notes.get(name))]
    stored = with_nodata(stored, marks)
    if role == "image":  # models and monitors know an image by its stored values
        return stored
    return unpacked(stored, float(notes.get("scale_factor", 1)), float(notes.get("add_offset", 0)))


def _numbers(attribute: Any) -> list[float]:
    """JSON has no NaN, so xarray writes a float's eight bytes in base 64. Others write "NaN"."""
    if isinstance(attribute, list):
        return [number for each in attribute for number in _numbers(each)]
    if isinstance(attribute, str) and attribute.endswith("="):
        return list(struct.unpack("<d", base64.b64decode(attribute)))
    return [] if attribute is None else [float(attribute)]
