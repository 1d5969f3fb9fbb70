"""A case's rows of objects.csv, a page at a time."""

from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.report.objects import tile_words
from dubio.serve.reviews import Edition

PAGE = 50


def page_of_objects(edition: Edition, position: int, start: int, rank: int | None) -> dict[str, Any]:
    """The page that holds the object of this `rank`, or else the case's object number `start`, from 0."""
    rows = _rows(edition, position)
    if rank is not None:
        start = int(np.searchsorted(rows["rank"], rank))
    start = max(0, min(start, len(rows) - 1)) // PAGE * PAGE
    listed = [tile_words(row) for row in rows[start : start + PAGE].to_dict("records")]
    return {"total": len(rows), "start": start, "pageSize": PAGE, "objects": listed}


def object_row(edition: Edition, position: int, rank: int) -> dict[Any, Any]:
    rows = _rows(edition, position)
    found = rows[rows["rank"] == rank].to_dict("records")
    if not found:
        raise InputError(f"This case has no object of rank {rank}.")
    return found[0]


def _rows(edition: Edition, position: int) -> pd.DataFrame:
    """The worst first. A rank is a row's place in the whole table, as on the sheet of the worst objects."""
    if (objects := edition.objects) is None:
        return pd.DataFrame({"rank": []})
    places = np.flatnonzero(objects["case"] == edition.table["case"].iloc[position])
    return objects.iloc[places].assign(rank=places + 1)
