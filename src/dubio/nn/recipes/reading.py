"""Finds a recipe by its name or path, and reads it on top of its bases."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dubio.errors import InputError, within
from dubio.nn.recipes.overlays import overlaid
from dubio.nn.recipes.sections import Recipe
from dubio.validation import DEEPEST, check_limits, read_toml, suggestion, validated

BUILT_IN_RECIPES = Path(__file__).parent

RecipeSource = str | os.PathLike[str] | Mapping[str, Any] | Recipe


def read_recipe(source: RecipeSource, beside: Path = Path()) -> Recipe:
    """From a built-in name, a TOML file, or the same tables as a dict. `base` names one to start from."""
    if isinstance(source, Recipe):
        return source
    if isinstance(source, Mapping):
        label, table = "The recipe", source
    else:
        path = locate(source, BUILT_IN_RECIPES, "recipe", beside)
        label, table, beside = str(source), read_toml(path), path.parent
    with within(label):
        check_limits(table)
        return validated(Recipe, _with_bases(table, beside, ()))


def locate(name: str | os.PathLike[str], built_in: Path, what: str, beside: Path = Path()) -> Path:
    """The TOML file of that name in the folder `built_in`, or else the file at that path."""
    known = {path.stem: path for path in sorted(built_in.glob("*.toml"))}
    if isinstance(name, str) and name in known:
        return known[name]
    if os.path.isfile(beside / name):  # noqa: PTH113 (never raises)
        return beside / name
    if os.path.isdir(beside / name):  # noqa: PTH112 (never raises)
        problem = f"is a folder, where the name of a {what} belongs."
    else:
        problem = f"there is no such file, and no such built-in {what}."
    raise InputError(f"{problem} {suggestion(name, known)}", file=name)


def _with_bases(table: Mapping[str, Any], beside: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    """`table` laid over its `base`, and that over its own. `seen` are the files on the way here."""
    own = {key: value for key, value in table.items() if key != "base"}
    if "base" not in table:
        return overlaid({}, own)
    if not isinstance(table["base"], str):
        raise InputError(f"base must be text in quotes, not {table['base']!r}.")
    path = locate(table["base"], BUILT_IN_RECIPES, "recipe", beside).resolve()
    if path in seen:
        raise InputError(f"{path.name} is its own base. Remove one `base` line.")
    if len(seen) == DEEPEST:
        raise InputError(f"its bases are nested past the limit of {DEEPEST}. Merge some of them.")
    return overlaid(_with_bases(read_toml(path), path.parent, (*seen, path)), own)
