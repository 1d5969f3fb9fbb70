"""How to read a source."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The reading options of `dubio.score`, which documents them."""

    kind: str = "auto"
    axes: str | None = None
    key: str | None = None
    labels: str | None = None
    truth: str | None = None
    images: str | None = None
    background: int | None = 0
    ignore: int | None = None
    spacing: tuple[float, ...] | None = None
    dice: str = "macro"
    measure: str = "entropy"
    ensemble: bool = False
