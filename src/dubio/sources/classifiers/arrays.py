"""Finds a classifier's outputs in an npz, HDF5, Zarr, safetensors or npy file, and tells them from a map.

Without the option `axes`, a 2-D array is outputs if its rows sum to 1, if labels, cases or embeddings lie
beside it, or if it is noisy and named `logits`. A tall and noisy one is outputs if it has a name, and is
otherwise refused, unless it is one of many files. All others are maps.
"""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from dubio.errors import AmbiguousInputError, InputError, naming
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPARE, fit_axes
from dubio.maps.kinds import FINISHED
from dubio.messages import message, option
from dubio.sources.classifiers.members import (
    Members,
    SeveralOutputsError,
    can_hold_outputs,
    holds_only_images,
    texts_of,
)
from dubio.sources.classifiers.outputs import (
    CLASS_WORDS,
    EMBEDDING_WORDS,
    LABEL_WORDS,
    LOGITS,
    PROBABILITIES,
    Outputs,
    check_amount,
)
from dubio.sources.classifiers.values import sums_to_one
from dubio.sources.names import stem
from dubio.sources.options import ReadOptions

_AS_A_MAP = message(" If it is one image's map, pass ", option("axes", "YX"), ".")
#: How many of an array's first values show whether it is an image.
_PROBE = 2**18
#: An array is tall if it has `_LONG` rows, and `_TALL` times as many as columns.
_TALL, _LONG = 8, 32
_THIN = 4


def names_no_grid(axes: str | None) -> bool:
    """Whether the option `axes` describes a classifier's outputs."""
    return axes is not None and set(axes) <= set("NSC") and axes != "S"


def holds_outputs(path: Path, options: ReadOptions, *, is_among_many: bool = False) -> bool:
    """Whether a file is a classifier's. One that cannot be read is not, so that its own case is refused.

    Maps come in many files, so among many a file's shape is no sign.
    """
    if not can_hold_outputs(path):
        return False
    if options.axes:
        return names_no_grid(options.axes) and not holds_only_images(path)
    try:
        members = Members(path, options)
        with open_array(path, key=members.key) as array:
            if not array.shape or sum(length > 1 for length in array.shape[1:]) > 1 or array.axes.strip("?"):
                return False
            if members.has_a_row_for_each(array.shape):
                return True
            if len(array.shape) > 2 or options.kind in ("masks", *FINISHED):
                return False
            start = _start_of(array)
    except SeveralOutputsError:
        raise
    except InputError:
        return False
    return _is_no_map(path, array.shape, start, members.called, options, is_among_many)


def may_be_logits(path: Path, options: ReadOptions) -> bool:
    """Whether a file that is taken for a map could as well be a classifier's logits."""
    start = _start_if_plain(path, options)
    return start is not None and bool((start < -1).any()) and _is_rough(start)


def may_be_rows(path: Path, options: ReadOptions) -> bool:
    """Whether a file that is taken for a map has a shape that a classifier's outputs could have."""
    start = _start_if_plain(path, options)
    return start is not None and (start.shape[1] == 1 or (_is_tall(start.shape) and _is_rough(start)))


