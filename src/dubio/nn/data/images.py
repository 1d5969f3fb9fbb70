"""Many images, in memory or in files, handed out as float batches (N, C, H, W) of one shape."""

import hashlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.formats import open_array

Shape = tuple[int, int, int]

#: A set that takes less than this as float32 is decoded and resized once, and not in every epoch.
KEPT_BYTES = 2**30


def as_floats(pixels: np.ndarray) -> Tensor:
    """8- and 16-bit pixels scale to [0, 1]. Other types keep their values."""
    scale = {"uint8": 255, "uint16": 65535}.get(pixels.dtype.name, 1)
    return torch.from_numpy(pixels.astype(np.float32)) / scale


def conform(images: Tensor, shape: Shape, source: object) -> Tensor:
    """Resize, and convert between grey and colour."""
    channels = images.shape[1]
    if (channels, shape[0]) == (3, 1):
        images = (images * torch.tensor([0.299, 0.587, 0.114])[:, None, None]).sum(1, keepdim=True)
    elif channels not in (1, shape[0]):
        raise InputError(f"{source}: has {channels} channels, and the model takes {shape[0]}. Convert it.")
    if images.shape[2:] != shape[1:]:
        if 1 in (images.shape[2], shape[1]):  # resizing would mix columns that have nothing in common
            raise InputError(
                f"{source}: has inputs of size {tuple(images.shape[2:])}, and the model takes {shape[1:]}. "
                "Rows (N, D) are not resized. Give images as (N, H, W), or rows of the model's length, "
                "with no data.size in the recipe."
            )
        images = torch.nn.functional.interpolate(images, shape[1:], mode="bilinear", antialias=True)
    return images.expand(-1, *shape)


def channels_first(stack: np.ndarray, source: object) -> np.ndarray:
    """(N, C, H, W) from that, (N, H, W, C) or (N, H, W). Rows (N, D) become images one pixel high."""
    if stack.ndim not in (2, 3, 4) or not stack.size:
        raise InputError(f"{source}: has images of shape {stack.shape}. Give (N, H, W) or (N, H, W, C).")
    if stack.ndim < 4:
        return stack[:, None, None] if stack.ndim == 2 else stack[:, None]
    first, last = stack.shape[1], stack.shape[3]
    return stack if last not in (1, 3) and first < last else np.moveaxis(stack, 3, 1)


class Images:
    source: str

    def __len__(self) -> int:
        raise NotImplementedError

    def natural_shape(self) -> Shape:
        raise NotImplementedError

    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        raise NotImplementedError

    def select(self, indices: np.ndarray) -> Self:
        raise NotImplementedError

    def fingerprint(self) -> str:
        raise NotImplementedError

    def kept(self, shape: Shape) -> "Images":
        """The same images in memory at `shape`, if they fit."""
        if 4 * len(self) * int(np.prod(shape)) > KEPT_BYTES or not len(self):
            return self
        parts = np.array_split(np.arange(len(self)), -(-len(self) // 64))
        return Stack(self.source, torch.cat([self.read(part, shape) for part in parts]).numpy())


@dataclass
class Stack(Images):
    source: str
    pixels: np.ndarray

    def __len__(self) -> int:
        return len(self.pixels)

    def natural_shape(self) -> Shape:
        return (self.pixels.shape[1], self.pixels.shape[2], self.pixels.shape[3])

    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        images = as_floats(self.pixels[indices])
        if not images.sum().isfinite():
            wrong = indices[(~images.flatten(1).sum(1).isfinite()).numpy()]
            if len(wrong):
                raise InputError(f"{self.source}: an image holds NaN or infinity. Remove or repair it.")
        return conform(images, shape, self.source)

    def select(self, indices: np.ndarray) -> Self:
        return type(self)(self.source, self.pixels[indices])

    def fingerprint(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.pixels).data).hexdigest()


def _read_file(path: Path) -> Tensor:
    with open_array(path, role="image") as stored:
        if len(stored.shape) not in (2, 3) or "Z" in stored.axes:
            raise InputError(f"{path}: has shape {stored.shape}, and is not one 2-D image. Give one a file.")
        pixels = stored.whole()
        if pixels.ndim == 3 and "C" in stored.axes:
            image = as_floats(np.moveaxis(pixels, stored.axes.index("C"), 0)[None])
        else:
            image = as_floats(channels_first(pixels[None], path))
    if not image.isfinite().all():
        raise InputError(f"{path}: holds NaN or infinity. Remove or repair it.")
    return image


@dataclass
class Files(Images):
    source: str
    paths: list[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def natural_shape(self) -> Shape:
        """The most channels and the commonest size, among files from all over the set."""
        shapes = [_read_file(path).shape[1:] for path in self.paths[:: -(-len(self) // 64)]]
        height, width = Counter(shape[1:] for shape in shapes).most_common(1)[0][0]
        return (max(shape[0] for shape in shapes), height, width)

    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        paths = [self.paths[index] for index in indices]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return torch.cat(list(pool.map(lambda path: conform(_read_file(path), shape, path), paths)))

    def select(self, indices: np.ndarray) -> Self:
        return type(self)(self.source, [self.paths[index] for index in indices])

    def fingerprint(self) -> str:
        files = [
            (path.parent.name, path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in self.paths
        ]
        return hashlib.sha256(ascii(files).encode()).hexdigest()
