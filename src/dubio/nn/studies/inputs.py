"""Finds all that a study needs before any work, and says in one message what is missing."""

import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from dubio.errors import InputError, warn, wording
from dubio.messages import Message, joined, message, option
from dubio.nn.data import published
from dubio.nn.data.labelled import split
from dubio.nn.data.places import own_test_set, read_images
from dubio.nn.data.sets import ImageSet, Shape
from dubio.nn.encoders.backbones import BACKBONES
from dubio.nn.randomness import own_randomness
from dubio.nn.recipes.sections import Recipe
from dubio.nn.studies.plan import Study
from dubio.nn.studies.toy import toy_data
from dubio.nn.training.bench import Bench
from dubio.nn.training.classification import prepare_classifier
from dubio.sources.options import Place

HELD_OUT = 0.2
TRIED_IMAGES = 8
#: For a set of which nothing is known. It only lets the search for other faults go on.
UNKNOWN = published.Extent(10, 10, (3, 32, 32), 2)


def without_absent_camelyon(plan: Study) -> Study:
    """Camelyon17 must be fetched by hand, so a study insists on it only where it was asked for by name."""
    folder = published.camelyon_folder()
    is_optional = plan._has_usual_ood and published.CAMELYON in plan.ood and plan.pictures != "toy"
    if not is_optional or os.path.lexists(folder):
        return plan
    others = tuple(name for name in plan.ood if name != published.CAMELYON)
    warn(
        f"Leaving out {published.CAMELYON}, so the OOD means cover {len(others)} of the single-pass paper's "
        f"{len(plan.ood)} sets and are not comparable with its tables. To include it, unpack or link WILDS's "
        f"{folder.name} at {folder} first: adding it later repeats every run but for its pretraining."
    )
    return plan.model_copy(update={"ood": others})


class StandIn(ImageSet):
    """Noise with the size and shape of a published set that is not here."""

    @classmethod
    def of(cls, place: Place, part: str) -> "StandIn":
        name = published.known_name(str(place)) or ""
        extent = published.NAMED.get(name, UNKNOWN)
        rows = np.arange(extent.train if part == "train" else extent.test)
        return cls(name, rows, (rows % extent.classes).astype(str))

    def read(self, indices: np.ndarray, shape: Shape) -> Tensor:
        generator = torch.Generator().manual_seed(zlib.crc32(self.items[indices].tobytes()))
        return torch.rand(len(indices), *shape, generator=generator)

    def natural_shape(self) -> Shape:
        return published.NAMED.get(self.source, UNKNOWN).shape

    def fingerprint(self) -> str:
        return f"in place of {len(self)} images of {self.source}"

    def identities(self) -> list[bytes]:
        return [f"{row} of {self.fingerprint()}".encode() for row in self.items]


@dataclass
class Inputs:
    """A study's images. Each set that cannot be read is noted, and a `StandIn` takes its place."""

    download: bool
    training: ImageSet = field(init=False)
    bench: Bench = field(init=False)
    remarks: list[Message] = field(default_factory=list)
    #: What the user must put right, and the sets that only wait for their download.
    faults: list[Message] = field(default_factory=list)
    downloads: list[str] = field(default_factory=list)
    #: Whether every backbone can be made, and every set is here or of a published size.
    can_be_timed: bool = True

    @classmethod
    def find(cls, plan: Study, data: Place | None, test: Place | None, *, download: bool) -> "Inputs":
        found = cls(download)
        if plan.pictures == "toy":
            found.training, found.bench = toy_data()
            if data is not None:
                found.remarks.append(message(f"This study makes its own points, and does not read {data}."))
            return found
        if data is None:
            raise InputError("This study needs training images. Give them with ", option("data"), ".")
        training, familiar = found._training_and_test(data, test or own_test_set(data))
        found.training = training.sample(plan.training_limit, 0)
        found.bench = Bench.of(familiar, plan.ood, plan.shifted, plan.limit, read=found._read)
        return found

    def check_backbones(self, recipes: Iterable[Recipe]) -> None:
        """Make each published backbone once, which fetches its weights."""
        distinct = {(r.encoder.name, r.encoder.pretrained, r.encoder.constraint): r for r in recipes}
        for recipe in distinct.values():
            if recipe.encoder.name not in BACKBONES:
                try:
                    with own_randomness():
                        prepare_classifier(recipe.changed({"data.limit": TRIED_IMAGES}), self.training, 0)
                except InputError as error:
                    self._note(wording(error))
                    self.can_be_timed = False

    def warn_of_familiar_ood(self) -> None:
        """A scale's usual set may be the very one that the study trains on."""
        test = self.bench.test
        for probe in self.bench.others:
            is_alike = not probe.labelled and probe.shift is None and probe.data.source == test.source
            if is_alike and probe.data.fingerprint() == test.fingerprint():
                warn(
                    f"{probe.name} is both the test set and an out-of-distribution set, so its AUROC is 0.5 "
                    "whatever the model. Name other sets with ",
                    option("ood"),
                    ".",
                )

    def _note(self, *fault: object) -> None:
        if message(*fault) not in self.faults:
            self.faults.append(message(*fault))

    def refuse_faults(self) -> None:
        if len(self.faults) > 1:
            heading = f"The study cannot start, for {len(self.faults)} reasons:"
            raise InputError(joined("\n- ", [heading, *self.faults]))
        if self.faults:
            raise InputError(self.faults[0])

    def _training_and_test(self, data: Place, test: Place | None) -> tuple[ImageSet, ImageSet]:
        """With no test set, a share is held out."""
        training = self._read(data, "train")
        if test is not None:
            self.remarks.append(message(f"Testing on {test}."))
            return training, self._read(test, "test")
        kept, held_out = split(training.targets(training.class_names()), HELD_OUT, seed=0)
        if not len(held_out):
            raise InputError(f"{data}: has too few images to hold some out. Give ", option("test"), ".")
        remark = f"Testing on {len(held_out)} images held out from {data}."
        self.remarks.append(message(remark, " Give ", option("test"), " to use others."))
        return training.select(kept), training.select(held_out)

    def _read(self, place: Place, part: str, *, labels: bool = True) -> ImageSet:
        try:
            images = read_images(place, part, labels=labels, download=self.download)
            if labels:
                images.class_names()  # refuses a set that has none
            return images
        except published.NotDownloadedError:
            self.downloads = list(dict.fromkeys([*self.downloads, StandIn.of(place, part).source]))
        except InputError as error:
            is_a_named_probe = part == "shifted" and published.known_name(str(place))
            other = (" Or name other sets with ", option("shifted" if labels else "ood"), ".")
            self._note(wording(error), *(other if is_a_named_probe else ()))
            self.can_be_timed &= published.known_name(str(place)) is not None
        return StandIn.of(place, part)
