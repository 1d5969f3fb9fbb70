"""Settles what a classifier's classes are called, and which of them each label means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubio.errors import AmbiguousInputError, InputError, warn
from dubio.messages import counted, listed, message, option
from dubio.progress import log
from dubio.sources.class_names import read_names
from dubio.sources.name_lists import told_apart
from dubio.sources.options import ReadOptions
from dubio.sources.truth_map import LOWER
from dubio.table.classifier_rows import numbered
from dubio.table.spelling import as_seen
from dubio.table.texts import as_texts

_WHOLE = re.compile(r"([-+]?[0-9]{1,18})(?:[.,]0+)?")
#: As numpy.savetxt writes every number.
_EXPONENT = re.compile(r"[-+]?[0-9](?:\.[0-9]+)?[eE][-+][0-9]{2}")
_UNKNOWN = frozenset({"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "?"})
_TRUTHS = {"false": 0, "true": 1}
#: In front of the name of a binary classifier's one class, for its other.
_NOT = "not "
#: Fewer labels say nothing about how they are numbered.
_ENOUGH = 10
#: With less `agreement` than this, labels that were paired by row are those of other cases.
LEAST_AGREEMENT = 0.2


class Classes(NamedTuple):
    """The classes in the order of their columns."""

    names: list[str]
    #: What the file itself calls them.
    own: list[str]
    #: The place of the class that each number stands for.
    numbers: dict[int, int]


def both_classes(positive: str | None) -> list[str]:
    """The classes of a binary classifier that gives one column, which may name its own."""
    if positive in (None, "1"):
        return numbered(2)
    return ["1", "0"] if positive == "0" else [f"{_NOT}{positive}", str(positive)]


def named_classes(own: Sequence[str] | None, count: int, options: ReadOptions) -> Classes:
    """The file's own names, and those of the option `names`."""
    own = numbered(count) if own is None else [unicodedata.normalize("NFC", name) for name in own]
    if len(own) != count or not all(own):
        raise InputError(
            f"has outputs for {count:,} classes, and names {sum(map(bool, own)):,}. Save one name for each."
        )
    own = told_apart(own)
    numbers = dict(enumerate(range(count)))
    if None not in (own_numbers := [_whole(name) for name in own]) and len(set(own_numbers)) == count:
        numbers = {number: place for place, number in enumerate(own_numbers) if number is not None}
    if not options.names:
        return Classes(own, own, numbers)
    given = read_names(options.names, outputs=dict(zip(numbers, own, strict=True))).names
    if set(given.values()) == set(own):  # the file may list them in another order than the labels count them
        return Classes(own, own, {label: own.index(name) for label, name in given.items()})
    if not set(given) <= set(numbers) and list(given) in (list(range(count)), list(range(1, count + 1))):
        numbers = dict(zip(given, range(count), strict=True))
    if beyond := [label for label in given if label not in numbers]:
        raise InputError(
            f"has {count:,} classes, numbered {min(numbers)} to {max(numbers)}, and ",
            option("names", options.names),
            f" names the label {beyond[0]}. Give the names of this classifier's classes.",
        )
    names = list(own)
    for label, name in given.items():
        if name in own and own[numbers[label]] != name:
            raise InputError(
                f"has the class {name!r} in another place than ",
                option("names", options.names),
                f", which gives it the label {label}. Correct that file.",
            )
        names[numbers[label]] = name
    return Classes(names, own, numbers)


def label_texts(labels: np.ndarray, count: int) -> list[str]:
    """Each label as text. One-hot labels become numbers, and a row of zeros is unknown."""
    if labels.ndim == 1 and len(labels) and all(np.ndim(each) == 1 for each in labels[:1]):  # cells of lists
        if len({np.shape(each) for each in labels}) > 1:
            raise _several_labels()
        labels = np.array(labels.tolist())
        labels = labels[:, 0] if labels.shape[1] == 1 else labels
    if labels.ndim == 1:
        return as_texts(pd.Series(labels.tolist(), dtype=object)).tolist()
    if labels.shape[1:] != (count,) or labels.dtype.kind not in "biuf" or not np.isin(labels, (0, 1)).all():
        raise InputError(
            f"its labels have the shape {labels.shape}, and are not one-hot for {count:,} classes. "
            "Save one label for each case."
        )
    if (labels.sum(axis=1) > 1).any():
        raise _several_labels()
    return np.where(labels.any(axis=1), labels.argmax(axis=1).astype(str), "").tolist()


