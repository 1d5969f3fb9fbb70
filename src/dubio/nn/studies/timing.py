"""How long one run would take on this machine, from a few steps of each of its phases. Nothing is stored."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any

import torch

from dubio.maps.tensors import best_device
from dubio.nn.data.examples import Examples, Latents, Subset
from dubio.nn.data.sets import ImageSet
from dubio.nn.models.classifier import Classifier
from dubio.nn.optimization.loop import Loop, Phase, only_training
from dubio.nn.predicting.table import batch_size
from dubio.nn.randomness import own_randomness
from dubio.nn.recipes.sections import Recipe
from dubio.nn.training.bench import Bench
from dubio.nn.training.classification import prepare_classifier
from dubio.nn.training.features import Features, LabelledFeatures
from dubio.nn.training.passes import REFRESHING_BATCHES
from dubio.nn.training.procedure import INITIAL_ROWS, fit

#: A batch grows no further once it takes this many seconds, and is repeated until it has.
ENOUGH = 0.3
MOST_REPEATS = 8
#: The images of a trial. Above a frozen backbone, rows of noise stand for all of them.
TRIAL_IMAGES = 16


@dataclass
class Seconds:
    """The parts of a run that other runs may share, and the rest."""

    pretraining: float = 0.0
    rest: float = 0.0
    #: A frozen backbone, and what it takes for an image that it has not seen.
    features: Features | None = None
    for_each_image: float = 0.0


def _timed(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    if (device := best_device().type) != "cpu":
        torch.get_device_module(device).synchronize()
    return perf_counter() - start


def _for_each_example(work: Callable[[int], object], batch: int) -> float:
    """Seconds, at this batch size, or at a smaller one where a whole batch would keep the user waiting."""
    size = min(4, batch)
    work(size)  # the first call sets things up
    while (once := _timed(partial(work, size))) < ENOUGH and size < batch:
        size = min(4 * size, batch)
    repeats = min(math.ceil(ENOUGH / once), MOST_REPEATS)
    return sum(_timed(partial(work, size)) for _ in range(repeats)) / repeats / size


def _some(examples: Examples, count: int) -> Subset:
    return Subset(examples, torch.arange(count) % len(examples))


class _TimingLoop(Loop):
    """Takes a few steps of each phase, and notes what all its steps would take with `sizes` examples."""

    def __init__(self, *given: Any, sizes: dict[str, int], seconds: dict[str, float], **options: Any) -> None:
        super().__init__(*given, **options)
        self.sizes, self.seconds = sizes, seconds
        self.least_steps, self.min_batches = self.min_batches, 1

    def run(self, phase: Phase) -> None:
        start = perf_counter()
        optimizers, trained = phase.learners()

        def step(size: int) -> None:
            self._run_epoch(replace(phase, examples=_some(phase.examples, size)), 0, optimizers, trained)

        examples = self.sizes[phase.name]
        steps = math.ceil(examples / phase.batch)
        self.activate(phase.active)
        with only_training(self.module, trained):
            each = _for_each_example(step, math.ceil(examples / steps))
        self.module.eval()
        self.history.append({"phase": phase.name, "epoch": phase.epochs, "loss": 0.0})
        self.seconds[phase.name] = phase.epochs * math.ceil(self.least_steps / steps) * examples * each
        self.seconds["trial"] = self.seconds.get("trial", 0) - (perf_counter() - start)


def same_work(recipe: Recipe) -> Recipe:
    """Without the choices that cost no time, and with rates at which no trial diverges."""
    slow = {"rate": 1e-9, "floor": 0.0}
    changes = {"pretraining": slow, "training.encoder": slow, "training.head": slow, "data.label_noise": 0.0}
    if recipe.head.name == "natpn":
        changes["head"] = {"entropy_weight": 0.0, "prior_evidence": 1.0}
    return recipe.changed(changes)


def time_run(recipe: Recipe, images: ImageSet, bench: Bench) -> Seconds:
    """For a recipe from `same_work`."""
    with own_randomness(), warnings.catch_warnings(action="ignore"):
        start = perf_counter()
        model, training, validation = prepare_classifier(recipe, images, 0)
        seconds, count = Seconds(rest=perf_counter() - start), len(training)
        trial: Examples = _some(training, TRIAL_IMAGES)
        if isinstance(training, LabelledFeatures):
            seconds.features = training.features
            seconds.for_each_image = _backbone_time(training, batch_size(model))
            if not recipe.data.augments:
                rows = torch.randn(count, model.encoder.backbone.width)
                trial = Latents(rows, torch.from_numpy(training.images.targets))
            else:
                trial = _some(_Augmented(training), TRIAL_IMAGES)
        phases = _phase_times(model, trial, count)
        seconds.pretraining = phases.pop("pretraining", 0.0)
        tested = len(validation or ()) + len(bench.test) + sum(len(probe.data) for probe in bench.others)
        seconds.rest += sum(phases.values()) + _pass_times(model, trial, count, tested)
    return seconds


@dataclass
class _Augmented:
    """Features that come from the backbone each time, and never from its store."""

    features: LabelledFeatures
    fingerprint: str = ""

    def __len__(self) -> int:
        return len(self.features)

    def batch(self, indices: torch.Tensor, *, augment: bool) -> tuple[torch.Tensor, torch.Tensor]:
        return self.features.batch(indices, augment=True)


def _backbone_time(training: LabelledFeatures, batch: int) -> float:
    def embed(size: int) -> None:
        inputs, _ = training.images.batch(torch.arange(size) % len(training), augment=False)
        training.features.of_inputs(inputs)

    return _for_each_example(embed, batch)


def _phase_times(model: Classifier, trial: Examples, count: int) -> dict[str, float]:
    """Each phase's steps on `count` examples, and as `trial` all that the trial did between them."""
    settings = model.recipe.training
    cached = min(count * settings.cached_passes, settings.cached_rows)
    sizes = {"warm-up": cached, "training": count, "fine-tuning": cached}
    sizes["pretraining"] = math.ceil(model.recipe.pretraining.share * count)
    seconds: dict[str, float] = {}
    whole = _timed(lambda: fit(model, trial, make_loop=partial(_TimingLoop, sizes=sizes, seconds=seconds)))
    seconds["trial"] += whole
    return seconds


@torch.no_grad()
def _pass_times(model: Classifier, trial: Examples, count: int, tested: int) -> float:
    """Of the passes that train nothing: over the training images between the phases, and over the tests."""
    learning, settings, device = model._learning_part(), model.recipe.training, model.head.prepared.device

    def embed(size: int) -> torch.Tensor:
        inputs, targets = trial.batch(torch.arange(size) % len(trial), augment=False)
        return learning.embed(inputs.to(device), targets.to(device))[0]

    embedded = 2 * min(count, INITIAL_ROWS) + 3 * min(count, REFRESHING_BATCHES * settings.batch) + tested
    density_phases = (settings.warmup_epochs > 0) + (settings.finetune_epochs > 0)
    whole_passes = density_phases if model.head._trainable_density() else int(model.head._fits_on_features)
    embedded += whole_passes * min(count * settings.cached_passes, settings.cached_rows)
    rows = embed(2)
    in_the_head = _for_each_example(lambda size: model.head(rows[torch.arange(size) % 2]), min(tested, 1024))
    return embedded * _for_each_example(embed, settings.batch) + tested * in_the_head
