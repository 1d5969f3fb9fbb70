"""Names the reference cases nearest to each new one. That takes their table: a monitor holds no names."""

import json

import numpy as np
import pandas as pd

from dubio.monitor.classifier.geometry import row_blocks, smallest, squared_distances, unit_length
from dubio.monitor.classifier.memory import NEIGHBOURS
from dubio.monitor.classifier.reading import has_embedding
from dubio.table.classifier import embeddings_of
from dubio.table.values import case_names, is_ok


def nearest_cases(table: pd.DataFrame, reference: pd.DataFrame) -> np.ndarray | None:
    """For each row a JSON list of names, whatever their class, or "". None unless both have embeddings."""
    ours, theirs = embeddings_of(table), embeddings_of(reference)
    if ours is None or theirs is None or ours.shape[1] != theirs.shape[1]:
        return None
    if not len(known := np.flatnonzero(is_ok(reference) & has_embedding(theirs))):
        return None
    known = known[np.argsort(case_names(reference)[known], kind="stable")]
    names, points = case_names(reference)[known], unit_length(theirs[known])
    rows, cells = np.flatnonzero(is_ok(table) & has_embedding(ours)), np.full(len(table), "", object)
    for block in row_blocks(len(rows), max(points.shape)):
        places = smallest(squared_distances(unit_length(ours[rows[block]]), points), NEIGHBOURS)
        cells[rows[block]] = [json.dumps(each, ensure_ascii=False) for each in names[places].tolist()]
    return cells