def _several_labels() -> InputError:
    return InputError(
        "gives some cases several labels, so it is a multi-label classifier's. dubio needs classes that "
        "exclude each other: give one class's column and labels at a time."
    )


def true_classes(
    texts: Sequence[str], classes: Classes, best: np.ndarray, options: ReadOptions, source: str
) -> list[str]:
    """The name of each label's class, "" where it is unknown, or its own text if it is none of them.

    `best` has the place of each case's predicted class, or -1. It only shows how the labels are numbered.
    """
    codes, distinct = pd.factorize(np.array([unicodedata.normalize("NFC", text) for text in texts], object))
    places = _places_by_name(classes)
    known = [text for text in distinct if text in places or as_seen(text).lower() not in _UNKNOWN]
    are_names = classes.names != numbered(len(classes.names)) and all(text in places for text in known)
    numbers = {text: number for text in known if (number := _whole(text)) is not None}
    # A stray word among numbers is no class, and leaves the others what they are.
    strays = {text: text for text in known if text not in numbers}
    uses = Counter(distinct[codes])
    are_numbers = 2 * sum(uses[text] for text in strays) <= sum(uses[text] for text in numbers)
    if are_numbers and places.keys().isdisjoint(strays) and (options.truth_map or not are_names):
        meant = _by_number(numbers, distinct[codes], classes, best, options) | strays
    else:
        meant = _by_name(known, distinct[codes], classes, best, source)
    names = np.array([meant.get(text, "") for text in distinct], object)[codes]
    if numbers and not options.truth_map:
        _doubt_the_order(names, classes, best, source)
    if outside := sorted(set(names) - {"", *classes.names}):
        warn(
            f"{source}: the label of {counted(int(pd.Series(names).isin(outside).sum()))} is none of the "
            f"classes, so they count as wrong: {listed(outside)}. If a label means unknown, leave it empty.",
        )
    return names.tolist()


def agreement(true: np.ndarray, predicted: np.ndarray) -> float:
    """Cohen's kappa: 0 by chance, and 1 at best. It is 0 too where chance explains everything."""
    shares = [pd.Series(each).value_counts(normalize=True) for each in (true, predicted)]
    chance = float(shares[0].mul(shares[1]).sum())
    return (float(np.mean(true == predicted)) - chance) / (1 - chance) if chance < 1 - 1e-9 else 0.0


def _doubt_the_order(names: np.ndarray, classes: Classes, best: np.ndarray, source: str) -> None:
    """Warn if the labels would match the predictions with the classes in another order."""
    true = pd.Index(classes.names).get_indexer(pd.Index(names))
    rows = (true >= 0) & (best >= 0)
    true, best = true[rows], best[rows]
    if len(true) < max(3 * _ENOUGH, 3 * len(set(true))):
        return
    votes = commonest(true, best)
    right, reordered = np.mean(true == best), np.mean(votes[true].to_numpy() == best)
    if reordered > max(2 * right, 0.6) and len(votes) > 1 and votes.nunique() > 0.8 * len(votes):
        warn(
            f"{source}: {right:.0%} of the predictions match the labels, and {reordered:.0%} would if those "
            f"counted the classes in another order than {listed(classes.names, 3)}. If they do, give ",
            option("names"),
            " a table of label and name.",
        )


def commonest(labels: np.ndarray, predictions: np.ndarray) -> pd.Series:
    """By label, the prediction that its cases have most often."""
    return pd.Series(predictions).groupby(labels).agg(lambda each: each.mode().iloc[0])


def _whole(text: str) -> int | None:
    if match := _WHOLE.fullmatch(text.strip()):
        return int(match[1])
    if _EXPONENT.fullmatch(text.strip()) and float(text).is_integer():
        return int(float(text))
    return _TRUTHS.get(text.strip().lower())


def _places_by_name(classes: Classes) -> dict[str, int]:
    return {name: place for names in (classes.own, classes.names) for place, name in enumerate(names)}


def _by_number(
    numbers: dict[str, int],
    texts: np.ndarray,
    classes: Classes,
    best: np.ndarray,
    options: ReadOptions,
) -> dict[str, str]:
    changes = dict(options.truth_map.pairs) if options.truth_map else {}
    lowers = bool(options.truth_map and options.truth_map.lowers)
    changed = {}
    for text, number in numbers.items():
        new = changes.get(number, number - lowers)
        if number != options.ignore and new is not None and (new >= 0 or new in classes.numbers):
            changed[text] = new
    if options.truth_map is None:
        _refuse_signs(set(numbers.values()), classes, options)
        _refuse_shifted(pd.Series(texts).map(changed).to_numpy(float), classes, best)
    places = classes.numbers
    return {text: classes.names[places[new]] if new in places else str(new) for text, new in changed.items()}


