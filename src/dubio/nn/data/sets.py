"""A classifier's images, in memory or in files, handed out as float batches (N, C, H, W) of one shape."""

import hashlib
import math
import os
from abc import ABC, abstractmethod
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.messages import option
from dubio.nn.data.reader import checked_finite, classifier_form, conform, read_image
from dubio.sources import names

#: Channels, height and width.
Shape = tuple[int, int, int]

#: A set that takes less than this as float32 is decoded and resized once, and not in every epoch.
KEPT_BYTES = 2**30
#: Images that are decoded together, to find a set's shape or to keep it in memory.
DECODED_AT_ONCE = 64


@dataclass(frozen=True)
class ImageSet(ABC):
    source: str
    #: One entry for each image: its pixels, or its path.
    items: np.ndarray
    #: Class names as text, so that sets from different places agree on what a class is.
    labels: np.ndarray | None = None

    @abstractmethod
    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        """These images, converted to `shape`."""

    @abstractmethod
    def natural_shape(self) -> Shape:
        """The shape that changes the images least."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the images do."""

    def identities(self) -> list[bytes]:
        """For each image, a digest that changes when it does. That of a file or an array holds in any set."""
        whole = self.fingerprint()
        return [hashlib.sha256(f"{whole} {index}".encode()).digest() for index in range(len(self))]

    def case_names(self) -> list[str]:
        return [str(row) for row in range(len(self))]

    def __len__(self) -> int:
        return len(self.items)

    def select(self, indices: np.ndarray) -> Self:
        labels = None if self.labels is None else self.labels[indices]
        return type(self)(self.source, self.items[indices], labels)

    def sample(self, limit: int | None, seed: int) -> Self:
        """At most `limit` images, drawn at random and left in their order."""
        if limit is None or limit >= len(self):
            return self
        return self.select(np.sort(np.random.default_rng(seed).permutation(len(self))[:limit]))

    def in_memory(self, shape: Shape) -> "ImageSet":
        """The same images, converted to `shape` once and for all if they fit."""
        if not 0 < 4 * len(self) * math.prod(shape) <= KEPT_BYTES:
            return self
        parts = np.array_split(np.arange(len(self)), math.ceil(len(self) / DECODED_AT_ONCE))
        return Stack(self.source, torch.cat([self.read(part, shape) for part in parts]).numpy(), self.labels)

    def class_names(self) -> list[str]:
        """In alphabetical order, or in numerical order if all are numbers."""
        found = [str(name) for name in np.unique(self._labels())]
        return sorted(found, key=int) if all(name.removeprefix("-").isdecimal() for name in found) else found

    def targets(self, classes: list[str]) -> np.ndarray:
        """Each image's position in `classes`."""
        found, inverse = np.unique(self._labels(), return_inverse=True)
        if unknown := [str(name) for name in found if name not in classes]:
            raise InputError(
                f"{self.source}: has the class {unknown[0]!r}, which the training data lacks "
                f"({', '.join(classes[:12])}). Rename it, or give these images as ",
                option("ood"),
                ".",
            )
        return np.array([classes.index(name) for name in found], np.int64)[inverse]

    def _labels(self) -> np.ndarray:
        if self.labels is None:
            raise InputError(
                f"{self.source}: has no labels. Give a folder that holds one folder for each class "
                "and no image beside them, or an npz with `images` and `labels`. "
                "For images/ and truth/, use the recipe unet-small."
            )
        return self.labels


class Stack(ImageSet):
    """Images in one array (N, C, H, W)."""

    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        pixels = checked_finite(self.items[indices], self.source)
        return conform(pixels, classifier_form(shape[0], shape[1:]), self.source)

    def natural_shape(self) -> Shape:
        return self.items.shape[1:]

    def fingerprint(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.items).data).hexdigest()

    def identities(self) -> list[bytes]:
        layout = f"{self.items.dtype.str}{self.items.shape[1:]}".encode()
        return [hashlib.sha256(layout + image.tobytes()).digest() for image in self.items]


class Files(ImageSet):
    """Images in a file each, which is read when it is needed."""

    photos: ClassVar[bool] = True

    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        form = classifier_form(shape[0], shape[1:], photos=self.photos)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            results = pool.map(lambda path: read_image(path, form), self.items[indices])
            return torch.cat([image[None] for image, _ in results])

    def natural_shape(self) -> Shape:
        """The most channels and the commonest size, among files from all over the set."""
        step = math.ceil(len(self) / DECODED_AT_ONCE)
        shapes = [read_image(path, classifier_form())[0].shape for path in self.items[::step]]
        height, width = Counter(shape[1:] for shape in shapes).most_common(1)[0][0]
        return (max(shape[0] for shape in shapes), height, width)

    def fingerprint(self) -> str:
        files = [(p.parent.name, p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in self.items]
        return hashlib.sha256(ascii(files).encode()).hexdigest()

    def identities(self) -> list[bytes]:
        found = [(path.absolute(), path.stat()) for path in self.items]
        stamps = [(path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in found]
        return [hashlib.sha256(ascii(stamp).encode()).digest() for stamp in stamps]

    def case_names(self) -> list[str]:
        """Names that repeat get their folders, and if they still do, their suffixes too."""
        stems = [names.stem(path) for path in self.items]
        if len(set(stems)) == len(stems):
            return stems
        root = os.path.commonpath(list(self.items))
        places = [path.relative_to(root) for path in self.items]
        short = [place.with_name(stem).as_posix() for place, stem in zip(places, stems, strict=True)]
        uses = Counter(short)
        return [name if uses[name] == 1 else p.as_posix() for name, p in zip(short, places, strict=True)]


class FilesAsStored(Files):
    """For the models of release 1.0, which were trained on JPEGs in their stored orientation."""

    photos = False
