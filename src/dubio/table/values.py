"""What a monitor reads from a score table: which columns are scores, their values, and the settings."""

import os
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dubio.errors import DubioWarning, InputError
from dubio.progress import log
from dubio.scores import catalog
from dubio.table.columns import EPISTEMIC_PREFIX, RESERVED, SETTINGS

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Settings = dict[str, list[str]]

#: The scores in the table that `dubio predict` writes for a classifier.
CLASSIFIER_SCORES = ("predictive", "aleatoric", "epistemic")
#: Beyond this, squares overflow.
_LARGEST = 1e40
_ROW_NUMBERS = re.compile(r"Unnamed: \d+|index|level_\d+|id|", re.IGNORECASE)


def as_frame(table: Table) -> pd.DataFrame:
    """A score table, read from its file if need be."""
    if isinstance(table, str | os.PathLike):
        from dubio.table.files import read_table

        return read_table(table)
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            f"Expected a score table, not {type(table).__name__}. Give what dubio.score returns, the path of "
            "a table, or for one case pandas.DataFrame([dubio.aggregate(...)])."
        )
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()]
        raise InputError(f"The table has more than one column named {listed(twice)}. Rename or drop one.")
    return table


def listed(names: Any, most: int = 6) -> str:
    """The first few names, for a message."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def case_names(frame: pd.DataFrame) -> np.ndarray:
    """The `case` column as text, or else the index."""
    return np.array([str(name) for name in frame.get("case", frame.index)], dtype=object)


def in_catalog(column: str) -> bool:
    """Whether dubio knows a score of this name, on either map."""
    return catalog.find(column.removeprefix(EPISTEMIC_PREFIX)) is not None


def choose_scores(frame: pd.DataFrame, scores: Any) -> list[str]:
    """The columns that `scores` names, or with None those that are known to be scores."""
    chosen = _found_scores(frame) if scores is None else _named_scores(frame, scores)
    if not chosen:
        raise InputError(
            f"The table has no score columns, only {listed(frame.columns) or 'nothing'}. "
            "Make one with dubio score, or name your own columns with --scores."
        )
    return chosen


def sort_columns(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The columns that are known to be scores, and the other columns of numbers."""
    names, ok = list(frame.columns), is_ok(frame)
    filled = [n for n in names if isinstance(n, str) and n not in RESERVED and frame[n][ok].notna().any()]
    numeric = [n for n in filled if frame[n].dtype.kind in "iuf" and not _ROW_NUMBERS.fullmatch(n)]
    if "predictive" in names and "prediction" in names:  # the class and its probabilities are no scores
        return [name for name in CLASSIFIER_SCORES if name in numeric], []
    # dubio writes scores, a user's own too, between `note` and the next of its fixed columns.
    after_note = names[names.index("note") + 1 :] if "note" in names else []
    written = after_note[: next((i for i, name in enumerate(after_note) if name in RESERVED), 0)]
    known = [name for name in filled if in_catalog(name) or (name in written and name in numeric)]
    return known, [name for name in numeric if name not in known]


def _found_scores(frame: pd.DataFrame) -> list[str]:
    known, others = sort_columns(frame)
    if others and known:
        warnings.warn(
            f"Left out, as not known to be scores: {listed(others)}. To use any, name them in --scores, "
            f"as in: paper,{others[0]}",
            DubioWarning,
            stacklevel=5,
        )
    elif others:
        log.info(f"No column is a score of dubio's, so these are taken as scores: {listed(others, 20)}.")
    return known or others


