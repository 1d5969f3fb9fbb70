"""The segments of 3D Slicer's .seg.nrrd: their names, and their layers as one label map."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dubio.errors import InputError
from dubio.formats.legends import Entry, Legend, header_entry
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import Region, everything, extent

_FIELD = re.compile(r"Segment(\d{1,9})_(?:ID|Name)")
_PIECE = 2**22

_DAMAGED = Legend(by_name=True, note="the segments in the header are damaged, so it gives no names")
_LAYERED = "segments lie in several layers, and where they overlap the smaller one has those pixels"


class _Segment(NamedTuple):
    layer: int
    #: With the value that it has in its layer.
    entry: Entry


def with_segments(array: StoredArray, header: Mapping[str, Any]) -> StoredArray:
    """The array as one label map with its legend, if the header lists segments."""
    numbers = sorted({int(match[1]) for field in header if (match := _FIELD.fullmatch(field))})
    others = [axis for axis, letter in enumerate(array.axes) if letter not in "XYZ" and array.shape[axis] > 1]
    if not numbers or (others and array.dtype.kind == "f"):  # probabilities, under a copied header
        return array
    layers = array.shape[0] if others == [0] else 1
    try:
        segments = [_segment(header, number) for number in numbers]
    except ValueError:
        segments = []
    places = {(segment.layer, segment.entry.label) for segment in segments}
    is_whole = len(places) == len(numbers) and all(0 <= layer < layers for layer, _ in places)
    if not others:
        legend = Legend(tuple(segment.entry for segment in segments), by_name=True)
        return replace(array, legend=legend if is_whole else _DAMAGED)
    if not is_whole or layers == 1:
        raise InputError(
            "its header does not say which layer and value each segment has. Open it in 3D Slicer and save "
            "it again, or export it as one label map."
        )
    return _flattened(array, segments)


def _segment(header: Mapping[str, Any], number: int) -> _Segment:
    def field(name: str, default: object = "") -> str:
        return str(header.get(f"Segment{number}_{name}", default))

    # Older releases give each segment a layer of its own, and state neither that nor its value.
    layer = int(field("Layer", 0 if field("LabelValue") else number))
    name = field("Name") or field("ID")
    return _Segment(layer, header_entry(int(field("LabelValue", 1)), name, field("Color").split()))


def _flattened(layered: StoredArray, segments: list[_Segment]) -> StoredArray:
    """The first axis merged away. The smaller segment has a pixel, so that a lesion shows in its organ."""
    labels = _distinct_labels(segments)
    dtype = np.min_scalar_type(max(labels))

    def pieces(region: Region) -> Iterator[tuple[slice, np.ndarray]]:
        """All layers of a few slices at a time, and where those lie in the region."""
        *plane, depth = region
        step = max(1, _PIECE // (layered.shape[0] * prod(extent(tuple(plane)))))
        for start in range(depth.start, depth.stop, step):
            stop = min(start + step, depth.stop)
            values = layered.read((slice(0, layered.shape[0]), *plane, slice(start, stop)))
            yield slice(start - depth.start, stop - depth.start), np.moveaxis(values.T, -1, 0).copy()

    @functools.cache
    def largest_first() -> list[int]:
        sizes = np.zeros(len(segments), np.int64)
        for _, layers in pieces(everything(layered.shape[1:])):
            sizes += [np.count_nonzero(layers[layer] == entry.label) for layer, entry in segments]
        return sorted(range(len(segments)), key=lambda at: (sizes[at], segments[at].entry.name), reverse=True)

    def read(region: Region) -> np.ndarray:
        order = largest_first()
        merged = np.zeros(extent(region)[::-1], dtype)  # transposed, as the pieces are
        for slices, layers in pieces(region):
            for at in order:
                layer, entry = segments[at]
                merged[slices][layers[layer] == entry.label] = labels[at]
        return merged.T

    entries = tuple(each.entry._replace(label=label) for each, label in zip(segments, labels, strict=True))
    return replace(
        layered,
        shape=layered.shape[1:],
        dtype=dtype,
        read=read,
        axes=layered.axes[1:],
        spacing=layered.spacing[1:],
        chunks=None,
        legend=Legend(entries, by_name=True, note=_LAYERED),
    )


def _distinct_labels(segments: list[_Segment]) -> list[int]:
    """Each segment's own value, or a new one if an earlier segment has that."""
    labels: dict[int, None] = {}
    highest = max(segment.entry.label for segment in segments)
    for _, entry in segments:
        if entry.label in labels:
            highest += 1
        labels[highest if entry.label in labels else entry.label] = None
    return list(labels)
