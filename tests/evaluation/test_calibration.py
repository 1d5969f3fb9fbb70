import numpy as np
import pytest

from dubio.evaluation.calibration import predictive_metrics


def test_worked_by_hand():
    probabilities = np.array([[1, 0], [0.75, 0.25], [0.25, 0.75], [0.1, 0.9]], np.float32)
    found = predictive_metrics(probabilities, np.array([0, 1, 1, 1]))
    assert found == pytest.approx(
        {
            "accuracy": 0.75,
            "brier": (0 + 1.125 + 0.125 + 0.02) / 4,
            "brier_paper": 100 * 2**0.5 * (0 + 0.75 + 0.25 + 0.1) / 4,
            "calibration_error": (0 + 2 * 0.25 + 0.1) / 4,  # the two at 0.75 share a bin, and one is right
        }
    )
