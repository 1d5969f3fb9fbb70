"""Finds the image of each of a classifier's cases, and of each reference case."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from PIL import Image

from dubio.sources import names
from dubio.sources.listing import expand

#: For each case that has an image, a function that reads it: uint8, (H, W) or (H, W, 3). If the file turns
#: out to be unusable, that warns and gives None. Threads may call these.
Readers: TypeAlias = dict[str, Callable[[], np.ndarray | None]]


class ClassifierImages(NamedTuple):
    """The two may use one name for different images."""

    cases: Readers
    reference: Readers


def classifier_images(
    place: str | None, table: pd.DataFrame, reference: pd.DataFrame | None = None
) -> ClassifierImages:
    """The images at `place`, which is the option `images`. It says how many are missing.

    The tables need only `case` and `source`, and their rows may be in any order.
    """
    files = {names.stem(file): file for file in expand(place)} if place else {}
    own = set(table["case"])
    others = set() if reference is None else set(reference["case"]) - own
    return ClassifierImages(
        *({case: partial(_read, files[case]) for case in cases if case in files} for cases in (own, others))
    )


def _read(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        return np.asarray(image.convert("RGB"))
