"""The classes, or overlapping regions, that nnU-Net's dataset.json lists."""

from typing import Any, NamedTuple


class Labels(NamedTuple):
    #: Each label that a predicted mask may hold, with its name.
    names: tuple[tuple[int, str], ...]
    #: For a model of regions, the label that each paints, in order.
    paint: tuple[int, ...] | None
    #: As the file gives it.
    ignore: Any


def read_labels(dataset: dict[str, Any]) -> Labels:
    """A missing or ill-typed entry raises what `sidecar` turns into a refusal."""
    entries = list(dataset["labels"].items())
    if all(key.isdigit() and not isinstance(value, list) for key, value in entries):
        entries = [(str(name), label) for label, name in entries]  # version 1: {"0": "background"}
    ignore = dict(entries).get("ignore")
    regions = [
        (name, {_label(label, name) for label in (value if isinstance(value, list) else [value])})
        for name, value in entries
        if name != "ignore"
    ]
    # nnU-Net goes by the lengths of the lists as they are written.
    if not any(isinstance(value, list) and len(value) > 1 for name, value in entries if name != "ignore"):
        return Labels(tuple((min(members), name) for name, members in regions if members), None, ignore)
    paint = tuple(int(label) for label in dataset["regions_class_order"])
    painted = [(name, members) for name, members in regions if any(members)]
    if len(paint) != len(painted) or not all(0 <= label < 2**16 for label in paint):
        raise ValueError("regions_class_order")
    names = {label: _what_remains(*painted[place], painted[place + 1 :]) for place, label in enumerate(paint)}
    return Labels(tuple(({0: "background"} | names).items()), paint, ignore)


def _label(value: Any, name: str) -> int:
    if isinstance(value, float) and not value.is_integer():
        raise ValueError(f"the label {value} of {name!r} is no whole number")
    return int(value)


def _what_remains(name: str, members: set[int], later: list[tuple[str, set[int]]]) -> str:
    """A region's label keeps only the pixels that no later region paints over, and its name must say so."""
    taken: set[int] = set()
    over = []
    for other, theirs in later:
        if (members & theirs) - taken:
            over.append(other)
            taken |= theirs
    return f"{name} without {' and '.join(over)}" if over else name
