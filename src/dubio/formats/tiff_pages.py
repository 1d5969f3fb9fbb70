"""Regions of a TIFF series, decoding only the strips or tiles that they touch."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tifffile

from dubio.errors import InputError
from dubio.formats.limits import check_block
from dubio.formats.raw import each_index, raw_reader
from dubio.formats.stored import Region
from dubio.formats.streams import Plain, cut_short, read_bytes


def series_reader(
    series: tifffile.TiffPageSeries,
) -> tuple[Callable[[Region], np.ndarray], tuple[int, ...] | None]:
    """A function that reads regions, and the shape of the blocks that it decodes."""
    first, shape = series.keyframe, series.shape
    stored_type = series.dtype.newbyteorder(first.parent.byteorder)
    if not series.is_multifile and series.dataoffset is not None:
        return raw_reader(Plain(first.parent.filehandle), series.dataoffset, shape, stored_type), None
    # Leaving out axes of length 1, the series' last axes are a page's, and those before them count pages.
    long = [axis for axis, length in enumerate(shape) if length > 1]
    page_long = [axis for axis, length in enumerate(first.shaped) if length > 1]
    outer, inner = long[: len(long) - len(page_long)], long[len(long) - len(page_long) :]
    counts = [shape[axis] for axis in outer]
    if [shape[axis] for axis in inner] != [first.shaped[axis] for axis in page_long]:
        check_block(shape, series.dtype.itemsize)
        return lambda region: series.asarray(maxworkers=1).reshape(shape)[region], shape
    if len(series) != math.prod(counts):
        raise cut_short(series.nbytes)
    block, chunks = _block(first), [1] * len(shape)
    for axis, page_axis in zip(inner, page_long, strict=True):
        chunks[axis] = min(block[page_axis], shape[axis])
    if not first.is_final:
        check_block(block, series.dtype.itemsize)
        if len(first.dataoffsets) < math.prod(_grid(first)):
            raise cut_short(series.nbytes)

    def read(region: Region) -> np.ndarray:
        within = [slice(0, 1)] * 5
        for axis, page_axis in zip(inner, page_long, strict=True):
            within[page_axis] = region[axis]
        pages = tuple(region[axis] for axis in outer)
        out = np.empty([part.stop - part.start for part in (*pages, *within)], series.dtype)
        for place, index in each_index(pages):
            page = series[int(np.ravel_multi_index(index, counts)) if counts else 0]
            if page is None:
                raise InputError("lacks some of its planes. Copy every file of the set, or export it again.")
            _read_page(page, tuple(within), out[place], stored_type)
        return out.reshape([part.stop - part.start for part in region])

    return read, None if first.is_final else tuple(chunks)


def _block(page: tifffile.TiffPage) -> tuple[int, ...]:
    """A strip or tile, on a page's five axes: separate colours, depth, rows, columns, interleaved colours."""
    if page.is_tiled:
        return 1, page.tiledepth, page.tilelength, page.tilewidth, page.shaped[4]
    return 1, 1, min(page.rowsperstrip, page.imagelength), page.imagewidth, page.shaped[4]


def _grid(page: tifffile.TiffPage) -> list[int]:
    return [math.ceil(length / side) for length, side in zip(page.shaped, _block(page), strict=True)]


def _read_page(page: Any, region: Region, out: np.ndarray, stored_type: np.dtype) -> None:
    model, handle = page.keyframe, page.parent.filehandle
    reopened = handle.closed  # another file of a set
    if reopened:
        handle.open()
    try:
        stream = Plain(handle, capacity=handle.size)
        if model.is_final:
            out[...] = raw_reader(stream, page.dataoffsets[0], model.shaped, stored_type)(region)
        else:
            _decode_blocks(page, stream, region, out)
    finally:
        if reopened:
            handle.close()


def _decode_blocks(page: Any, stream: Plain, region: Region, out: np.ndarray) -> None:
    model = page.keyframe
    block, grid = _block(model), _grid(model)
    for parts in itertools.product(*map(_overlaps, region, block)):
        cell, source, target = zip(*parts, strict=True)
        index = ((cell[0] * grid[1] + cell[1]) * grid[2] + cell[2]) * grid[3] + cell[3]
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
        overlaps.append(
            (number, slice(start - origin, stop - origin), slice(start - part.start, stop - part.start))
        )
    return overlaps
