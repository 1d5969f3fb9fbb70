"""Which of a file's values mark pixels with no data, by its tag and by the option `nodata`."""

from dataclasses import replace

import numpy as np

from dubio.errors import InputError
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import Region
from dubio.maps.layout import Layout
from dubio.maps.nodata import FAR_LOGIT, Marks, is_marked
from dubio.sources.nodata import marks_of
from dubio.sources.options import ReadOptions

#: The label of such pixels in a case that ignores no other.
NO_DATA = -1
NOTHING_LEFT = "it has no pixel with data. Leave this case out, or check its mark for no data."


def hole_label(ignore: int | None) -> int:
    return NO_DATA if ignore is None else ignore


def marks_of_mask(stored: StoredArray, options: ReadOptions, *, is_prediction: bool) -> Marks:
    """For a mask's labels.

    A tag is often copied from the image, and its 0 is then the background. The option is for the
    predictions, and applies to their masks only if it can be no label.
    """
    tag = None if stored.nodata == options.background else stored.nodata
    is_label = isinstance(options.nodata, float) and 0 <= options.nodata < 2**16 - 1
    if is_label and not is_prediction:
        options = replace(options, nodata=None)
    return marks_of(replace(stored, nodata=tag), options)


def image_with_gaps(stored: StoredArray, options: ReadOptions) -> StoredArray:
    """An image with NaN for a negative mark, which would swamp its statistics. Black may be true."""
    marks = tuple(mark for mark in marks_of(stored, options) if mark < 0)
    if not marks or stored.dtype.kind not in "if":
        return stored

    def read(region: Region) -> np.ndarray:
        values = stored.read(region)
        return np.where(is_marked(values, marks), np.float32("nan"), values)

    return replace(stored, read=read, dtype=np.promote_types(stored.dtype, np.float32))


def count_unmarked(block: np.ndarray, layout: Layout) -> int:
    """The pixels of a block that hold what no model gives, in the kinds whose range cannot show a mark."""
    if layout.inverted:  # the winning class never has a probability of 0
        return int(np.count_nonzero(block == 1))
    if layout.unnormalised and block.shape[1] > 2:  # two classes may well tie
        return int(np.count_nonzero(((block == block[:, :1]).all(axis=1) & (block[:, 0] > 0)).any(axis=0)))
    if layout.kind == "logits" and block.shape[1] == 1:
        return int(np.count_nonzero((np.abs(block[:, 0]) >= FAR_LOGIT).any(axis=0)))
    return 0


def on_holes(holes: int, pixels: int) -> tuple[str, ...]:
    """The note of a case with so many pixels with no data. One that has no other is refused."""
    if holes == pixels:
        raise InputError(NOTHING_LEFT)
    return (f"{share_in_words(holes, pixels)} have no data",) if holes else ()


def share_in_words(count: int, total: int) -> str:
    """Such as "31% of the pixels"."""
    share = 100 * count / total
    return f"{'under 1' if share < 1 else 'over 99' if 99 < share < 100 else round(share)}% of the pixels"
