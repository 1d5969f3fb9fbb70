"""Score tables inside an inference loop."""

import math
from collections.abc import Sequence
from functools import partial

import pandas as pd
import torch
from torch import Tensor

from dubio.cases.regions import SIGMOIDS_NOTE
from dubio.errors import InputError
from dubio.evidence import shape
from dubio.evidence.features import shortened
from dubio.evidence.map import with_epistemic
from dubio.evidence.rows import circumstances, in_millimetres, invalid_row, scored_row
from dubio.maps.devices import on_host
from dubio.maps.overlap import Overlap
from dubio.maps.tensors import overlaps, sums_by_class
from dubio.maps.values import ROUNDING
from dubio.nn.heads.base import Prediction
from dubio.nn.live.sampler import SigmoidPrediction
from dubio.nn.live.sigmoids import channel_overlaps, painted
from dubio.scores.catalog import of_any_map
from dubio.scores.compute import Scored
from dubio.scores.grid import grid_of
from dubio.scores.tensors.compute import score_maps
from dubio.table.assembly import from_rows
from dubio.table.evidence import KINDS, parse_kinds
from dubio.table.selection import Selection, each_choice, kinds_named, select

NOT_FINITE = "The prediction holds NaN or infinity. Check the image and the model."


@torch.no_grad()
def score_batch(
    prediction: Prediction,
    *,
    cases: Sequence[str] | None = None,
    scores: Selection = None,
    background: int | None = 0,
    ignore: int | None = None,
    spacing: Sequence[float] | None = None,
    evidence: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """A score table with a row for each image, as `dubio.score` gives for files, ready for a `Monitor`.

    The entropy map is scored, and an `epistemic` map beside it. They stay on their device. The predicted mask
    goes to the host, where its shape is measured.

    Only these rows score a sampler's mutual information; a file of samples does not. So a monitor that is
    fitted on them holds a second one without the epistemic scores, for tables that lack them.

    Args:
        prediction: Of a segmenter, a sampling wrapper, `add_density` or a head.
        cases: A name for each image; by default its position in the batch.
        scores: As for `dubio.score`, and so are `background`, `ignore` and `spacing`.
        evidence: "map" leaves out the shape, so that only sums go to the host.
    """
    if not isinstance(prediction, Prediction) or not 4 <= prediction.probabilities.ndim <= 5:
        raise InputError(
            "score_batch takes a Prediction with 2-D or 3-D maps. Wrap a model that returns logits in "
            "PlainSoftmax. A classifier's `predictive` and `epistemic` are scores already."
        )
    probabilities = prediction.probabilities
    names = [str(case) for case in (range(len(probabilities)) if cases is None else cases)]
    if len(names) != len(probabilities) or isinstance(cases, str):
        raise InputError(f"cases must be a list of {len(probabilities)} names, one for each image.")
    scores = None if scores is None else list(each_choice(scores))  # it is read twice
    has_shape = _is_shape_wanted(evidence, scores)
    has_sigmoids = isinstance(prediction, SigmoidPrediction)
    labels = painted(probabilities) if has_sigmoids else probabilities.max(1).indices
    grid = grid_of(probabilities.shape[2:], spacing)
    measured = _measure(prediction, labels, scores, background, ignore, spacing)
    stored = circumstances(grid.shape, grid.steps, str(probabilities.dtype).removeprefix("torch."), "argmax")
    stored |= in_millimetres(grid.steps, 1.0)
    is_soft = ((probabilities > 0) & (probabilities < 1)).flatten(1).any(1).tolist()
    rows = [invalid_row(name, NOT_FINITE) for name in names]
    classes = probabilities.shape[1] + has_sigmoids
    notes = [SIGMOIDS_NOTE] if has_sigmoids else []
    label_type = torch.uint8 if classes <= 256 else torch.int32
    for index, (scored, overlap) in measured.items():
        features: dict[str, float] | None = {}
        if has_shape:
            mask = on_host(labels[index].to(label_type)).reshape(grid.shape)
            entropy = prediction.predictive[index] / _most_entropy(prediction)
            summed = on_host(sums_by_class(labels[index].reshape(1, -1), classes, entropy))[0]
            features = shape.measure_mask(
                mask, summed, overlap, grid.steps, background=background, ignore=ignore
            )
        row = scored_row(
            names[index],
            [scored],
            notes=[*notes, shape.too_many_note()] if features is None else notes,
            hard=not is_soft[index],
            measure="entropy",
            classes=classes,
            samples=getattr(prediction, "samples", 1),
            shape=probabilities.shape[2:],
            background=background,
            ignore=ignore,
        )
        rows[index] = row | stored | shortened(features or {})
    return from_rows(rows) if rows else pd.DataFrame()


def _most_entropy(prediction: Prediction) -> float:
    return math.log(2 if isinstance(prediction, SigmoidPrediction) else prediction.probabilities.shape[1])


def _is_shape_wanted(evidence: str | Sequence[str] | None, scores: Selection) -> bool:
    if evidence is None:
        return "shape" in kinds_named(scores)
    kinds = parse_kinds(evidence)
    if kinds not in (("map",), ("map", "shape"), KINDS):
        raise InputError(
            f'evidence={evidence!r}: score_batch takes "map" or "map,shape". For images, or for the shape '
            "alone, save the predictions and use dubio.score."
        )
    return "shape" in kinds


def _measure(
    prediction: Prediction,
    labels: Tensor,
    scores: Selection,
    background: int | None,
    ignore: int | None,
    spacing: Sequence[float] | None,
) -> dict[int, tuple[Scored, Overlap]]:
    """The scores and the classes' sums of each image whose maps are finite, by its place in the batch."""
    probabilities, predictive, _, epistemic = prediction
    masks = getattr(prediction, "masks", [])
    chosen = select(scores, labels=True, soft=True, pairwise=len(masks) > 1)
    finite = (predictive if epistemic is None else predictive + epistemic).flatten(1).isfinite().all(1)
    valid = [index for index, is_finite in enumerate(finite.tolist()) if is_finite]
    if not valid:
        return {}

    def kept(values: Tensor) -> Tensor:
        return values if len(valid) == len(values) else values[finite]

    labels = kept(labels)
    score = partial(score_maps, labels=labels, background=background, ignore=ignore, spacing=spacing)
    masks = [kept(mask) for mask in masks]
    if isinstance(prediction, SigmoidPrediction):
        sums = channel_overlaps(kept(probabilities), masks)
    else:
        sums = overlaps(kept(probabilities), labels, masks, ignore)
    scored = score(kept(predictive) / _most_entropy(prediction), scores=chosen, overlaps=sums)
    if epistemic is not None and of_any_map(chosen):
        second = score(bounded(kept(epistemic)), scores=of_any_map(chosen))
        scored = list(map(with_epistemic, scored, second))
    return dict(zip(valid, zip(scored, sums, strict=True), strict=True))


def bounded(epistemic: Tensor) -> Tensor:
    """The map itself, if it lies in [0, 1]."""
    low, high = torch.stack(epistemic.aminmax()).tolist()
    if low < -ROUNDING or high > 1 + ROUNDING:
        raise InputError(
            f"The epistemic map runs from {low:.4g} to {high:.4g}. Bring it into [0, 1] with a fitted "
            "dubio.nn.Calibration: prediction._replace(epistemic=calibration(prediction.epistemic))."
        )
    return epistemic
