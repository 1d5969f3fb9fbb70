"""Says which columns of a table are scores. Nothing else in dubio decides that."""

import json
import re
from collections.abc import Sequence
from itertools import takewhile

import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import listed, option
from dubio.progress import log
from dubio.scores.catalog import PRESETS, Score
from dubio.table.classifier import SCORES, described_columns, is_classifier_table
from dubio.table.columns import EPISTEMIC_PREFIX, OWN_SCORES, RESERVED, catalog_score
from dubio.table.evidence import KINDS, NEEDS, feature_of, kind_of
from dubio.table.kept import listed_columns
from dubio.table.limits import MOST_SCORES
from dubio.table.selection import Selection, each_choice, select, select_all
from dubio.table.structures import MEASURES, of_structure, structure_columns
from dubio.table.values import is_ok

_ROW_NUMBERS = re.compile(r"Unnamed: \d+|index|level_\d+|id|", re.IGNORECASE)


def score_columns(table: pd.DataFrame) -> list[str]:
    """The columns that are known to be scores or, in a table that has none, all that hold measurements."""
    return known_scores(table) or ([] if feature_columns(table) else _other_numbers(table, []))


def feature_columns(table: pd.DataFrame) -> list[str]:
    """The columns of shape, image and embedding evidence."""
    return [name for name in table.columns if feature_of(name)]


def kinds_in(table: pd.DataFrame) -> list[str]:
    """The kinds of evidence that the table is known to have columns of."""
    return list(dict.fromkeys(map(kind_of, [*known_scores(table), *feature_columns(table)])))


def require_a_shared_kind(table: pd.DataFrame, of_monitor: Sequence[str]) -> None:
    """Refuse a table whose evidence is all of other kinds than a monitor's."""
    found = kinds_in(table)
    if found and not set(found) & set(of_monitor) and not _other_numbers(table, known_scores(table)):
        raise InputError(
            f"These cases have only {listed(found)} evidence, and the monitor only {listed(of_monitor)}. "
            f"Fit a monitor on a reference like them, or give {of_monitor[0]} evidence, which takes ",
            NEEDS[of_monitor[0]],
            ".",
        )


def of_kinds(table: pd.DataFrame, kinds: Sequence[str] | None) -> pd.DataFrame:
    """The table without the evidence of other kinds. None keeps them all."""
    if not kinds:
        return table
    others = [name for name in (*known_scores(table), *feature_columns(table)) if kind_of(name) not in kinds]
    # A structure is known by its shape, so without that its other columns go too.
    needs = {
        name: {"shape", MEASURES[each.measure]} - {None} for name in table if (each := of_structure(name))
    }
    return table.drop(columns=others + [name for name, needed in needs.items() if not needed <= set(kinds)])


def known_scores(table: pd.DataFrame) -> list[str]:
    """The catalog's scores and those that the table lists as a user's own, on either map. No features."""
    if is_classifier_table(table):
        numbers = set(number_columns(table))
        return [name for name in SCORES if name in numbers]
    own = set(own_scores(table))
    return [name for name in _free_columns(table) if catalog_score(name) or name in own]


def own_scores(table: pd.DataFrame) -> list[str]:
    """The columns that a user's own score functions gave."""
    if OWN_SCORES not in table:
        return _unlisted_own_scores(table)
    names = listed_own_scores(table)
    return [name for name in number_columns(table) if name in names]


def listed_own_scores(table: pd.DataFrame) -> set[str]:
    """The names in any cell of `own_scores`."""
    if OWN_SCORES not in table:
        return set()
    try:
        cells = [cell for cell in table[OWN_SCORES].dropna().unique() if cell]
        return {name for cell in cells for name in json.loads(cell)}
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f'The column {OWN_SCORES} must list columns, as in ["my_score"]. Correct it, or rename it.'
        ) from error


def _unlisted_own_scores(table: pd.DataFrame) -> list[str]:
    """Own scores in a table from dubio 1.0, which did not list them, but wrote them among the catalog's.

    They are floats, and a table that has exactly the default scores counts as made without any.
    """
    names = list(table.columns)
    if "note" not in names or "measure" not in names or _has_just_the_default_scores(table):
        return []
    written = set(takewhile(lambda name: name not in RESERVED, names[names.index("note") + 1 :]))
    floats = [name for name in number_columns(table) if table[name].dtype.kind == "f"]
    own = [name for name in floats if name in written and not catalog_score(name)]
    if own:
        log.info(f"Taken as your own scores, since they stand among dubio's: {listed(own)}.")
    return own


def _has_just_the_default_scores(table: pd.DataFrame) -> bool:
    found = {score.name for name in _free_columns(table) if (score := catalog_score(name))}
    is_soft, is_pairwise = "classes" in table, "pairwise_dice_loss" in found
    default = select(None, labels=True, soft=is_soft, pairwise=is_pairwise)
    return found == {score.name for score in default}


def number_columns(table: pd.DataFrame) -> list[str]:
    """Every column that a user could name as a score."""
    kinds = {name: dtype.kind for name, dtype in table.dtypes.items()}
    return [name for name in _free_columns(table) if kinds[name] in "iuf"]


def _free_columns(table: pd.DataFrame) -> list[str]:
    # In the table of `dubio predict`, which has no `classes`, a probability can be named as a score.
    described = described_columns(table) if "classes" in table else ()
    no_scores = RESERVED.union(listed_columns(table), described)
    return [
        name
        for name in table.columns
        if isinstance(name, str) and name not in no_scores and not of_structure(name)
    ]


