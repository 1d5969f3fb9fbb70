"""An evaluation has a part for each kind of model, since their methods and risks differ."""

from collections.abc import Mapping

import pandas as pd

from dubio.evaluation.collector import TABLES

SEGMENTERS, CLASSIFIERS = "segmenters", "classifiers"
#: These hold means over data sets. The rows of all other tables name theirs.
_MEANS = ("ranks", "comparisons")

#: The tables by name, for each kind of model that some data set is of.
Parts = Mapping[str, dict[str, pd.DataFrame]]


def joined_parts(parts: Parts) -> dict[str, pd.DataFrame]:
    """One table of each name. With both kinds, the column `models` says which a mean is over."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    joined = {}
    for name in TABLES:
        tables = {models: part[name] for models, part in parts.items() if name in part}
        if name in _MEANS:
            tables = {models: table.assign(models=models) for models, table in tables.items()}
        if tables:
            joined[name] = pd.concat(tables.values(), ignore_index=True)
    return joined
