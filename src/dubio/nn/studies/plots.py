"""A study's plot and pictures."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure

from dubio.atomic import replacing
from dubio.nn.data.sets import ImageSet
from dubio.nn.models.classifier import Classifier
from dubio.nn.studies import toy

#: The metrics that are plotted and printed, where a study has them.
TITLES = {
    "accuracy": "Accuracy ↑",
    "brier": "Brier score ↓",
    "ood_auroc_predictive": "OOD AUROC, predictive ↑",
    "ood_auroc_epistemic": "OOD AUROC, epistemic ↑",
    "shifted_accuracy": "Accuracy under shift ↑",
    "spread": "Spread of the grid ↑",
}
SAMPLES = 8

#: For each arm's label, a model for each seed that finished.
Models = dict[str, list[Classifier]]


def _write(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110, format="png", bbox_inches="tight")


def plot_table(table: pd.DataFrame, metrics: list[str], title: str, path: Path) -> None:
    """A panel for each metric, a line for each variant, and a colour for each recipe."""
    variants, recipes = list(table["variant"].unique()), list(table["recipe"].unique())
    figure = Figure((2.5 + 2.5 * len(metrics), 1.7 + 0.36 * len(variants)), layout="constrained")
    panels = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for panel, metric in zip(panels, metrics, strict=True):
        for number, recipe in enumerate(recipes):
            rows = table[table["recipe"] == recipe]
            heights = rows["variant"].map(variants.index) + 0.5 * ((number + 0.5) / len(recipes) - 0.5)
            errors = rows[f"{metric}_se"].fillna(0)
            panel.errorbar(rows[metric], heights, xerr=errors, fmt="osD^v"[number % 5], ms=4, label=recipe)
        panel.set_title(TITLES[metric], fontsize=10)
        panel.locator_params(axis="x", nbins=4)
        panel.ticklabel_format(axis="x", useOffset=False)
        panel.grid(alpha=0.25)
    panels[0].set_yticks(range(len(variants)), variants)
    panels[0].set_ylim(len(variants) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(f"{title}: mean and standard error")
    _write(figure, path)


@torch.no_grad()
def plot_reconstructions(models: Models, test: ImageSet, path: Path) -> None:
    """Test images, and under them what each arm's first decoder makes of them."""
    indices = np.unique(np.linspace(0, len(test) - 1, SAMPLES).astype(int))
    rows: dict[str, torch.Tensor] = {}
    for label, (model, *_) in models.items():
        images = test.read(indices, model.shape)
        rows.setdefault("input", images)
        if model.encoder.decoder is not None:
            rows[label] = model.encoder.reconstruct(model.normalize(images))[1] * model.deviation + model.mean
    low, high = rows["input"].aminmax()
    figure = Figure((9, 0.2 + 0.85 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), squeeze=False)[:, 0]
    for panel, (label, images) in zip(panels, rows.items(), strict=True):
        strip = ((torch.cat(list(images), 2) - low) / (high - low + 1e-12)).clamp(0, 1).numpy()
        panel.imshow(strip.transpose(1, 2, 0) if len(strip) == 3 else strip[0], cmap="gray", vmin=0, vmax=1)
        panel.set(xticks=[], yticks=[])
        panel.set_ylabel(label, rotation=0, ha="right", va="center")
    _write(figure, path)


@torch.no_grad()
def plot_toy(models: Models, path: Path, side: int = 81) -> None:
    """A row for each arm. Left, each seed's certainty over the plane; right, its embedded grid."""
    seeds = max(map(len, models.values()))
    figure = Figure((2.4 + 3.2 * seeds, 0.7 + 1.6 * len(models)), layout="constrained")
    panels = figure.subplots(len(models), 2 * seeds, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, (label, trained) in zip(panels, models.items(), strict=True):
        row[0].set_ylabel(label.replace(": ", "\n"), rotation=0, ha="right", va="center")
        for plane, latent, model in zip(row[:seeds], row[seeds:], trained, strict=False):
            result = model(toy.grid(side))
            doubt = (result.predictive if result.epistemic is None else result.epistemic).view(side, side)
            certainty = (doubt.min() - doubt).clamp_min(-10)
            plane.imshow(
                certainty.numpy(), origin="lower", extent=(-toy.EXTENT, toy.EXTENT) * 2, cmap="Blues"
            )
            plane.plot([-2, 2], [0, 0], ".", color="tab:orange")
            latent.scatter(*toy.embedded_grid(model).T, c=toy.grid(21).numpy()[:, 0, 0, 1], s=3)
            latent.set_aspect("equal", adjustable="datalim")
    figure.suptitle(
        "Left: certainty over the plane, with the two classes in orange.\n"
        "Right: an input grid in latent space, coloured by y. A column is a seed.",
        fontsize=10,
    )
    _write(figure, path)
