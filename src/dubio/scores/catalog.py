"""Every score's name, title, properties, formula and the statistics that it needs.

A score is monotonic if it never falls when every pixel rises. It is proportion-invariant if cropping certain
background from around an uncertain object leaves it unchanged, and local if it rests on one region.
"""

import difflib
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.scores import formulas as f
from dubio.scores.statistics import Plan, Rim, Statistics

Function = Callable[[np.ndarray, np.ndarray | None], float]

_INTENSITY = (
    *("avg", "ata_0.3", "ata_0.5", "ata_0.7", "aqa_0.6", "aqa_0.75", "aqa_0.9"),
    *("plm_10", "plm_20", "plm_50", "bca", "ica", "qfr"),
)
_SPATIAL = ("mor", "eds", "ent")
PRESETS = {"paper": _INTENSITY + _SPATIAL, "intensity": _INTENSITY, "spatial": _SPATIAL}


@dataclass(frozen=True)
class Parameter:
    """How the part of a name after its first underscore becomes a formula's arguments."""

    pattern: str
    parse: Callable[..., tuple[Any, ...]]
    meaning: str
    example: str


_SHARE = r"(0(?:\.\d+)?|1(?:\.0+)?)"
_WEIGHT = r"\d+:(?=[\d.]*[1-9])\d+(?:\.\d+)?"
THRESHOLD = Parameter(_SHARE, lambda text: (float(text),), "a threshold from 0 to 1", "0.5")
QUANTILE = Parameter(_SHARE, lambda text: (float(text),), "a quantile from 0 to 1", "0.9")
SIDE = Parameter(r"([1-9]\d{0,8})", lambda text: (int(text),), "a side of 1 pixel or more", "32")
CLASS = Parameter(r"(\d{1,18})", lambda text: (int(text),), "a class", "1")
CLASS_WEIGHTS = Parameter(
    rf"({_WEIGHT}(?:_{_WEIGHT})*)",
    lambda text: (tuple((int(c), float(w)) for c, w in re.findall(r"(\d+):([\d.]+)", text)),),
    "classes and their positive weights",
    "1:0.7_2:0.3",
)
CLASS_RIM = Parameter(
    r"(\d{1,18})(?:_([1-9]\d{0,2}))?(_faces)?",
    lambda label, thickness, faces: (int(label), Rim(int(thickness or 1), bool(faces))),
    "a class, then optionally a thickness and _faces",
    "1_2",
)


@dataclass(frozen=True)
class Family:
    """A row of the catalog: one score, or one for each value of a parameter."""

    title: str
    formula: Callable[..., float]
    plan: Callable[..., Plan] = Plan
    parameter: Parameter | None = None
    #: M: monotonic; P: proportion-invariant; L: local.
    properties: str = ""
    needs: str | None = None


def _above(squares: bool = False) -> Callable[[float], Plan]:
    return lambda threshold: Plan(thresholds=frozenset({threshold}), squares=squares)


def _top(squares: bool = False) -> Callable[[float], Plan]:
    return lambda q: Plan(quantiles=frozenset({q}), squares=squares)


def _classes(*_: object) -> Plan:
    return Plan(classes=True)


def _rim(_: int, rim: Rim) -> Plan:
    return Plan(classes=True, rims=frozenset({rim}))


def _mass_ratio(title: str, weight: str) -> Family:
    return Family(title, lambda s: f.mass_ratio(s, weight), lambda: Plan(weights=frozenset({weight})))


