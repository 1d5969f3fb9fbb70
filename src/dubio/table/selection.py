"""From a user's `scores` option to the scores that will be a table's columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from dubio.errors import InputError
from dubio.maps.axes import AXES
from dubio.messages import message, option
from dubio.scores import catalog
from dubio.scores.catalog import PRESETS, Function, Score
from dubio.table.columns import RESERVED
from dubio.table.evidence import KINDS, feature_of, kind_of

Selection = str | Function | Mapping[str, Function] | Iterable[Any] | None

#: What is scored when nothing is chosen, as far as the input allows.
DEFAULT_SCORES = (*PRESETS["paper"], "foreground", "soft_dice_loss", "pairwise_dice_loss")

_REMEDIES = {
    "labels": message("predicted labels. Give them with ", option("labels")),
    "soft": "class probabilities, not a finished map. Use dubio.score on probabilities or logits",
    "pairwise": message(
        "several samples of probabilities. Use dubio.score with ",
        AXES,
        " naming S, or ",
        option("ensemble", True),
    ),
}


def select(
    scores: Selection, *, labels: bool, soft: bool = False, pairwise: bool = False
) -> tuple[Score, ...]:
    """The scores asked for, once each. A preset drops those that the input cannot give; a name must work.

    The keywords say what the input has: a predicted mask, probabilities, and several samples of them.
    """
    has = {None: True, "labels": labels, "soft": soft, "pairwise": pairwise}

    def possible(names: Iterable[str]) -> list[Score]:
        return [score for score in map(catalog.named, names) if has[score.needs]]

    if scores is None:
        return tuple(possible(DEFAULT_SCORES))
    asked: list[Score] = []
    for choice in each_choice(scores):
        if isinstance(choice, Score):
            asked.append(choice)
        elif not feature_of(choice):  # a monitor's `scores` has those too
            asked += possible(PRESETS[choice]) if choice in PRESETS else [catalog.named(choice)]
    chosen: dict[str, Score] = {}
    for score in asked:
        if score.needs is not None and not has[score.needs]:
            raise InputError(f"Score {score.name} needs ", _REMEDIES[score.needs], ", or leave it out.")
        if chosen.setdefault(score.name, score).function is not score.function:
            raise InputError(f"Two of your scores are named {score.name!r}. Give each its own name.")
    if not chosen:
        raise InputError(f"No scores were chosen. Name some, or a preset: {', '.join(PRESETS)}.")
    return tuple(chosen.values())


def select_all(scores: Selection) -> tuple[Score, ...]:
    """The scores asked for, of an input that has all that any score needs."""
    return select(scores, labels=True, soft=True, pairwise=True)


def kinds_named(scores: Selection) -> tuple[str, ...]:
    """The kinds of evidence that give these columns. With no choice, all."""
    if scores is None:
        return KINDS
    named = {kind_of(choice) if isinstance(choice, str) else "map" for choice in each_choice(scores)}
    return tuple(kind for kind in KINDS if kind in named) or ("map",)


def each_choice(scores: Any, columns: Collection[str] = ()) -> Iterator[str | Score]:
    """Each name or preset as text, and each function as a Score. One of `columns` is not cut at commas."""
    if isinstance(scores, Score) or (isinstance(scores, str) and scores in columns):
        yield scores
    elif isinstance(scores, str):
        yield from (name.strip() for name in scores.split(",") if name.strip())
    elif isinstance(scores, Mapping):
        yield from (_own_score(name, function) for name, function in scores.items())
    elif isinstance(scores, Iterable):
        for item in scores:
            yield from each_choice(item, columns)
    else:
        yield _own_score(getattr(scores, "__name__", None), scores)


def _own_score(name: object, function: object) -> Score:
    if not callable(function):
        raise InputError(f"{function!r} is no score. Give a name, or a function of (values, labels).")
    if not isinstance(name, str) or name in ("", "<lambda>"):
        raise InputError('Your score needs a name for its column. Pass it as {"my_score": function}.')
    if catalog.find(name) or name in PRESETS or name in RESERVED or feature_of(name):
        raise InputError(f"Your score is named {name!r}, which dubio uses itself. Give it another name.")
    return Score(name, name, function=function)
