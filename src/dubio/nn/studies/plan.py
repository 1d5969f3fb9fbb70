"""A study's file, and the recipes that it stands for."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from dubio.errors import InputError, within
from dubio.messages import as_unicode, option
from dubio.nn.checks import check_choice
from dubio.nn.heads import HEADS
from dubio.nn.recipes.reading import locate, read_recipe
from dubio.nn.recipes.sections import CANNOT_LEARN, CannotLearnError, Recipe
from dubio.nn.recipes.values import Count, ListOf, one_of
from dubio.validation import Schema, read_toml, validated

BUILT_IN_STUDIES = Path(__file__).with_name("built_in")
SCALES = ("small", "features", "paper")
BASELINE = "logistic regression"

HeadNames = ListOf[Annotated[str, one_of(HEADS)]]


def _axes(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Each dotted recipe key in a grid, with the values to try."""
    for key, values in table.items():
        if isinstance(values, dict):
            yield from _axes(values, f"{prefix}{key}.")
        elif isinstance(values, list) and values:
            yield prefix + key, values
        else:
            raise InputError(f"{prefix}{key} must be a list of values to try, not {values!r}.")


def _points(grid: dict[str, Any]) -> list[dict[str, Any]]:
    """Every combination. An empty grid has one point, which changes nothing."""
    axes = dict(_axes(grid))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _label(point: dict[str, Any]) -> str:
    """Each key by its last word, or its last two where that would repeat."""
    names = [key.split(".")[-1] for key in point]
    if len(set(names)) < len(names):
        names = [" ".join(key.split(".")[-2:]) for key in point]
    return ", ".join(f"{name} {value}" for name, value in zip(names, point.values(), strict=True))


class RecipeVariant(Schema):
    """Changes to a recipe: `set` always, and from the grid `choose` whatever validates best."""

    name: str = ""
    set: dict[str, Any] = Field(default_factory=dict)
    choose: dict[str, Any] = Field(default_factory=dict)
    heads: HeadNames = tuple(HEADS)


@dataclass(frozen=True)
class Arm:
    """One row of the table. Of several candidates, the one with the best validation Brier score stands."""

    recipe: str
    variant: str
    candidates: dict[str, Recipe]
    is_baseline: bool = False


def _baselines(arms: list[Arm]) -> list[Arm]:
    """One for each set of frozen features and labels, named as the first variant that has them."""
    found: dict[str, Arm] = {}
    for arm in arms:
        recipes = [_features_alone(recipe) for recipe in arm.candidates.values() if recipe.encoder.frozen]
        if recipes and all(recipe == recipes[0] for recipe in recipes):
            is_taken = any(other.variant == arm.variant for other in found.values())
            name = f"{arm.variant}, {arm.recipe}" if is_taken else arm.variant
            found.setdefault(repr(recipes[0]), Arm(BASELINE, name, {"": recipes[0]}, is_baseline=True))
    if len(found) == 1 and all(recipe.encoder.frozen for arm in arms for recipe in arm.candidates.values()):
        return [replace(arm, variant="same features") for arm in found.values()]
    return list(found.values())


def _features_alone(recipe: Recipe) -> Recipe:
    backbone = recipe.encoder.model_dump(exclude={"latent", "reset", "final_batch_norm"}, exclude_none=True)
    return read_recipe({"data": recipe.to_table()["data"], "encoder": backbone, "head": {"name": "softmax"}})


class Study(Schema):
    """A study at one scale. In its file, [small], [features] and [paper] hold keys for that scale alone.

    What a file leaves out comes from scales.toml.

    Attributes:
        title: For the plot.
        recipes: Built-in names, or files, which are looked for beside the study's.
        seeds: How many.
        limit: The size of one fixed sample of each test set.
        training_limit: The same for the training images.
        ood: As for `dubio train`, and so is `shifted`.
        heads: Recipes with any other head are left out.
        set: Recipe keys to change in every run.
        grid: Recipe keys, each with a list of values. Every variant is crossed with every point.
        variants: Each has a `name`, and may have `set`, `heads` and `choose`. `choose` is a grid of
            candidates, of which the one with the lowest mean validation Brier score stands.
        pictures: "reconstructions", or "toy", which also brings its own data.
    """

    title: str = ""
    recipes: ListOf[str] = ()
    seeds: Count = 3
    limit: Count | None = None
    training_limit: Count | None = None
    ood: ListOf[str] = ()
    shifted: ListOf[str] = ()
    heads: HeadNames = tuple(HEADS)
    set: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, Any] = Field(default_factory=dict)
    variants: ListOf[RecipeVariant] = Field(default_factory=lambda: (RecipeVariant(),))
    pictures: Annotated[str, one_of(("none", "reconstructions", "toy"))] = "none"
    #: Whether `ood` is the scale's own, and not what the study or the command asked for.
    _has_usual_ood: bool = PrivateAttr(default=False)

    def arms(self, beside: Path) -> list[Arm]:
        """Every recipe, crossed with every variant and every point of the grid, and then any baselines."""
        arms = []
        for source in self.recipes:
            base = read_recipe(source, beside)
            if base.kind != "classification":
                raise InputError(f"{source} is a segmenter's recipe, and a study trains classifiers.")
            for variant, point in itertools.product(self.variants, _points(self.grid)):
                if base.head.name in self.heads and base.head.name in variant.heads:
                    recipe = base.changed(self.set).changed(variant.set).changed(point)
                    candidates = {
                        _label(choice): recipe.changed(choice) for choice in _points(variant.choose)
                    }
                    name = ", ".join(filter(None, (variant.name, _label(point)))) or "as given"
                    arms.append(Arm(as_unicode(Path(source).stem), name, candidates))
        if not arms:
            raise InputError(f"no recipe is left to train. Give one whose head is {' or '.join(self.heads)}.")
        if len({(arm.recipe, arm.variant) for arm in arms}) < len(arms):
            raise InputError("two recipes or variants have the same name. Give each its own.")
        return arms + _baselines(arms) if self.pictures == "none" else arms


class _Scales(Schema):
    small: dict[str, Any]
    features: dict[str, Any]
    paper: dict[str, Any]


def read_study(
    source: str | os.PathLike[str], scale: str, replaced: dict[str, Any]
) -> tuple[str, Study, list[Arm]]:
    """Its name, settings and arms. Keys under the scale's name win, and those `replaced` over them."""
    check_choice(SCALES, scale=scale)
    path = locate(source, BUILT_IN_STUDIES, "study")
    defaults, table = read_toml(Path(__file__).with_name("scales.toml")), read_toml(path)
    with within(source):
        by_scale = dict(validated(_Scales, {name: table.pop(name, {}) for name in SCALES}))
        # All scales are checked, so that a slip in one does not wait for the day it is run.
        studies = {
            name: validated(Study, defaults[name] | table | by_scale[name] | replaced) for name in SCALES
        }
        plan = studies[scale]
        plan._has_usual_ood = "ood" not in table | by_scale[scale] | replaced
        beside = Path() if "recipes" in replaced else path.parent
        try:
            return path.stem, plan, plan.arms(beside)
        except CannotLearnError:
            if scale != "features" or "recipes" in replaced:
                raise
            problem = f"{CANNOT_LEARN} Choose a scale that trains it: "
            raise InputError(
                problem, option("scale", "small"), " or ", option("scale", "paper"), "."
            ) from None