def _other_numbers(table: pd.DataFrame, known: list[str]) -> list[str]:
    """The columns of numbers that are neither `known` nor row numbers."""
    if is_classifier_table(table):
        return []
    passed_over = set(known)
    others = [name for name in number_columns(table) if name not in passed_over and not feature_of(name)]
    return [name for name in others if not _ROW_NUMBERS.fullmatch(name)]


def columns_to_monitor(
    table: pd.DataFrame, scores: Selection, kinds: Sequence[str] | None = None
) -> list[str]:
    """The columns of these kinds that hold any value, or of all kinds. `scores` chooses among the map's.

    Given alone, `scores` names every column.
    """
    chosen = []
    if kinds is None or "map" in kinds:
        chosen = _filled_scores(table) if scores is None else _named_columns(table, scores)
        _check_count(chosen)
    if kinds is not None or scores is None:
        filled = table.loc[is_ok(table), feature_columns(table)].notna().any()
        chosen += [name for name in filled.index[filled] if kind_of(name) in (kinds or KINDS)]
        chosen = list(dict.fromkeys(chosen))
    if lacking := [kind for kind in kinds or () if kind not in map(kind_of, chosen)]:
        raise InputError(
            f"There is no {lacking[0]} evidence for these cases. It takes ",
            NEEDS[lacking[0]],
            ". Give that, or leave the kind out of ",
            option("evidence"),
            ".",
        )
    if not chosen:
        raise InputError(
            f"The table has no score columns, only {listed(table.columns) or 'nothing'}. "
            "Make one with dubio score, or name your own columns with ",
            option("scores"),
            ".",
        )
    return chosen


def _check_count(chosen: list[str]) -> None:
    if (count := sum(kind_of(name) == "map" for name in chosen)) > MOST_SCORES:
        raise InputError(
            f"The table has {count:,} columns of scores, and the limit for a monitor is {MOST_SCORES:,}. "
            "If they are an embedding, name them embedding.0, embedding.1 and so on. Otherwise choose "
            "some with ",
            option("scores"),
            ".",
        )


def _filled_scores(table: pd.DataFrame) -> list[str]:
    """The scores that hold any value. It says which columns of numbers it leaves out, or takes on trust."""
    filled = table[is_ok(table)].notna().any()
    known = [name for name in known_scores(table) if filled[name]]
    others = [name for name in _other_numbers(table, known) if filled[name]]
    if others and not known and feature_columns(table):
        warn(
            f"Left out, as not known to be scores: {listed(others)}. To use any, name them in ",
            option("scores"),
        )
        return []
    if others and known:
        warn(
            f"Left out, as not known to be scores: {listed(others)}. To use any, name them, as in: ",
            option("scores", _as_choice([*known, others[0]])),
        )
    elif others:
        log.info(f"No column is a score of dubio's, so these are taken as scores: {listed(others, 20)}.")
    return known or others


def _as_choice(columns: list[str]) -> str:
    """The text of a `scores` option that names these columns."""
    if set(PRESETS["paper"]) <= set(columns):
        columns = ["paper", *(name for name in columns if name not in PRESETS["paper"])]
    return ",".join(columns)


def _named_columns(table: pd.DataFrame, scores: Selection) -> list[str]:
    """The names in `scores`, with presets spelled out. The table need not have them."""
    chosen: list[str] = []
    for choice in each_choice(scores, table.columns):
        name = choice.name if isinstance(choice, Score) else choice
        if name in RESERVED:
            raise InputError(
                f"{name} is not a score, so a monitor cannot use it. Leave it out of ", option("scores"), "."
            )
        if name in table or name not in PRESETS:
            chosen.append(name)
            continue
        # As in scoring, a preset goes without the scores that need labels when the table has none.
        needed = {score.name for score in select(name, labels=False)}
        filled = {each for each in PRESETS[name] if each in table and table[each].notna().any()}
        chosen += [each for each in PRESETS[name] if each in needed | filled]
    return list(dict.fromkeys(chosen))


def with_only(table: pd.DataFrame, scores: Selection, kinds: Sequence[str] | None = None) -> pd.DataFrame:
    """The table without the numbers that neither `scores` nor `kinds` chooses. Any may be chosen by name."""
    present = number_columns(table)
    wanted = {name for name in feature_columns(table) if kind_of(name) in (kinds or ())}
    for choice in each_choice(scores, present):
        if feature_of(choice) and choice not in present:  # such as a class that no case has
            continue
        if is_classifier_table(table) and choice not in present:
            raise InputError(
                f"is a classifier's, and has no score {getattr(choice, 'name', choice)}. Give ",
                option("scores"),
                f" some of: {', '.join(known_scores(table))}.",
            )
        if choice in listed_columns(table):
            raise InputError(
                f"keeps its column {choice} as text, so that is no score. Leave it out of ",
                option("scores"),
                ", or copy its numbers to a column of another name and choose that.",
            )
        names = {choice} if choice in present else {score.name for score in select_all([choice])}
        missing = names.difference(present)
        if missing == names:  # a preset may lack some of its scores
            raise InputError(
                f"has no column {min(missing)}. Score the predictions again with it, or choose from: "
                f"{', '.join(present)}."
            )
        wanted |= names
    wanted |= {EPISTEMIC_PREFIX + name for name in wanted}
    unwanted = [name for name in present if name not in wanted]
    return table.drop(
        columns=unwanted + ([] if "shape" in map(kind_of, wanted) else structure_columns(table))
    )
