"""How to read a source."""

import math
import operator
import os
from dataclasses import dataclass
from typing import Any

from dubio.errors import InputError
from dubio.maps.axes import parse_axes
from dubio.maps.layout import check_kind
from dubio.maps.measures import MEASURES


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The reading options of `dubio.score`, which documents them. They may be given as text."""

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

    def __post_init__(self) -> None:
        check_kind(self.kind)
        for name, choices in (("dice", ("macro", "micro")), ("measure", tuple(MEASURES))):
            if getattr(self, name) not in choices:
                raise InputError(f"--{name} {getattr(self, name)}: choose one of {', '.join(choices)}.")
        tidy = {
            "axes": None if self.axes is None else parse_axes(self.axes),
            "spacing": None if self.spacing is None else parse_spacing(self.spacing, "--spacing"),
            **{name: parse_label(getattr(self, name), f"--{name}") for name in ("background", "ignore")},
            **{name: _place(getattr(self, name), name) for name in ("labels", "truth", "images")},
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.kind == "uncertainty" and (self.ensemble or self.measure != "entropy"):
            flag = "--ensemble" if self.ensemble else "--measure"
            raise InputError(
                f"{flag} needs probabilities or logits, but --kind uncertainty reads finished maps."
            )


def parse_label(value: Any, origin: str) -> int | None:
    if value is None or (isinstance(value, str) and value.strip().lower() == "none"):
        return None
    try:
        return int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        raise InputError(f"{origin} {value}: give one whole number, or none.") from None


def parse_spacing(value: Any, origin: str) -> tuple[float, ...]:
    try:
        steps = tuple(float(step) for step in (value.split(",") if isinstance(value, str) else value))
    except (TypeError, ValueError):
        steps = ()
    if len(steps) not in (2, 3) or not all(0 < step < math.inf for step in steps):
        raise InputError(f"{origin} {value}: give the voxel size as positive numbers Z,Y,X, as in 5,0.8,0.8.")
    return steps


def _place(value: Any, name: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"--{name} takes the path of a folder. For arrays in memory use dubio.aggregate.")
    return os.fspath(value)
