"""Uncertainty maps in PyTorch, on the device that holds the outputs. Imported only when a tensor is given.

Input that is refused goes to the host, so that the code for arrays words the refusal.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dubio.maps import values as arrays
from dubio.maps.devices import has_float64, on_host
from dubio.maps.kernels import SETTLED_SUM
from dubio.maps.layout import Layout
from dubio.maps.measures import check_measure
from dubio.maps.overlap import Overlap
from dubio.maps.probe import ValueProbe, full_scale, scattered
from dubio.maps.reduce import Reducer, sum_slack


def best_device() -> torch.device:
    """An accelerator if there is one, and otherwise the CPU."""
    backends = {"cuda": torch.cuda, "mps": torch.backends.mps, "xpu": torch.xpu}
    return torch.device(next((name for name, backend in backends.items() if backend.is_available()), "cpu"))


def within_reach_of_float64(values: Tensor) -> Tensor:
    """On the CPU, if their own device has no float64."""
    return values if has_float64(values.device) else values.cpu()


def precise(values: Tensor) -> Tensor:
    """As float64, on their own device if it has that."""
    return within_reach_of_float64(values).double()


def numpy_type(values: Tensor) -> np.dtype:
    return on_host(values.new_empty(0)).dtype


def unit_map(values: Tensor) -> Tensor:
    """As `dubio.maps.values.unit_map`."""
    if values.is_complex() or not values.numel():
        arrays.unit_map(on_host(values))
    # Given a plain number, CUDA multiplies by its reciprocal, which can move a value across a threshold.
    scale = torch.full((), full_scale(numpy_type(values)), dtype=torch.float32, device=values.device)
    scaled = values.detach().float() / scale
    arrays.check_range(*torch.stack(scaled.aminmax()).tolist())
    return scaled.clamp_(0, 1).abs_().contiguous()


class TensorProbe(ValueProbe):
    """Brings only extremes and a few lines of values to the host."""

    def __init__(self, values: Tensor) -> None:
        super().__init__(tuple(values.shape), lambda region: on_host(values[region]))
        self._values = values

    @cached_property
    def _extremes(self) -> tuple[float, float]:
        low, high = torch.stack(self._values.float().aminmax()).tolist()
        return low, high

    def repeats(self, axis: int) -> bool:
        return bool((self._values == self._values.narrow(axis, 0, 1)).all())

    def _lines(self, axis: int) -> np.ndarray:
        values = self._values.movedim(axis, -1)
        if values.ndim == 1:
            return on_host(values[None])
        places = tuple(
            torch.tensor(index, device=values.device) for index in scattered(tuple(values.shape[:-1]))
        )
        # Few operations take the wider unsigned types, and indexing is not always among them.
        return on_host((values if values.is_signed() else values.long())[places]).astype(numpy_type(values))

    def _lines_with_values(self, axis: int) -> np.ndarray:
        lines = self._values.float().movedim(axis, -1).flatten(0, -2)
        filled = lines.any(1).nonzero()[:, 0]
        chosen = torch.tensor(scattered((len(filled),))[0], device=lines.device)
        return on_host(lines[filled[chosen]]).astype(numpy_type(self._values))

    def _sums(self, axis: int) -> Iterator[Tensor]:
        yield self._values.float().sum(axis)

    def _peaks(self, axis: int) -> Iterator[Tensor]:
        yield self._values.float().amax(axis)


def reduce(values: Tensor, layout: Layout, measure: str) -> Tensor:
    """The map of `values`, shaped (samples, channels, ...). Memory grows with one sample's size only."""
    if layout.kind == "uncertainty":
        return 1 - unit_map(values)[0, 0] if layout.inverted else unit_map(values)[0, 0]
    check_measure(measure, len(values))
    parts = values.split(1, 1) if layout.independent else [values]
    result = _measure(parts[0], layout, measure)
    for part in parts[1:]:
        result = result.maximum(_measure(part, layout, measure))
    return result


