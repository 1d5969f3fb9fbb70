"""Pairs cases with an array of images that names none, where their rows evidently belong together."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.sources.classifiers.arrays import read_outputs
from dubio.sources.classifiers.finding import find_outputs
from dubio.sources.classifiers.labels import LEAST_AGREEMENT, agreement, commonest
from dubio.sources.names import cleaned
from dubio.sources.options import ReadOptions

_LAST_NUMBER = re.compile(r"(?:.*[_/])?([0-9]{1,9})", re.S)


def rows_of(cases: Sequence[str], source: str, count: int) -> list[int] | None:
    """Each case's row in its source, if that has `count` rows. Without the file, their names may tell."""
    total, written = _written(source) or (len(cases), None)
    if total != count:
        return None
    if written is not None:
        places = {cleaned(name): row for row, name in enumerate(written)}
        return [places[case] for case in cases] if places.keys() >= set(cases) else None
    rows = [int(match[1]) for case in cases if (match := _LAST_NUMBER.fullmatch(case))]
    return rows if len(set(rows)) == len(cases) and max(rows) < count else None


def contradicts(labels: Sequence[str] | None, rows: list[int], predictions: Sequence[str] | None) -> bool:
    """Whether the images' labels, whatever they call the classes, say nothing of the predictions."""
    if labels is None or predictions is None:
        return False
    own, predicted = np.array(labels, object)[rows], np.array(predictions, object)
    if len(set(own)) < 2 or not set(predicted) - {""}:
        return False
    return agreement(commonest(own, predicted)[own].to_numpy(), predicted) < LEAST_AGREEMENT


def _written(source: str) -> tuple[int, list[str] | None] | None:
    """How many rows a file of outputs has, and their names if it has any. A review's rows are in no order."""
    with suppress(InputError):
        for found in find_outputs([source], ReadOptions()) if Path(source).is_file() else []:
            outputs = found.content
            outputs = read_outputs(outputs, ReadOptions()) if isinstance(outputs, Path) else outputs
            if not isinstance(outputs, pd.DataFrame):
                return len(outputs.values), outputs.cases
    return None
