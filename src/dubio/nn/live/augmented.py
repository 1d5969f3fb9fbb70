"""Test-time augmentation: each output is turned back before it joins the mean."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import torch
from torch import Tensor, nn

from dubio.errors import InputError
from dubio.nn.checks import check_choice
from dubio.nn.live.outputs import Output
from dubio.nn.live.sampler import Sampler, checked_model
from dubio.nn.recipes.sections import AUGMENTATIONS

Transform = Callable[[Tensor], Tensor]
#: A change of the images, and what undoes it on the logits.
Change = tuple[Transform, Transform]


class Augmented(Sampler):
    """Averages passes over every combination of some augmentations. Use ones that the model trained with.

    Args:
        model: As for `PlainSoftmax`, and so are `output` and `kind`.
        augmentations: Any of `flip` (each spatial axis: 4 passes in 2-D, 8 in 3-D), `mirror` (the last axis
            only), `rotate` (a quarter turn of the last two axes), `contrast` (×0.9 and ×1.1 about each
            channel's mean), and pairs of functions (change the images, change the logits back). All but
            `flip` double the passes. A classifier's logits need no changing back.
    """

    def __init__(
        self,
        model: nn.Module,
        *,
        augmentations: Sequence[str | Change] = ("flip",),
        output: Output = None,
        kind: str = "auto",
    ) -> None:
        super().__init__(output=output, kind=kind)
        self.model = checked_model(model)
        self.augmentations = (augmentations,) if isinstance(augmentations, str) else tuple(augmentations)
        for given in self.augmentations or ("",):  # an empty list is refused as an empty name is
            is_pair = isinstance(given, tuple | list) and len(given) == 2 and all(map(callable, given))
            if not is_pair:
                check_choice(AUGMENTATIONS, **{"An augmentation that is not a pair of functions": given})

    def _logits(self, images: Tensor) -> Iterator[Tensor]:
        factors = [factor for given in self.augmentations for factor in _alternatives(given, images.ndim - 2)]
        for changes in product(*factors):
            changed = images
            for change, _ in changes:
                changed = change(changed)
            logits = self._run(self.model, changed)
            if logits.ndim > 2:
                for _, undo in reversed(changes):
                    logits = undo(logits)
            yield logits


def _alternatives(augmentation: str | Change, dimensions: int) -> list[list[Change]]:
    """Lists of alternatives. A sample takes one from each list."""
    nothing = (_same, _same)
    if not isinstance(augmentation, str):
        return [[nothing, augmentation]]
    if dimensions < (2 if augmentation == "rotate" else 1):
        raise InputError(f"{augmentation} needs images (N, channels, *spatial) with more spatial axes.")
    if augmentation == "contrast":
        return [[(partial(_contrast, gain=gain), _same) for gain in (0.9, 1.1)]]
    if augmentation == "rotate":
        forth, back = (partial(torch.rot90, k=turns, dims=(-2, -1)) for turns in (1, -1))
        return [[nothing, (forth, back)]]
    flips = [partial(torch.flip, dims=(-axis,)) for axis in range(1, dimensions + 1)]
    return [[nothing, (flip, flip)] for flip in (flips if augmentation == "flip" else flips[:1])]


def _same(values: Tensor) -> Tensor:
    return values


def _contrast(images: Tensor, gain: float) -> Tensor:
    images = images if images.is_floating_point() else images.float()
    mean = images.mean(tuple(range(2, images.ndim)), keepdim=True)
    return mean + gain * (images - mean)