def _measure(values: Tensor, layout: Layout, measure: str) -> Tensor:
    logits, classes = layout.kind == "logits", max(values.shape[1], 2)
    mean, entropies = (
        torch.zeros((classes, *values.shape[2:]), device=values.device),
        torch.zeros((), device=values.device),
    )
    faulty = torch.zeros((), dtype=torch.bool, device=values.device)
    for stored in values:
        sample = stored.float() / layout.scale
        if layout.unnormalised:
            faulty |= sample.min() < 0
            sample = sample / sample.sum(0).clamp(min=torch.finfo(sample.dtype).tiny)
        probabilities, fault = _probabilities(sample, logits)
        mean += probabilities
        faulty |= fault
        if measure in ("expected_entropy", "mutual_information"):
            entropies = entropies + _entropy(probabilities) / len(values)
    if faulty:
        reducer = Reducer(samples=len(values), channels=values.shape[1], logits=logits, overlap=False)
        reducer.reduce(layout.as_float(on_host(values)))
    mean /= len(values)
    if measure == "msp":
        result = 1 - mean.amax(0)
    elif measure == "margin":
        result = 1 + mean.topk(2, 0).values.diff(dim=0)[0]
    else:
        result = entropies if measure == "expected_entropy" else _entropy(mean) - entropies
    return result.clamp(0, 1).abs()


def _entropy(probabilities: Tensor) -> Tensor:
    return torch.special.entr(probabilities).sum(0) / math.log(len(probabilities))


def _probabilities(sample: Tensor, logits: bool) -> tuple[Tensor, Tensor]:
    """Of at least two classes, and whether the sample is unfit to give them."""
    fault = ~sample.isfinite().all()
    if logits:
        return torch.cat([-sample, sample]).sigmoid() if len(sample) == 1 else sample.softmax(0), fault
    fault |= (sample.min() < -arrays.ROUNDING) | (sample.max() > 1 + arrays.ROUNDING)
    sample = sample.clamp(0, 1)
    if len(sample) == 1:
        return torch.cat([1 - sample, sample]), fault
    total = sample.sum(0)
    blank, off = total == 0, (total - 1).abs()
    fault |= ((off > sum_slack(len(sample))) & ~blank).any()
    sample[0] += blank  # where every class is 0, the first is certain
    return sample / torch.where(blank | (off <= SETTLED_SUM), 1, total), fault


def sums_by_class(numbers: Tensor, classes: int, weights: Tensor | None = None) -> Tensor:
    """(N, classes), from (N, pixels): how many pixels each class has, or their weight. −1 is left out."""
    numbers, count = within_reach_of_float64(numbers), len(numbers) * (classes + 1)
    offsets = torch.arange(len(numbers), device=numbers.device)[:, None] * (classes + 1) + 1
    bins = (numbers + offsets).flatten()
    if weights is None:
        sums = torch.bincount(bins, minlength=count)
    else:  # with weights, bincount has no deterministic form on CUDA
        sums = bins.new_zeros(count, dtype=torch.float64).scatter_add_(0, bins, precise(weights).flatten())
    return sums.view(len(numbers), -1)[:, 1:]


def overlaps(
    probabilities: Tensor, labels: Tensor, masks: Sequence[Tensor], ignore: int | None
) -> list[Overlap]:
    """For a batch (N, C, *spatial) with its labels, and the labels of each of its first samples."""
    probabilities, labels, *masks = map(within_reach_of_float64, (probabilities, labels, *masks))
    probabilities, labels, classes = probabilities.flatten(2), labels.flatten(1), probabilities.shape[1]
    left_out = labels == (-1 if ignore is None else ignore)
    numbers = labels.masked_fill(left_out, -1)
    mass = probabilities.masked_fill(left_out[:, None], 0).sum(2, dtype=torch.float64)
    hit = sums_by_class(numbers, classes, probabilities.gather(1, labels[:, None]))
    sums = on_host(torch.stack([mass, hit, sums_by_class(numbers, classes).to(mass)], 1))
    votes = [mask.flatten(1).long().masked_fill(left_out, -1) for mask in masks]
    agreement = labels.new_zeros((len(labels), len(votes), len(votes), classes))
    for a, first in enumerate(votes):
        for b in range(a, len(votes)):
            agreement[:, a, b] = sums_by_class(first.masked_fill(first != votes[b], -1), classes)
    return [
        Overlap(np.arange(classes), own[0], own[1], own[2], shared)
        for own, shared in zip(sums, on_host(agreement), strict=True)
    ]
