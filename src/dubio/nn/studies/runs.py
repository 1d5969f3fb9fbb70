"""Trains and measures one recipe with one seed, once: the result is kept under a name made from both."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from dubio.atomic import write_text
from dubio.nn.data.sets import ImageSet, Shape
from dubio.nn.models.classifier import Classifier
from dubio.nn.models.saving import DESCRIPTION, save
from dubio.nn.optimization.loop import DivergedError
from dubio.nn.randomness import digest, own_randomness, reseed
from dubio.nn.recipes.sections import Recipe
from dubio.nn.studies.toy import spread
from dubio.nn.training.baseline import Baseline
from dubio.nn.training.bench import Bench, validation_metrics
from dubio.nn.training.classification import prepare_classifier
from dubio.nn.training.features import Labelled, LabelledFeatures
from dubio.nn.training.procedure import fit
from dubio.nn.training.soundness import has_collapsed
from dubio.validation import validated

#: The metrics of each set. A run that diverged, or collapsed to one prediction, has none.
Figures = dict[str, dict[str, float]]


def _fingerprint(data: ImageSet) -> str:
    return digest(data.fingerprint(), None if data.labels is None else data.labels.tolist())


@dataclass
class Runs:
    """Studies that share `folder` share their identical runs and their pretraining."""

    folder: Path
    data: ImageSet
    bench: Bench
    pictures: str
    _benches: dict[Shape, Bench] = field(default_factory=dict)

    @cached_property
    def _fingerprints(self) -> list[Any]:
        others = [(p.name, p.labelled, _fingerprint(p.data)) for p in self.bench.others]
        return [_fingerprint(self.data), _fingerprint(self.bench.test), others]

    def place(self, recipe: Recipe, seed: int) -> Path:
        """The run's model folder, which exists only in a study with pictures."""
        return self.folder / digest(recipe.to_table(), seed, self._fingerprints)

    def recorded(self, recipe: Recipe, seed: int) -> Figures | None:
        """The figures of an earlier run. A damaged record counts as none."""
        place = self.place(recipe, seed)
        with suppress(OSError, ValueError, LookupError, TypeError):
            figures = json.loads(place.with_suffix(".json").read_text(encoding="utf-8"))["figures"]
            if not figures or self.pictures == "none" or (place / DESCRIPTION).exists():
                return figures
        return None

    def finished(self) -> Iterator[tuple[Recipe, int]]:
        """The recipe and seed of each run on these images, whichever study it was for."""
        for path in self.folder.glob("*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                record = json.loads(path.read_text(encoding="utf-8"))
                recipe, seed = validated(Recipe, record["recipe"]), record["seed"]
                if self.place(recipe, seed).name == path.stem and record["figures"]:
                    yield recipe, seed

    def run(self, recipe: Recipe, seed: int) -> Figures:
        """Train, measure, and record the figures."""
        place = self.place(recipe, seed)
        with own_randomness():
            reseed(seed, "model")
            model, training, validation = prepare_classifier(recipe, self.data, seed)
        if model.shape not in self._benches:
            self._benches = {model.shape: self.bench if recipe.frozen else self.bench.in_memory(model.shape)}
            self._benches[model.shape].check(model)
        figures: Figures = {}
        with suppress(DivergedError):  # a finding, where a study tries rates and sizes that may be too large
            trained = self._trained(model, training, seed)
            figures = self._benches[model.shape].measure(trained)
            if validation is not None:
                figures["validation"] = validation_metrics(trained, validation.as_set(model.classes))
            if self.pictures == "toy":
                figures["test"]["spread"] = spread(model)
            if self.pictures != "none":
                save(model, place)
        record = {"recipe": recipe.to_table(), "seed": seed, "figures": figures}
        write_text(place.with_suffix(".json"), json.dumps(record, indent=1))
        place.with_suffix(".safetensors").unlink(missing_ok=True)
        return figures

    def _trained(self, model: Classifier, training: Labelled, seed: int) -> Classifier | Baseline:
        checkpoint = self.place(model.recipe, seed).with_suffix(".safetensors")
        fit(model, training, seed=seed, checkpoint=checkpoint, shared_pretraining=self.folder / "pretrained")
        if has_collapsed(model, training):
            raise DivergedError("The model gives every image the same probabilities.")
        return model


class BaselineRuns(Runs):
    """Logistic regression on the features and the split of a recipe whose backbone is frozen."""

    def _trained(self, model: Classifier, training: Labelled, seed: int) -> Baseline:
        return Baseline(model, cast(LabelledFeatures, training))
