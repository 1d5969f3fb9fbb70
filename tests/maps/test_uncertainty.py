"""How `dubio.uncertainty` reads an array. The measures themselves are tested with the Reducer."""

import math

import numpy as np
import pytest
from scipy.special import entr, softmax

import dubio
from dubio.maps import blocks
from dubio.maps.halves import widened

LOGITS = np.random.default_rng(0).normal(size=(4, 3, 5, 6, 7)).astype(np.float32) * 2
P = softmax(LOGITS, axis=1)


def entropy(p, axis=0):
    return entr(p.astype(np.float64)).sum(axis) / np.log(p.shape[axis])


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_hand_worked_values(kind):
    assert dubio.uncertainty(np.array([1, 0], kind)) == 0
    assert dubio.uncertainty(np.array([0.5, 0.5, 0], kind)) == pytest.approx(math.log(2) / math.log(3))


@pytest.mark.parametrize(
    ("outputs", "options", "wanted"),
    [
        (P[0], {}, entropy(P[0])),
        (P, {}, entropy(P.mean(0))),
        (P[:1, :, 0], {}, entropy(P[0, :, 0])),
        (P[0, :, :1], {}, entropy(P[0, :, :1])),
        (P[0, :, 0].T, {}, entropy(P[0, :, 0]).T),
        (P[0, :, 0, 0].T.tolist(), {}, entropy(P[0, :, 0, 0])),
        (np.log(P[0]), {}, entropy(P[0])),
        (P[0, 0, 0], {}, entropy(np.stack([P[0, 0, 0], 1 - P[0, 0, 0]]))),
        (LOGITS[0, :, 0, 0, 0], {"kind": "logits"}, entropy(P[0, :, 0, 0, 0])),
        (LOGITS[:, :, 0], {"axes": "scyx", "kind": "logits"}, entropy(P[:, :, 0].mean(0))),
        (P[:, :, 0], {"axes": "ZCYX"}, entropy(P[:, :, 0], 1)),
        (P.T, {"axes": "XYZCS"}, entropy(P.mean(0)).T),
        (P[0, :, 0][None], {"axes": "CYX"}, entropy(P[0, :, 0])),
        (np.uint8([[0, 51], [255, 102]]), {"kind": "uncertainty"}, np.array([[0, 0.2], [1, 0.4]])),
    ],
)
@pytest.mark.parametrize("block", [200, 2**20])
def test_the_map_keeps_the_order_of_the_other_axes(outputs, options, wanted, block, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block)
    result = dubio.uncertainty(outputs, **options)
    assert (result.shape, result.dtype) == (wanted.shape, np.float32)
    np.testing.assert_allclose(result, wanted, atol=1e-5)


def test_a_spare_axis_is_not_mistaken_for_a_row():
    values = P[0, 0, 0]
    result = dubio.uncertainty(values[None, ..., None], axes="CYX")
    assert np.array_equal(result.squeeze(), dubio.uncertainty(values))


@pytest.mark.parametrize(
    ("outputs", "options", "message"),
    [
        (P[:, :, 0], {}, 'axes="SCYX"'),
        (LOGITS[0], {"axes": "CZYX"}, 'kind="logits"'),
        (LOGITS[0], {"kind": "logits"}, "axes="),
        (P[0], {"axes": "CYX"}, "names 3 axes"),
        (P[0], {"measure": "mutual_information"}, "only one"),
        (P[0], {"measure": "variance"}, "no measure"),
        (P[0], {"kind": "softmax"}, "choose one of"),
        (np.where(P[0] > 0.9, np.nan, P[0]), {}, "NaN"),
        (np.zeros((0, 3)), {}, "no numbers"),
        (["a"], {}, "no numbers"),
        ([[1], [0, 1]], {}, "one array"),
        (np.full((2, 3, 3, 3, 3, 3, 3), 0.5), {}, "cannot be told apart"),
    ],
)
def test_refusals_name_the_keyword(outputs, options, message):
    with pytest.raises(dubio.InputError, match=message):
        dubio.uncertainty(outputs, **options)


def test_every_float16_is_widened_as_numpy_does_it():
    halves = np.arange(2**16).astype(np.uint16).view(np.float16).reshape(256, 256).T
    ours, numbers = widened(halves), ~np.isnan(halves)
    assert (np.isnan(ours) == ~numbers).all()
    assert ours[numbers].tobytes() == halves[numbers].astype(np.float32).tobytes()
