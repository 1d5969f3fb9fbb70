"""The files behind an encoder's name, in a local folder or on the Hugging Face Hub."""

import difflib
import json
import os
from pathlib import Path
from typing import Any

from dubio.errors import InputError
from dubio.extras import require

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
_SHARDS = "model.safetensors.index.json"

#: The path, size and time of change of each file.
Stamp = tuple[tuple[str, int, int], ...]


class MissingFileError(InputError):
    """A file of the encoder is not in its folder, or cannot be downloaded."""


class EncoderFiles:
    """A file is downloaded when it is first asked for, and all come from one revision."""

    def __init__(self, name: str) -> None:
        folder = _local_folder(name)
        #: None for a local folder.
        self.repository = None if folder else _repository(name)
        self.folder = folder or self._download(CONFIG, revision=None).parent

    def path(self, file: str) -> Path:
        if (path := self.folder / file).is_file():
            return path
        if self.repository:
            return self._download(file, revision=self.folder.name)
        raise MissingFileError(
            f"the folder has no {file}. Save the model with transformers' save_pretrained, "
            "or with timm.models.save_for_hf and safe_serialization=True."
        )

    def json(self, file: str) -> dict[str, Any]:
        return json.loads(self.path(file).read_text(encoding="utf-8"))

    def weights(self) -> list[Path]:
        """One safetensors file, or the shards of a large model."""
        try:
            return [self.path(WEIGHTS)]
        except MissingFileError as missing:
            try:
                shards = sorted(set(self.json(_SHARDS)["weight_map"].values()))
            except MissingFileError:
                shards = []
            if not shards or not all(shard.endswith(".safetensors") for shard in shards):
                raise InputError(
                    missing, " Weights in a pickle are never loaded, because that can run code."
                ) from missing
        return [self.path(shard) for shard in shards]

    def _download(self, file: str, revision: str | None) -> Path:
        hub = require("huggingface_hub", extra="torch", purpose="an encoder")
        try:
            return Path(hub.hf_hub_download(self.repository, file, revision=revision))
        except Exception as error:  # each release of the client raises other kinds
            raise MissingFileError(
                f"it is no folder here, and {file} of {self.repository} could not be downloaded "
                f"({cause_of(error.__cause__ or error)}). Check the name and the connection to "
                "huggingface.co, or give the folder of a model that was downloaded elsewhere."
            ) from error


def anchored(name: str) -> str:
    """A name for the same encoder that holds in any working directory."""
    return str(_local_folder(name) or name)


def stamp_of(name: str) -> Stamp:
    """Changes when a local folder's model does. A model of the Hub has an empty stamp."""
    if (folder := _local_folder(name)) is None:
        return ()
    paths = sorted([*folder.glob("*.json"), *folder.glob("*.safetensors")])
    return tuple((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists())


def cause_of(error: BaseException) -> str:
    """A library's complaint, short enough to stand in brackets."""
    return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__


def _local_folder(name: str) -> Path | None:
    path = os.path.expanduser(name)  # noqa: PTH111 - pathlib raises for an unknown user
    return Path(path).absolute() if os.path.isdir(path) else None  # noqa: PTH112 - and takes "" for "."


def _repository(name: str) -> str:
    """The Hub's name for a model. timm knows that of its own models, and their default tags."""
    if name.startswith((".", "~")) or Path(name).is_absolute() or name.count("/") > 1:
        raise InputError(f"there is no such folder. Give the one that holds {CONFIG} and {WEIGHTS}.")
    short = name.removeprefix("timm/")
    if "/" in short or (short != name and "." in short):
        return name
    timm = require("timm", extra="torch", purpose="an encoder")
    known = [*timm.list_models(), *timm.list_pretrained()]
    if short not in known:
        near = difflib.get_close_matches(short, known, n=1)
        guess = f"Did you mean {near[0]}? " if near else ""
        raise InputError(
            f"it is neither a folder nor a timm model. {guess}"
            "Name a Hugging Face model with its owner, as in facebook/dinov2-small."
        )
    if repository := getattr(timm.models.get_pretrained_cfg(short), "hf_hub_id", None):
        return repository
    raise InputError("timm has no pretrained weights for it on the Hub. Choose another, such as resnet18.")