def stacked_logits(path: Path, options: ReadOptions) -> tuple[int, ...]:
    """The shape of logits in three axes that may be a classifier's batches or samples, or else ()."""
    if options.axes or options.kind != "auto":
        return ()
    with suppress(InputError):
        members = Members(path, options)
        with open_array(path, key=members.key) as array:
            shape = array.shape
            if len(shape) != 3 or min(shape) < 2 or array.dtype.kind != "f" or array.axes.strip("?"):
                return ()
            if math.prod(shape[1:]) > _PROBE or members.called not in (LOGITS, None):
                return ()
            start = array.read((slice(_PROBE // math.prod(shape[1:])), slice(None), slice(None)))
        has_rows = members.has_a_value_for_each(shape[:2]) or members.has_a_row_for_each(shape)
        is_negative = len(np.unique(start[start < -1])) > 1  # one such value may mean no data
        if is_negative and (has_rows or _is_rough(start[..., 0], axes=(1,))):
            return shape
    return ()


def _start_if_plain(path: Path, options: ReadOptions) -> np.ndarray | None:
    """Of floats in one or two axes, about which neither the file nor an option says more."""
    if options.axes or options.kind not in ("auto", LOGITS, PROBABILITIES):
        return None
    with suppress(InputError), open_array(path, key=options.key) as array:
        if len(array.shape) in (1, 2) and array.dtype.kind == "f" and not array.axes.strip("?"):
            return _start_of(array)
    return None


def _start_of(array: StoredArray) -> np.ndarray:
    """The first rows, in two axes."""
    rows = max(_PROBE // math.prod(array.shape[1:]), 2)
    start = array.read((slice(rows), slice(None))[: len(array.shape)])
    return start.reshape(len(start), -1)


def _is_no_map(
    path: Path,
    shape: tuple[int, ...],
    start: np.ndarray,
    called: str | None,
    options: ReadOptions,
    is_among_many: bool,
) -> bool:
    """For an array of one or two axes, with nothing beside it that has a row for each case."""
    if not (start.dtype.kind == "f" or called) or _is_level(start):
        return False
    is_whole = len(start) == shape[0]
    is_rough = _is_rough(start)
    if sums_to_one(start):
        return True
    columns_sum_to_one = is_whole and is_rough and not _is_level(start.T) and sums_to_one(start.T)
    if start.dtype.kind != "f" and called != LOGITS:
        return False
    # As a map, logits need the option `kind`.
    cannot_be_a_map = columns_sum_to_one or (called == LOGITS and options.kind == "auto")
    if len(shape) == 1 and cannot_be_a_map and (is_among_many or columns_sum_to_one or shape[0] < _LONG):
        raise _two_readings(path, shape, ("N", "a value for each case"), ("C", "one case's classes"))
    # Few cases, or one column of cases that are sorted by class, need not be rough.
    is_noisy = is_rough or (called is not None and min(start.shape) < _THIN)
    if cannot_be_a_map:
        return is_noisy
    if not is_noisy or not _is_tall(shape) or is_among_many:
        return False
    if start.shape[1] > 1 and not (start < 0).any() and not _is_rough(start, axes=(0,)):
        return False  # a strip of a map, with an object in its last column only
    if called:
        return True
    rows, grid = ("NC", "YX") if len(shape) == 2 else ("N", "X")
    raise _two_readings(path, shape, (rows, "a row for each case of a classifier"), (grid, "a map"))


def _two_readings(
    path: Path, shape: tuple[int, ...], one: tuple[str, str], other: tuple[str, str]
) -> AmbiguousInputError:
    """Each is the option `axes`, and what it means."""
    return AmbiguousInputError(
        f"{path}: its array of shape {shape} can be read in two ways. For {one[1]} pass ",
        option("axes", one[0]),
        f", and for {other[1]} ",
        option("axes", other[0]),
        ".",
    )


def _is_tall(shape: tuple[int, ...]) -> bool:
    return shape[0] >= max(_TALL * math.prod(shape[1:]), _LONG)


def _is_level(start: np.ndarray) -> bool:
    """The rows of an empty map, or of stripes, can sum to anything."""
    if (start == (start[0] if len(start) > 1 else start.flat[0])).all():
        return True
    values = np.nan_to_num(start.astype(np.float64)).clip(-1e4, 1e4)
    return start.shape[1] >= _LONG and bool(np.median(np.ptp(values, axis=1)) < abs(np.median(values)) / 5)


def _is_rough(start: np.ndarray, axes: tuple[int, ...] = (0, 1)) -> bool:
    """Whether neighbours differ much as any two values do, along any of `axes`. An image's are alike."""
    is_finite = np.abs(start) < 1e4
    if not is_finite.any() or not (spread := start[is_finite].var(dtype=np.float64)):
        return False
    values = np.where(is_finite, start, np.nan).astype(np.float64)
    for axis in axes:
        steps = np.diff(values, axis=axis)
        if (steps := steps[np.isfinite(steps)]).size and np.mean(steps**2) > spread:
            return True
    return False


def read_outputs(path: Path, options: ReadOptions) -> Outputs:
    """The outputs in a file for which `holds_outputs` holds."""
    members = Members(path, options)
    with open_array(path, key=members.key) as array, naming(path):
        if members.key is None and (array.key or "").lower() in EMBEDDING_WORDS + LABEL_WORDS:
            raise InputError(f"has `{array.key}`, and no `logits` or `probabilities`. Save one of those too.")
        axes = fit_axes(options.axes or "NC"[: len(array.shape)], array.shape)
        sizes = dict(zip(axes, array.shape, strict=True))
        cases, classes = sizes.get("N", 1), sizes.get("C", 1)
        of_embeddings = members.named(EMBEDDING_WORDS)
        width = math.prod(members.shape(of_embeddings)[1:]) if of_embeddings else 0
        check_amount(cases, classes + width)
        check_amount(cases * sizes.get("S", 1), classes)
        values, key = _in_order(array.whole(), axes), array.key
    with naming(path):
        of_cases, of_labels = members.case_key(cases), members.named(LABEL_WORDS)
        of_classes = members.named(CLASS_WORDS)
        roles = {"embeddings": of_embeddings, "labels": of_labels, "cases": of_cases}
        remarks = [f"{role} from `{name}`" for role, name in roles.items() if name not in (None, role)]
        own_name = [stem(path)] if cases == 1 else None
        return Outputs(
            values=values,
            called=members.called,
            place=f"`{key}`" if key else "its array",
            otherwise="" if options.axes or len(axes) != 2 else _AS_A_MAP,
            cases=texts_of(members.column(of_cases, cases)) if of_cases else own_name,
            classes=texts_of(members.read(of_classes).ravel()) if of_classes else None,
            embeddings=members.embeddings(of_embeddings, cases) if of_embeddings else None,
            labels=members.rows(of_labels, cases) if of_labels else None,
            others=members.others(cases, {key, of_classes, *roles.values()}),
            remarks=tuple(remarks),
        )


def _in_order(values: np.ndarray, axes: str) -> np.ndarray:
    """(N, C), or (N, S, C)."""
    values = values.squeeze(tuple(place for place, letter in enumerate(axes) if letter == SPARE))
    letters = axes.replace(SPARE, "")
    for letter in set("NC") - set(letters):
        values, letters = values[..., None], letters + letter
    ordered = values.transpose([letters.index(letter) for letter in "NSC" if letter in letters])
    return ordered if ordered.dtype.kind == "f" else ordered.astype(np.float64)