# fmt: off
FAMILIES = {
    "avg": Family("Mean uncertainty", f.mean, properties="M"),
    "ata": Family("Mean uncertainty at or above {0:g}", f.above_mean, _above(), THRESHOLD, "P"),
    "aqa": Family("Mean uncertainty above quantile {0:g}", f.top_mean, _top(), QUANTILE, "M"),
    "plm": Family("Most uncertain patch of side {0}", lambda s, side: s.patches[side],
                  lambda side: Plan(patches=frozenset({side})), SIDE, "MPL"),
    "bca": Family("Mean uncertainty of the predicted classes", f.balanced_class_mean, _classes,
                  None, "MP", "labels"),
    "ica": Family("Mean uncertainty of the foreground", f.foreground_mean, _classes, None, "MP", "labels"),
    "qfr": Family("Highest uncertainty over an area as large as the foreground", f.foreground_top_mean,
                  lambda: Plan(classes=True, foreground_rank=True), None, "MP", "labels"),
    "mor": _mass_ratio("Share of uncertainty in clusters", "mor"),
    "eds": _mass_ratio("Share of uncertainty along edges", "eds"),
    "ent": _mass_ratio("Share of uncertainty in varied neighbourhoods", "ent"),
    "gea": _mass_ratio("Share of uncertainty in smooth neighbourhoods", "gea"),
    "sca": Family("Mean uncertainty of class {0}", f.class_mean, _classes, CLASS, "MPL", "labels"),
    "wca": Family("Weighted mean uncertainty of chosen classes", f.weighted_class_mean, _classes,
                  CLASS_WEIGHTS, "M", "labels"),
    "boundary": Family("Mean uncertainty on the boundary of class {0}", f.boundary_mean, _rim,
                       CLASS_RIM, "MPL", "labels"),
    "interior": Family("Mean uncertainty inside class {0}", f.interior_mean, _rim,
                       CLASS_RIM, "MPL", "labels"),
    "max": Family("Largest uncertainty", lambda s: s.maximum, properties="MPL"),
    "sum": Family("Total uncertainty", lambda s: s.total, properties="M"),
    "std": Family("Spread of uncertainty", f.deviation, lambda: Plan(squares=True)),
    "gmean": Family("Geometric mean of uncertainty", lambda s: math.exp(s.logs / s.count),
                    lambda: Plan(means=True), properties="M"),
    "hmean": Family("Harmonic mean of uncertainty", lambda s: s.count / s.reciprocals,
                    lambda: Plan(means=True), properties="M"),
    "quantile": Family("Quantile {0:g} of uncertainty", f.quantile, _top(), QUANTILE, "M"),
    "ats": Family("Total uncertainty at or above {0:g}", lambda s, t: s.above[t].total, _above(),
                  THRESHOLD, "M"),
    "atv": Family("Share of pixels at or above {0:g}", lambda s, t: s.above[t].size / s.count, _above(),
                  THRESHOLD, "M"),
    "atd": Family("Spread of uncertainty at or above {0:g}", f.above_deviation, _above(True), THRESHOLD, "P"),
    "aqd": Family("Spread of uncertainty above quantile {0:g}", f.top_deviation, _top(True), QUANTILE),
    "moran": Family("Clustering of the whole map", f.moran, lambda: Plan(squares=True, pairs=True)),
    "geary": Family("Roughness of the whole map", f.geary, lambda: Plan(squares=True, pairs=True)),
    "foreground": Family("Predicted foreground share", f.foreground_share, _classes, needs="labels"),
    "soft_dice_loss": Family("Dice loss that the probabilities expect", f.soft_dice_loss, needs="soft"),
    "pairwise_dice_loss": Family("Disagreement between samples", f.pairwise_dice_loss, needs="pairwise"),
}
# fmt: on


@dataclass(frozen=True)
class Score:
    """A score with its parameters set, or a user's own function. It can be sent to another process."""

    name: str
    title: str
    #: The key of its row in FAMILIES; None for a user's function.
    family: str | None = None
    arguments: tuple[Any, ...] = ()
    function: Function | None = None
    plan: Plan = field(default_factory=Plan)
    needs: str | None = None
    parameter_free: bool = False
    monotonic: bool = False
    proportion_invariant: bool = False
    local: bool = False

    def of(self, statistics: Statistics) -> float:
        assert self.family is not None
        return float(FAMILIES[self.family].formula(statistics, *self.arguments))


@lru_cache(maxsize=1024)
def find(name: str) -> Score | None:
    """The catalog's score of this name, if there is one."""
    key, text = (name, "") if name in FAMILIES else name.partition("_")[::2]
    family = FAMILIES.get(key)
    if family is None or (family.parameter is None and key != name):
        return None
    arguments: tuple[Any, ...] = ()
    if family.parameter is not None:
        match = re.fullmatch(family.parameter.pattern, text)
        if match is None:
            return None
        arguments = family.parameter.parse(*match.groups())
    return Score(
        name,
        family.title.format(*arguments),
        key,
        arguments,
        plan=family.plan(*arguments),
        needs=family.needs,
        parameter_free=family.parameter in (None, CLASS),
        monotonic="M" in family.properties,
        proportion_invariant="P" in family.properties,
        local="L" in family.properties,
    )


def named(name: str) -> Score:
    """The catalog's score of this name, or a refusal that offers the nearest one."""
    if score := find(name):
        return score
    key = name.partition("_")[0]
    if key in FAMILIES and (parameter := FAMILIES[key].parameter):
        raise InputError(f"Score {name!r}: {key} takes {parameter.meaning}, as in {key}_{parameter.example}.")
    known = [*PRESETS, *(f"{k}_{v.parameter.example}" if v.parameter else k for k, v in FAMILIES.items())]
    close = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."
    raise InputError(f"There is no score {name!r}. {hint}")


@lru_cache(maxsize=64)
def _plan_of(names: tuple[str, ...]) -> Plan:
    return reduce(Plan.__or__, (named(name).plan for name in names), Plan())


def of_any_map(scores: Iterable[Score]) -> list[Score]:
    """The scores that say something new about a case's second map."""
    return [s for s in scores if s.needs not in ("soft", "pairwise") and s.name != "foreground"]


def plan_of(scores: Iterable[Score]) -> Plan:
    """Everything that these scores need measured."""
    return _plan_of(tuple(score.name for score in scores if score.function is None))
