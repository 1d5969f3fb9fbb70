"""The images in a data loader's batches, one by one, with what each batch says of their origin."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, SequentialSampler

from dubio.errors import InputError
from dubio.nn.data.reader import as_tensor

#: Where MONAI, transformers and most others put the images of a dict.
IMAGE_KEYS = ("image", "pixel_values", "img", "images")
#: Where a dict may have their files or names, the most telling first.
NAME_KEYS = ("image_path", "img_path", "path", "file", "filename", "file_name", "case", "name", "id")


@dataclass(frozen=True)
class Loaded:
    """One image of a loader."""

    #: (channels, *spatial), or why it could not be loaded.
    inputs: Tensor | InputError
    #: Its file or its name.
    origin: str | None = None
    #: As MONAI records them: from the tensor's indices to the world, from the file's, and the file's shape.
    affine: np.ndarray | None = None
    original_affine: np.ndarray | None = None
    original_shape: np.ndarray | None = None


def failure(step: str, error: Exception) -> InputError:
    """For whatever a user's own code raised, which libraries wrap in errors that say less."""
    while error.__cause__ is not None and isinstance(error.__cause__, Exception):
        error = error.__cause__
    lines = str(error).strip().splitlines() or [""]
    said = lines[-1] if "Traceback" in str(error) else lines[0]  # a loader's worker sends all of one
    return InputError(f"{step} failed with {type(error).__name__}: {said[:300].rstrip('.')}.")


def keeps_order(loader: object) -> bool:
    """False for a DataLoader that shuffles, or takes only a part of its data set."""
    if not isinstance(loader, DataLoader) or isinstance(loader.dataset, IterableDataset):
        return True
    return isinstance(getattr(loader.batch_sampler, "sampler", loader.sampler), SequentialSampler)


def each_image(loader: Iterable[Any]) -> Iterator[Loaded]:
    """Where a DataLoader's batch fails, its images are loaded singly, so only the faulty ones are lost."""
    batches = iter([loader] if isinstance(loader, Tensor | np.ndarray | Mapping) else loader)
    size = getattr(loader, "batch_size", None)
    for number in count():
        try:
            batch = next(batches)
        except StopIteration:
            return
        except Exception:
            is_indexed = isinstance(loader, DataLoader) and not isinstance(loader.dataset, IterableDataset)
            if not (is_indexed and size and keeps_order(loader)):
                raise  # nothing says which images it held
            yield from _singly(loader, number * size, size)
        else:
            yield from _split(batch)


def _singly(loader: Any, start: int, size: int) -> Iterator[Loaded]:
    if start >= len(loader.dataset):
        raise InputError("The loader keeps failing after its last batch. Try it with num_workers=0.")
    for index in range(start, min(start + size, len(loader.dataset))):
        try:
            batch = loader.collate_fn([loader.dataset[index]])
        except Exception as error:
            yield Loaded(failure("Loading", error), _listed_file(loader.dataset, index))
        else:
            yield from _split(batch)


def _listed_file(dataset: Any, index: int) -> str | None:
    """MONAI's data sets keep a list of what they load."""
    entries = getattr(dataset, "data", None)
    entry = entries[index] if isinstance(entries, list) and index < len(entries) else None
    if isinstance(entry, Mapping):
        entry = next((entry[key] for key in IMAGE_KEYS if key in entry), None)
    return os.fspath(entry) if isinstance(entry, str | os.PathLike) else None


def images_in(batch: Any) -> Any:
    """The batch itself, a tuple's first item, or what a dict holds under a usual key or its only one."""
    if isinstance(batch, Mapping):
        keys = [key for key in IMAGE_KEYS if key in batch] or (list(batch) if len(batch) == 1 else [])
        if not keys:
            raise InputError(
                f"A dict has the keys {', '.join(map(repr, batch))}. Put the images under 'image'."
            )
        return images_in(batch[keys[0]])
    return batch[0] if isinstance(batch, tuple | list) and batch else batch


def plain(images: Tensor | np.ndarray) -> Tensor:
    """Without the behaviour of a subclass, such as MONAI's MetaTensor, which would spread to the results."""
    return as_tensor(images).detach().as_subclass(Tensor)


def _split(batch: Any) -> Iterator[Loaded]:
    images = images_in(batch)
    if not isinstance(images, Tensor | np.ndarray) or images.ndim not in (4, 5):
        given = (
            f"shape {tuple(images.shape)}" if hasattr(images, "shape") else f"type {type(images).__name__}"
        )
        raise InputError(
            f"A batch's images are of {given}. Give a tensor (N, channels, *spatial) with two or three "
            "spatial axes: alone, first in a tuple, or in a dict under 'image' or 'pixel_values'."
        )
    size, meta = len(images), _meta(batch, images)
    origins = _texts(meta.get("filename_or_obj"), size) or _names(batch, size) or [None] * size
    geometry = [_each(meta.get(key), size, axes) for key, axes in _GEOMETRY.items()]
    yield from map(Loaded, plain(images), origins, *geometry)


#: MONAI's keys for the fields of `Loaded`, and how many axes one image's value has.
_GEOMETRY = {"affine": 2, "original_affine": 2, "spatial_shape": 1}


def _meta(batch: Any, images: Any) -> Mapping[str, Any]:
    """A MetaTensor's own entries are current, where the dict beside it may date from loading."""
    beside = [batch.get(f"{key}_meta_dict") for key in IMAGE_KEYS] if isinstance(batch, Mapping) else []
    if isinstance(batch, tuple | list):  # as from LoadImage or ImageDataset with image_only=False
        beside = [item for item in batch[1:] if isinstance(item, Mapping)]
    found = [meta for meta in (getattr(images, "meta", None), *beside) if isinstance(meta, Mapping)]
    return next((meta for meta in found if "filename_or_obj" in meta), found[0] if found else {})


def _each(values: Any, size: int, axes: int) -> Sequence[np.ndarray | None]:
    if not isinstance(values, Tensor | np.ndarray):
        return [None] * size
    array = torch.as_tensor(values).cpu().numpy()
    array = array[None] if array.ndim == axes else array
    return list(array) if len(array) == size else [None] * size


def _texts(values: Any, size: int) -> Sequence[str | None] | None:
    """The values as text, if they are one name or path for each image."""
    values = [values] if isinstance(values, str | os.PathLike) else values
    if not isinstance(values, list | tuple) or len(values) != size:
        return None
    return list(map(os.fspath, values)) if all(isinstance(v, str | os.PathLike) for v in values) else None


def _names(batch: Any, size: int) -> Sequence[str | None] | None:
    """A dict's names under a usual key, or a tuple's only list of text."""
    if isinstance(batch, Mapping):
        return next(filter(None, (_texts(batch.get(key), size) for key in NAME_KEYS)), None)
    items = batch[1:] if isinstance(batch, tuple | list) else ()
    found = [texts for item in items if (texts := _texts(item, size))]
    return found[0] if len(found) == 1 else None
