"""Score tables that are hard on a false-alarm rate: heavy-tailed, in two clusters, with rare empty cases."""

import numpy as np
import pandas as pd

from dubio.scores.catalog import PRESETS

MAP = [*PRESETS["paper"], "soft_dice_loss"]
#: Class 3 is in one case of ten.
OF_CLASSES = [
    f"{name}.{label}"
    for label in (1, 2, 3)
    for name in ("shape.size", "shape.pieces", "shape.place_x", "image.edge", "image.inside")
]
OF_IMAGE = [
    f"image.{name}"
    for name in ("brightness", "contrast", "level", "rim", "detail_0", "detail_1", "noise_0", "peaks_0")
]
EMBEDDING = [f"embedding.{place}" for place in range(64)]


def simulated(rng: np.random.Generator, size: int, empty: float = 0.03) -> pd.DataFrame:
    """Four factors with Student's t tails drive every column, so a wild case is wild in all kinds at once."""
    columns = [*MAP, *OF_CLASSES, *OF_IMAGE, *EMBEDDING]
    mixing = np.random.default_rng(0).normal(size=(4, len(columns))) / 3
    values = rng.standard_t(4, (size, 4)) @ mixing + 0.1 * rng.standard_t(4, (size, len(columns)))
    table = pd.DataFrame(values + (rng.random((size, 1)) < 0.3), columns=columns)
    table[MAP] = 1 / (1 + np.exp(2 - table[MAP]))

    is_empty = rng.random(size) < empty
    present = {1: ~is_empty, 2: ~is_empty, 3: ~is_empty & (rng.random(size) < 0.1)}
    for label, rows in present.items():
        table.loc[~rows, [name for name in OF_CLASSES if name.endswith(f".{label}")]] = np.nan
    table.loc[is_empty, MAP] = [float(name == "soft_dice_loss") for name in MAP]
    counts = np.sum(list(present.values()), axis=0).astype(float)
    more = {f"shape.present.{label}": np.where(rows, 1.0, np.nan) for label, rows in present.items()}
    return table.assign(**more, **{"shape.classes": counts, "image.classes": counts})
