"""Several models, or several states of one."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_model
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.nn.live.outputs import Output
from dubio.nn.live.sampler import Sampler, checked_model

StateOrFile = Mapping[str, Tensor] | str | os.PathLike[str]


class Ensemble(Sampler):
    """Averages models that were trained apart. Each is run in evaluation mode, whatever mode it is in.

    Args:
        models: At least two, each as for `PlainSoftmax`, and so are `output` and `kind`.
    """

    def __init__(self, models: Iterable[nn.Module], *, output: Output = None, kind: str = "auto") -> None:
        super().__init__(output=output, kind=kind)
        single = isinstance(models, nn.Module) and not isinstance(models, nn.ModuleList)
        self.models = nn.ModuleList([] if single else map(checked_model, models))
        if len(set(self.models)) < 2:
            raise InputError("An ensemble needs a list of at least two models. For one, use PlainSoftmax.")

    def _logits(self, images: Tensor) -> Iterator[Tensor]:
        for model in self.models:
            yield self._run(model, images)


class CheckpointEnsemble(Sampler):
    """Averages states of one model from late in its training. They are loaded in turn into a copy of it.

    Args:
        model: As for `PlainSoftmax`, and so are `output` and `kind`.
        checkpoints: At least two state dicts or safetensors files. Files are read one at a time.
    """

    def __init__(
        self,
        model: nn.Module,
        checkpoints: Iterable[StateOrFile],
        *,
        output: Output = None,
        kind: str = "auto",
    ) -> None:
        super().__init__(output=output, kind=kind)
        self.model = checked_model(model)
        self.checkpoints = [] if isinstance(checkpoints, str | os.PathLike | Mapping) else list(checkpoints)
        if len(self.checkpoints) < 2:
            raise InputError("A checkpoint ensemble needs a list of at least two state dicts or files.")
        addresses = [_addresses(state) for state in self.checkpoints if isinstance(state, Mapping)]
        if len(addresses) > 1 and len(set(addresses)) == 1 and any(addresses[0]):
            raise InputError(
                "The checkpoints are all the same tensors, because state_dict() does not copy. "
                "Collect them with copy.deepcopy(model.state_dict())."
            )
        for path in (given for given in self.checkpoints if not isinstance(given, Mapping)):
            if Path(path).suffix != ".safetensors" or not Path(path).is_file():
                raise InputError(
                    f"{path}: is not a .safetensors file. Load any other checkpoint yourself, "
                    "and pass its state dict."
                )

    def _logits(self, images: Tensor) -> Iterator[Tensor]:
        model = copy.deepcopy(self.model)
        for number, checkpoint in enumerate(self.checkpoints, 1):
            try:
                if isinstance(checkpoint, Mapping):
                    model.load_state_dict(checkpoint)
                else:
                    load_model(model, checkpoint)
            except (RuntimeError, OSError, SafetensorError) as error:
                name = f"Checkpoint {number}" if isinstance(checkpoint, Mapping) else f"{checkpoint}:"
                raise InputError(f"{name} is not a state of this model ({str(error)[:300]}).") from error
            yield self._run(model, images)


def _addresses(state: Mapping[str, Tensor]) -> tuple[int, ...]:
    """Where each tensor lies in memory. That of an empty one is 0."""
    return tuple(value.data_ptr() for value in state.values() if isinstance(value, Tensor))
