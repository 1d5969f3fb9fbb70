"""How a volume's three planes lie on the screen: as radiologists read them, or else as stored."""

from typing import NamedTuple

from dubio.maps.axes import OPPOSITE_SIDE

#: The sides of the patient at the screen's top and at its left.
_RADIOLOGICAL = {"Axial": ("A", "R"), "Coronal": ("S", "R"), "Sagittal": ("S", "A")}


class ScreenPlane(NamedTuple):
    name: str
    #: The axis that it cuts, which is None in 2-D, and those that run down the screen and to the right.
    across: int | None
    down: int
    right: int
    #: Whether the index falls in that direction.
    flips_down: bool = False
    flips_right: bool = False
    #: The patient's sides at the top, right, bottom and left.
    letters: str | None = None


def screen_planes(dimensions: int, orientation: str | None) -> list[ScreenPlane]:
    """`orientation` has, for each axis, the side of the patient towards which its index grows."""
    if dimensions == 2:
        return [ScreenPlane("", None, 0, 1)]
    if orientation is None:
        return [ScreenPlane("y–x", 0, 1, 2), ScreenPlane("z–x", 1, 0, 2), ScreenPlane("z–y", 2, 0, 1)]
    return [_turned(name, top, left, orientation) for name, (top, left) in _RADIOLOGICAL.items()]


def _turned(name: str, top: str, left: str, orientation: str) -> ScreenPlane:
    axes = {side: axis for axis, grows in enumerate(orientation) for side in (grows, OPPOSITE_SIDE[grows])}
    down, right = axes[top], axes[left]
    return ScreenPlane(
        name,
        across=3 - down - right,
        down=down,
        right=right,
        flips_down=orientation[down] == top,
        flips_right=orientation[right] == left,
        letters=top + OPPOSITE_SIDE[left] + OPPOSITE_SIDE[top] + left,
    )
