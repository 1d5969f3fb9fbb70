"""Finds a classifier's outputs in a table, by its headings or by columns that sum to 1."""

import numpy as np
import pandas as pd

from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import split_suffix
from dubio.maps.kinds import AS_PROBABILITIES
from dubio.messages import Message, listed, message, option
from dubio.progress import log
from dubio.sources.classifiers.headings import (
    Group,
    embedding_group,
    groups_of,
    sound_like_scores,
    without_common_word,
)
from dubio.sources.classifiers.outputs import (
    CASE_WORDS,
    LABEL_WORDS,
    LOGITS,
    PROBABILITIES,
    Outputs,
    check_amount,
)
from dubio.sources.classifiers.sheets import fraction_columns, numbers_in
from dubio.sources.classifiers.values import sums_to_one
from dubio.sources.options import ReadOptions
from dubio.table.classifier import HEAD_SCORES, MAX_SOFTMAX_LOSS, PREDICTION, SCORES, is_classifier_table
from dubio.table.columns import AFTER_SCORES, DECISION, IDENTITY, VERDICT
from dubio.table.evidence import feature_of
from dubio.table.files import refuse_summary
from dubio.table.selection import Selection, each_choice
from dubio.table.taken_names import plain_name
from dubio.table.texts import as_texts

#: Rows that are tried for a run of columns that sum to 1.
_TRIED = 5


def is_scored(cells: pd.DataFrame) -> bool:
    """Whether it is a classifier's score table or review already."""
    return is_classifier_table(cells) and {*IDENTITY, "classes"} <= set(cells.columns)


def outputs_in(cells: pd.DataFrame, options: ReadOptions, scores: Selection, source: str) -> Outputs | None:
    """None if the table is a manifest, or holds scores of another kind."""
    if {PREDICTION, MAX_SOFTMAX_LOSS} <= set(cells.columns) and not groups_of(list(cells.columns)):
        raise InputError("is a classifier's score table without its probability_ columns. Give it whole.")
    if _lists_files(cells) or _are_own_scores(cells, scores):
        return None
    if _is_predicted_and_extended(cells, scores):
        return None
    headings = list(cells.columns)
    groups, of_embedding = groups_of(headings), embedding_group(headings)
    wanted = PROBABILITIES if options.kind == PROBABILITIES else LOGITS
    called = max(groups, key=lambda kind: (len(groups[kind].columns) > 1, kind == wanted), default=None)
    rest = cells.drop(columns=of_embedding)
    group = groups[called] if called else None
    if group is None or len(group.columns) == 1:  # beside the classes' own, a lone column is the largest
        if summing := _unnamed_group(rest, options):
            called, group, groups = None, summing, {}
        elif group is None or (options.kind == "auto" and set(fraction_columns(rest)) - set(group.columns)):
            return None  # among other scores, a lone column is one more
    if options.kind == "auto" and _may_be_scores(cells, group, called):
        log.info(
            message(
                f"{source}: {listed(group.columns)} taken for scores of your own. For a binary classifier's "
                "probability pass ",
                AS_PROBABILITIES,
                ".",
            )
        )
        return None
    if options.kind == "auto" and called == PROBABILITIES and len(group.columns) == 1:
        _refuse_unless_numbered(group)
    if cells.empty:
        raise InputError("lists no cases. Add one row for each.")
    check_amount(len(cells), len(group.columns) + len(of_embedding))

    of_outputs = {name for each in (group, *groups.values()) for name in each.columns}
    others = _without_dubios(rest.drop(columns=list(of_outputs)), is_predicted="predictive" in cells)
    of_cases, of_labels = _case_column(others), _named(others, LABEL_WORDS)
    roles = {"label": of_labels, "case": of_cases}
    remarks = [f"{role}s from `{name}`" for role, name in roles.items() if name and plain_name(name) != role]
    cases = as_texts(others[of_cases]).tolist() if of_cases else None
    if cases and "predictive" not in cells:  # a spreadsheet's totals come last
        refuse_summary(cases[-1], "its last row")
    for name in set(HEAD_SCORES).intersection(others.columns):
        others[name] = numbers_in(others, [name])[:, 0]
    return Outputs(
        values=numbers_in(cells, group.columns),
        called=called,
        place=f"the column{'s' * (len(group.columns) > 1)} {listed(group.columns, 3)}",
        otherwise=message(" If they are scores of your own, name them in ", option("scores"), "."),
        cases=cases,
        classes=group.endings if all(group.endings) else None,
        embeddings=numbers_in(cells, of_embedding) if of_embedding else None,
        labels=others[of_labels].to_numpy(dtype=object) if of_labels else None,
        others=others.drop(columns=[name for name in roles.values() if name]).reset_index(drop=True),
        remarks=tuple(remarks),
    )


def _case_column(cells: pd.DataFrame) -> str | None:
    """`case`, or else the first usual column whose cells can be names."""
    for word in CASE_WORDS:
        if name := _named(cells, (word,)):
            if word in CASE_WORDS[:2]:
                return name
            if all(np.isscalar(cell) for cell in cells[name].tolist()) and cells[name].is_unique:
                return name
    return None


def _named(cells: pd.DataFrame, words: tuple[str, ...]) -> str | None:
    headings = {plain_name(name): name for name in cells.columns}
    return next((headings[word] for word in words if word in headings), None)


