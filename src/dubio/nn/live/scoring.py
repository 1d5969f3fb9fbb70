"""Score tables inside an inference loop."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.maps.tensors import overlaps
from dubio.maps.values import ROUNDING
from dubio.nn.heads.base import Prediction
from dubio.scores.catalog import Selection, of_any_map, select
from dubio.scores.tensors.compute import score_maps
from dubio.table.columns import EPISTEMIC_PREFIX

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
) -> pd.DataFrame:
    """A score table with a row for each image, as `dubio.score` gives for files, ready for a `Monitor`.

    The maps stay on their device. The entropy map is scored, and an `epistemic` map beside it.

    Args:
        prediction: Of a segmenter, a sampling wrapper, `add_density` or a head.
        cases: A name for each image; by default its position in the batch.
        scores: As for `dubio.score`, and so are `background`, `ignore` and `spacing`.
    """
    if not isinstance(prediction, Prediction) or not 4 <= prediction.probabilities.ndim <= 5:
        raise InputError(
            "score_batch takes a Prediction with 2-D or 3-D maps. Wrap a model that returns logits in "
            "PlainSoftmax. A classifier's `predictive` and `epistemic` are scores already."
        )
    probabilities, predictive, _, epistemic = prediction
    names = [str(case) for case in (range(len(probabilities)) if cases is None else cases)]
    if len(names) != len(probabilities) or isinstance(cases, str):
        raise InputError(f"cases must be a list of {len(probabilities)} names, one for each image.")
    masks, classes = getattr(prediction, "masks", []), probabilities.shape[1]
    chosen = select(scores, labels=True, soft=True, pairwise=len(masks) > 1)
    settings = {
        "measure": "entropy",
        "classes": classes,
        "samples": getattr(prediction, "samples", 1),
        "dimensions": max(2, sum(length > 1 for length in probabilities.shape[2:])),
        "background": "none" if background is None else background,
        "ignore": "none" if ignore is None else ignore,
    }
    rows: list[dict[str, Any]] = [{"case": name, "status": "invalid", "note": NOT_FINITE} for name in names]
    finite = (predictive if epistemic is None else predictive + epistemic).flatten(1).isfinite().all(1)
    valid = [index for index, ok in enumerate(finite.tolist()) if ok]

    def kept(values: Tensor) -> Tensor:
        return values if len(valid) == len(names) else values[finite]

    if valid:
        labels = kept(probabilities).max(1).indices
        score = partial(score_maps, labels=labels, background=background, ignore=ignore, spacing=spacing)
        sums = overlaps(kept(probabilities), labels, [kept(mask) for mask in masks], ignore)
        first = score(kept(predictive) / math.log(classes), scores=chosen, overlaps=sums)
        for index, scored in zip(valid, first, strict=True):
            rows[index] |= {"status": "ok", "note": "; ".join(scored.notes), **scored.values}
        if epistemic is not None and of_any_map(chosen):
            for index, scored in zip(
                valid, score(_bounded(kept(epistemic)), scores=of_any_map(chosen)), strict=True
            ):
                rows[index] |= {EPISTEMIC_PREFIX + name: value for name, value in scored.values.items()}
    return pd.DataFrame([row | settings for row in rows])


def _bounded(epistemic: Tensor) -> Tensor:
    low, high = torch.stack(epistemic.aminmax()).tolist()
    if low < -ROUNDING or high > 1 + ROUNDING:
        raise InputError(
            f"The epistemic map runs from {low:.4g} to {high:.4g}. Bring it into [0, 1] with a fitted "
            "dubio.nn.Calibration: prediction._replace(epistemic=calibration(prediction.epistemic))."
        )
    return epistemic
