"""The labels that the option `truth` gives a classifier's cases: a table, class folders or an array."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dubio.errors import InputError, naming, warn
from dubio.formats import list_keys
from dubio.messages import counted, listed, option
from dubio.progress import log
from dubio.sources.classifiers.labels import LEAST_AGREEMENT, Classes, agreement, label_texts, true_classes
from dubio.sources.classifiers.members import can_hold_outputs, read_member, texts_of
from dubio.sources.classifiers.named_files import NameIndex, files_under, place_for
from dubio.sources.classifiers.outputs import CASE_WORDS, LABEL_WORDS
from dubio.sources.classifiers.sheets import sheet_of
from dubio.sources.listing import is_folder
from dubio.sources.names import cleaned, stem
from dubio.sources.options import ReadOptions
from dubio.table.files import is_table
from dubio.table.taken_names import plain_name
from dubio.table.texts import as_texts

_FORMS = "a table of case and label, a folder with a subfolder for each class, or an array of labels"
#: With so many labels, chance no longer explains a lack of agreement.
_ENOUGH = 30


class _Truth(NamedTuple):
    labels: list[str]
    #: None if the labels go by row.
    cases: list[str] | None


def given_classes(
    cases: Sequence[str], classes: Classes, best: np.ndarray, options: ReadOptions, source: str
) -> list[str] | None:
    """As `true_classes`, for the labels at `options.truth`. None if it has none for these cases."""
    assert options.truth is not None
    place = place_for(options.truth, source)
    path = Path(place).expanduser()
    if not path.exists() and "{source}" in options.truth:
        log.info(f"{source}: going on without truth, since there is nothing at {place}.")
        return None
    with naming(option("truth", place)):
        truth = _read(path, len(classes.names))
        texts = _by_row(truth, cases) if truth.cases is None else _by_name(truth, cases, stem(Path(source)))
        names = true_classes(texts, classes, best, options, place) if texts and any(texts) else None
    # The reference may have as many rows as the new cases, or the same names.
    if names and not _agree(names, classes, best, fewest=_ENOUGH if truth.cases else 0):
        if truth.cases is None:
            names = None
        else:
            warn(
                option("truth", place),
                f" agrees with the predictions of {source} hardly better than chance. If it labels other "
                "cases of the same names, give each source its own, as in ",
                option("truth", "{source}/labels.csv"),
                ".",
            )
    if names is None:
        why = "no name matches" if truth.cases else "it names no cases, and its rows do not match theirs"
        warn(
            option("truth", place),
            f" has no label for the cases of {source}, such as {cases[0]}: {why}. Going on without it there.",
        )
        return None
    how = "by name" if truth.cases else "by row"
    log.info(f"{source}: {place} labels {sum(map(bool, names)):,} of {counted(len(cases))}, {how}.")
    return names


def _agree(names: list[str], classes: Classes, best: np.ndarray, *, fewest: int) -> bool:
    """Whether the labels that are classes agree with the predictions, or are too few or alike to tell."""
    true = pd.Index(classes.names).get_indexer(pd.Index(names))
    rows = (true >= 0) & (best >= 0)
    if fewest and (rows.sum() < fewest or len(set(true[rows])) < 2):
        return True
    return bool(rows.any()) and agreement(true[rows], best[rows]) >= LEAST_AGREEMENT


def _by_row(truth: _Truth, cases: Sequence[str]) -> list[str] | None:
    return truth.labels if len(truth.labels) == len(cases) else None


def _by_name(truth: _Truth, cases: Sequence[str], hint: str) -> list[str]:
    assert truth.cases is not None
    pairs = list(dict.fromkeys(zip(truth.cases, truth.labels, strict=True)))
    index = NameIndex([name for name, _ in pairs], cases)
    texts = []
    for case, place in zip(cases, index.each(cases, hint), strict=True):
        rivals = index.find(case, hint) if place is None else [place]
        if len(labels := sorted({pairs[each][1] for each in rivals})) > 1:
            raise InputError(
                f"gives the case {case} several labels: {listed(labels)}. Keep one, or name each case with "
                "its folder."
            )
        texts.append(labels[0] if labels and (place is not None or len(rivals) > 1) else "")
    return texts


def _read(path: Path, count: int) -> _Truth:
    if not path.exists():
        raise InputError(f"does not exist. For a classifier give {_FORMS}.")
    if is_folder(path):
        files = [file for file in files_under(str(path)) if file.parent != path]
        if not files:
            raise InputError(f"has no images in subfolders. For a classifier give {_FORMS}.")
        return _Truth([cleaned(file.parent.name) for file in files], [str(file) for file in files])
    if is_table(path):
        return _of_table(sheet_of(path), count)
    if not can_hold_outputs(path):
        raise InputError(f"holds no labels. For a classifier give {_FORMS}.")
    keys = {key.lower(): key for key in list_keys(path)}
    of_labels, of_cases = _first(keys, LABEL_WORDS), _first(keys, CASE_WORDS[:2])
    if len(keys) > 1 and of_labels is None:
        raise InputError(f"has no array `labels`, only {listed(keys.values())}. Give them that name.")
    labels = np.atleast_1d(read_member(path, of_labels or next(iter(keys.values()), None)))
    texts = label_texts(labels[:, 0] if labels.shape[1:] == (1,) else labels, count)
    cases = texts_of(read_member(path, of_cases).ravel()) if of_cases else None
    if cases is not None and len(cases) != len(texts):
        raise InputError(f"has {len(cases):,} cases and {len(texts):,} labels. Save one label for each case.")
    return _Truth(texts, cases)


def _of_table(cells: pd.DataFrame | None, count: int) -> _Truth:
    headings = {} if cells is None else {plain_name(name): name for name in cells.columns}
    of_cases, of_labels = _first(headings, CASE_WORDS), _first(headings, (*LABEL_WORDS, "class"))
    if cells is None or of_cases is None or of_labels is None:
        raise InputError("needs the columns `case` and `label`. Give those names in its first line.")
    return _Truth(
        label_texts(cells[of_labels].to_numpy(dtype=object), count), as_texts(cells[of_cases]).tolist()
    )


def _first(names: dict[str, str], words: tuple[str, ...]) -> str | None:
    return next((names[word] for word in words if word in names), None)
