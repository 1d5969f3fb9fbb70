"""Zarr of version 2 or 3, and OME-Zarr, of which the finest level is read."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats.geometry import axis_letters
from dubio.formats.keys import choose_key
from dubio.formats.stored import Role, StoredArray
from dubio.formats.units import converted_unit, micrometres
from dubio.messages import option

_METADATA = ("zarr.json", ".zarray", ".zgroup")
_TRANSFORMS = "coordinateTransformations"
#: Groups are searched for arrays down to this depth.
_DEEPEST = 6


def keys(path: Path) -> list[str]:
    return [name for name in dict(_images(path, path)) if name != "."]


def data_files(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file())


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    if not _is_node(path):
        raise InputError("is not a Zarr store: it holds no zarr.json, .zarray or .zgroup. Copy it whole.")
    node = _open(path)
    if _is_array(node) or (key is None and _pyramid(node)):
        key = None  # there is nothing to choose
    elif key is not None and _is_node(path / key.strip("/")):
        path = path / key.strip("/")
        node = _open(path)
    else:
        images = dict(_images(path, path))
        key = choose_key(list(images), key, role, lambda name: getattr(images[name], "ndim", 2))
        path, node = path / key, images[key]
    array = _single_array(path, node) if _is_array(node) else _finest_level(path, node)
    return replace(array, key=key)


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


def _pyramid(group: Any) -> dict[str, Any] | None:
    """OME's description of the group's levels of resolution, if it has one."""
    attributes = group.attrs.asdict()
    return next(iter(attributes.get("ome", attributes).get("multiscales", ())), None)


def _images(root: Path, path: Path) -> Iterator[tuple[str, Any]]:
    """Arrays and pyramids by name. A pyramid's levels are not listed."""
    node, name = _open(path), path.relative_to(root)
    if _is_array(node):
        yield name.as_posix(), node
        return
    levels = set()
    if pyramid := _pyramid(node):
        yield name.as_posix(), node
        levels = {level["path"].split("/")[0] for level in pyramid["datasets"]}
    if len(name.parts) < _DEEPEST:
        for inner in sorted(path.iterdir()):
            if inner.name not in levels and _is_node(inner):
                yield from _images(root, inner)


def _single_array(path: Path, array: Any) -> StoredArray:
    """An array that was named itself. It may still be a level of the pyramid around it."""
    if _is_node(path.parent) and (pyramid := _pyramid(_open(path.parent))):
        for level in pyramid["datasets"]:
            if level["path"] == path.name:
                return _level(array, pyramid, level)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    axes = axis_letters(names) if len(names) == array.ndim else "?" * array.ndim
    return _stored(array, axes, (None,) * array.ndim)


def _finest_level(path: Path, group: Any) -> StoredArray:
    if not (pyramid := _pyramid(group)):
        raise InputError(
            f"has a group, not an array, at {path.name!r}. Give ", option("key"), " the array's whole path."
        )
    level = pyramid["datasets"][0]
    return _level(_open(path / level["path"]), pyramid, level)


def _level(array: Any, pyramid: dict[str, Any], level: dict[str, Any]) -> StoredArray:
    """One level of a pyramid, with its axes and spacing."""
    # OME-Zarr had five fixed axes before 0.3, and bare names before 0.4.
    named = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    if len(named) != array.ndim:
        raise InputError(f"names {len(named)} axes, and has an array with {array.ndim}. Export it again.")
    axes = axis_letters(a["type"] if a.get("type") in ("channel", "time") else a["name"] for a in named)
    steps: list[Any] = [None] * array.ndim
    for transform in (*level.get(_TRANSFORMS, ()), *pyramid.get(_TRANSFORMS, ())):
        if "scale" in transform:
            steps = [(step or 1.0) * factor for step, factor in zip(steps, transform["scale"], strict=True)]
    spacing = tuple(
        micrometres(step, axis.get("unit")) if letter in "ZYX" else None
        for letter, step, axis in zip(axes, steps, named, strict=True)
    )
    measured = [
        axis for axis, step, size in zip(named, spacing, array.shape, strict=True) if step and size > 1
    ]
    unit = converted_unit(axis.get("unit") for axis in measured)
    return replace(_stored(array, axes, spacing), millimetres=unit)


def _stored(array: Any, axes: str, spacing: tuple[float | None, ...]) -> StoredArray:
    return StoredArray(
        shape=array.shape,
        dtype=array.dtype,
        read=array.__getitem__,
        axes=axes,
        spacing=spacing,
        chunks=array.chunks,
    )
