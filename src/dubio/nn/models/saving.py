"""A saved model: a folder with model.json and weights.safetensors."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

import dubio
from dubio.atomic import replacing, replacing_together, write_text
from dubio.errors import InputError
from dubio.nn.models.base import Model
from dubio.nn.models.classifier import Classifier
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.recipes.reading import read_recipe
from dubio.nn.tensor_files import DAMAGE, plain_tensors

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"
MODELS = {"classification": Classifier, "segmentation": Segmenter}


def save(model: nn.Module, folder: str | os.PathLike[str]) -> None:
    """Write a model that came from `train` or `load`."""
    if not isinstance(model, Model):
        raise InputError(
            f"A {type(model).__name__} has no recipe to be rebuilt from. Save its state_dict() instead."
        )
    weights = safetensors.torch.save(plain_tensors(model.state_dict()))
    description = {
        "format": FORMAT,
        "dubio": dubio.__version__,
        "kind": model.recipe.kind,
        "model": model.description,
        "recipe": model.recipe.to_table(),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    with replacing_together(Path(folder)) as draft:
        write_text(draft / DESCRIPTION, json.dumps(description, indent=2) + "\n")
        with replacing(draft / WEIGHTS) as tensors:
            tensors.write_bytes(weights)


def _read_description(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION
    if not path.is_file():
        remedy = "Give a folder from `dubio train`"
        if folder.is_dir() and any(folder.glob("checkpoint-*")):
            remedy = "Run the same `dubio train` again to finish it"
        raise InputError(f"{folder}: is not a trained model, since it holds no {DESCRIPTION}. {remedy}.")
    description = json.loads(path.read_text(encoding="utf-8"))
    if description["format"] != FORMAT:
        raise InputError(
            f"{path}: has format {description['format']}, and this dubio reads {FORMAT}. Upgrade dubio."
        )
    return description


def load(folder: str | os.PathLike[str]) -> Model:
    """Read a model folder. The model is on the CPU, in evaluation mode."""
    folder = Path(folder)
    try:
        description = _read_description(folder)
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ValueError(f"{WEIGHTS} is not the file that {DESCRIPTION} was saved with")
        try:
            recipe = read_recipe(dict(description["recipe"]))
        except InputError as error:  # nobody wrote this recipe by hand, so it is damage
            raise ValueError(error) from None
        with torch.random.fork_rng(devices=[]):
            model = MODELS[recipe.kind](recipe, description["model"])
        model.load_state_dict(safetensors.torch.load(weights))
    except InputError:
        raise
    except DAMAGE as error:
        cause = f"{DESCRIPTION} lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(
            f"{folder}: the model is damaged ({cause}). Copy it again, or train it again."
        ) from error
    return model.eval()