def _refuse_signs(numbers: set[int], classes: Classes, options: ReadOptions) -> None:
    if numbers == {-1, 1} and set(classes.numbers) == {0, 1} and options.ignore != -1:
        raise AmbiguousInputError(
            "its labels are -1 and 1. If -1 is the first class, pass ",
            option("truth_map", "-1=0"),
            ". If it means unknown, pass ",
            option("ignore", -1),
            ".",
        )


def _refuse_shifted(labels: np.ndarray, classes: Classes, best: np.ndarray) -> None:
    """Refuse labels that count from 1 where the classes count from 0, and the reverse."""
    rows = np.isfinite(labels) & (best >= 0)
    if not rows.any():
        return
    by_place = np.array(sorted(classes.numbers, key=classes.numbers.__getitem__))
    labels, predicted = labels[rows], by_place[best[rows]]
    right = np.mean(labels == predicted)
    for shift in (-1, 1):
        shifted = np.mean(labels + shift == predicted)
        is_beyond = not np.isin(labels, by_place).all()
        is_evident = len(labels) >= _ENOUGH and shifted > max(2 * right, 0.5) and len(set(labels)) > 1
        if np.isin(labels + shift, by_place).all() and shifted > right and (is_evident or is_beyond):
            remedy = (
                ("To lower them, pass ", option("truth_map", LOWER))
                if shift < 0
                else ("Number the labels as the classes are, or name those with ", option("names"))
            )
            kept = f"{labels[0]:g}={labels[0]:g}"
            raise AmbiguousInputError(
                f"its labels run from {labels.min():g} to {labels.max():g}, and its classes from "
                f"{by_place.min()} to {by_place.max()}. {right:.0%} of the predictions match them, and "
                f"{shifted:.0%} if every label is one {'lower' if shift < 0 else 'higher'}. ",
                *remedy,
                ". To keep them as they are, pass ",
                option("truth_map", kept),
                ".",
            )


def _by_name(
    known: list[str], texts: np.ndarray, classes: Classes, best: np.ndarray, source: str
) -> dict[str, str]:
    places = _places_by_name(classes)
    uses = Counter(map(_loosely, classes.names))
    loose = {_loosely(name): place for place, name in enumerate(classes.names) if uses[_loosely(name)] == 1}
    found = {text: places.get(text, loose.get(_loosely(text))) for text in known}
    # Among names, -1 still means unknown.
    found = {text: place for text, place in found.items() if place is not None or _whole(text) != -1}
    strangers = [text for text, place in found.items() if place is None]
    if len(strangers) == 1 and classes.own == both_classes(classes.own[1]) and _whole(classes.own[1]) is None:
        found[strangers[0]] = 0
    elif (
        strangers and len(strangers) == len(found) and all(_whole(name) is not None for name in classes.names)
    ):
        return _in_alphabetical_order(sorted(strangers), texts, classes, best, source)
    return {text: text if place is None else classes.names[place] for text, place in found.items()}


def _loosely(name: str) -> str:
    return as_seen(unicodedata.normalize("NFKC", name).replace("_", " ").rstrip("\0")).casefold()


def _in_alphabetical_order(
    labels: list[str], texts: np.ndarray, classes: Classes, best: np.ndarray, source: str
) -> dict[str, str]:
    """Most tools number classes so. It counts as shown if each label's commonest prediction agrees."""
    votes = commonest(texts[best >= 0], best[best >= 0])
    if len(labels) != len(classes.names) or votes.reindex(labels).tolist() != list(range(len(labels))):
        raise AmbiguousInputError(
            f"its labels are names ({listed(labels, 3)}), and its classes have only numbers. Give ",
            option("names"),
            " a table of label and name.",
        )
    log.info(
        message(
            f"{source}: the labels in alphabetical order are the classes, as the predictions show: "
            f"{labels[0]} is {classes.names[0]}, and {labels[-1]} is {classes.names[-1]}. For names, give ",
            option("names"),
            ".",
        )
    )
    return dict(zip(labels, classes.names, strict=True))
