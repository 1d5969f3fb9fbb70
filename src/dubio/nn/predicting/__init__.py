"""Applies a trained model to many images, and writes a table or a folder."""

from pathlib import Path

from dubio.errors import InputError
from dubio.maps.tensors import best_device
from dubio.messages import option
from dubio.nn.models.classifier import Classifier
from dubio.nn.models.saving import load
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.predicting.folder import predict_maps
from dubio.nn.predicting.table import predict_table


def predict_files(model_folder: Path, images: Path, output: Path, *, embeddings: bool = False) -> int:
    """Do the work of `dubio predict`, and return the number of invalid cases."""
    model = load(model_folder).to(best_device())
    if isinstance(model, Classifier):
        return predict_table(model, images, output, embeddings=embeddings)
    if embeddings:
        problem = "is a segmenter, and only a classifier's table holds embeddings. Leave out "
        raise InputError(problem, option("embeddings"), ".", file=model_folder)
    assert isinstance(model, Segmenter)
    return predict_maps(model, images, output)