def _named_scores(frame: pd.DataFrame, scores: Any) -> list[str]:
    if isinstance(scores, str):
        scores = [name.strip() for name in scores.split(",") if name.strip()]
    elif callable(scores):
        scores = [scores]
    elif not isinstance(scores, Iterable):
        raise InputError(f"scores is {scores!r}. Give presets and column names, as text or in a list.")
    chosen: list[str] = []
    for item in scores:
        name = str(getattr(item, "__name__", item))
        if name in RESERVED:
            raise InputError(f"{name} is not a score, so a monitor cannot use it. Leave it out of --scores.")
        if name in frame or name not in catalog.PRESETS:
            chosen.append(name)
        else:
            # As in scoring, a preset goes without the scores that need labels when the table has none.
            needed = {score.name for score in catalog.select(name, labels=False)}
            chosen += [
                each
                for each in catalog.PRESETS[name]
                if each in needed or (each in frame and frame[each].notna().any())
            ]
    return list(dict.fromkeys(chosen))


def is_ok(frame: pd.DataFrame) -> np.ndarray:
    """Which rows are not marked invalid."""
    if "status" not in frame:
        return np.ones(len(frame), bool)
    return frame["status"].to_numpy(dtype=object, na_value="ok") != "invalid"


def read_scores(frame: pd.DataFrame, scores: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The scores as float64, one row a case, and which rows are valid and complete."""
    usable = is_ok(frame)
    if missing := [name for name in scores if name not in frame]:
        if not usable.any():
            return np.full((len(frame), len(scores)), np.nan), usable
        raise InputError(
            f"The table lacks the scores {listed(missing)}. Score the cases with the same options as the "
            "reference, or fit with --scores naming only columns that every table has."
        )
    values = np.empty((len(frame), len(scores)))
    for index, name in enumerate(scores):
        values[:, index] = numbers(frame, name)
    return values, usable & (np.abs(values) < _LARGEST).all(axis=1)


def numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    """A column as float64, NaN where it is empty."""
    try:
        return frame[column].to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The column {column} holds something that is not a number ({error}). Correct or empty that cell."
        ) from error


def read_dice(frame: pd.DataFrame) -> np.ndarray:
    """The `dice` column, NaN for cases without truth."""
    dice = numbers(frame, "dice") if "dice" in frame else np.full(len(frame), np.nan)
    if ((dice < 0) | (dice > 1 + 1e-6)).any():
        raise InputError(
            f"The column dice runs from {np.nanmin(dice):g} to {np.nanmax(dice):g}. "
            "Give Dice between 0 and 1, not as a percentage."
        )
    return np.minimum(dice, 1)


def why_unusable(
    frame: pd.DataFrame, scores: Sequence[str], values: np.ndarray, rows: np.ndarray
) -> list[str]:
    """The cause for each of these rows, which `read_scores` found unusable."""
    if not len(rows):
        return []
    ok = is_ok(frame)
    notes = frame["note"].to_numpy(dtype=object, na_value="") if "note" in frame else [""] * len(frame)
    return [
        "no usable value for " + listed(np.array(scores)[~(np.abs(values[row]) < _LARGEST)])
        if ok[row]
        else str(notes[row] or "invalid")
        for row in rows
    ]


def read_settings(frame: pd.DataFrame, rows: np.ndarray) -> Settings:
    """The values that each setting takes in these rows, spelled alike whatever file they came through."""
    settings = {}
    for name in SETTINGS:
        if name in frame:
            texts = {
                _setting_text(value) for value in set(frame[name].to_numpy(dtype=object, na_value="")[rows])
            }
            blank = "none" if name in ("background", "ignore") else ""
            if known := sorted({text or blank for text in texts} - {""}):
                settings[name] = known
    return settings


def _setting_text(value: object) -> str:
    return str(value).strip().lower().removesuffix(".0")


def require_same_settings(reference: Settings, found: Settings) -> None:
    """Refuse scores that were made another way than the reference's."""
    differences = [
        f"{name} is {listed(other)} here and {listed(reference[name])} in the reference"
        for name, values in found.items()
        if name in reference and (other := [value for value in values if value not in reference[name]])
    ]
    if differences:
        raise InputError(
            f"These scores cannot be compared with the reference's: {'; '.join(differences)}. "
            "Use the same model and reading options for both, or fit a new monitor."
        )
