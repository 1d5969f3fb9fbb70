"""Arrays that stack several cases along the axis that `axes` calls N.

A long stack is best stored uncompressed or in chunks: a compressed npz or NIfTI is unpacked from its start
for each case.
"""

from dataclasses import replace

import numpy as np

from dubio.errors import AmbiguousInputError, InputError, naming, wording
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPATIAL, fit_axes
from dubio.maps.blocks import Region, with_side
from dubio.messages import option
from dubio.sources.case_files import CaseFiles, Layer
from dubio.sources.options import ReadOptions


def unstacked(cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
    """A case for each layer of each stack, named NAME_0, NAME_1 and so on."""
    if options.axes is None or "N" not in options.axes:
        return cases
    if not {"Y", "X"} <= set(options.axes):
        raise AmbiguousInputError(option("axes", options.axes), ": a stack of maps needs Y and X too.")
    leads = options.axes.index("N") < min(
        options.axes.index(each) for each in SPATIAL if each in options.axes
    )
    layers = []
    for case in cases:
        try:
            count = 0 if case.problem else _count(case, options.axes, options.key)
        except InputError as error:
            case, count = replace(case, problem=wording(error)), 0
        layers += [
            replace(case, name=f"{case.name}_{place}", layer=Layer(place, count, leads))
            for place in range(count)
        ] or [case]
    return layers


def _count(case: CaseFiles, axes: str, key: str | None) -> int:
    with naming(case.predictions[0]), open_array(case.predictions[0], key=key) as stored:
        return stored.shape[fit_axes(axes, stored.shape).index("N")]


def one_layer(stored: StoredArray, layer: Layer | None, axes: str | None = None) -> StoredArray:
    """One case of a stack, whose axis keeps a length of 1.

    `axes` are a prediction's. A mask or an image has its cases first or last, as the prediction has.
    """
    if layer is None or layer.cases == 1:
        return stored
    long = [axis for axis, length in enumerate(stored.shape) if length > 1] or [0]
    axis = fit_axes(axes, stored.shape).index("N") if axes else long[0 if layer.leads else -1]
    if stored.shape[axis] != layer.cases or (not axes and len(long) < 3):
        raise InputError(
            f"its shape {stored.shape} is no stack of {layer.cases} cases, as the prediction is. "
            "Stack the same cases in both, in the same order."
        )
    return slice_of(stored, axis, layer.place)


def slice_of(stored: StoredArray, axis: int, place: int) -> StoredArray:
    """The array at one place along an axis, which keeps a length of 1."""

    def read(region: Region) -> np.ndarray:
        return stored.read(with_side(region, axis, slice(place, place + 1)))

    return replace(stored, shape=with_side(stored.shape, axis, 1), read=read)
