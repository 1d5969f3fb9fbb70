"""Refuses a source in which masks lie among the predictions that they belong to."""

import re
from pathlib import Path

from dubio.errors import AmbiguousInputError
from dubio.messages import option
from dubio.sources import names
from dubio.sources.pairing import shortenings
from dubio.sources.tools.stardist_values import holds_objects

_MASK = re.compile("(.+)([_.-](?:labels?|masks?))", re.IGNORECASE)
_WITNESSES = 3


def refuse_masks_among(files: list[Path]) -> None:
    """X_labels beside X or X_prob would be scored as one more case, with its labels as probabilities."""
    masks = {file: match for file in files if (match := _MASK.fullmatch(names.stem(file)))}
    if not masks:
        return
    others = {
        (file.parent, name): file
        for file in files
        if file not in masks
        for name in shortenings(names.stem(file), "prediction")
    }
    pairs = [(mask, other) for mask, match in masks.items() if (other := others.get((mask.parent, match[1])))]
    for mask, other in pairs[:_WITNESSES]:
        if holds_objects(mask) and not holds_objects(other):
            pattern = mask.parent / f"*{masks[mask][2]}{mask.name[-len(names.suffix(mask)) :]}"
            raise AmbiguousInputError(
                f"{mask} is a mask that belongs to {other.name}, and no case of its own. To judge the masks "
                f"alone, give '{pattern}' as the SOURCE. If {other.name} holds probabilities, move the "
                "masks to a folder of their own, and give that as ",
                option("labels"),
                " or ",
                option("truth"),
                ".",
            )
