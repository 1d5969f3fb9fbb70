"""A small ensemble of pixel classifiers on filter responses, of the kind that ilastik trains."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from dubio.demo.micrographs import Micrograph

MEMBERS = 5
PIXELS_A_MEMBER = 4000


def train(examples: Sequence[Micrograph], random: np.random.Generator) -> list[Pipeline]:
    """Fit each member from its own start, on its own sample of the pixels."""
    features = np.concatenate([_features(example.image) for example in examples])
    classes = np.concatenate([example.truth.ravel() for example in examples])
    members = []
    for _ in range(MEMBERS):
        chosen = random.choice(len(classes), PIXELS_A_MEMBER, replace=False)
        network = MLPClassifier(
            (12,), solver="lbfgs", alpha=1.0, max_iter=60, random_state=random.integers(2**31)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # stopped early on purpose
            members.append(make_pipeline(StandardScaler(), network).fit(features[chosen], classes[chosen]))
    return members


def predict(members: Sequence[Pipeline], image: np.ndarray) -> np.ndarray:
    """The members' mean probabilities of each class, as (class, row, column)."""
    features = _features(image)
    mean = np.mean([member.predict_proba(features) for member in members], axis=0)
    return np.ascontiguousarray(mean.T.reshape(-1, *image.shape), dtype=np.float32)


def _features(image: np.ndarray) -> np.ndarray:
    """One row a pixel: brightness and edge strength at several scales."""
    values = image.astype(np.float32) / 255
    smooth = [ndimage.gaussian_filter(values, scale) for scale in (0.7, 1.5, 3)]
    edges = [np.hypot(*np.gradient(layer)) for layer in smooth]
    return np.stack([values, *smooth, *edges], axis=-1).reshape(image.size, -1)
