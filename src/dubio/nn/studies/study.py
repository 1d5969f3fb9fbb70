"""Runs a study, and writes its tables and plots."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from dubio.atomic import replacing_together
from dubio.errors import InputError
from dubio.messages import as_unicode, message, option
from dubio.nn.data.labelled import split
from dubio.nn.data.places import own_test_set, read_images
from dubio.nn.data.sets import ImageSet
from dubio.nn.models.classifier import Classifier
from dubio.nn.models.saving import load
from dubio.nn.recipes.sections import Recipe
from dubio.nn.studies import plots, summary
from dubio.nn.studies.plan import Arm, Study, read_study
from dubio.nn.studies.runs import Figures, Runs
from dubio.nn.studies.toy import toy_data
from dubio.nn.training.bench import Bench
from dubio.progress import log
from dubio.sources.options import Place
from dubio.table.files import write_table
from dubio.workflows.outputs import claim_folder

HELD_OUT = 0.2


def _training_set_and_bench(plan: Study, data: Place | None, test: Place | None) -> tuple[ImageSet, Bench]:
    """Without `test`, the familiar images are the data's own test set, or else a share held out."""
    if plan.pictures == "toy":
        if data is not None:
            log.info(f"This study makes its own points, and does not read {data}.")
        return toy_data()
    if data is None:
        raise InputError("This study needs training images. Give them with ", option("data"), ".")
    training, test = read_images(data), test or own_test_set(data)
    if test is None:
        kept, held_out = split(training.targets(training.class_names()), HELD_OUT, seed=0)
        if not len(held_out):
            raise InputError(f"{data}: has too few images to hold some out. Give ", option("test"), ".")
        remark = f"Testing on {len(held_out)} images held out from {data}."
        log.info(message(remark, " Give ", option("test"), " to use others."))
        training, familiar = training.select(kept), training.select(held_out)
    else:
        log.info(f"Testing on {test}.")
        familiar = read_images(test, "test")
    return training, Bench.of(familiar, plan.ood, plan.shifted, plan.limit)


@contextmanager
def _without_remarks() -> Iterator[None]:
    """A line for each run is enough; those for each phase would bury it."""
    level = log.level
    log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        log.setLevel(level)


def _figures(runs: Runs, recipe: Recipe, seed: int, label: str) -> Figures:
    """Those on record, or else those of a new run."""
    figures = runs.recorded(recipe, seed)
    if figures is None:
        with _without_remarks():
            figures = runs.run(recipe, seed)
        outcome = f"accuracy {figures['test']['accuracy']:.3f}" if figures else "diverged"
        log.info(f"{label}, seed {seed}: {outcome}")
    return figures


def _run_arms(arms: list[Arm], seeds: range, runs: Runs) -> tuple[pd.DataFrame, pd.DataFrame, plots.Models]:
    """A row for each arm, a row for each run and set, and the models to be pictured."""
    rows, details, models = [], [], {}
    for number, arm in enumerate(arms, 1):
        label, names = f"{arm.recipe}: {arm.variant}", {"recipe": arm.recipe, "variant": arm.variant}
        results = {}
        for choice, recipe in arm.candidates.items():
            title = f"[{number}/{len(arms)}] {label} {choice}".strip()
            results[choice] = [_figures(runs, recipe, seed, title) for seed in seeds]
        chosen = summary.best_on_validation(results)
        rows.append({**names, "chosen": chosen, **summary.over_seeds(results[chosen], runs.bench)})
        details += [
            {**names, "candidate": choice, "seed": seed, "set": name, **metrics}
            for choice, each_seed in results.items()
            for seed, figures in zip(seeds, each_seed, strict=True)
            for name, metrics in (figures or {"diverged": {}}).items()
        ]
        finished = [seed for seed, figures in zip(seeds, results[chosen], strict=True) if figures]
        if runs.pictures != "none" and finished:
            shown = finished if runs.pictures == "toy" else finished[:1]
            folders = [runs.place(arm.candidates[chosen], seed) for seed in shown]
            models[label] = [cast(Classifier, load(folder)) for folder in folders]
    return pd.DataFrame(rows), pd.DataFrame(details), models


def run_study(
    source: str | os.PathLike[str],
    data: Place | None,
    output: Path,
    *,
    scale: str = "small",
    seed: int = 0,
    seeds: int | None = None,
    recipes: Sequence[str] = (),
    test: Place | None = None,
    ood: Sequence[str] = (),
    shifted: Sequence[str] = (),
) -> str:
    """Write NAME.csv, NAME-runs.csv, NAME.png and any NAME-pictures.png, and return the table as text."""
    given = {"seeds": seeds, "recipes": recipes, "ood": ood, "shifted": shifted}
    name, plan, arms = read_study(source, scale, {key: value for key, value in given.items() if value})
    competing = [recipe for arm in arms if len(arm.candidates) > 1 for recipe in arm.candidates.values()]
    if not all(recipe.data.validation for recipe in competing):
        raise InputError(f"{source}: `choose` needs validation data. Set data.validation above 0.")
    files = [name + ending for ending in (".csv", "-runs.csv", ".png", "-pictures.png")]
    means, each_run, plot, pictures = files
    training, bench = _training_set_and_bench(plan, data, test)
    with claim_folder(output, [source, data, test], writes=[means, each_run]):
        runs = Runs(output / "runs", training, bench, plan.pictures)
        table, details, models = _run_arms(arms, range(seed, seed + plan.seeds), runs)
        metrics = [metric for metric in plots.TITLES if metric in table and np.isfinite(table[metric]).any()]
        with replacing_together(output, removing=files if (output / each_run).exists() else ()) as draft:
            write_table(table, draft / means)
            write_table(details, draft / each_run)
            if metrics:
                plots.plot_table(table, metrics, plan.title or as_unicode(name), draft / plot)
            if metrics and plan.pictures == "toy":
                plots.plot_toy(models, draft / pictures)
            elif metrics and plan.pictures == "reconstructions":
                plots.plot_reconstructions(models, bench.test, draft / pictures)
        if not metrics:
            raise InputError(f"{source}: every run diverged. Lower the learning rates.")
    return summary.as_text(table, metrics)
