"""Holds a case's objects against its truth. It changes no score."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csr_array

from dubio.cases.truth import Truth
from dubio.evidence.objects.finding import IGNORED, Objects, pieces_of
from dubio.evidence.slabs import Slab, slabs_in
from dubio.maps.blocks import Region

#: Above this IoU an object can have only one partner.
_MATCH = 0.5


class Matching:
    """Counts the pixels that each predicted object shares with each true one, from slabs in order."""

    def __init__(
        self, truth: Truth, predicted: Objects, regions: list[Region], grid: tuple[int, ...]
    ) -> None:
        """`regions` are the bands of the prediction, on its `grid`."""
        self._truth, self._regions, self._grid = truth, regions, grid
        numbering = truth.mask.numbering
        self._may_be_numbered = numbering.foreground == 1 and truth.background == 0
        mask = replace(predicted.mask, slabs=self._slabs, background=truth.background, ignore=truth.ignore)
        pieces = pieces_of(mask)
        self.is_numbered = self._may_be_numbered and len(np.unique(pieces.labels)) > 1
        self._objects = pieces.by_label() if self.is_numbered else pieces
        labels = self._objects.labels
        self._classes = numbering.apply(labels) if self._may_be_numbered else labels
        self._painted = self._objects.painted()
        #: The first row and column are for pixels in no object.
        self._shared = csr_array((len(predicted) + 1, len(self._objects) + 1))

    @property
    def true_objects(self) -> int:
        return len(self._objects)

    def add(self, painted: Slab) -> None:
        ours, theirs = painted.classes.ravel(), next(self._painted).classes.ravel()
        changes = np.flatnonzero((ours[1:] != ours[:-1]) | (theirs[1:] != theirs[:-1])) + 1
        starts = np.concatenate([[0], changes])
        lengths = np.diff(starts, append=len(ours))
        ours, theirs = ours[starts], theirs[starts]
        counts = (ours != IGNORED) & (theirs != IGNORED)
        pairs = coo_array((lengths[counts], (ours[counts], theirs[counts])), shape=self._shared.shape)
        self._shared += pairs.tocsr()

    def result(self, classes: np.ndarray) -> tuple[np.ndarray, float]:
        """Each object's best IoU with a true one of its class, and the F1 of all.

        The IoU is NaN where the truth says nothing: on ignored pixels, and for an organ that it lacks.
        """
        our_sizes, true_sizes = self._shared.sum(axis=1)[1:], self._shared.sum(axis=0)[1:]
        pairs = self._shared[1:, 1:].tocoo()
        is_alike = self._truth.comparable(classes)[pairs.row] == self._classes[pairs.col]
        overlaps = is_alike * pairs.data / (our_sizes[pairs.row] + true_sizes[pairs.col] - pairs.data)
        best = np.zeros(len(classes))
        np.maximum.at(best, pairs.row, overlaps)
        best[(our_sizes == 0) | ~self._is_judged(classes)] = np.nan
        judged = np.count_nonzero(~np.isnan(best)) + np.count_nonzero(true_sizes)
        return best, 2 * np.count_nonzero(best > _MATCH) / judged if judged else 1.0

    def _is_judged(self, classes: np.ndarray) -> np.ndarray:
        if self._truth.judged_bands is None:
            return np.ones(len(classes), bool)
        judged = [np.unique(band.classes) for band in self._truth.judged_bands() if band.classes is not None]
        return np.isin(classes, np.concatenate(judged))

    def _slabs(self) -> Iterator[Slab]:
        for region in self._regions:
            labels = self._read(region)
            if not self._may_be_numbered:
                labels = self._truth.mask.numbering.apply(labels)
            yield from slabs_in(labels, region[0].start)

    def _read(self, region: Region) -> np.ndarray:
        """The truth's own labels. One that is finer than the prediction gives each pixel's middle."""
        stored = self._truth.mask.stored
        if stored.shape == self._grid:
            return stored.read(region)
        middles = [
            (2 * np.arange(part.start, part.stop) + 1) * fine // (2 * coarse)
            for part, fine, coarse in zip(region, stored.shape, self._grid, strict=True)
        ]
        labels = stored.read(tuple(slice(each[0], each[-1] + 1) for each in middles))
        return labels[np.ix_(*(each - each[0] for each in middles))]
