"""The baseline: a linear classifier."""

from torch import Tensor, nn

from dubio.nn.heads.base import Head, Prediction, entropy


class Softmax(Head):
    """A linear classifier trained by cross-entropy. It gives predictive uncertainty only."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes)
        self.classifier = nn.Linear(features, classes)

    def _predict(self, rows: Tensor) -> Prediction:
        probabilities = self.classifier(rows).softmax(1)
        return Prediction(probabilities, entropy(probabilities))

    def _loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.classifier(rows), labels)
