"""Find which of your vision model's predictions not to trust.

Each name loads on first use, so that importing dubio costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dubio.startup import importing

if TYPE_CHECKING:
    from dubio.errors import DubioWarning, InputError
    from dubio.evaluation.metrics import auroc, eaurc
    from dubio.maps.uncertainty import uncertainty
    from dubio.scores.dice import dice
    from dubio.workflows.aggregate import aggregate, decompose
    from dubio.workflows.evaluate import evaluate
    from dubio.workflows.monitor import Monitor
    from dubio.workflows.review import review
    from dubio.workflows.score import score

__version__ = "1.1.0"

# `nn` is public too, but listing it here would make `from dubio import *` need torch.
__all__ = [
    "DubioWarning",
    "InputError",
    "Monitor",
    "aggregate",
    "auroc",
    "decompose",
    "dice",
    "eaurc",
    "evaluate",
    "review",
    "score",
    "uncertainty",
]

_HOMES = {
    "DubioWarning": "errors",
    "InputError": "errors",
    "Monitor": "workflows.monitor",
    "aggregate": "workflows.aggregate",
    "auroc": "evaluation.metrics",
    "decompose": "workflows.aggregate",
    "dice": "scores.dice",
    "eaurc": "evaluation.metrics",
    "evaluate": "workflows.evaluate",
    "review": "workflows.review",
    "score": "workflows.score",
    "uncertainty": "maps.uncertainty",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return importlib.import_module("dubio.nn")
    if name not in _HOMES:
        raise AttributeError(f"module 'dubio' has no attribute {name!r}")
    with importing():
        globals()[name] = getattr(importlib.import_module(f"dubio.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "nn"])
