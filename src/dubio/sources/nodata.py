"""The values that mark a prediction's pixels with no data."""

from dubio.formats.stored import StoredArray
from dubio.maps.nodata import Marks
from dubio.sources.options import NO_MARK, ReadOptions


def marks_of(stored: StoredArray, options: ReadOptions) -> Marks:
    """By the file's tag and by the option `nodata`, which may be from before or after its scaling."""
    if options.nodata == NO_MARK:
        return ()
    marks = [float(mark) for mark in (stored.nodata, options.nodata) if mark is not None]
    if options.nodata is not None and stored.unpack:
        marks += stored.unpack(float(options.nodata)).tolist()
    return tuple(marks)
