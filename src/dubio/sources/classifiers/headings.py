"""Says which of a table's headings name a classifier's outputs, such as logit_0 or probability_cat."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from dubio.sources.classifiers.outputs import EMBEDDING_WORDS, KIND_WORDS, PROBABILITIES
from dubio.table.classifier import PROBABILITY
from dubio.table.classifier_rows import numbered
from dubio.table.columns import catalog_score
from dubio.table.evidence import feature_of

_SEPARATORS = "_ .:-"
#: prob_mean and prob_max are scores of the user's own.
_STATISTICS = frozenset(
    {"mean", "avg", "median", "min", "max", "std", "var", "sum", "entropy", "margin", "norm", "gap", "range"}
)
#: Columns so named may sum to 1, as `confidence` and `uncertainty` do, and are no classes.
_OF_SCORES = frozenset(
    {"uncertainty", "error", "loss", "accuracy", "dice", "iou", "fraction", "frac", "share", "ratio", "area"}
)


class Group(NamedTuple):
    """Columns that belong together, each with what follows their common word."""

    columns: list[str]
    endings: list[str]


def groups_of(headings: Sequence[str]) -> dict[str, Group]:
    """The columns of logits and of probabilities, for whichever the headings name."""
    found = {kind: group for kind, words in KIND_WORDS.items() if (group := _named(headings, words))}
    short = _with_word(headings, "p")
    if short and len(short.columns) > 1 and short.endings == numbered(len(short.columns)):
        found.setdefault(PROBABILITIES, short)
    return found


def embedding_group(headings: Sequence[str]) -> list[str]:
    """The columns of an embedding, in the order of their numbers."""
    for word in EMBEDDING_WORDS:
        pattern = re.compile(rf"{word}[{_SEPARATORS}]?[0-9]+", re.I)
        if group := _with_word(list(filter(pattern.fullmatch, headings)), word):
            return group.columns
    return []


def has_a_segmenters_scores(headings: Sequence[str]) -> bool:
    features = filter(None, map(feature_of, headings))
    return any(each.aspect != "embedding" for each in features) or any(map(catalog_score, headings))


def sound_like_scores(headings: Sequence[str]) -> bool:
    words = [re.split(f"[{_SEPARATORS}]", each.lower()) for each in headings]
    # Among many classes, one may well be called so.
    return sum(not _OF_SCORES.isdisjoint(each) for each in words) >= len(headings) / 2


def without_common_word(columns: list[str]) -> Group:
    """The group of columns such as score_cat and score_dog, cat_prob and dog_prob, or cat and dog."""
    start = os.path.commonprefix(columns)  # noqa: RUF071 (they are no paths)
    end = os.path.commonprefix([each[::-1] for each in columns])[::-1]  # noqa: RUF071
    numbers = [each.removeprefix(start.rstrip("0123456789")) for each in columns]
    if all(map(str.isdecimal, numbers)):
        return _in_order(columns, numbers)
    start = start[: max(map(start.rfind, _SEPARATORS)) + 1]
    end = end[min((end.index(each) for each in _SEPARATORS if each in end), default=len(end)) :]
    endings = [each.removeprefix(start).removesuffix(end) for each in columns]
    return _in_order(columns, endings if all(endings) else columns)


def _named(headings: Sequence[str], words: tuple[str, ...]) -> Group | None:
    """The largest group, or else a lone column such as `probability`."""
    groups = [group for word in words if (group := _with_word(headings, word))]
    groups = [group for group in map(_without_statistics, groups) if group.columns]
    if groups:
        return max(groups, key=lambda group: len(group.columns))
    return next((Group([each], [""]) for each in headings if each.lower() in words), None)


def _without_statistics(group: Group) -> Group:
    """logit_max beside the classes' logits is no class. Among names, `margin` or `median` may be one."""
    rest = [each for each in group.endings if each.lower() not in _STATISTICS]
    no_classes = _STATISTICS if all(map(str.isdecimal, rest)) else {"max", "entropy"}
    pairs = [pair for pair in zip(*group, strict=True) if pair[1].lower() not in no_classes]
    return _in_order([column for column, _ in pairs], [ending for _, ending in pairs])


def _with_word(headings: Sequence[str], word: str) -> Group | None:
    # After dubio's own word, a class's name may begin with anything.
    own = f"{PROBABILITY}(.+)|" if f"{word}_" == PROBABILITY else ""
    pattern = re.compile(rf"{own}{word}(?:[{_SEPARATORS}](.+)|([0-9]+)|\[(.+)\]|\((.+)\))", re.I | re.S)
    matches = [match for each in headings if (match := pattern.fullmatch(each))]
    endings = [next(filter(None, match.groups())) for match in matches]
    return _in_order([match[0] for match in matches], endings) if matches else None


def _in_order(columns: list[str], endings: list[str]) -> Group:
    """Numbered classes, such as 2 or class_2, go in their order, since a sort by text puts 10 before 2."""
    words = [each.rstrip("0123456789") for each in endings]
    numbers = [each.removeprefix(word) for each, word in zip(endings, words, strict=True)]
    if len(set(words)) == 1 and all(0 < len(each) < 10 for each in numbers):
        order = sorted(range(len(columns)), key=lambda place: int(numbers[place]))
        return Group([columns[place] for place in order], [endings[place] for place in order])
    return Group(columns, endings)
