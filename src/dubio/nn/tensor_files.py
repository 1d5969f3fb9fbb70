"""Tensors and a JSON note in one safetensors file, which holds no code."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from dubio.atomic import replacing

#: What reading a damaged file, or loading its tensors into a module, can raise.
DAMAGE = (OSError, ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError)


def plain_tensors(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that safetensors takes: contiguous, on the CPU, and sharing no memory."""
    layout = torch.contiguous_format
    return {name: value.detach().cpu().clone(memory_format=layout) for name, value in state.items()}


def write_tensors(path: str | os.PathLike[str], tensors: Mapping[str, Tensor], key: str, note: Any) -> None:
    content = safetensors.torch.save(plain_tensors(tensors), {key: json.dumps(note)})
    with replacing(path) as draft:
        draft.write_bytes(content)


def read_tensors(path: str | os.PathLike[str], key: str) -> tuple[dict[str, Tensor], Any]:
    """Copies of the tensors, so that the file may be replaced, and the note under `key`."""
    content = Path(path).read_bytes()  # safetensors opens no path that is not UTF-8
    tensors = safetensors.torch.load(content)
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return tensors, json.loads(header["__metadata__"][key])
