"""Trains each U-Net once, and keeps it for every method that uses it."""

import time
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks.live.tasks import Task
from dubio.nn.models.saving import DESCRIPTION, load, save
from dubio.nn.models.segmenter import Segmenter
from dubio.nn.recipes.sections import Recipe
from dubio.nn.tensor_files import plain_tensors
from dubio.nn.training.procedure import fit
from dubio.nn.training.segmentation import prepare_segmenter

#: The last epochs, whose states make the checkpoint ensemble.
CHECKPOINTS = 5


def trained(task: Task, recipe: Recipe, seed: int, folder: Path, start: Segmenter | None = None) -> Segmenter:
    """The model in `folder`, trained first if need be. `start` lends its U-Net in place of pretraining."""
    if not (folder / DESCRIPTION).exists():
        began = time.process_time()
        recipe = recipe if start is None else recipe.changed({"pretraining.epochs": 0})
        torch.manual_seed(seed)
        model, training, _ = prepare_segmenter(recipe, task.folder / "train", seed)
        if start is not None:
            model.encoder.unet.load_state_dict(start.encoder.unet.state_dict())
            model.encoder.classifier.load_state_dict(start.encoder.classifier.state_dict())
        folder.mkdir(parents=True, exist_ok=True)

        def keep(phase: str, epoch: int, model: Segmenter) -> None:
            if phase == "pretraining" and epoch > recipe.pretraining.epochs - CHECKPOINTS:
                save_file(plain_tensors(Logits(model).state_dict()), folder / f"epoch-{epoch}.safetensors")

        fit(model, training, seed=seed, on_epoch=keep)
        save(model, folder)
        print(f"trained {folder} in {time.process_time() - began:.0f} s of CPU", flush=True)
    return load(folder)


def backbone(task: Task, seed: int, cache: Path, constraint: str = "residual") -> Segmenter:
    recipe = task.recipe.changed(
        {"head.name": "softmax", "encoder.constraint": constraint, "encoder.lipschitz": 3.0}
    )
    return trained(task, recipe, seed, cache / task.name / f"{constraint}-{seed}")


class Logits(torch.nn.Module):
    """A segmenter's U-Net alone, as a user's own model would be: raw images in, logits out."""

    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.unet, self.classifier, self.moments = model.encoder.unet, model.encoder.classifier, model.moments
        self.training = model.training

    def levels(self, images: torch.Tensor) -> dict[str, torch.Tensor]:
        return self.unet(torch.stack([self.moments(image).standardize(image) for image in images]))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.classifier(self.levels(images)["up0"]).contiguous()
