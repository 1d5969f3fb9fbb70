"""What the whole numbers in a file look like: which occur, and whether they form regions or gradients."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dubio.formats.stored import StoredArray
from dubio.maps.axes import runs_x_first
from dubio.maps.blocks import Region, blocks_as_stored
from dubio.maps.probe import full_scale

_PIECE = 2**22
#: About so many values of a block are looked at first, which spares most probabilities the rest.
_GLANCE = 2**12
#: So few values are labels however they lie.
FEW = 5


@dataclass
class Tally:
    """Counts over the runs of equal values along an array's rows."""

    #: The stored value that would stand for a probability of 1.
    scale: float
    pixels: int
    #: Each value, and where it first occurs as a share of each side.
    places: dict[int, tuple[float, ...]] = field(default_factory=dict)
    #: For each value, how many runs it has and how many pixels.
    runs_of: Counter[int] = field(default_factory=Counter)
    pixels_of: Counter[int] = field(default_factory=Counter)
    runs: int = 0
    #: Runs of one pixel, and runs of about the usual length.
    specks: int = 0
    usual: int = 0
    #: Steps from one run to the next: all, and those by exactly 1.
    steps: int = 0
    gentle: int = 0

    @property
    def labels(self) -> set[int]:
        return set(self.places)

    def add(self, values: np.ndarray, region: Region, shape: tuple[int, ...]) -> bool:
        """Count one more block, unless it holds something other than whole numbers."""
        flat = values.ravel()
        odd_step = (flat.size // _GLANCE) | 1  # an even one would often keep to a few columns
        if not _are_whole(flat[::odd_step]):
            return False
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        if not _are_whole(flat[starts]):
            return False
        whole = np.rint(flat[starts].astype(np.float64))
        lengths = np.diff(starts, append=flat.size)
        self.runs += len(starts)
        self.specks += int(np.count_nonzero(lengths == 1))
        self.usual += int(np.count_nonzero(np.abs(lengths - np.median(lengths)) <= 1))
        self.steps += len(starts) - 1
        self.gentle += int(np.count_nonzero(np.abs(np.diff(whole)) == 1))
        found, first, which = np.unique(whole.astype(np.int64), return_index=True, return_inverse=True)
        labels = found.tolist()
        self.runs_of.update(dict(zip(labels, np.bincount(which).tolist(), strict=True)))
        self.pixels_of.update(dict(zip(labels, np.bincount(which, lengths).tolist(), strict=True)))
        indices = np.transpose(np.unravel_index(starts[first], values.shape))
        places = (indices + [piece.start for piece in region]) / shape
        for label, place in zip(labels, places.tolist(), strict=True):
            self.places.setdefault(label, tuple(place))
        return True


def _are_whole(values: np.ndarray) -> bool:
    held = values.astype(np.float64)
    if not (np.abs(held) < 2**31).all():
        return False
    whole = np.rint(held)  # NIfTI's scale factors leave 0.99999994
    return bool((np.abs(whole - held) <= 1e-6 * np.abs(whole)).all())


def tally_of(stored: StoredArray, is_enough: Callable[[Tally], bool] | None = None) -> Tally | None:
    """None if the array holds anything but whole numbers. `is_enough` may end the count early."""
    if stored.dtype.kind not in "fiub" or not stored.shape or 0 in stored.shape:
        return None
    tally = Tally(full_scale(stored.dtype), int(np.prod(stored.shape)))
    order = slice(None, None, -1 if runs_x_first(stored.axes) else 1)
    for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks, _PIECE):
        values = stored.read(region).transpose(range(len(region))[order])
        if not tally.add(values, region[order], stored.shape[order]):
            return None
        if is_enough and is_enough(tally):
            break
    return tally


def labels_of(tallies: list[Tally]) -> set[int]:
    return {label for tally in tallies for label in tally.places}


def are_speckled(tallies: list[Tally]) -> bool:
    """Whether most runs, or the runs of most values, are of one pixel, as where probabilities rise."""
    thin = [tally.pixels_of[label] < 2 * runs for tally in tallies for label, runs in tally.runs_of.items()]
    if 2 * sum(thin) > len(thin):
        return True
    return 2 * sum(tally.specks for tally in tallies) > sum(tally.runs for tally in tallies)


def are_graded(tallies: list[Tally]) -> bool:
    """Whether the values rise and fall one step at a time, as faint probabilities do."""
    # A few classes often lie one inside the other. Many do not.
    share = 0.9 if len(labels_of(tallies)) <= FEW else 0.7
    return sum(tally.gentle for tally in tallies) >= share * sum(tally.steps for tally in tallies)


def are_tiled(tallies: list[Tally]) -> bool:
    """Whether most runs are equally long, as in a map that was enlarged by repeating its pixels."""
    return 2 * sum(tally.usual for tally in tallies) > sum(tally.runs for tally in tallies)
