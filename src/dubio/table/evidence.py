"""The kinds of evidence, and which columns of a score table belong to each.

A map's scores have plain names. The others are `kind.feature`, or `kind.feature.class` for one class.
This module loads no NumPy, so that `dubio --help` need not.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from dubio.errors import InputError
from dubio.messages import message, option

#: The aspects of each kind. A monitor holds each aspect against the reference by itself.
ASPECTS = {
    "map": ("map",),
    "shape": ("shape",),
    "image": ("tone", "texture", "fit"),
    "embedding": ("embedding",),
}
KINDS = tuple(ASPECTS)
KIND_OF = {aspect: kind for kind, aspects in ASPECTS.items() for aspect in aspects}

#: What each kind is made from.
NEEDS = {
    "map": message("probabilities, finished maps or several masks"),
    "shape": message("the predictions' files, or a table made from them with labels"),
    "image": option("images"),
    "embedding": message(option("images"), " and ", option("encoder")),
}

#: For each aspect but the map, the pattern of its features. A number in one is a level, channel or rank.
_FEATURES = {
    "shape": r"classes|present|size|share|thickness|compactness|pieces|(place|offset)_[zyx]",
    "tone": r"brightness|contrast|level|percentile_\d+|tilt_[yx]|rim|colour|(balance|range|colour)_\d+",
    "texture": r"(detail|evenness|peaks|noise|direction)_\d+",
    "fit": r"classes|inside|variation|grain|edge|step",
    "embedding": r"\d+",
}


def parse_kinds(value: object) -> tuple[str, ...]:
    """The kinds in an `evidence` option, in their usual order."""
    names = value.split(",") if isinstance(value, str) else value
    asked = {str(name).strip().lower() for name in names} - {""} if isinstance(names, Iterable) else set()
    if not asked or not asked <= set(KINDS):
        raise InputError(option("evidence", value), f": choose among {', '.join(KINDS)}.")
    return tuple(kind for kind in KINDS if kind in asked)


class Feature(NamedTuple):
    """What a column of evidence measures."""

    aspect: str
    name: str
    #: The number or the name of its class, or "" for the whole case.
    structure: str


@lru_cache(maxsize=8192)
def feature_of(column: object) -> Feature | None:
    """None for a score of the map, and for any other column."""
    kind, _, rest = str(column).partition(".")
    name, _, structure = rest.partition(".")
    for aspect in ASPECTS.get(kind, ()):
        if aspect in _FEATURES and re.fullmatch(_FEATURES[aspect], name):
            return Feature(aspect, name, structure)
    return None


def in_usual_order(features: Iterable[str]) -> list[str]:
    """By aspect, class and name, whatever case first had each. Numbers sort as numbers."""

    def place(column: str) -> tuple[int, str, str]:
        feature = feature_of(column)
        assert feature is not None
        structure, name = (
            text.zfill(10) if text.isdigit() else text for text in (feature.structure, feature.name)
        )
        return list(KIND_OF).index(feature.aspect), structure, name

    return sorted(features, key=place)


def aspect_of(score: str) -> str:
    """Any score that is no feature counts as the map's, a user's own included."""
    feature = feature_of(score)
    return feature.aspect if feature else "map"


def kind_of(score: str) -> str:
    return KIND_OF[aspect_of(score)]


def is_optional(score: str) -> bool:
    """Whether a case can have the aspect and lack this column: it is one class's, or one channel's."""
    feature = feature_of(score)
    return feature is not None and (bool(feature.structure) or _is_of_a_channel(feature))


def is_zero_when_empty(score: str) -> bool:
    """Whether an empty cell means 0: the class is not present, or the image is grey."""
    feature = feature_of(score)
    return feature is not None and (feature.name == "present" or _is_of_a_channel(feature))


def _is_of_a_channel(feature: Feature) -> bool:
    return feature.name.startswith(("balance_", "range_", "colour_"))
