"""An array that is too large to hold is read alike wherever its telling part lies."""

import numpy as np
import pytest
from scipy.special import expit

from tests.cases.made import both, entropy, logits, one, probabilities, save
from tests.cases.test_large import shrink
from tests.refusals import refused

PLACES = pytest.mark.parametrize("place", [(0, 0), (26, 26), (52, 0), (52, 52)])
P = probabilities(3, 8, 8)
SHARE = 8**2 / 60**2


@pytest.fixture(autouse=True)
def nothing_is_held(monkeypatch):
    shrink(monkeypatch, block=6000)


def slide(folder, tissue, place, glass):
    """`glass` has a value for each channel."""
    values = np.empty((len(tissue), 60, 60), tissue.dtype)
    values[...] = np.reshape(glass, (-1, 1, 1))
    values[:, place[0] : place[0] + 8, place[1] : place[1] + 8] = tissue
    return save(folder / "a.h5", values, chunks=(len(tissue), 10, 10))


@PLACES
@pytest.mark.parametrize("options", [{}, {"axes": "CYX"}, {"kind": "probabilities"}])
@pytest.mark.parametrize("scale", [1, 100])
def test_classes_on_blank_glass(tmp_path, place, options, scale):
    row = one(slide(tmp_path, scale * P, place, 0), **options)
    assert (row["classes"], row["avg"]) == (3, pytest.approx(entropy(P).mean() * SHARE))


@PLACES
def test_sigmoids_that_sum_to_1_nearly_everywhere(tmp_path, place):
    sigmoids = expit(logits(2, 8, 8))
    row = one(slide(tmp_path, sigmoids, place, [1, 0]), kind="probabilities", axes="CYX")
    assert (row["classes"], row["avg"]) == (
        3,
        pytest.approx(entropy(both(sigmoids)).max(axis=0).mean() * SHARE),
    )


@PLACES
def test_a_softmax_with_one_bad_tile_does_not_become_sigmoids(tmp_path, place):
    with refused("--kind scores"):
        one(slide(tmp_path, P / 2, place, [0.6, 0.3, 0.1]), kind="probabilities", axes="CYX")


@PLACES
def test_advice_goes_by_all_values(tmp_path, place):
    source = slide(tmp_path, np.full((1, 8, 8), -9999, "f4"), place, 0.25)
    with refused(r"-9999 to 0\.25.* pass --nodata -9999\.$"):
        one(source)
    assert one(source, nodata=-9999)["avg"] == pytest.approx(entropy(np.array([0.25, 0.75])))


@PLACES
def test_probabilities_are_not_taken_for_logits(tmp_path, place):
    with refused("probabilities already"):
        one(slide(tmp_path, P, place, 0), kind="logits", axes="CYX")
