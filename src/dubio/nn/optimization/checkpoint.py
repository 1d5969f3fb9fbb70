"""The state of an unfinished training run, in one safetensors file."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import safetensors
import safetensors.torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dubio.atomic import replacing
from dubio.errors import InputError
from dubio.nn.models.saving import plain_tensors


def digest(*parts: object) -> str:
    """A short name for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


@dataclass
class Checkpoint:
    """`history` has a row for each finished epoch, so it also says where to go on."""

    tensors: dict[str, Tensor]
    history: list[dict[str, Any]]

    @classmethod
    def of(cls, module: nn.Module, optimizers: list[Optimizer], history: list[dict[str, Any]]) -> Self:
        tensors = {f"weights/{name}": value for name, value in module.state_dict().items()}
        for number, optimizer in enumerate(optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{number}/{index}/{key}": value for key, value in state.items()}
        return cls(tensors, history)

    @property
    def weights(self) -> dict[str, Tensor]:
        return _under("weights/", self.tensors)

    def restore_optimizers(self, optimizers: list[Optimizer]) -> None:
        for number, optimizer in enumerate(optimizers):
            state = optimizer.state_dict()
            for name, value in _under(f"optimizer{number}/", self.tensors).items():
                index, key = name.split("/")
                state["state"].setdefault(int(index), {})[key] = value
            optimizer.load_state_dict(state)

    def write(self, path: Path) -> None:
        content = safetensors.torch.save(plain_tensors(self.tensors), {"history": json.dumps(self.history)})
        with replacing(path) as draft:
            draft.write_bytes(content)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, "pt") as stored:
                tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
                return cls(tensors, json.loads(stored.metadata()["history"]))
        except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{path}: the checkpoint is damaged ({error}). Delete it to start again."
            ) from error
