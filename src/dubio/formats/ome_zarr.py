"""OME's notes on a Zarr group: its levels of resolution, their axes and where they lie.

As a mask, a store stands for the one image in its `labels` group, which has the image's scale unless it has
its own. As a prediction or an image, it stands for the image.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.formats.geometry import axis_letters
from dubio.formats.stored import StoredArray, World
from dubio.formats.units import in_one_unit

_TRANSFORMS = "coordinateTransformations"


def _notes(group: Any) -> dict[str, Any]:
    """Version 0.5 keeps them under a key of their own."""
    attributes = group.attrs.asdict()
    return attributes.get("ome", attributes)


def pyramid_of(group: Any) -> dict[str, Any] | None:
    """The description of the group's levels of resolution, if it has one."""
    return next(iter(_notes(group).get("multiscales", ())), None)


def says_it_holds_labels(group: Any) -> bool:
    return "image-label" in _notes(group)


def as_level(array: StoredArray, pyramid: dict[str, Any], level: dict[str, Any]) -> StoredArray:
    """One level of a pyramid, with its axes, spacing and place."""
    rank = len(array.shape)
    # OME-Zarr had five fixed axes before 0.3, and bare names before 0.4.
    named = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    if len(named) != rank:
        raise InputError(f"names {len(named)} axes, and has an array with {rank}. Export it again.")
    axes = axis_letters(a["type"] if a.get("type") in ("channel", "time") else a["name"] for a in named)
    transforms = (*level.get(_TRANSFORMS, ()), *pyramid.get(_TRANSFORMS, ()))
    if not any("scale" in transform for transform in transforms):
        return replace(array, axes=axes)
    scale, origin = np.ones(rank), np.zeros(rank)
    for transform in transforms:
        factors = np.array(transform.get("scale", np.ones(rank)), float).reshape(rank)
        scale, origin = scale * factors, origin * factors + transform.get("translation", 0)
    units = [axis.get("unit") for axis in named]
    steps = [step if letter in "ZYX" else None for letter, step in zip(axes, scale.tolist(), strict=True)]
    spacing, unit = in_one_unit(list(zip(steps, units, strict=True)), array.shape)
    affine = np.eye(4)
    for axis, (letter, step) in enumerate(zip(axes, spacing, strict=True)):
        if step:
            row = "XYZ".index(letter)
            affine[row, row], affine[row, 3] = (
                np.copysign(step, scale[axis]),
                origin[axis] * step / abs(scale[axis]),
            )
    # A scale is compulsory, so writers that know none give 1.
    is_default = unit is None and all(step in (None, 1) for step in spacing)
    return replace(
        array,
        axes=axes,
        spacing=spacing,
        millimetres=unit,
        has_default_step=is_default,
        affine=affine,
        world=World.UNNAMED,
    )
