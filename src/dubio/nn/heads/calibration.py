"""Turns an unbounded score into a map in [0, 1] without changing its order."""

import math
from typing import Any

import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.nn.heads.base import FullPrecision
from dubio.nn.precision import placed_like

KNOTS = 64
#: The share of familiar values that lie above 0.5 in the map.
RARE = 0.01
MINIMUM = 10


class Calibration(FullPrecision):
    """A strictly increasing function from any score onto (0, 1), fitted to the scores of familiar data.

    With t = −log(the share of familiar scores that are higher), the result is t / (t + log 100): about 0.13
    for the median, 0.5 for one score in a hundred and 0.6 for one in a thousand. Beyond the fitted range t
    grows with the logarithm of the excess, so that shifted data keep their order where a distribution
    function would give 1 for all. It is saved with its `state_dict`.
    """

    scores: Tensor
    surprises: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scores", torch.full((KNOTS,), math.nan))
        self.register_buffer("surprises", torch.full((KNOTS,), math.nan))
        self.fitted = False

    @torch.no_grad()
    def fit(self, scores: Tensor) -> "Calibration":
        """Fit to familiar scores of any shape, where higher is more suspicious."""
        ordered = scores.detach().flatten().float().sort().values.cpu()
        if len(ordered) < MINIMUM or not ordered.isfinite().all():
            raise InputError(f"A calibration needs at least {MINIMUM} scores, all of them finite.")
        # Even steps in log-odds resolve both tails. The last few scores are too noisy to be knots.
        reach = math.log(max(len(ordered) / 10, 4))
        shares = torch.linspace(-reach, reach, KNOTS, dtype=torch.float64).sigmoid()
        knots = ordered[(shares * (len(ordered) - 1)).round().long()]
        # Flat regions give tied scores, which are moved apart by a step that float32 can hold.
        least = max(1e-6 * knots.abs().max().item(), 1e-12)
        steps = least * torch.arange(KNOTS)
        self.scores.copy_((knots - steps).cummax(0).values + steps)
        self.surprises.copy_(placed_like(-(-shares).log1p(), self.surprises))
        self.fitted = True
        return self

    def forward(self, scores: Tensor) -> Tensor:
        if not self.fitted:
            raise InputError("This calibration is empty. Call fit with the scores of familiar data first.")
        knots, surprises = self.scores.float(), self.surprises.float()
        scores = scores.float().contiguous()
        inside = scores.clamp(knots[0], knots[-1])
        right = torch.bucketize(inside, knots).clamp(1, KNOTS - 1)
        along = (inside - knots[right - 1]) / (knots[right] - knots[right - 1])
        surprise = torch.lerp(surprises[right - 1], surprises[right], along)
        # The tails start with the mean slope of the upper half.
        slope = (surprises[-1] - surprises[KNOTS // 2]) / (knots[-1] - knots[KNOTS // 2])
        excess = (scores - inside) * slope
        surprise = (surprise + excess.clamp(min=0).log1p()) / (1 - excess.clamp(max=0))
        return 1 / (1 - math.log(RARE) / surprise)

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self.fitted = bool(self.scores.isfinite().all())
