"""The Natural Posterior Network: a flow's density decides how much evidence a prediction carries.

With the budget B, α = prior_evidence / C + B · p(z) · softmax(linear(z)).
The loss is ψ(α₀) − ψ(α_y) − λ · entropy.

It departs from the single-pass paper in four ways. `epistemic` is −log p(z) and not the evidence α₀, whose
clamp makes ties. `aleatoric` is the expected entropy and not the predictive one, so it leaves out the lack of
evidence. The loss subtracts the expected log-likelihood where the text adds it, since it is minimised. And
the classifier starts at the class means.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from dubio.nn.checks import check_at_least, check_choice, check_positive
from dubio.nn.heads.base import Head, Prediction, TrainableDensity, entropy
from dubio.nn.heads.flows import ClassMixture, ResampledNormal, radial_flow, spline_flow
from dubio.nn.modes import is_traced
from dubio.nn.precision import full_precision

#: The logarithm of the certainty budget, from the latent dimension.
BUDGETS: dict[str, Callable[[int], float]] = {
    "normal": lambda size: size / 2 * math.log(4 * math.pi),
    "constant": lambda size: 0.0,
    "exp-half": lambda size: size / 2,
    "exp": lambda size: float(size),
    "log-exp": lambda size: size / 2 * math.log(size),
}
LOG_EVIDENCE_LIMIT = 30.0
#: With this many examples a class, a mixture's variance starts halfway between theirs and that of all rows.
FEW_EXAMPLES = 10
#: The largest product of a row and a class's weights that a classifier above a frozen backbone starts with.
START_LOGIT = 16.0
#: It is less with fewer examples a class than these.
MANY_EXAMPLES = 100


def digamma_series(values: Tensor) -> Tensor:
    """ψ of positive values, to float32's rounding, in operations that ONNX has.

    Five steps of ψ(x) = ψ(x + 1) − 1/x lead to where the asymptotic series is within 2e-8.
    """
    steps, shifted = sum(1 / (values + step) for step in range(5)), values + 5
    inverse = 1 / shifted
    squared = inverse * inverse
    return shifted.log() - inverse / 2 - squared * (1 / 12 - squared * (1 / 120 - squared / 252)) - steps


def _gamma_entropy(shape: Tensor) -> Tensor:
    """The exact form cancels to noise for a large shape, which is where its series is exact to rounding."""
    small, large = shape.clamp_max(10), shape.clamp_min(10)
    exact = small + small.lgamma() + (1 - small) * small.digamma()
    inverse = 1 / large
    tail = inverse * (1 / 3 + inverse * (1 / 12 + inverse * (1 / 90 - inverse * (1 / 120 + inverse / 210))))
    return torch.where(shape < 10, exact, (2 * math.pi * math.e * large).log() / 2 - tail)


def dirichlet_entropy(concentration: Tensor) -> Tensor:
    """Of each row, as a sum of Gamma entropies, which holds when large and small concentrations mix."""
    total, classes = concentration.sum(1), concentration.shape[1]
    return _gamma_entropy(concentration).sum(1) - _gamma_entropy(total) - (classes - 1) * total.digamma()


class NatPN(Head):
    """A Dirichlet posterior: a uniform prior, updated by a linear classifier in proportion to the density.

    `aleatoric` is the posterior's expected entropy. `epistemic` is −log p(z), which is never clamped.

    Args:
        flow: nsf (neural spline flow with a resampled base) or radial.
        flow_layers: By default 16 for nsf and 8 for radial.
        flow_width: Of the splines' networks. The base's acceptance network is twice as wide.
        flow_base: usual (the flow's own), or mixture: a Gaussian for each class, which suits few examples.
        budget: How density scales to evidence: normal, constant, exp-half, exp or log-exp.
        entropy_weight: λ, the reward in the loss for a wide posterior.
        prior_evidence: The prior's pseudo-observations in all; by default one for each class.
    """

    def __init__(
        self,
        features: int,
        classes: int,
        *,
        flow: str = "nsf",
        flow_layers: int | None = None,
        flow_width: int = 128,
        flow_base: str | None = None,
        budget: str = "normal",
        entropy_weight: float = 1e-5,
        prior_evidence: float | None = None,
    ) -> None:
        super().__init__(features, classes)
        check_choice(("nsf", "radial"), flow=flow)
        check_choice(("usual", "mixture"), flow_base=flow_base or "usual")
        check_choice(BUDGETS, budget=budget)
        layers = (16 if flow == "nsf" else 8) if flow_layers is None else flow_layers
        self.prior_evidence = classes if prior_evidence is None else prior_evidence
        check_at_least(1, flow_layers=layers, flow_width=flow_width)
        check_at_least(0, entropy_weight=entropy_weight)
        check_positive(prior_evidence=self.prior_evidence)
        self.log_budget, self.entropy_weight = BUDGETS[budget](features), entropy_weight
        self.classifier = nn.Linear(features, classes)
        base = ClassMixture(features, classes) if flow_base == "mixture" else None
        if flow == "nsf":
            self.flow = spline_flow(features, layers, flow_width, base)
        else:
            self.flow = radial_flow(features, layers, base)

    def density_loss(self, features: Tensor) -> Tensor:
        """−mean log p(z): the loss for warming up and fine-tuning `flow`. The encoder gets no gradient.

        Warm up on features from the encoder in training mode: where the flow gives no density, `loss` has no
        gradient.
        """
        rows = self._rows(features.detach())
        with full_precision(rows):
            return -self.flow(rows).mean()

    def _posterior(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The Dirichlet's concentrations, and log p(z)."""
        log_density = self.flow(rows)
        raw = log_density + self.log_budget
        # The clamp passes gradients unchanged. Adding the zero last keeps the limit exact for a huge `raw`.
        log_evidence = raw.detach().clamp(-LOG_EVIDENCE_LIMIT, LOG_EVIDENCE_LIMIT)
        log_evidence = log_evidence + (raw - raw.detach()).nan_to_num(0.0)
        update = (log_evidence[:, None] + self.classifier(rows).log_softmax(1)).exp()
        return self.prior_evidence / self.classes + update, log_density

    def _predict(self, rows: Tensor) -> Prediction:
        concentration, log_density = self._posterior(rows)
        total = concentration.sum(1, keepdim=True)
        probabilities = concentration / total
        digamma = digamma_series if is_traced() else torch.digamma
        expected = (probabilities * (digamma(total + 1) - digamma(concentration + 1))).sum(1)
        return Prediction(probabilities, entropy(probabilities), expected, -log_density)

    def _loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        concentration, _ = self._posterior(rows)
        return self._posterior_loss(concentration, labels)

    def _posterior_loss(self, concentration: Tensor, labels: Tensor) -> Tensor:
        misfit = concentration.sum(1).digamma() - concentration.gather(1, labels[:, None])[:, 0].digamma()
        return (misfit - self.entropy_weight * dirichlet_entropy(concentration)).mean()

    def _trainable_density(self) -> TrainableDensity:
        prior = torch.full((1, self.classes), self.prior_evidence / self.classes)
        prior_loss = self._posterior_loss(prior, torch.zeros(1, dtype=torch.long))
        return TrainableDensity(self.flow, self.density_loss, float(prior_loss))

    def _initialize(self, rows: Tensor, labels: Tensor, examples: int) -> None:
        """Start as a nearest-mean classifier, since at the encoder's low rate a random one learns slowly."""
        members = nn.functional.one_hot(labels, self.classes).to(rows)
        centre, counts = rows.mean(0), members.sum(0)
        means = members.T @ (rows - centre) / counts.clamp_min(1)[:, None]
        variance = (rows - centre - means[labels]).square().mean()
        if isinstance(self.flow.base, ClassMixture):
            self.flow.base.start_at(centre + means, variance)
        weight = means / variance.clamp_min(1)
        self.classifier.weight.copy_(weight)
        self.classifier.bias.copy_(counts.log1p() - (weight * (centre + means / 2)).sum(1))

    def _start_ahead(self, rows: Tensor, labels: Tensor) -> None:
        """Start as confident at any latent size, and with more doubt the fewer the rows.

        The features were fitted to these very rows, so few of them are tidier than new images will be.
        """
        per_class = len(rows) / self.classes
        logit = START_LOGIT * min(math.sqrt(per_class / MANY_EXAMPLES), 1)
        sharpening = logit / rows.square().sum(1).mean().clamp_min(1e-6)
        log_counts = labels.bincount(minlength=self.classes).to(rows).log1p()
        self.classifier.weight.mul_(sharpening)
        self.classifier.bias.sub_(log_counts).mul_(sharpening).add_(log_counts)
        if isinstance(base := self.flow.base, ClassMixture):
            within, total = (rows - base.means[labels]).square().mean(), rows.var(0, correction=0).mean()
            doubt = FEW_EXAMPLES / (FEW_EXAMPLES + per_class)
            base.start_at(base.means, within + doubt * (total - within))

    def _finalize(self, rows: Tensor, labels: Tensor) -> None:
        if isinstance(self.flow.base, ResampledNormal):
            self.flow.base.estimate_rate()
