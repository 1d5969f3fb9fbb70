"""The names that a user's column cannot have beside dubio's, and what it is called instead."""

import re
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache

from dubio.messages import listed
from dubio.scores.catalog import PRESETS
from dubio.table.classifier import HEAD_SCORES
from dubio.table.columns import DECISION, EPISTEMIC_PREFIX, RESERVED, catalog_score
from dubio.table.evidence import feature_of
from dubio.table.levels import FIRST
from dubio.table.spelling import as_seen
from dubio.table.structures import SCORES, of_structure

_PREFIX = "user_"
#: A test holds these equal to the scores of `monitor.objects.model`, which a table may not import.
OBJECT_SCORES = (
    *("uncertainty", "core_uncertainty", "fill", "elongation", "roughness", "detached", "contact", "border"),
    *("contrast", "edge", "variation", "hollow", "seam"),
)
_OF_FINER_LEVELS = frozenset({*FIRST["structure"], *FIRST["object"], *SCORES, *OBJECT_SCORES})
#: With one of the first two, a score table would pass for a manifest. A column would hide a preset.
_OTHERS = frozenset({"prediction", "predictions", *HEAD_SCORES, *PRESETS})
#: What pandas and Arrow call a column that has no name.
_UNNAMED = re.compile(r"Unnamed: \d+|__index_level_\d+__|")


def plain_name(name: object) -> str:
    """The spelling in which dubio knows its own columns."""
    return as_seen(str(name)).lower().replace(" ", "_")


def is_unnamed(name: str) -> bool:
    return bool(_UNNAMED.fullmatch(as_seen(name)))


def is_of_a_score_table(name: str) -> bool:
    """Whether it is one of dubio's own columns in a score table or a review's."""
    plain = plain_name(name)
    return (
        plain in RESERVED
        or plain == DECISION
        or bool(catalog_score(plain) or feature_of(name) or of_structure(name))
    )


def is_taken(name: str) -> bool:
    """Whether dubio uses it at any level."""
    plain = plain_name(name)
    is_listed = plain in _OF_FINER_LEVELS or plain in _OTHERS
    return is_listed or plain.startswith(EPISTEMIC_PREFIX) or is_of_a_score_table(name)


def free_name(name: str, in_use: Collection[str]) -> str:
    """Another name for a user's column."""
    name = _PREFIX + name
    return free_name(name, in_use) if name in in_use else name


@lru_cache(maxsize=16_384)
def users_name(name: Hashable) -> str:
    """The same for each spelling of a user's column, before and after `free_name` has changed it."""
    plain = bare = plain_name(name)
    while bare.startswith(_PREFIX):
        bare = bare.removeprefix(_PREFIX)
    return bare if is_taken(bare) else plain


def free_names(names: Sequence[str], beside: Collection[str] = ()) -> list[str]:
    """Each name itself, unless dubio has taken it or it is among `beside`."""
    in_use, free = {*names, *beside}, []
    for name in names:
        free.append(free_name(name, in_use) if is_taken(name) or name in beside else name)
        in_use.add(free[-1])
    return free


def renaming(names: Sequence[str], free: Sequence[str]) -> str:
    """Says which of these columns got other names. Empty if none did."""
    pairs = [f"{name} as {other}" for name, other in zip(names, free, strict=True) if name != other]
    if not pairs:
        return ""
    columns = "a column whose name" if len(pairs) == 1 else "columns whose names"
    return f"Keeping {columns} dubio uses itself: {listed(pairs, 20)}."
