"""From a recipe and data to a model folder."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import pandas as pd
import torch.multiprocessing
from lightning_fabric import Fabric

from dubio.atomic import replacing_together
from dubio.errors import InputError, add_advice, warn, wording
from dubio.messages import Message
from dubio.nn.devices import make_fabric
from dubio.nn.models.base import Model
from dubio.nn.models.saving import DESCRIPTION, load, save
from dubio.nn.optimization.loop import DivergedError
from dubio.nn.randomness import digest, own_randomness, reseed
from dubio.nn.recipes.reading import RecipeSource, read_recipe
from dubio.nn.training.classification import classification_task
from dubio.nn.training.procedure import fit
from dubio.nn.training.segmentation import segmentation_task
from dubio.nn.training.task import Request, Task
from dubio.progress import log
from dubio.sources.options import Place
from dubio.table.files import write_table
from dubio.workflows.outputs import claim_folder

HISTORY, METRICS = "history.csv", "metrics.csv"
TASKS = {"classification": classification_task, "segmentation": segmentation_task}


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

    A set may also be `oodom` or `cmnist`, which shift the familiar images, or `oodom:SET` or `cmnist:SET`.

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
    if recipe.encoder.lipschitz is not None and recipe.encoder.constraint != "bi-lipschitz":
        warn('encoder.lipschitz has no effect here. Set encoder.constraint = "bi-lipschitz" to apply it.')
    if seed < 0:
        raise InputError(f"The seed cannot be {seed}. Give 0 or more.")
    request = Request(recipe, data, seed, test, _as_list(ood), _as_list(shifted))
    fabric = make_fabric(devices, mixed_precision=recipe.training.mixed_precision)
    with claim_folder(folder, [data], writes=[DESCRIPTION, HISTORY, METRICS]), own_randomness():
        if devices == 1:
            _run(fabric, request, folder)
        else:
            _spawn(fabric, request, folder)
    return load(folder)


def _as_list(places: Place | Sequence[Place]) -> list[Place]:
    return [places] if isinstance(places, str | os.PathLike) else list(places)


def _run(fabric: Fabric, request: Request, folder: Path) -> None:
    """The work of one process. Each reads the data and builds the model, and the first writes the folder."""
    reseed(request.seed, "model")
    task = TASKS[request.recipe.kind](request)
    name = digest(request.recipe.to_table(), request.seed, task.training.fingerprint)
    checkpoint = folder / f"checkpoint-{name}.safetensors"
    if fabric.is_global_zero:
        _announce(task, fabric, checkpoint)
    try:
        history = fit(
            task.model,
            task.training,
            task.validation,
            seed=request.seed,
            fabric=fabric,
            checkpoint=checkpoint,
        )
    except DivergedError as error:
        add_advice(error, f"No model was written to {folder}.")
        raise
    if fabric.is_global_zero:
        metrics = pd.DataFrame()
        try:
            metrics = task.measure()
        finally:  # a test set that cannot be measured does not cost the model
            _write(task.model, pd.DataFrame(history), metrics, folder)
        for stale in folder.glob("checkpoint-*.safetensors"):
            stale.unlink()


def _write(model: Model, history: pd.DataFrame, metrics: pd.DataFrame, folder: Path) -> None:
    """Replace an earlier model and its tables as a whole."""
    with replacing_together(folder, removing=[METRICS]) as draft:
        save(model, draft)
        write_table(history, draft / HISTORY)
        if len(metrics):
            write_table(metrics, draft / METRICS)


def _announce(task: Task, fabric: Fabric, checkpoint: Path) -> None:
    """Say what will be trained, and what becomes of the folder's present contents."""
    folder, held_out = checkpoint.parent, len(task.validation or ())
    log.info(
        f"Training on {len(task.training)} examples and validating on {held_out}, on {fabric.device.type}."
    )
    for remark in task.remarks:
        log.info(remark)
    if (folder / DESCRIPTION).exists():
        log.info(f"The model in {folder} will be replaced when training ends.")
    if not checkpoint.exists() and any(folder.glob("checkpoint-*")):
        log.info("Starting afresh: the checkpoint there is of another recipe, seed or data.")


def _spawn(fabric: Fabric, request: Request, folder: Path) -> None:
    """Run a process for each device. Their errors come back as tracebacks, so refusals go by a queue."""
    refusals = torch.multiprocessing.get_context("spawn").SimpleQueue()
    try:
        fabric.launch(partial(_run_spawned, request, folder, log.getEffectiveLevel(), refusals))
    except torch.multiprocessing.ProcessRaisedException:
        if refusals.empty():
            raise
        raise InputError(refusals.get()) from None


def _run_spawned(
    request: Request, folder: Path, log_level: int, refusals: "SimpleQueue[Message]", fabric: Fabric
) -> None:
    log.addHandler(logging.StreamHandler())  # a new process has no logging
    log.setLevel(log_level if fabric.is_global_zero else logging.ERROR)
    try:
        _run(fabric, request, folder)
    except InputError as error:
        refusals.put(wording(error))
        raise
