"""The uncertainty map of a model's outputs in memory."""

from typing import Any

import numpy as np

from dubio.errors import InputError, within
from dubio.maps import blocks
from dubio.maps.axes import SPARE, parse_axes
from dubio.maps.devices import like, on_host, stays_on_device
from dubio.maps.kinds import check_kind
from dubio.maps.layout import Layout, decide_layout
from dubio.maps.measures import check_measure
from dubio.maps.probe import ValueProbe
from dubio.maps.reduce import Reducer
from dubio.maps.values import unit_map
from dubio.progress import log


def uncertainty(
    outputs: Any, *, axes: str | None = None, kind: str = "auto", measure: str = "entropy"
) -> Any:
    """The uncertainty of each pixel, as float32 in [0, 1].

    Args:
        outputs: Probabilities or logits of one case, with or without an axis of samples.
        axes: A letter for each axis: S (sample), C (class), Z, Y, X. By default the class axis is the one
            along which the values, or their exponentials, sum to 1. Call a batch axis N for a map an image.
        kind: "probabilities", "logits", "scores" (non-negative, and divided by their sum), "uncertainty" (a
            finished map, which is only checked and scaled), "confidence" (1 less such a map) or "auto". A
            lone channel is the foreground's. Channels of "probabilities" that do not sum to 1 are independent
            sigmoids.
        measure: "entropy", "expected_entropy", "mutual_information", "msp" or "margin".

    Returns:
        A map with the shape of `outputs` less its sample and class axes, the other axes in their order.
        For a tensor it is a tensor, computed on the same device, without gradients.

    Raises:
        InputError: The values are not of this kind, or two readings remain.

    >>> uncertainty([[1.0, 0.5], [0.0, 0.5]], axes="CX").round(3).tolist()
    [0.0, 1.0]
    """
    check_kind(kind)
    if kind == "masks":
        raise InputError(
            "A mask holds no uncertainty. Give probabilities, or score masks' files with dubio.score."
        )
    check_measure(measure)
    try:
        values = outputs if stays_on_device(outputs) else np.asarray(on_host(outputs))
        values = values if values.ndim else values[None]
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"outputs: cannot be made into one array of numbers ({error}).") from error
    with within("outputs"):
        return like(outputs, _reduce(values, _layout_of(values, axes, kind), measure))


def _layout_of(values: Any, axes: str | None, kind: str) -> Layout:
    probe, dtype = ValueProbe(values.shape, values.__getitem__), values.dtype
    if stays_on_device(values):
        from dubio.maps import tensors

        probe, dtype = tensors.TensorProbe(values), tensors.numpy_type(values)
    axes = None if axes is None else parse_axes(axes)
    layout = decide_layout(tuple(values.shape), dtype, probe, axes=axes, kind=kind)
    if layout.read_as:
        log.info(layout.read_as)
    return layout


def _reduce(values: Any, layout: Layout, measure: str) -> Any:
    letters = layout.axes
    # A spare axis in front of the classes is a batch of one; elsewhere it is part of the grid.
    grid = [
        axis
        for axis, letter in enumerate(letters)
        if letter not in "SC"
        and not (letter == SPARE and not letters[:axis].strip(SPARE + "S") and "C" in letters)
    ]
    shape = tuple(values.shape[axis] for axis in grid)
    samples, channels = layout.length("S", values.shape), layout.length("C", values.shape)
    lead = [letters.index(letter) for letter in "SC" if letter in letters]
    order = lead + grid + [axis for axis in range(values.ndim) if axis not in lead + grid]
    if stays_on_device(values):
        from dubio.maps import tensors

        return tensors.reduce(
            values.detach().permute(order).reshape(samples, channels, *shape), layout, measure
        )
    values = values.transpose(order).reshape(samples, channels, *shape)
    if layout.kind == "uncertainty":
        return unit_map(layout.as_float(values)).reshape(shape)
    reducer = Reducer(
        samples=samples,
        channels=channels,
        logits=layout.kind == "logits",
        independent=layout.independent,
        measure=measure,
        overlap=False,
    )
    regions = list(blocks.blocks(blocks.everything(shape), blocks.pixels_in_block(samples * channels)))
    if len(regions) == 1:
        return reducer.reduce(layout.as_float(values))[0]
    result = np.empty(shape, np.float32)
    for region in regions:
        result[region] = reducer.reduce(layout.as_float(values[(..., *region)]))[0]
    return result
