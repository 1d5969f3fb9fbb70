"""Axis letters: case, sample, class, depth, row and column."""

from itertools import combinations

from dubio.errors import InputError
from dubio.messages import option

SPATIAL = "ZYX"
#: Marks an axis of length 1 that has no meaning.
SPARE = "-"
#: For each side of a patient, the other end of its axis.
OPPOSITE_SIDE = dict(zip("RLAPSI", "LRPAIS", strict=True))
#: For advice.
AXES = option("axes")


def parse_axes(axes: str) -> str:
    """Check what a user wrote for `axes`, and put it in capitals."""
    letters = axes.strip().upper() if isinstance(axes, str) else ""
    if not letters or not set(letters) <= set("NSCZYX") or len(set(letters)) < len(letters):
        raise InputError(
            option("axes", axes),
            ": use each of N (case), S (sample), C (class), Z (depth), Y (row) and X (column) "
            "at most once, in the order of the array's axes, as in CYX.",
        )
    return letters


def fit_axes(axes: str, shape: tuple[int, ...]) -> str:
    """One letter for each axis of `shape`. Axes of length 1 that `axes` leaves out become SPARE."""
    if len(axes) == len(shape):
        return axes
    singles = [axis for axis, length in enumerate(shape) if length == 1]
    fits = []
    for spare in combinations(singles, len(shape) - len(axes)) if len(axes) < len(shape) else ():
        letters = iter(axes)
        fits.append("".join(SPARE if axis in spare else next(letters) for axis in range(len(shape))))
    if not fits:
        raise InputError(
            option("axes", axes),
            f" names {len(axes)} axes, but the shape is {shape}. Give one letter for each axis.",
        )
    # Of (1, 8, 8, 1) read as CYX, the last axis is the spare one: an image is not one pixel wide.
    return min(fits, key=lambda fit: sum(fit[axis] in "YX" for axis in singles))


def spatial_letters(count: int) -> str:
    """ZYX, YX or X."""
    return SPATIAL[len(SPATIAL) - count :]


def both_orders(axes: str) -> str:
    """Advice for an array that was read with these `axes`, and may be transposed."""
    letters = axes.replace(SPARE, "")
    spatial = [letter for letter in letters if letter in SPATIAL]
    turned = "".join(spatial.pop() if letter in SPATIAL else letter for letter in letters)
    usual, nibabels = sorted((letters, turned), key=runs_x_first)
    return f"{usual}, or {nibabels} for an array in nibabel's order"


def runs_x_first(axes: str) -> bool:
    """Whether a file lists its axes as NIfTI does."""
    return "X" in axes and "Y" in axes and axes.index("X") < axes.index("Y")


def name_spatial(own: str, shape: tuple[int, ...], spatial: list[int]) -> dict[int, str]:
    """Letters for the `spatial` axes longer than 1: the file's `own`, or else by position."""
    long = [axis for axis in spatial if shape[axis] > 1]
    named = [own[axis] for axis in long]
    if len(set(named) & set(SPATIAL)) == len(long):
        return dict(zip(long, named, strict=True))
    letters = spatial_letters(len(long))
    return dict(zip(long, letters[::-1] if runs_x_first(own) else letters, strict=True))
