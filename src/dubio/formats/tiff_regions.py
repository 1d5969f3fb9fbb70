"""Regions of a TIFF series. tifffile decodes each strip or tile, and this module picks those that are needed.

On its own tifffile reads a page whole, or else through Zarr, which the plain install lacks.
"""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from dubio.errors import InputError
from dubio.formats.contiguous import contiguous_array, each_index
from dubio.formats.limits import check_block
from dubio.formats.stored import StoredArray, unnamed_array
from dubio.formats.streams import Plain, cut_short, read_bytes
from dubio.maps.blocks import Region, extent


def series_array(series: tifffile.TiffPageSeries) -> StoredArray:
    """The values of a series, with unnamed axes."""
    first, shape, dtype = series.keyframe, series.shape, series.dtype
    stored_type = dtype.newbyteorder(first.parent.byteorder)
    if not series.is_multifile and series.dataoffset is not None:
        return contiguous_array(Plain(first.parent.filehandle), series.dataoffset, shape, stored_type)
    # Leaving out axes of length 1, the series' last axes are a page's, and those before them count pages.
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    page_axes = [axis for axis, length in enumerate(first.shaped) if length > 1]
    split = len(long_axes) - len(page_axes)
    outer, inner = long_axes[:split], long_axes[split:]
    if [shape[axis] for axis in inner] != [first.shaped[axis] for axis in page_axes]:
        check_block(shape, dtype.itemsize)
        whole = unnamed_array(
            shape, dtype, lambda region: series.asarray(maxworkers=1).reshape(shape)[region]
        )
        return replace(whole, chunks=shape)
    page_counts = [shape[axis] for axis in outer]
    if len(series) != math.prod(page_counts):
        raise cut_short(series.nbytes)

    def read(region: Region) -> np.ndarray:
        in_page = [slice(0, 1)] * 5
        for axis, page_axis in zip(inner, page_axes, strict=True):
            in_page[page_axis] = region[axis]
        pages = tuple(region[axis] for axis in outer)
        out = np.empty(extent((*pages, *in_page)), dtype)
        for place, index in each_index(pages):
            page = series[int(np.ravel_multi_index(index, page_counts)) if outer else 0]
            if page is None:
                raise InputError("lacks some of its planes. Copy every file of the set, or export it again.")
            _read_page(page, tuple(in_page), out[place], stored_type)
        return out.reshape(extent(region))

    if first.is_final:  # tifffile's word for values that need no decoding
        return unnamed_array(shape, dtype, read)
    block = _block_shape(first)
    check_block(block, dtype.itemsize)
    if len(first.dataoffsets) < math.prod(_block_counts(first)):
        raise cut_short(series.nbytes)
    chunks = [1] * len(shape)
    for axis, page_axis in zip(inner, page_axes, strict=True):
        chunks[axis] = min(block[page_axis], shape[axis])
    return replace(unnamed_array(shape, dtype, read), chunks=tuple(chunks))


def _block_shape(page: tifffile.TiffPage) -> tuple[int, ...]:
    """A strip or tile, on a page's five axes: separate colours, depth, rows, columns, interleaved colours."""
    if page.is_tiled:
        return 1, page.tiledepth, page.tilelength, page.tilewidth, page.shaped[4]
    return 1, 1, min(page.rowsperstrip, page.imagelength), page.imagewidth, page.shaped[4]


def _block_counts(page: tifffile.TiffPage) -> list[int]:
    """How many strips or tiles lie along each of a page's five axes."""
    return [math.ceil(length / side) for length, side in zip(page.shaped, _block_shape(page), strict=True)]


def _read_page(page: Any, region: Region, out: np.ndarray, stored_type: np.dtype) -> None:
    """Fill `out` with a region of one page."""
    model, handle = page.keyframe, page.parent.filehandle
    reopened = handle.closed  # another file of a set
    if reopened:
        handle.open()
    try:
        stream = Plain(handle, capacity=handle.size)
        if model.is_final:
            out[...] = contiguous_array(stream, page.dataoffsets[0], model.shaped, stored_type).read(region)
        else:
            _decode_blocks(page, stream, region, out)
    finally:
        if reopened:
            handle.close()


def _decode_blocks(page: Any, stream: Plain, region: Region, out: np.ndarray) -> None:
    """Fill `out` from the strips or tiles that the region touches."""
    model = page.keyframe
    block, counts = _block_shape(model), _block_counts(model)
    for parts in itertools.product(*map(_overlaps, region, block)):
        cell, source, target = zip(*parts, strict=True)
        index = ((cell[0] * counts[1] + cell[1]) * counts[2] + cell[2]) * counts[3] + cell[3]
        if not (size := page.databytecounts[index]):
            out[target] = model.nodata  # a sparse file leaves out empty tiles
            continue
        packed = read_bytes(stream, page.dataoffsets[index], size)
        values = model.decode(packed, index, jpegtables=page.jpegtables, jpegheader=model.jpegheader)[0]
        out[target] = values[np.newaxis][source]


def _overlaps(part: slice, side: int) -> list[tuple[int, slice, slice]]:
    """Each block that `part` touches: its number, and the overlap's place in the block and in `part`."""
    overlaps = []
    for number in range(part.start // side, math.ceil(part.stop / side)):
        origin = number * side
        start, stop = max(part.start, origin), min(part.stop, origin + side)
        in_block = slice(start - origin, stop - origin)
        in_part = slice(start - part.start, stop - part.start)
        overlaps.append((number, in_block, in_part))
    return overlaps
