"""A case's labels in slabs, and its map and image under each slab."""

from collections.abc import Callable, Iterator

import numpy as np

from dubio.cases.bands import Band
from dubio.cases.grids import zoom_of
from dubio.cases.resolved import ResolvedCase
from dubio.errors import InputError
from dubio.evidence.fit import grey_reader
from dubio.evidence.image import scale_of
from dubio.evidence.slabs import Slab, as_volume, slabs_in
from dubio.evidence.windows import windows_of
from dubio.maps.blocks import Region
from dubio.out_of_memory import OutOfMemoryError


class Labels:
    """The case's labels, with the numbers of its objects where it has any."""

    def __init__(self, case: ResolvedCase) -> None:
        self._case = case
        self._band: Band | None = None
        #: After a pass: the case's bands, and whether its labels all stand for class 1 without being 1.
        self.regions: list[Region] = []
        self.are_one_class = False
        #: Whether its source as a whole is known to number objects, which one mask cannot always show.
        self.are_numbers = False

    def slabs(self) -> Iterator[Slab]:
        regions = []
        for band in self._case.bands():
            assert band.labels is not None and band.classes is not None
            labels = band.labels if self._case.background == 0 else band.classes
            if labels is not band.classes:
                self.are_numbers = self._case.measure is None
                self.are_one_class = self.are_one_class or not np.array_equal(labels, band.classes)
            self._band = band
            regions.append(band.region)
            yield from slabs_in(labels, band.region[0].start)
        self.regions, self._band = regions, None

    def map_under(self, slab: Slab) -> np.ndarray:
        """For the slab that the pass gave last."""
        assert self._band is not None
        first = slab.first - self._band.region[0].start
        return as_volume(self._band.values[first : first + len(slab.classes)])


class Image:
    """The standardised image, for one pass. A fault in it ends its use, and nothing else."""

    def __init__(self, case: ResolvedCase, is_wanted: bool) -> None:
        self._read: Callable[[Slab], np.ndarray] | None = None
        try:
            array = case.image() if is_wanted else None
            if array is not None and (zoom := zoom_of(array, case.shape)) is not None:
                self._read = grey_reader(array, zoom, scale_of(windows_of(array, case.spacing)))
        except OutOfMemoryError:
            raise
        except InputError:
            pass  # the case's own evidence from the image says why

    @property
    def is_usable(self) -> bool:
        return self._read is not None

    def under(self, slab: Slab) -> np.ndarray | None:
        try:
            return self._read(slab) if self._read else None
        except OutOfMemoryError:
            raise
        except InputError:
            self._read = None
            return None
