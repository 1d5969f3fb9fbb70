"""The phases of training, in order: pretraining, warm-up, joint or sequential training, and fine-tuning.

Warm-up and fine-tuning read features that are computed once for each phase, for speed. The single-pass paper
does not say what they read. Its pretraining noise is a standard deviation here, as in its released code,
where its text says variance.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn

from dubio.errors import warn
from dubio.nn.data.examples import Examples, Latents, Subset
from dubio.nn.devices import make_fabric
from dubio.nn.encoders.fitted import FittedMap
from dubio.nn.encoders.latent import LatentMap
from dubio.nn.heads import Head, Softmax
from dubio.nn.models.base import Model
from dubio.nn.modes import refusing_lone_values
from dubio.nn.optimization.checkpoint import Checkpoint
from dubio.nn.optimization.lone_head import ROWS_IN_A_BATCH, density_phase
from dubio.nn.optimization.loop import Group, Loop, Phase
from dubio.nn.randomness import digest, own_randomness, reseed
from dubio.nn.recipes.sections import Recipe
from dubio.nn.training.passes import cache_latents, refresh_batch_norms

#: Rows that a head starts from, and rows that each epoch is validated on.
INITIAL_ROWS, VALIDATION_ROWS = 1000, 10_000

#: Called with the phase's name, the epoch's number and the model.
OnEpoch = Callable[[str, int, Model], None]


def fit(
    model: Model,
    training: Examples,
    validation: Examples | None = None,
    *,
    seed: int = 0,
    fabric: Fabric | None = None,
    checkpoint: Path | None = None,
    shared_pretraining: Path | None = None,
    on_epoch: OnEpoch | None = None,
    make_loop: Callable[..., Loop] = Loop,
) -> list[dict[str, Any]]:
    """Train `model` by its recipe, leave it in evaluation mode, and return a row for each epoch.

    Runs that differ only after pretraining share its result through the folder `shared_pretraining`.
    """
    whole, model, settings = model, model._learning_part(), model.recipe.training
    fabric = fabric or make_fabric(mixed_precision=settings.mixed_precision)
    with own_randomness(), refusing_lone_values(model):
        reseed(seed, "temporary classifier")
        classifier = Softmax(model.head.features, model.head.classes)
        learning = nn.ModuleDict({"model": model, "classifier": classifier})
        loop = make_loop(fabric, learning, seed, checkpoint, min_batches=settings.min_batches or 1)
        procedure = Procedure(model, training, validation, loop, on_epoch)
        procedure.fit_latent_map()
        procedure.pretrain(classifier, shared_pretraining)
        procedure.attach_head()
        # A flow fitted to evaluation-mode features can be so tight that training batches get no density.
        procedure.fit_density("warm-up", settings.warmup_epochs, "ramp", procedure.unfrozen)
        procedure.train()
        procedure.fit_density("fine-tuning", settings.finetune_epochs, "steps")
        procedure.finish()
    whole.eval()
    return loop.history


class Procedure:
    """Each step may be repeated after a checkpoint that followed it, and then leaves the model as it is."""

    def __init__(
        self,
        model: Model,
        training: Examples,
        validation: Examples | None,
        loop: Loop,
        on_epoch: OnEpoch | None,
    ) -> None:
        self.model, self.training, self.validation = model, training, validation
        self.loop, self.seed, self.on_epoch = loop, loop.seed, on_epoch
        self.recipe, self.settings = model.recipe, model.recipe.training
        self.latent_map = cast(LatentMap, model.encoder.latent_map)
        self.density = model.head._trainable_density()

    @property
    def unfrozen(self) -> list[nn.Module]:
        """The parts of the encoder that go on learning beside the head."""
        if self.settings.scheme == "joint":
            return [self.model.encoder]
        new_layers = [self.latent_map.linear if self.recipe.reset else None, self.latent_map.norm]
        return [layer for layer in new_layers if layer is not None]

    def fit_latent_map(self) -> None:
        """Above a frozen backbone, start from the directions that tell the classes apart."""
        if isinstance(self.latent_map, FittedMap):
            reseed(self.seed, "latent map")
            chosen = torch.randperm(len(self.training))[: self.settings.cached_rows]
            features, targets = self.training.batch(chosen, augment=False)  # here they are first computed
            if not self.loop.history:
                self.latent_map.fit(features, targets)

    def pretrain(self, classifier: Head, shared: Path | None) -> None:
        """Train the encoder under a temporary classifier."""
        settings, encoder = self.recipe.pretraining, nn.ModuleList([self.model.encoder])
        if self.loop.epochs_done("pretraining") == settings.epochs:
            return
        path = None if shared is None else shared / f"{self._pretraining_name()}.safetensors"
        if path is not None and path.exists() and not self.loop.history:
            stored = Checkpoint.read(path)
            encoder.load_state_dict(stored.weights, strict=False)  # the final batch norm may differ
            self.loop.history = stored.history
            return
        reseed(self.seed, "pretraining share")
        count = max(math.ceil(settings.share * len(self.training)), 2)
        examples = Subset(self.training, torch.randperm(len(self.training))[:count])
        groups: list[Group] = [([*encoder.parameters(), *classifier.parameters()], settings)]
        self.latent_map.normalizing = False
        self._run("pretraining", settings.epochs, examples, classifier, groups, [encoder], settings.noise)
        self.latent_map.normalizing = True
        if path is not None:
            Checkpoint.of(encoder, [], self.loop.history).write(path)

    def attach_head(self) -> None:
        """Make the encoder's last layer ready for the head, and start the head on its features."""
        if self.loop.epochs_done("warm-up") or self.loop.epochs_done("training"):
            return
        reseed(self.seed, "attach")
        is_fitted = isinstance(self.latent_map, FittedMap)
        redraws = self.recipe.reset and (self.recipe.pretraining.epochs or not is_fitted)
        if redraws:
            self.latent_map.reset()
        self.loop.activate(self.unfrozen)
        refresh_batch_norms(self.model, self.training)
        if self.density and self.recipe.pretraining.epochs and self.latent_map.norm is None and not is_fitted:
            # Pretraining leaves the scale arbitrary, and features far wider than 1 would carry no evidence.
            self.latent_map.shrink(cache_latents(self.model, self.training, INITIAL_ROWS).rows)
        rows = self.settings.cached_rows if is_fitted else INITIAL_ROWS
        latents = cache_latents(self.model, self.training, rows)
        self.model.head.initialize(latents.rows, latents.targets, examples=latents.population)
        if is_fitted and not redraws:
            with torch.no_grad():
                self.model.head._start_ahead(latents.rows, latents.targets)

    def fit_density(
        self, name: str, epochs: int, schedule: str, active: list[nn.Module] | None = None
    ) -> None:
        """Train the head's density alone, if it has one. `active` is as for `cache_latents`."""
        if self.density and self.loop.epochs_done(name) < epochs:
            settings = self.settings.head.model_copy(update={"schedule": schedule})
            # A segmenter's own batch counts patches, each of which gives many rows.
            batch = self.settings.batch if self.recipe.segmentation is None else ROWS_IN_A_BATCH
            latents = self._training_latents(name, active)
            self.loop.run(density_phase(name, epochs, batch, self.density, latents, settings))

    def train(self) -> None:
        """Train head and encoder together. Of a head with a density, only that takes the head's rate."""
        head = self.model.head
        fast = list((self.density.module if self.density else head).parameters())
        learning, is_fast = nn.ModuleList([*self.unfrozen, head]), set(fast)
        slow = [parameter for parameter in learning.parameters() if parameter not in is_fast]
        groups: list[Group] = [(slow, self.settings.encoder), (fast, self.settings.head)]
        self._run("training", self.settings.epochs, self.training, head, groups, self.unfrozen)
        losses = [row["loss"] for row in self.loop.history if row["phase"] == "training"]
        if self.density and math.isclose(losses[-1], self.density.prior_loss, rel_tol=0.01):
            warn(
                "NatPN's loss ended at that of its prior: the flow gave the features almost no density, so "
                "the classifier did not learn. Raise training.warmup_epochs, or lower encoder.latent or "
                "the learning rates."
            )

    @torch.no_grad()
    def finish(self) -> None:
        """Fit what gradients do not: the head's statistics, and then any calibration of its scores."""
        model, head = self.model, self.model.head
        if head._fits_on_features:
            latents = self._training_latents("finish")
        else:
            latents = cache_latents(model, self.training, limit=1)
        head.finalize(latents.rows, latents.targets)
        if model.calibration is not None and head(latents.rows[:1]).epistemic is not None:
            latents = cache_latents(model, self.training, self.settings.cached_rows)
            model.calibration.fit(head(latents.rows).epistemic)
        model.eval()

    def _run(
        self,
        name: str,
        epochs: int,
        examples: Examples,
        head: Head,
        groups: list[Group],
        active: list[nn.Module],
        noise: float = 0.0,
    ) -> None:
        """Run a phase in which images pass through the encoder and `head`."""

        def loss(images: Tensor, targets: Tensor) -> Tensor:
            images = images + noise * torch.randn_like(images) if noise else images
            rows, labels, extra = self.model.embed(images, targets)
            return head.loss(rows, labels) + extra

        def after_epoch(epoch: int) -> dict[str, float]:
            if epoch == epochs:
                self.loop.activate(active)
                refresh_batch_norms(self.model, examples)
                self.model.eval()
            if self.on_epoch is not None:
                self.on_epoch(name, epoch, self.model)
            return self._validate(head)

        batch = self.settings.batch
        self.loop.run(Phase(name, epochs, batch, examples, loss, groups, [*active, head], after_epoch))

    @torch.no_grad()
    def _validate(self, head: Head) -> dict[str, float]:
        if not self.validation:
            return {}
        latents = cache_latents(self.model, self.validation, VALIDATION_ROWS)
        right = head(latents.rows).probabilities.argmax(1) == latents.targets
        return {"validation_accuracy": float(right[latents.targets >= 0].float().mean())}

    def _training_latents(self, purpose: str, active: list[nn.Module] | None = None) -> Latents:
        """As many rows as the recipe caches, the same in a resumed run."""
        reseed(self.seed, purpose, "latents")
        limit, passes = self.settings.cached_rows, self.settings.cached_passes
        return cache_latents(self.model, self.training, limit, passes=passes, active=active)

    def _pretraining_name(self) -> str:
        """A digest of all that the result of pretraining depends on."""
        return digest(*pretraining_settings(self.recipe), self.seed, self.training.fingerprint)


def pretraining_settings(recipe: Recipe) -> tuple[object, ...]:
    """All of a recipe that the result of pretraining depends on."""
    changes: dict[str, Any] = {"reset": None, "final_batch_norm": None}
    if recipe.encoder.constraint == "bi-lipschitz":
        changes["lipschitz"] = recipe.lipschitz
    tables = recipe.changed({"encoder": changes}).to_table() | {"head": None, "training": None}
    settings = recipe.training
    return tables, (settings.batch, settings.mixed_precision, settings.min_batches)
