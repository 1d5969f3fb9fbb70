"""How well a classifier predicts, and how well its uncertainty finds other data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch

from dubio.evaluation.calibration import predictive_metrics
from dubio.evaluation.metrics import auroc
from dubio.nn.data.labelled import channel_statistics
from dubio.nn.data.places import read_images
from dubio.nn.data.sets import ImageSet, Shape
from dubio.nn.data.shifts import SHIFTS, Shift
from dubio.nn.heads.base import UNCERTAINTIES, Prediction, concatenated, moved
from dubio.nn.models.classifier import Classifier
from dubio.nn.predicting.table import check_scale, classify
from dubio.nn.training.baseline import Baseline
from dubio.nn.training.features import features_of
from dubio.sources.options import Place

#: Images of each set whose values are compared with the training set's.
SCALE_SAMPLE = 256
#: Fewer for a frozen backbone, where decoding these may be all the reading that a run does.
FROZEN_SAMPLE = 32


@dataclass(frozen=True)
class Probe:
    """Images to test on. If they are `labelled` they share the training classes, and accuracy counts too."""

    name: str
    data: ImageSet
    labelled: bool
    shift: Shift | None = None


@dataclass(frozen=True)
class Bench:
    """Familiar test images, and the sets to tell from them."""

    test: ImageSet
    others: list[Probe] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        test: ImageSet,
        ood: Sequence[Place],
        shifted: Sequence[Place],
        limit: int | None = None,
        read: Callable[..., ImageSet] = read_images,
    ) -> Self:
        """Each place is a set, a shift's name (for the test images under it), or SHIFT:SET."""
        test = test.sample(limit, 0)
        probes: list[Probe] = []
        places = [(place, False) for place in ood] + [(place, True) for place in shifted]
        for place, labelled in places:
            shift, _, path = str(place).partition(":")
            if shift not in SHIFTS:
                shift, path = "", str(place)
            data = read(path, "shifted", labels=labelled).sample(limit, 0) if path else test
            stem = Path(path).name.removesuffix(".npz")
            name = f"{shift}:{stem}" if shift and stem else shift or stem
            if name in {"", "test", "validation", *(probe.name for probe in probes)}:
                name = f"{place} ({len(probes) + 1})"
            probes.append(Probe(name, data, labelled, SHIFTS.get(shift)))
        return cls(test, probes)

    def in_memory(self, shape: Shape) -> Self:
        """With the images resized once, for measuring many models."""
        others = [replace(probe, data=probe.data.in_memory(shape)) for probe in self.others]
        return type(self)(self.test.in_memory(shape), others)

    def check(self, model: Classifier) -> None:
        """Refuse now what `measure` would refuse after the training."""
        for probe in (Probe("test", self.test, True), *self.others):
            _predict(model, probe.data.select(np.arange(1)), probe.shift)
            images = probe.data.sample(FROZEN_SAMPLE if model._frozen else SCALE_SAMPLE, 0)
            check_scale(model, channel_statistics(images, model.shape)[2], images.source)
            if probe.labelled:
                probe.data.targets(model.classes)

    def measure(self, model: Classifier | Baseline) -> dict[str, dict[str, float]]:
        """The metrics of each set. An AUROC tells that set from the test images."""
        familiar = _predict(model, self.test)
        results = {"test": _labelled_metrics(model, self.test, familiar)}
        for probe in self.others:
            other = _predict(model, probe.data, probe.shift)
            figures = results.setdefault(probe.name, {})
            if probe.labelled:
                figures |= _labelled_metrics(model, probe.data, other)
            is_other = np.repeat([False, True], [len(self.test), len(probe.data)])
            for kind, inside, outside in zip(UNCERTAINTIES, familiar[1:], other[1:], strict=True):
                if inside is not None and outside is not None:
                    figures[f"auroc_{kind}"] = auroc(torch.cat([inside, outside]).numpy(), is_other)
        return results


def validation_metrics(model: Classifier | Baseline, validation: ImageSet) -> dict[str, float]:
    return _labelled_metrics(model, validation, _predict(model, validation))


@torch.no_grad()
def _predict(model: Classifier | Baseline, images: ImageSet, shift: Shift | None = None) -> Prediction:
    if isinstance(model, Baseline):
        return model.predict(images, shift)
    if model._frozen:
        features = features_of(model).of(images, shift).to(model.head.prepared.device)
        return moved(model.eval().head(model.encoder.latent_map(features)), "cpu")
    return concatenated(batch.prediction for batch in classify(model, images, shift))


def _labelled_metrics(
    model: Classifier | Baseline, images: ImageSet, prediction: Prediction
) -> dict[str, float]:
    return predictive_metrics(prediction.probabilities.numpy(), images.targets(model.classes))
