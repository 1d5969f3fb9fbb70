"""What the trainer needs to know of classification or segmentation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from dubio.nn.data.examples import Examples
from dubio.nn.models.base import Model
from dubio.nn.recipes.sections import Recipe
from dubio.sources.options import Place


@dataclass(frozen=True)
class Request:
    """The arguments of `train` that decide what is trained and measured."""

    recipe: Recipe
    data: Place
    seed: int
    test: Place | None
    ood: Sequence[Place]
    shifted: Sequence[Place]

    @property
    def has_test_sets(self) -> bool:
        return self.test is not None or bool(self.ood or self.shifted)


@dataclass(frozen=True)
class Task:
    """An untrained model and its data."""

    model: Model
    training: Examples
    validation: Examples | None
    #: Called after training. It reports the model's metrics, and returns them with a row for each set.
    measure: Callable[[], pd.DataFrame]
    #: What was inferred from the data.
    remarks: Sequence[str] = ()
