"""Trains a head alone, on features that stay as they are."""

from torch import Tensor

from dubio.nn.data.examples import Latents
from dubio.nn.devices import make_fabric
from dubio.nn.heads.base import Head, TrainableDensity
from dubio.nn.optimization.loop import Loop, Phase
from dubio.nn.randomness import own_randomness, reseed
from dubio.nn.recipes.sections import OptimizerSettings

ROWS_IN_A_BATCH = 256


def density_phase(
    name: str,
    epochs: int,
    batch: int,
    density: TrainableDensity,
    latents: Latents,
    settings: OptimizerSettings,
) -> Phase:
    """A phase in which only a head's density learns."""
    groups = [(list(density.module.parameters()), settings)]
    return Phase(name, epochs, batch, latents, lambda rows, _: density.loss(rows), groups, [density.module])


def fit_head(
    head: Head,
    rows: Tensor,
    targets: Tensor,
    *,
    epochs: int = 20,
    batch: int = ROWS_IN_A_BATCH,
    rate: float = 5e-3,
    seed: int = 0,
) -> None:
    """Train on features (M, H) with targets (M,), and leave the head in evaluation mode."""
    latents, settings = Latents(rows.detach(), targets), OptimizerSettings(rate=rate, schedule="steps")
    device = head.prepared.device
    with own_randomness():
        reseed(seed, "attach")
        head.initialize(latents.rows, targets)
        loop = Loop(make_fabric(accelerator=device.type), head, seed)
        groups = [(list(head.parameters()), settings)]
        loop.run(Phase("training", epochs, batch, latents, head.loss, groups, [head]))
        if density := head._trainable_density():
            loop.run(density_phase("fine-tuning", epochs, batch, density, latents, settings))
        head.to(device).finalize(latents.rows, targets)
    head.eval()
