"""From a recipe and data to a model folder."""

import json
import logging
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from lightning_fabric import Fabric

from dubio.errors import DubioWarning, InputError
from dubio.nn.data.labelled import LabelledImages
from dubio.nn.data.places import read_images
from dubio.nn.devices import make_fabric, own_randomness
from dubio.nn.models.base import Examples, Model
from dubio.nn.models.classifier import Classifier
from dubio.nn.models.saving import DESCRIPTION, load, model_class, save
from dubio.nn.optimization.checkpoint import digest
from dubio.nn.optimization.loop import DivergedError, reseed
from dubio.nn.recipes.reading import RecipeSource, read_recipe
from dubio.nn.recipes.sections import Recipe
from dubio.nn.training.bench import Bench, Place, validation_metrics
from dubio.nn.training.procedure import fit
from dubio.progress import log
from dubio.table.files import write_table
from dubio.workflows.outputs import claim

HISTORY, METRICS = "history.csv", "metrics.csv"


@dataclass(frozen=True)
class Job:
    """All that a training process needs. Each process reads the data and builds the model for itself."""

    recipe: Recipe
    data: Place
    output: Path
    seed: int
    test: Place | None
    ood: Sequence[Place]
    shifted: Sequence[Place]
    log_level: int

    def run(self, fabric: Fabric) -> None:
        reseed(self.seed, "model")
        model, training, validation = model_class(self.recipe.kind).prepare(self.recipe, self.data, self.seed)
        bench = self._bench(model, validation)
        name = digest(self.recipe.to_table(), self.seed, training.fingerprint)
        checkpoint = self.output / f"checkpoint-{name}.safetensors"
        if fabric.is_global_zero:
            held_out = 0 if validation is None else len(validation)
            log.info(
                f"Training on {len(training)} examples and validating on {held_out}, on {fabric.device.type}."
            )
            if isinstance(model, Classifier):
                listed = ", ".join(model.classes[:12]) + ", ..." * (len(model.classes) > 12)
                log.info(
                    f"Inputs have shape {model.shape}, and the {len(model.classes)} classes are {listed}."
                )
            if (self.output / DESCRIPTION).exists():
                log.info(f"The model in {self.output} will be replaced when training ends.")
            if not checkpoint.exists() and any(self.output.glob("checkpoint-*")):
                log.info("Starting afresh: the checkpoint there is of another recipe, seed or data.")
        try:
            history = fit(model, training, validation, seed=self.seed, fabric=fabric, checkpoint=checkpoint)
        except DivergedError as error:
            raise DivergedError(f"{error} No model was written to {self.output}.") from None
        if fabric.is_global_zero:
            (self.output / METRICS).unlink(missing_ok=True)
            save(model, self.output)
            write_table(pd.DataFrame(history), self.output / HISTORY)
            if isinstance(model, Classifier):
                self._write_metrics(model, validation, bench)
            elif validation is not None and (figures := model.measure(validation)):
                write_table(pd.DataFrame([{"set": "validation", **figures}]), self.output / METRICS)
                log.info(", ".join(f"validation {name} {value:.4f}" for name, value in figures.items()))
            for stale in self.output.glob("checkpoint-*.safetensors"):
                stale.unlink()

    def run_spawned(self, fabric: Fabric) -> None:
        """A new process has no logging, and its exceptions would reach the user as tracebacks."""
        log.addHandler(logging.StreamHandler())
        log.setLevel(self.log_level if fabric.is_global_zero else logging.ERROR)
        try:
            self.run(fabric)
        except InputError as error:
            raise RuntimeError(_REFUSAL + json.dumps(str(error))) from None

    def _bench(self, model: Model, validation: Examples | None) -> Bench | None:
        if self.test is None and not self.ood and not self.shifted:
            return None
        if not isinstance(model, Classifier):
            raise InputError(
                "--test, --ood and --shifted are for classifiers. Use `dubio evaluate` on a segmenter."
            )
        if self.test is not None:
            test = read_images(self.test, "test")
        elif isinstance(validation, LabelledImages):
            test = validation.as_set(model.classes)
        else:
            raise InputError(
                "--ood and --shifted need familiar images too. Give --test, or keep a validation share."
            )
        bench = Bench.of(test, self.ood, self.shifted)
        bench.check(model)
        return bench

    def _write_metrics(self, model: Classifier, validation: Examples | None, bench: Bench | None) -> None:
        results = {} if bench is None else bench.measure(model)
        if self.test is None:
            results.pop("test", None)
        if isinstance(validation, LabelledImages):
            results = {"validation": validation_metrics(model, validation.as_set(model.classes)), **results}
        if results:
            table = pd.DataFrame(list(results.values()), index=pd.Index(results, name="set"))
            write_table(table.reset_index(), self.output / METRICS)
            log.info(table.rename_axis(None).to_string(na_rep="", float_format="{:.4f}".format))


