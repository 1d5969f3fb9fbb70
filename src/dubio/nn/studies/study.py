"""Runs a study, and writes its tables and plots.

NAME.csv has a row for each recipe and variant: the `chosen` candidate, how many `runs` finished or
`diverged`, and each metric's mean and standard error (`_se`). Metrics that start with `ood_` or `shifted_`
are means over those sets. The errors are over seeds, and leave out that all seeds share the test images.
NAME-runs.csv has each candidate, seed and set, and NAME-table.md has the single-pass paper's layout.
"""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from dubio.atomic import replacing_together, write_text
from dubio.errors import InputError
from dubio.messages import as_unicode
from dubio.nn.models.classifier import Classifier
from dubio.nn.models.saving import load
from dubio.nn.recipes.sections import Recipe
from dubio.nn.studies import plots, summary
from dubio.nn.studies.dry_run import forecast
from dubio.nn.studies.inputs import Inputs, without_absent_camelyon
from dubio.nn.studies.paper_table import as_markdown
from dubio.nn.studies.plan import Arm, Study, read_study
from dubio.nn.studies.runs import BaselineRuns, Figures, Runs
from dubio.progress import log
from dubio.sources.options import Place
from dubio.table.files import write_table
from dubio.workflows.outputs import claim_folder


def _dry_run(arms: list[Arm], seeds: range, runs: Runs, inputs: Inputs) -> str:
    """What is missing is still refused, after all that can be said without it."""
    report = forecast(arms, seeds, runs, inputs)
    if inputs.faults:
        log.info(report)
    inputs.refuse_faults()
    return report


def _inputs(plan: Study, arms: list[Arm], data: Place | None, test: Place | None, dry_run: bool) -> Inputs:
    """No data set is downloaded until all else is known to be here."""
    plan = without_absent_camelyon(plan)
    inputs = Inputs.find(plan, data, test, download=False)
    if not inputs.faults:
        inputs.warn_of_familiar_ood()
    inputs.check_backbones(recipe for arm in arms for recipe in arm.candidates.values())
    if inputs.downloads and not inputs.faults and not dry_run:
        log.info(f"Downloading {', '.join(inputs.downloads)}.")
        inputs = Inputs.find(plan, data, test, download=True)
    if not dry_run:
        inputs.refuse_faults()
    for remark in inputs.remarks:
        log.info(remark)
    return inputs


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
    baselines = BaselineRuns(runs.folder / "baselines", runs.data, runs.bench, "none")
    for number, arm in enumerate(arms, 1):
        label, names = f"{arm.recipe}: {arm.variant}", {"recipe": arm.recipe, "variant": arm.variant}
        results = {}
        for choice, recipe in arm.candidates.items():
            title = f"[{number}/{len(arms)}] {label} {choice}".strip()
            results[choice] = [
                _figures(baselines if arm.is_baseline else runs, recipe, seed, title) for seed in seeds
            ]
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
    dry_run: bool = False,
) -> str:
    """Write the study's tables, plot and any pictures, and return the table as text.

    A dry run writes nothing, and returns what is left to do and how long that would take.
    """
    given = {"seeds": seeds, "recipes": recipes, "ood": ood, "shifted": shifted}
    name, plan, arms = read_study(source, scale, {key: value for key, value in given.items() if value})
    competing = [recipe for arm in arms if len(arm.candidates) > 1 for recipe in arm.candidates.values()]
    if not all(recipe.data.validation for recipe in competing):
        raise InputError(f"{source}: `choose` needs validation data. Set data.validation above 0.")
    files = [name + ending for ending in (".csv", "-runs.csv", "-table.md", ".png", "-pictures.png")]
    means, each_run, page, plot, pictures = files
    inputs, title = _inputs(plan, arms, data, test, dry_run), plan.title or as_unicode(name)
    runs = Runs(output / "runs", inputs.training, inputs.bench, plan.pictures)
    if dry_run:
        return _dry_run(arms, range(seed, seed + plan.seeds), runs, inputs)
    with claim_folder(output, [source, data, test], writes=[means, each_run]):
        table, details, models = _run_arms(arms, range(seed, seed + plan.seeds), runs)
        metrics = [metric for metric in plots.TITLES if metric in table and np.isfinite(table[metric]).any()]
        with replacing_together(output, removing=files if (output / each_run).exists() else ()) as draft:
            write_table(table, draft / means)
            write_table(details, draft / each_run)
            if metrics:
                ood_sets = [probe.name for probe in inputs.bench.others if not probe.labelled]
                write_text(draft / page, as_markdown(table, title, ood_sets))
                plots.plot_table(table, metrics, title, draft / plot)
            if metrics and plan.pictures == "toy":
                plots.plot_toy(models, draft / pictures)
            elif metrics and plan.pictures == "reconstructions":
                plots.plot_reconstructions(models, inputs.bench.test, draft / pictures)
        if not table["runs"][[not arm.is_baseline for arm in arms]].any():
            raise InputError(f"{source}: every run diverged. Lower the learning rates.")
    return summary.as_text(table, metrics)
