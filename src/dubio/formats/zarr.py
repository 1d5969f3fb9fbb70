"""Zarr of version 2 or 3, and OME-Zarr, of which the finest level is read."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.extras import require
from dubio.formats.geometry import axis_letters, micrometres
from dubio.formats.keys import choose_key
from dubio.formats.stored import Role, StoredArray

_METADATA = ("zarr.json", ".zarray", ".zgroup")
_DEEPEST = 6


def keys(path: Path) -> list[str]:
    return [name for name in dict(_images(path, path)) if name != "."]


def data_files(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file())


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    if not _is_node(path):
        raise InputError("is not a Zarr store: it holds no zarr.json, .zarray or .zgroup. Copy it whole.")
    node = _open(path)
    if key is not None and not _is_array(node) and _is_node(path / key.strip("/")):
        path = path / key.strip("/")
        node = _open(path)
    elif not _is_array(node) and (key is not None or not _pyramid(node)):
        images = dict(_images(path, path))
        key = choose_key(list(images), key, role, lambda name: getattr(images[name], "ndim", 2))
        path, node = path / key, images[key]
    else:
        key = None
    array, axes, spacing = _finest_level(path, node) if not _is_array(node) else _plain(path, node)
    return StoredArray(
        shape=array.shape,
        dtype=array.dtype,
        read=array.__getitem__,
        axes=axes,
        spacing=spacing,
        chunks=array.chunks,
        key=key,
    )


def _is_node(path: Path) -> bool:
    return any((path / name).is_file() for name in _METADATA)


def _open(path: Path) -> Any:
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
    attributes = group.attrs.asdict()
    return next(iter(attributes.get("ome", attributes).get("multiscales", ())), None)


def _images(root: Path, path: Path) -> Iterator[tuple[str, Any]]:
    """Arrays and pyramids by name. A pyramid's levels are not listed."""
    node, levels = _open(path), set()
    if _is_array(node) or (pyramid := _pyramid(node)):
        yield path.relative_to(root).as_posix(), node
        if _is_array(node):
            return
        levels = {level["path"].split("/")[0] for level in (pyramid or {})["datasets"]}
    if len(path.relative_to(root).parts) < _DEEPEST:
        for inner in sorted(path.iterdir()):
            if inner.name not in levels and _is_node(inner):
                yield from _images(root, inner)


Described = tuple[Any, str, tuple[float | None, ...]]


def _plain(path: Path, array: Any) -> Described:
    pyramid = _pyramid(_open(path.parent)) if _is_node(path.parent) else None
    for level in pyramid["datasets"] if pyramid else ():
        if level["path"] == path.name:
            return _level(array, pyramid or {}, level)
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    axes = axis_letters(names) if len(names) == array.ndim else "?" * array.ndim
    return array, axes, (None,) * array.ndim


def _finest_level(path: Path, group: Any) -> Described:
    if not (pyramid := _pyramid(group)):
        raise InputError(f"has a group, not an array, at {path.name!r}. Give --key the array's whole path.")
    level = pyramid["datasets"][0]
    return _level(_open(path / level["path"]), pyramid, level)


def _level(array: Any, pyramid: dict[str, Any], level: dict[str, Any]) -> Described:
    # OME-Zarr had five fixed axes before 0.3, and bare names before 0.4.
    named = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    if len(named) != array.ndim:
        raise InputError(f"names {len(named)} axes, and has an array with {array.ndim}. Export it again.")
    axes = axis_letters(a["type"] if a.get("type") in ("channel", "time") else a["name"] for a in named)
    steps: list[Any] = [None] * array.ndim
    for change in (
        *level.get("coordinateTransformations", ()),
        *pyramid.get("coordinateTransformations", ()),
    ):
        if "scale" in change:
            steps = [(step or 1.0) * factor for step, factor in zip(steps, change["scale"], strict=True)]
    spacing = tuple(
        micrometres(step, axis.get("unit")) if letter in "ZYX" else None
        for letter, step, axis in zip(axes, steps, named, strict=True)
    )
    return array, axes, spacing
