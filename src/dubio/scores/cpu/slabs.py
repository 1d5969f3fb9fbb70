"""Cuts a map that arrives in bands into slabs, each with the neighbouring rows that its statistics need."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

#: Stands in for the value of an ignored pixel. Kernels know it by its sign.
HOLE = np.float32(-1)

LabelledMap = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Slab:
    """Rows `start:stop` are this slab's own to count; the rest belong to its neighbours.

    Where no row comes before `start`, or after `stop`, the map ends there.
    """

    values: np.ndarray
    labels: np.ndarray | None
    start: int
    stop: int
    #: Whether any value is a HOLE.
    holes: bool

    @property
    def own(self) -> slice:
        return slice(self.start, self.stop)

    def planes(self, thick: int | None) -> Iterator[tuple[np.ndarray, int, int]]:
        """The pieces that windows and patches stay within, each with its own rows."""
        if thick is None:
            yield self.values, self.start, self.stop
        elif thick == 0:
            yield from ((plane, 0, len(plane)) for plane in self.values[self.own])
        else:
            yield from ((plane, self.start, self.stop) for plane in np.moveaxis(self.values, thick, 0))


def slabs(
    bands: Iterable[LabelledMap], length: int, before: int, after: int, ignore: int | None
) -> Iterator[Slab]:
    """Slabs whose own rows cover the `length` rows once, with `before` and `after` rows around them."""
    held: LabelledMap | None = None
    start = seen = 0
    holes = False
    for values, labels in bands:
        seen += len(values)
        if labels is not None and ignore is not None and (ignored := labels == ignore).any():
            values, holes = np.where(ignored, HOLE, values), True
        if held is not None:
            values = np.concatenate([held[0], values])
            labels = None if labels is None or held[1] is None else np.concatenate([held[1], labels])
        stop = len(values) if seen >= length else max(start, len(values) - after)
        if stop > start:
            yield Slab(values, labels, start, stop, holes)
        if seen < length:
            first = max(0, stop - before)
            held, start = (
                (values[first:].copy(), None if labels is None else labels[first:].copy()),
                stop - first,
            )
    if seen != length:
        raise ValueError(f"The bands hold {seen} rows of {length}.")