_REFUSAL = "dubio refused: "


def _refuse_untrained_masks(recipe: Recipe) -> None:
    masks_from_network = recipe.segmentation is not None and recipe.segmentation.probabilities == "network"
    if masks_from_network and recipe.training.scheme == "sequential" and not recipe.pretraining.epochs:
        raise InputError(
            "With pretraining.epochs = 0 and the sequential scheme, the U-Net would never train, and its "
            'masks would be random. Raise pretraining.epochs, or set training.scheme = "joint".'
        )


def _spawn(fabric: Fabric, job: Job) -> None:
    from torch.multiprocessing import ProcessRaisedException

    try:
        fabric.launch(job.run_spawned)
    except ProcessRaisedException as error:
        if _REFUSAL not in str(error):
            raise
        raise InputError(json.loads(str(error).rpartition(_REFUSAL)[2])) from None


def train(
    recipe: RecipeSource,
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    seed: int = 0,
    devices: int = 1,
    test: str | os.PathLike[str] | None = None,
    ood: Sequence[str | os.PathLike[str]] = (),
    shifted: Sequence[str | os.PathLike[str]] = (),
) -> Model:
    """Train a model, write it to the folder `output`, and return it as `load` would.

    An interrupted run goes on from its checkpoint when called again.

    Args:
        recipe: A built-in name, a TOML file, or the same tables as a dict.
        data: A folder for each class, an npz with `images` and `labels`, or a torchvision data set's name.
            For a segmenter, a folder with images/ and truth/.
        devices: GPUs, or without any, CPU processes. With more than one, a script needs a `__main__` guard.
        test: Labelled familiar images, for metrics.csv. Without them, AUROCs use the validation images.
        ood: Sets of other classes, which uncertainty should tell from the familiar images.
        shifted: Sets of the same classes under a shift, for which accuracy is measured too.
    """
    recipe, folder = read_recipe(recipe), Path(output)
    _refuse_untrained_masks(recipe)
    if recipe.encoder.lipschitz is not None and recipe.encoder.constraint != "bi-lipschitz":
        warnings.warn(
            'encoder.lipschitz has no effect here. Set encoder.constraint = "bi-lipschitz" to apply it.',
            DubioWarning,
            stacklevel=2,
        )
    if seed < 0:
        raise InputError(f"The seed cannot be {seed}. Give 0 or more.")
    others = (
        [places] if isinstance(places, str | os.PathLike) else list(places) for places in (ood, shifted)
    )
    job = Job(recipe, data, folder, seed, test, next(others), next(others), log.getEffectiveLevel())
    fabric = make_fabric(devices, mixed_precision=recipe.training.mixed_precision)
    with claim(folder, [data], writes=[DESCRIPTION, HISTORY, METRICS]), own_randomness():
        if devices == 1:
            job.run(fabric)
        else:
            _spawn(fabric, job)
    return load(folder)
