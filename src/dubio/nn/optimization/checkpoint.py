"""The state of an unfinished training run, in one safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dubio.errors import InputError
from dubio.nn.tensor_files import DAMAGE, read_tensors, write_tensors


def _with_prefix(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def _laid_out_as(parameter: Tensor, state: Tensor) -> Tensor:
    """A fused optimiser pairs values by their place in memory, and a U-Net keeps its channels last there."""
    return torch.empty_like(parameter).copy_(state) if state.shape == parameter.shape else state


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
        return _with_prefix("weights/", self.tensors)

    def restore_optimizers(self, optimizers: list[Optimizer]) -> None:
        for number, optimizer in enumerate(optimizers):
            state, parameters = optimizer.state_dict(), optimizer.param_groups[0]["params"]
            for name, value in _with_prefix(f"optimizer{number}/", self.tensors).items():
                index, key = name.split("/")
                state["state"].setdefault(int(index), {})[key] = _laid_out_as(parameters[int(index)], value)
            optimizer.load_state_dict(state)

    def write(self, path: Path) -> None:
        write_tensors(path, self.tensors, "history", self.history)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(*read_tensors(path, "history"))
        except DAMAGE as error:
            raise InputError(
                f"{path}: the checkpoint is damaged ({error}). Delete it to start again."
            ) from error