def _lists_files(cells: pd.DataFrame) -> bool:
    """A manifest's column `prediction` holds paths, and a classifier's holds classes."""
    column = _named(cells, (PREDICTION, "predictions"))
    if column is None or is_classifier_table(cells):
        return False
    texts = set(as_texts(cells[column])) - {""}
    if any(split_suffix(text) for text in texts):
        return True
    if groups_of(list(cells.columns)) and not any("/" in text or "\\" in text for text in texts):
        return False
    headings = "\n".join(cells.columns).lower()
    return not any(text.lower() in headings or text.isdecimal() for text in texts)


def _is_predicted_and_extended(cells: pd.DataFrame, scores: Selection) -> bool:
    """A table of `dubio predict` with Dice or a named score of the user's stays a score table, as in 1.0."""
    chosen = [] if scores is None else list(each_choice(scores, cells.columns))
    has_own = any(name in cells and name not in SCORES and not feature_of(name) for name in chosen)
    return {PREDICTION, "predictive"} <= set(cells.columns) and ("dice" in cells or has_own)


def _are_own_scores(cells: pd.DataFrame, scores: Selection) -> bool:
    """Whether dubio scored it, or `scores` names only columns of the table's own."""
    if is_classifier_table(cells):
        return False
    if scores is None:
        return {*IDENTITY} <= set(cells.columns)
    chosen = list(each_choice(scores, cells.columns))
    return all(name in cells for name in chosen) and not set(chosen) <= set(SCORES)


def _could_be_a_score_table(cells: pd.DataFrame) -> bool:
    """That has the column `case`, and says nothing of classes."""
    return bool(_named(cells, ("case",))) and not _named(cells, (PREDICTION, *LABEL_WORDS))


def _may_be_scores(cells: pd.DataFrame, group: Group, called: str | None) -> bool:
    """One or two columns such as `probability`, or prob_error and prob_ood, are too weak a sign."""
    if called != PROBABILITIES or len(group.columns) > 2 or any(map(str.isdecimal, group.endings)):
        return False
    if not _could_be_a_score_table(cells) or cells.empty:
        return False
    numbers = fraction_columns(cells[group.columns])
    return len(numbers) < 2 or not sums_to_one(np.column_stack(list(numbers.values())))


def _refuse_unless_numbered(lone: Group) -> None:
    if not lone.endings[0].isdecimal():
        raise AmbiguousInputError(
            f"its column {lone.columns[0]} can be read in several ways. If it is a binary classifier's "
            "probability of the positive class, pass ",
            AS_PROBABILITIES,
            ". If it is the winning class's, save those of all classes.",
            _as_scores(lone.columns),
        )


def _unnamed_group(cells: pd.DataFrame, options: ReadOptions) -> Group | None:
    """Columns with unknown headings: those that sum to 1 in each row, or else all that `kind` can mean."""
    fractions = fraction_columns(cells.drop(columns=[*SCORES, "case"], errors="ignore"))
    columns = list(fractions)
    if len(columns) < 2:
        return None
    values = np.column_stack(list(fractions.values()))
    run = slice(0, len(columns)) if sums_to_one(values) else summing_run(values)
    if run and options.kind == "auto" and _could_be_a_score_table(cells) and sound_like_scores(columns[run]):
        return None
    if run and (columns[run] == columns or (options.kind == "auto" and not _could_be_a_score_table(cells))):
        return without_common_word(columns[run])
    if run and options.kind == "auto":
        raise AmbiguousInputError(
            f"its columns {listed(columns[run])} sum to 1 in each row. If they are a classifier's "
            "probabilities, pass ",
            AS_PROBABILITIES,
            ".",
            _as_scores(columns),
        )
    if run and options.kind == PROBABILITIES:
        return without_common_word(columns[run])
    is_asked = options.kind in (LOGITS, PROBABILITIES, "scores") and not groups_of(columns)
    return without_common_word(columns) if is_asked else None


def summing_run(values: np.ndarray) -> slice | None:
    """The first run of neighbouring columns that sum to 1 in every row."""
    rows = values[np.isfinite(values).all(axis=1)]
    if len(rows) < 3:
        return None
    totals = np.cumsum(np.pad(rows[:: len(rows) // _TRIED + 1], ((0, 0), (1, 0))), axis=1)
    for start in range(values.shape[1] - 1):
        gaps = np.abs(totals[:, start + 2 :] - totals[:, [start]] - 1).max(axis=0)
        run = slice(start, start + 2 + int(np.flatnonzero(gaps == gaps.min())[-1]))  # with columns of zeros
        if gaps.min() < 0.05 and sums_to_one(rows[:, run]):
            return run
    return None


def _as_scores(columns: list[str]) -> Message:
    choice = ",".join(columns) if len(columns) < 6 else ...
    return message(
        " For scores of your own, higher where a case is worse, pass ", option("scores", choice), "."
    )


def _without_dubios(others: pd.DataFrame, *, is_predicted: bool) -> pd.DataFrame:
    """Without what dubio 1.0 wrote itself, and now works out again."""
    if not is_predicted:
        return others
    written = {PREDICTION, *IDENTITY, *AFTER_SCORES, *VERDICT, DECISION} - {"case", "group"}
    return others.drop(columns=list(written), errors="ignore")
