"""A recipe holds every choice about a model and its training. The defaults follow the paper's findings."""

import functools
import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from dubio.errors import InputError
from dubio.nn.checks import check_at_least, check_choice, check_positive, check_share
from dubio.nn.encoders.encoder import CONSTRAINTS
from dubio.nn.heads import HEADS, Head
from dubio.nn.recipes.reading import checked, checked_keys, from_table, locate, merged, read_toml, to_table
from dubio.nn.recipes.segmentation import SegmentationSettings

BUILT_IN = Path(__file__).parent


def _given(settings: object, *names: str) -> dict[str, float]:
    return {name: getattr(settings, name) for name in names if getattr(settings, name) is not None}


@dataclass(frozen=True)
class DataSettings:
    size: int | None = None
    channels: int | None = None
    normalize: bool = True
    limit: int | None = None
    validation: float = 0.2
    label_noise: float = 0.0
    flip: bool = False
    crop: int = 0
    rotate: float = 0.0
    zoom: float = 0.0

    def __post_init__(self) -> None:
        check_at_least(1, **_given(self, "size", "channels", "limit"))
        check_at_least(0, crop=self.crop, rotate=self.rotate)
        check_share(validation=self.validation, label_noise=self.label_noise, zoom=self.zoom)


@dataclass(frozen=True)
class EncoderSettings:
    name: str = "narrow-resnet18"
    latent: int = 64
    width: int | None = None
    depth: int | None = None
    pretrained: bool = False
    constraint: str = "residual"
    lipschitz: float | None = None
    reconstruction: float = 0.0
    reset: bool | None = None
    final_batch_norm: bool | None = None

    def __post_init__(self) -> None:
        check_choice("constraint", self.constraint, CONSTRAINTS)
        check_at_least(1, **_given(self, "latent", "width", "depth"))
        check_at_least(0, reconstruction=self.reconstruction)
        check_positive(**_given(self, "lipschitz"))


@functools.cache
def _try_head(name: str, **options: Any) -> None:
    """A head knows its own valid ranges."""
    with torch.random.fork_rng(devices=[]):
        HEADS[name](2, 2, **options)


@dataclass(frozen=True)
class HeadSettings:
    """Its keys, besides `name`, are the keyword-only arguments of the head's class."""

    name: str = "natpn"
    options: dict[str, Any] = field(default_factory=dict)

    def build(self, features: int, classes: int) -> Head:
        return HEADS[self.name](features, classes, **self.options)

    def to_table(self) -> dict[str, Any]:
        return {"name": self.name, **self.options}

    @classmethod
    def from_table(cls, table: Mapping[str, Any], section: str) -> "HeadSettings":
        name = checked(table.get("name", cls.name), str, f"{section}.name")
        check_choice(f"{section}.name", name, HEADS)
        arguments = [
            a for a in inspect.signature(HEADS[name]).parameters.values() if a.kind is a.KEYWORD_ONLY
        ]
        given = checked_keys(table, {"name": str} | {a.name: a.annotation for a in arguments}, section)
        # Defaults are spelled out, so that a saved model does not depend on them.
        options = {a.name: given.get(a.name, a.default) for a in arguments}
        settings = cls(name, {key: value for key, value in options.items() if value is not None})
        try:
            _try_head(name, **settings.options)
        except InputError as error:
            raise InputError(f"in [{section}], {error}") from None
        return settings


@dataclass(frozen=True)
class OptimizerSettings:
    optimizer: str = "adamw"
    rate: float = 1e-3
    schedule: str = "constant"
    floor: float = 0.0
    weight_decay: float = 1e-6
    momentum: float = 0.9

    def __post_init__(self) -> None:
        check_choice("optimizer", self.optimizer, ("adamw", "sgd"))
        check_choice("schedule", self.schedule, ("constant", "cosine", "steps", "ramp"))
        check_positive(rate=self.rate)
        check_at_least(0, floor=self.floor, weight_decay=self.weight_decay)
        check_share(momentum=self.momentum)


