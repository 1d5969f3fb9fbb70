"""The phases of training, in order: pretraining, warm-up, joint or sequential training, and fine-tuning."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor, nn

from dubio.errors import DubioWarning, InputError
from dubio.nn.devices import make_fabric, own_randomness
from dubio.nn.encoders.latent import LatentMap
from dubio.nn.heads import Head, NatPN, Softmax
from dubio.nn.models.base import Examples, Model
from dubio.nn.optimization.checkpoint import Checkpoint, digest
from dubio.nn.optimization.loop import DivergedError, Loop, Phase, reseed
from dubio.nn.recipes.sections import OptimizerSettings
from dubio.nn.training.latents import Latents, Subset, cache_latents, settle_batch_norms

#: Rows that a head starts from, and rows that each epoch is validated on.
INITIAL_ROWS, VALIDATION_ROWS = 1000, 10_000

OnEpoch = Callable[[str, int, Model], None]


def _density_phase(
    name: str, epochs: int, batch: int, head: NatPN, latents: Latents, settings: OptimizerSettings
) -> Phase:
    groups = [(list(head.flow.parameters()), settings)]
    return Phase(name, epochs, batch, latents, lambda rows, _: head.density_loss(rows), groups, [head])


class Procedure:
    """Each step may be repeated after a checkpoint that followed it, and then leaves the model as it is."""

    def __init__(
        self,
        model: Model,
        training: Examples,
        validation: Examples | None,
        seed: int,
        fabric: Fabric,
        checkpoint: Path | None,
        on_epoch: OnEpoch | None,
    ) -> None:
        self.model, self.training, self.validation, self.on_epoch = model, training, validation, on_epoch
        self.recipe, self.settings, self.seed = model.recipe, model.recipe.training, seed
        self.latent_maps = [module for module in model.modules() if isinstance(module, LatentMap)]
        self.body = [child for child in model.children() if child is not model.head]
        reseed(seed, "temporary classifier")
        self.classifier = Softmax(model.head.features, model.head.classes)
        self.loop = Loop(
            fabric, nn.ModuleDict({"model": model, "classifier": self.classifier}), seed, checkpoint
        )

    def pretrain(self, shared: Path | None) -> None:
        """`shared` is a folder where runs that differ only after pretraining share its result."""
        settings, body = self.recipe.pretraining, nn.ModuleList(self.body)
        if self.loop.epochs_done("pretraining") == settings.epochs:
            return
        path = None if shared is None else shared / f"{self._pretraining_name()}.safetensors"
        if path is not None and path.exists() and not self.loop.history:
            stored = Checkpoint.read(path)
            body.load_state_dict(stored.weights, strict=False)  # the final batch norm may differ
            self.loop.history = stored.history
            return
        reseed(self.seed, "pretraining share")
        count = max(math.ceil(settings.share * len(self.training)), 2)
        examples = Subset(self.training, torch.randperm(len(self.training))[:count])
        parameters = [*body.parameters(), *self.classifier.parameters()]
        for latent_map in self.latent_maps:
            latent_map.normalizing = False
        groups = [(parameters, settings)]
        self._run(
            "pretraining", settings.epochs, examples, self.classifier, groups, self.body, settings.noise
        )
        for latent_map in self.latent_maps:
            latent_map.normalizing = True
        if path is not None:
            Checkpoint.of(body, [], self.loop.history).write(path)

    def attach_head(self) -> None:
        if self.loop.epochs_done("warm-up") or self.loop.epochs_done("training"):
            return
        reseed(self.seed, "attach")
        if self.recipe.reset:
            for latent_map in self.latent_maps:
                latent_map.reset()
        self.loop.activate(self._unfrozen())
        settle_batch_norms(self.model, self.training)
        if isinstance(self.model.head, NatPN) and self.recipe.pretraining.epochs:
            # Pretraining leaves the scale arbitrary, and features far wider than 1 would carry no evidence.
            for latent_map in self.latent_maps:
                if latent_map.norm is None:
                    latent_map.shrink(self._latents(self.training, 1, INITIAL_ROWS).rows)
        latents = self._latents(self.training, 1, INITIAL_ROWS)  # last, so that they are the final features
        self.model.head.initialize(latents.rows, latents.targets, examples=latents.population)

    def warm_up(self) -> None:
        """A flow fitted to evaluation-mode features can be so tight that training batches get no density."""
        self.fit_density("warm-up", self.settings.warmup_epochs, "ramp", self._unfrozen())

    def fit_density(
        self, name: str, epochs: int, schedule: str, active: list[nn.Module] | None = None
    ) -> None:
        head = self.model.head
        if isinstance(head, NatPN) and self.loop.epochs_done(name) < epochs:
            settings = self.settings.head.model_copy(update={"schedule": schedule})
            batch = self.settings.batch if self.recipe.segmentation is None else 256  # of rows, not of images
            self.loop.run(_density_phase(name, epochs, batch, head, self._cached(name, active), settings))

    def train(self) -> None:
        head, unfrozen = self.model.head, self._unfrozen()
        # NatPN's linear classifier takes the encoder's rate; only its flow takes the head's.
        slow, fast = (
            ([*unfrozen, head.classifier], head.flow) if isinstance(head, NatPN) else (unfrozen, head)
        )
        groups = [
            (list(nn.ModuleList(slow).parameters()), self.settings.encoder),
            (list(fast.parameters()), self.settings.head),
        ]
        self._run("training", self.settings.epochs, self.training, head, groups, unfrozen)
        loss = next(row["loss"] for row in reversed(self.loop.history) if row["phase"] == "training")
        if isinstance(head, NatPN) and math.isclose(loss, head._prior_loss(), rel_tol=0.01):
            warnings.warn(
                "NatPN's loss ended at that of its prior: the flow gave the features almost no density, so "
                "the classifier did not learn. Raise training.warmup_epochs, or lower encoder.latent or "
                "the learning rates.",
                DubioWarning,
                stacklevel=2,
            )

    def finish(self) -> None:
        head = self.model.head
        latents = self._cached("finish") if head._fits_on_features else self._latents(self.training, 1, 1)
        head.finalize(latents.rows, latents.targets)
        with torch.no_grad():
            self.model.finish(self.training)
        self.model.eval()

    def _unfrozen(self) -> list[nn.Module]:
        if self.settings.scheme == "joint":
            return self.body
        resets: list[nn.Module] = [m.linear for m in self.latent_maps if self.recipe.reset]
        return resets + [m.norm for m in self.latent_maps if m.norm is not None]

    def _run(
        self,
        name: str,
        epochs: int,
        examples: Examples,
        head: Head,
        groups: list[Any],
        active: list[nn.Module],
        noise: float = 0.0,
    ) -> None:
        def loss(images: Tensor, targets: Tensor) -> Tensor:
            images = images + noise * torch.randn_like(images) if noise else images
            rows, labels, extra = self.model.embed(images, targets)
            return head.loss(rows, labels) + extra

        def after_epoch(epoch: int) -> dict[str, float]:
            if epoch == epochs:
                self.loop.activate(active)
                settle_batch_norms(self.model, examples)
                self.model.eval()
            if self.on_epoch is not None:
                self.on_epoch(name, epoch, self.model)
            return self._validate(head)

        self.loop.run(
            Phase(name, epochs, self.settings.batch, examples, loss, groups, [*active, head], after_epoch)
        )

    @torch.no_grad()
    def _validate(self, head: Head) -> dict[str, float]:
        if self.validation is None or not len(self.validation):
            return {}
        latents = self._latents(self.validation, 1, VALIDATION_ROWS)
        right = head(latents.rows).probabilities.argmax(1) == latents.targets
        return {"validation_accuracy": float(right[latents.targets >= 0].float().mean())}

    def _cached(self, purpose: str, active: list[nn.Module] | None = None) -> Latents:
        reseed(self.seed, purpose, "latents")
        return self._latents(self.training, self.settings.cached_passes, self.settings.cached_rows, active)

    def _latents(
        self, examples: Examples, passes: int, limit: int, active: list[nn.Module] | None = None
    ) -> Latents:
        latents = cache_latents(self.model, examples, passes=passes, limit=limit, active=active)
        if not latents.rows.isfinite().all():
            raise DivergedError(
                "Training stopped: the encoder's features are not finite. Lower the learning rates."
            )
        return latents

    def _pretraining_name(self) -> str:
        """A digest of all that the result of pretraining depends on."""
        changes: dict[str, Any] = {"reset": None, "final_batch_norm": None}
        if self.recipe.encoder.constraint == "bi-lipschitz":
            changes["lipschitz"] = self.recipe.lipschitz
        tables = self.recipe.changed({"encoder": changes}).to_table() | {"head": None, "training": None}
        shared_settings = (self.settings.batch, self.settings.mixed_precision)
        return digest(tables, shared_settings, self.seed, self.training.fingerprint)


@contextmanager
def _explaining_lone_values() -> Iterator[None]:
    """Whether a batch is too small depends on the maps' sizes too, so only running the model tells."""
    try:
        yield
    except ValueError as error:
        if "more than 1 value per channel" not in str(error):
            raise
        raise InputError(
            "A batch norm met a single value, which it cannot normalise. Raise training.batch to 2 or more."
        ) from error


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
) -> list[dict[str, Any]]:
    """Train `model` by its recipe, leave it in evaluation mode, and return a row for each epoch."""
    settings = model.recipe.training
    fabric = fabric or make_fabric(mixed_precision=settings.mixed_precision)
    with own_randomness(), _explaining_lone_values():
        procedure = Procedure(model, training, validation, seed, fabric, checkpoint, on_epoch)
        procedure.pretrain(shared_pretraining)
        procedure.attach_head()
        procedure.warm_up()
        procedure.train()
        procedure.fit_density("fine-tuning", settings.finetune_epochs, "steps")
        procedure.finish()
    return procedure.loop.history


def fit_head(
    head: Head,
    rows: Tensor,
    targets: Tensor,
    *,
    epochs: int = 20,
    batch: int = 256,
    rate: float = 5e-3,
    seed: int = 0,
) -> None:
    """Train a head alone on fixed features (M, H) with targets (M,), and leave it in evaluation mode."""
    latents, settings = Latents(rows.detach(), targets), OptimizerSettings(rate=rate, schedule="steps")
    device = head.prepared.device
    with own_randomness():
        reseed(seed, "attach")
        head.initialize(latents.rows, targets)
        loop = Loop(make_fabric(accelerator=device.type), head, seed)
        loop.run(
            Phase(
                "training", epochs, batch, latents, head.loss, [(list(head.parameters()), settings)], [head]
            )
        )
        if isinstance(head, NatPN):
            loop.run(_density_phase("fine-tuning", epochs, batch, head, latents, settings))
        head.to(device).finalize(latents.rows, targets)
    head.eval()
