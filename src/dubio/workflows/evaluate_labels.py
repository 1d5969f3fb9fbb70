"""Lets a classifier's shift do without labels that are another data set's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dubio.sources.classifiers.arrays import read_outputs
from dubio.sources.classifiers.finding import Found, find_outputs
from dubio.sources.classifiers.outputs import Outputs
from dubio.sources.classifiers.reading import classifier_scores
from dubio.sources.given import Source
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection


def without_labels(
    sources: Sequence[Source], options: ReadOptions, scores: Selection, kinds: Sequence[str] | None
) -> pd.DataFrame | None:
    """The score table of a classifier's outputs, as if they had no labels. None for other sources."""
    options = replace(options, truth=None)
    found = [_unlabelled(each, options) for each in find_outputs(sources, options, scores)]
    return classifier_scores(found, options, scores, kinds) if found else None


def _unlabelled(found: Found, options: ReadOptions) -> Found:
    outputs = read_outputs(found.content, options) if isinstance(found.content, Path) else found.content
    return found._replace(content=replace(outputs, labels=None)) if isinstance(outputs, Outputs) else found
