"""The option `truth_map`: how a truth's labels are renumbered."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dubio.errors import InputError
from dubio.messages import option

IGNORE, LOWER = "ignore", "-1"
_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class TruthMap:
    #: Each label that changes, with what it becomes. None leaves its pixels out.
    pairs: tuple[tuple[int, int | None], ...]
    #: Whether every other label is lowered by one.
    lowers: bool = False

    def __str__(self) -> str:
        pairs = (f"{old}={IGNORE if new is None else new}" for old, new in self.pairs)
        return LOWER if self.lowers else ",".join(pairs)

    @property
    def leaves_out(self) -> bool:
        return any(new is None for _, new in self.pairs)

    @property
    def counts_from_zero(self) -> bool:
        """Whether it shows that the new labels do."""
        return self.lowers or any(new == 0 for _, new in self.pairs)


LOWERED = TruthMap(((0, None),), lowers=True)


def parse_truth_map(value: Any) -> TruthMap:
    """From text such as "4=3,0=ignore" or "-1", or from a dict."""
    if isinstance(value, TruthMap):
        return value
    if str(value).strip() == LOWER:
        return LOWERED
    given = (
        value.items() if isinstance(value, Mapping) else (each.split("=") for each in str(value).split(","))
    )
    try:
        pairs = [(_label(old), None if _is_ignore(new) else _label(new)) for old, new in given]
    except ValueError:
        pairs = []
    if not pairs or any(new is not None and new < 0 for _, new in pairs):
        raise InputError(
            option("truth_map", value),
            ": give pairs of a label and its class, as in 4=3,0=ignore, or -1 alone to lower every label.",
        )
    if len(dict(pairs)) < len(pairs):
        raise InputError(option("truth_map", value), ": a label occurs twice. Give each one class.")
    return TruthMap(tuple(sorted(pairs, key=lambda pair: pair[0])))


def _is_ignore(value: object) -> bool:
    return str(value).strip().lower() == IGNORE


def _label(value: object) -> int:
    if abs(label := int(str(value))) > _LARGEST:
        raise ValueError(label)
    return label
