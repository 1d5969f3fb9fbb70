"""A resolved case as compact arrays that outlast its files, so that any window of it can be cut at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dubio.cases import memory
from dubio.cases.bands import Band
from dubio.cases.held_array import HeldArray
from dubio.cases.held_image import HeldImage
from dubio.cases.masks import distinct
from dubio.cases.numbering import is_binary
from dubio.cases.resolved import ResolvedCase
from dubio.cases.view import CaseView, empty_view, masks_in, shown_bands, shown_grid
from dubio.maps.blocks import Region, blocks, everything

#: What stands for an uncertainty of 1.
FULL_DOUBT = 255
_PIECE = 2**17


@dataclass(frozen=True, kw_only=True)
class HeldCase:
    #: By their names in a view, on the grid of `shape`. A map with no labels has `gaps` where it has no data.
    layers: dict[str, HeldArray]
    shape: tuple[int, ...]
    #: The prediction's own grid, in which the tables give places.
    predicted_shape: tuple[int, ...]
    #: It has no arrays, and says what their values mean.
    meaning: CaseView
    #: Those that occur in `labels` and in `truth`.
    present: dict[str, set[int]]
    orientation: str | None
    image: HeldImage | None = None

    @property
    def arrays(self) -> list[HeldArray]:
        return [*self.layers.values(), *(self.image.channels if self.image else ())]

    @property
    def finest(self) -> tuple[int, ...]:
        """The grid on which every layer shows all its pixels."""
        return tuple(map(max, zip(*(array.shape for array in self.arrays), strict=True)))

    def view(self, region: Region) -> CaseView:
        """The masks and the map in a region. The map has 0 already where pixels are ignored."""
        arrays: dict[str, Any] = {
            name: layer.read(region) for name, layer in self.layers.items() if name != "gaps"
        }
        return replace(self.meaning, **arrays, origin=tuple(piece.start for piece in region))


def hold(case: ResolvedCase, go_on: Callable[[], None]) -> HeldCase:
    """All but the image, in one pass. `go_on` is called between bands, and may raise to end the work."""
    shape = shown_grid(case)
    layers: dict[str, HeldArray] = {}
    present: dict[str, set[int]] = {}
    for band in shown_bands(case):
        go_on()
        for name, values in _layers_in(case, band):
            if name not in layers:
                layers[name] = HeldArray(shape, in_memory=not memory.is_giant(shape))
            if name not in ("uncertainty", "gaps"):
                labels = {label for part in _pieces(values) for label in distinct(values[part])}
                present[name] = present.get(name, set()) | labels
                values = values.astype(_narrowest(labels), copy=False)
            layers[name].append(values)
    for name in ("objects", "true_objects"):
        if name in present and is_binary(present.pop(name) - {case.ignore}):
            del layers[name]
    return HeldCase(
        layers=layers,
        shape=shape,
        predicted_shape=case.shape,
        meaning=empty_view(case),
        present=present,
        orientation=case.orientation,
    )


def _layers_in(case: ResolvedCase, band: Band) -> Iterator[tuple[str, np.ndarray]]:
    masks = masks_in(case, band)
    if not (case.numbering and case.numbering.foreground == 1):  # then they are only a copy of the classes
        masks.pop("objects", None)
    yield from masks.items()
    if case.measure is not None:
        ignore = (case.truth or case).ignore
        yield "uncertainty", _in_bytes(band.values, None if ignore is None else masks.get("labels"), ignore)
    if band.classes is None and band.labels is not None:
        yield "gaps", (band.labels != 0).view(np.uint8)


def _in_bytes(values: np.ndarray, labels: np.ndarray | None, ignore: int | None) -> np.ndarray:
    whole = np.empty(values.shape, np.uint8)
    for part in _pieces(values):
        scaled = values[part] * np.float32(FULL_DOUBT)
        whole[part] = np.rint(scaled, out=scaled)
        if labels is not None:
            whole[part][labels[part] == ignore] = 0
    return whole


def _pieces(values: np.ndarray) -> Iterator[Region]:
    """Blocks whose working copies fit in a processor's cache."""
    return blocks(everything(values.shape), _PIECE)


def _narrowest(labels: set[int]) -> type[np.integer]:
    kinds = (np.uint8, np.int16, np.uint16, np.int32)
    return next(
        kind for kind in kinds if np.iinfo(kind).min <= min(labels) <= max(labels) <= np.iinfo(kind).max
    )