@dataclass(frozen=True)
class PretrainingSettings(OptimizerSettings):
    schedule: str = "cosine"
    epochs: int = 20
    share: float = 1.0
    noise: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(0, epochs=self.epochs, noise=self.noise)
        if not 0 < self.share <= 1:
            raise InputError(f"share cannot be {self.share}. Give a number above 0 and at most 1.")


@dataclass(frozen=True)
class TrainingSettings:
    scheme: str = "joint"
    epochs: int = 20
    batch: int = 128
    warmup_epochs: int = 5
    finetune_epochs: int = 20
    cached_passes: int = 1
    cached_rows: int = 50_000
    mixed_precision: bool = False
    encoder: OptimizerSettings = OptimizerSettings(rate=1e-4, schedule="cosine", floor=1e-5)
    head: OptimizerSettings = OptimizerSettings(rate=5e-3)

    def __post_init__(self) -> None:
        check_choice("scheme", self.scheme, ("joint", "sequential"))
        check_at_least(0, **_given(self, "warmup_epochs", "finetune_epochs"))
        check_at_least(1, **_given(self, "epochs", "batch", "cached_passes", "cached_rows"))


@dataclass(frozen=True)
class Recipe:
    data: DataSettings = field(default_factory=DataSettings)
    encoder: EncoderSettings = field(default_factory=EncoderSettings)
    head: HeadSettings = field(default_factory=HeadSettings)
    pretraining: PretrainingSettings = field(default_factory=PretrainingSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    segmentation: SegmentationSettings | None = None

    @property
    def kind(self) -> str:
        return "classification" if self.segmentation is None else "segmentation"

    @property
    def lipschitz(self) -> float:
        """By default the constant that each head's paper chose."""
        return self.encoder.lipschitz or {"natpn": 5.0, "ddu": 3.0}.get(self.head.name, 4.0)

    @property
    def reset(self) -> bool:
        """By default for NatPN alone, like the final batch norm: the paper found that neither helps DUE."""
        return self.head.name == "natpn" if self.encoder.reset is None else self.encoder.reset

    @property
    def final_batch_norm(self) -> bool:
        given = self.encoder.final_batch_norm
        return self.head.name == "natpn" if given is None else given

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """A copy with some keys changed, given as nested tables or as "section.key"."""
        return from_table(Recipe, _overlaid(to_table(self), changes))


RecipeSource = str | os.PathLike[str] | Mapping[str, Any] | Recipe


def _overlaid(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Another head or encoder does not inherit the options that belong to the old one."""
    result, changes = merged({}, table), merged({}, changes)
    for section in ("head", "encoder"):
        old, new = result.get(section), changes.get(section)
        if isinstance(old, dict) and isinstance(new, dict) and new.get("name") not in (None, old.get("name")):
            owned = set(old) if section == "head" and "name" in old else {"width", "depth", "pretrained"}
            result[section] = {key: value for key, value in old.items() if key not in owned}
    return merged(result, changes)


def _with_bases(table: Mapping[str, Any], beside: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    own = {key: value for key, value in table.items() if key != "base"}
    if "base" not in table:
        return _overlaid({"head": {}}, own)
    path = locate(checked(table["base"], str, "base"), BUILT_IN, "recipe", beside).resolve()
    if path in seen:
        raise InputError(f"{path.name} is its own base. Remove one `base` line.")
    return _overlaid(_with_bases(read_toml(path), path.parent, (*seen, path)), own)


def read_recipe(source: RecipeSource, beside: Path = Path()) -> Recipe:
    """From a built-in name, a TOML file, or the same tables as a dict. `base` names one to start from."""
    if isinstance(source, Recipe):
        return source
    label, table = "The recipe", source
    if not isinstance(table, Mapping):
        path = locate(table if isinstance(table, str) else Path(table), BUILT_IN, "recipe", beside)
        label, table, beside = str(source), read_toml(path), path.parent
    try:
        return from_table(Recipe, _with_bases(table, beside, ()))
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
