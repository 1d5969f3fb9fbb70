"""The sections of a recipe: every key with its type and default. docs/recipes.md explains the keys.

The defaults follow the findings of the single-pass paper (Charpentier, Zhang and Günnemann).
"""

import functools
import inspect
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic
import torch
from pydantic import Field, field_validator, model_serializer, model_validator

from dubio.errors import InputError
from dubio.nn.checks import check_choice
from dubio.nn.encoders.encoder import CONSTRAINTS
from dubio.nn.heads import HEADS, Head
from dubio.nn.recipes.overlays import overlaid
from dubio.nn.recipes.values import (
    Count,
    CountFromZero,
    ListOf,
    NotNegative,
    Pixels,
    Positive,
    Share,
    Sides,
    at_least,
    one_of,
)
from dubio.validation import Schema, validated

CANNOT_LEARN = "A frozen backbone cannot learn under a bi-lipschitz constraint or a reconstruction."
AUGMENTATIONS = ("flip", "mirror", "rotate", "contrast")
Schedule = Annotated[str, one_of(("constant", "cosine", "steps", "ramp"))]


class CannotLearnError(InputError):
    """A frozen backbone was given a constraint that only training can meet."""


class DataSettings(Schema):
    size: Count | None = None
    channels: Count | None = None
    normalize: bool = True
    limit: Count | None = None
    validation: Share = 0.2
    label_noise: Share = 0.0
    flip: bool = False
    crop: Pixels = 0
    rotate: NotNegative = 0.0
    zoom: Share = 0.0

    @property
    def augments(self) -> bool:
        return bool(self.flip or self.crop or self.rotate or self.zoom)


class EncoderSettings(Schema):
    name: str = "narrow-resnet18"
    latent: Count = 64
    width: Count | None = None
    depth: Count | None = None
    pretrained: bool = False
    frozen: bool | None = None
    constraint: Annotated[str, one_of(CONSTRAINTS)] = "residual"
    lipschitz: Positive | None = None
    reconstruction: NotNegative = 0.0
    reset: bool | None = None
    final_batch_norm: bool | None = None


@functools.cache
def _options_schema(name: str) -> type[Schema]:
    """The keys of [head] for this head: `name`, and the keyword-only arguments of its class."""
    arguments = inspect.signature(HEADS[name]).parameters.values()
    keys: dict[str, Any] = {a.name: (a.annotation, a.default) for a in arguments if a.kind is a.KEYWORD_ONLY}
    return pydantic.create_model(name, __base__=Schema, name=(str, name), **keys)


@functools.cache
def _check_head_options(name: str, **options: Any) -> None:
    """Build a small head, whose constructor knows the valid ranges."""
    with torch.random.fork_rng(devices=[]):
        HEADS[name](2, 2, **options)


