"""The [segmentation] section of a recipe."""

import re
from dataclasses import dataclass

from dubio.errors import InputError
from dubio.nn.checks import check_at_least, check_choice, check_share
from dubio.nn.live.augmented import NAMES


@dataclass(frozen=True)
class SegmentationSettings:
    """docs/segmentation-models.md explains each key."""

    # The data
    background: int | str = 0
    ignore: int | None = None
    binary: bool = False
    standardize_each: bool = False
    # Training
    patch: int | tuple[int, ...] | None = None
    patches: int = 1000
    augmentations: tuple[str, ...] = ("mirror", "contrast")
    dropout: float = 0.0
    # The head
    layers: tuple[str, ...] = ("down0", "up0")
    stride: int = 2
    positions: int = 2048
    probabilities: str = "network"
    # Predicting
    window: int | tuple[int, ...] | None = None
    overlap: float = 0.25

    def __post_init__(self) -> None:
        if self.background != "none" and not (isinstance(self.background, int) and self.background >= 0):
            raise InputError(f'background cannot be {self.background!r}. Give a class, or "none".')
        check_at_least(1, patches=self.patches, stride=self.stride)
        check_at_least(2, positions=self.positions)
        check_share(dropout=self.dropout, overlap=self.overlap)
        check_choice("probabilities", self.probabilities, ("network", "head"))
        for name in self.augmentations:
            check_choice("an augmentation", name, NAMES)
        for key, sides in (("patch", self.patch), ("window", self.window)):
            for side in sides if isinstance(sides, tuple) else (sides,):
                if side is not None:
                    check_at_least(1, **{key: side})
        if self.stride.bit_count() != 1:
            raise InputError(f"stride cannot be {self.stride}. Give a power of two: 1, 2, 4, 8 and so on.")
        if not self.layers or not all(re.fullmatch(r"(down|up)\d", layer) for layer in self.layers):
            raise InputError(f'layers cannot be {list(self.layers)}. Give names such as ["down1", "up2"].')

    @property
    def background_class(self) -> int | None:
        return None if isinstance(self.background, str) else self.background

    def patch_sides(self, dimensions: int) -> tuple[int, ...]:
        return _sides("patch", self.patch or {2: 128, 3: 48}[dimensions], dimensions)

    def window_sides(self, dimensions: int) -> tuple[int, ...]:
        return _sides("window", self.window or {2: 512, 3: 96}[dimensions], dimensions)


def _sides(key: str, given: int | tuple[int, ...], dimensions: int) -> tuple[int, ...]:
    sides = (given,) * dimensions if isinstance(given, int) else given
    if len(sides) != dimensions:
        raise InputError(
            f"segmentation.{key} has {len(sides)} sides, and the images have {dimensions} axes. "
            "Give one number, or one for each axis."
        )
    return sides
