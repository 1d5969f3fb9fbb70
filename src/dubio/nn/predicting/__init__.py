"""Applies a trained model to many images, and writes a table or a folder."""

from collections.abc import Callable
from pathlib import Path

from dubio.nn.devices import best_device
from dubio.nn.models.saving import load
from dubio.nn.predicting.folder import predict_folder
from dubio.nn.predicting.table import predict_table

_WRITERS: dict[str, Callable[..., int]] = {"classification": predict_table, "segmentation": predict_folder}


def predict_files(model_folder: Path, images: Path, output: Path) -> int:
    """Do the work of `dubio predict`, and return the number of invalid cases."""
    model = load(model_folder).to(best_device())
    return _WRITERS[model.recipe.kind](model, images, output)