class HeadSettings(Schema):
    """In a recipe the options stand beside `name`. All are kept, so a saved model depends on no default."""

    name: str
    options: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _gather_options(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        name = table.get("name", "natpn")
        check_choice(HEADS, name=name)
        options = _options_schema(name).model_validate(table).model_dump(exclude={"name"}, exclude_none=True)
        _check_head_options(name, **options)
        return {"name": name, "options": options}

    @model_serializer
    def _spread_options(self) -> dict[str, Any]:
        return {"name": self.name, **self.options}

    def build(self, features: int, classes: int) -> Head:
        return HEADS[self.name](features, classes, **self.options)


class OptimizerSettings(Schema):
    optimizer: Annotated[str, one_of(("adamw", "sgd"))] = "adamw"
    rate: Positive = 1e-3
    schedule: Schedule = "constant"
    floor: NotNegative = 0.0
    weight_decay: NotNegative = 1e-6
    momentum: Share = 0.9


class EncoderOptimizerSettings(OptimizerSettings):
    rate: Positive = 1e-4
    schedule: Schedule = "cosine"
    floor: NotNegative = 1e-5


class HeadOptimizerSettings(OptimizerSettings):
    rate: Positive = 5e-3


class PretrainingSettings(OptimizerSettings):
    schedule: Schedule = "cosine"
    epochs: CountFromZero = 20
    share: float = 1.0
    noise: NotNegative = 0.0

    @field_validator("share")
    @classmethod
    def _check_share(cls, share: float) -> float:
        if not 0 < share <= 1:
            raise InputError(f"share cannot be {share}. Give a number above 0 and at most 1.")
        return share


class TrainingSettings(Schema):
    scheme: Annotated[str, one_of(("joint", "sequential"))] = "joint"
    epochs: Count = 20
    batch: Count = 128
    min_batches: Count | None = None
    warmup_epochs: CountFromZero = 5
    finetune_epochs: CountFromZero = 20
    cached_passes: Count = 1
    cached_rows: Count = 50_000
    mixed_precision: bool = False
    encoder: EncoderOptimizerSettings = Field(default_factory=EncoderOptimizerSettings)
    head: HeadOptimizerSettings = Field(default_factory=HeadOptimizerSettings)


class SegmentationSettings(Schema):
    # The data
    background: int | str = 0
    ignore: int | None = None
    binary: bool = False
    standardize_each: bool = False
    # Training
    patch: Sides | None = None
    patches: Count = 1000
    augmentations: ListOf[Annotated[str, one_of(AUGMENTATIONS)]] = ("mirror", "contrast")
    dropout: Share = 0.0
    # The head
    layers: ListOf[str] = ("down0", "up0")
    stride: Count = 2
    positions: Annotated[int, at_least(2)] = 2048
    probabilities: Annotated[str, one_of(("network", "head"))] = "network"
    # Predicting
    window: Sides | None = None
    overlap: Share = 0.25

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if self.background != "none" and not (isinstance(self.background, int) and self.background >= 0):
            raise InputError(f'background cannot be {self.background!r}. Give a class, or "none".')
        if self.stride.bit_count() != 1:
            raise InputError(f"stride cannot be {self.stride}. Give a power of two: 1, 2, 4, 8 and so on.")
        if not self.layers or not all(re.fullmatch(r"(down|up)\d", layer) for layer in self.layers):
            raise InputError(f'layers cannot be {list(self.layers)}. Give names such as ["down1", "up2"].')
        return self

    @property
    def background_class(self) -> int | None:
        return None if isinstance(self.background, str) else self.background

    def patch_sides(self, dimensions: int) -> tuple[int, ...]:
        return _sides("patch", self.patch or {2: 128, 3: 48}[dimensions], dimensions)

    def window_sides(self, dimensions: int) -> tuple[int, ...]:
        return _sides("window", self.window or {2: 512, 3: 96}[dimensions], dimensions)


def _sides(key: str, given: int | tuple[int, ...], dimensions: int) -> tuple[int, ...]:
    """One side for each axis."""
    sides = (given,) * dimensions if isinstance(given, int) else given
    if len(sides) != dimensions:
        raise InputError(
            f"segmentation.{key} has {len(sides)} sides, and the images have {dimensions} axes. "
            "Give one number, or one for each axis."
        )
    return sides


class Recipe(Schema):
    """Every choice about a model and its training. A `segmentation` section makes it a segmenter."""

    data: DataSettings = Field(default_factory=DataSettings)
    encoder: EncoderSettings = Field(default_factory=EncoderSettings)
    head: HeadSettings = Field(default_factory=lambda: HeadSettings.model_validate({}))
    pretraining: PretrainingSettings = Field(default_factory=PretrainingSettings)
    training: TrainingSettings = Field(default_factory=TrainingSettings)
    segmentation: SegmentationSettings | None = None

    @model_validator(mode="after")
    def _check_frozen(self) -> Self:
        encoder = self.encoder
        if encoder.frozen and self.segmentation is not None:
            raise InputError("encoder.frozen is for classifiers. Leave it out of a segmenter's recipe.")
        if encoder.frozen and (encoder.constraint == "bi-lipschitz" or encoder.reconstruction):
            raise CannotLearnError(f"{CANNOT_LEARN} Leave those out, or set encoder.frozen = false.")
        if encoder.frozen is False and self.frozen:
            raise InputError(
                'encoder.frozen is false, but no phase trains the backbone. Set training.scheme = "joint", '
                "with a training.encoder.rate as low as 1e-4 for pretrained weights."
            )
        return self

    @property
    def frozen(self) -> bool:
        """Whether a classifier's backbone never learns: by request, or since no phase would train it."""
        untrained = self.training.scheme == "sequential" and not self.pretraining.epochs
        return self.segmentation is None and (bool(self.encoder.frozen) or untrained)

    @property
    def kind(self) -> str:
        return "classification" if self.segmentation is None else "segmentation"

    @property
    def lipschitz(self) -> float:
        """The bound on each layer: by default the one that the head's paper chose."""
        return self.encoder.lipschitz or {"natpn": 5.0, "ddu": 3.0}.get(self.head.name, 4.0)

    @property
    def reset(self) -> bool:
        """Whether the last layer is drawn afresh: by default for NatPN alone, as it does not help DUE."""
        return self.head.name == "natpn" if self.encoder.reset is None else self.encoder.reset

    @property
    def final_batch_norm(self) -> bool:
        """Whether the encoder ends with a batch norm: by default for NatPN alone, like `reset`."""
        given = self.encoder.final_batch_norm
        return self.head.name == "natpn" if given is None else given

    def to_table(self) -> dict[str, Any]:
        """The recipe as nested tables. Keys that are None are left out, as TOML must."""
        return self.model_dump(exclude_none=True)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some keys changed, given as nested tables or as "section.key"."""
        return validated(type(self), overlaid(self.to_table(), changes))
