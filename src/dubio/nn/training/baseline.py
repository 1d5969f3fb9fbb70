"""What a model above a frozen backbone has to beat: logistic regression on the same features."""

import warnings
from typing import Any

import torch

from dubio.nn.data.sets import ImageSet
from dubio.nn.data.shifts import Shift
from dubio.nn.heads.base import Prediction, entropy
from dubio.nn.models.classifier import Classifier
from dubio.nn.training.features import LabelledFeatures

ITERATIONS = 1000


class Baseline:
    """scikit-learn's default unless another `regression` is given, fitted to the model's training set."""

    def __init__(self, model: Classifier, training: LabelledFeatures, regression: Any = None) -> None:
        from sklearn.linear_model import LogisticRegression

        self.classes, self._features = model.classes, training.features
        rows, targets = training.batch(torch.arange(len(training)), augment=False)
        self._seen = targets.unique()
        self._regression = LogisticRegression(max_iter=ITERATIONS) if regression is None else regression
        if len(self._seen) > 1:
            with warnings.catch_warnings(action="ignore"):  # of slow convergence, or of many small classes
                self._regression.fit(rows.numpy(), targets.numpy())

    def predict(self, images: ImageSet, shift: Shift | None = None) -> Prediction:
        rows = self._features.of(images, shift).numpy()
        probabilities = torch.zeros(len(rows), len(self.classes))
        known = self._regression.predict_proba(rows) if len(self._seen) > 1 else 1
        probabilities[:, self._seen] = torch.as_tensor(known).float()
        return Prediction(probabilities, entropy(probabilities))
