"""The per-pixel kernels and the Dice scores that rest on them, against plain NumPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy import special

from dubio.maps.measures import MEASURES
from dubio.maps.reduce import Reducer
from dubio.scores.compute import score_bands
from dubio.table.selection import select
from tests.refusals import refused


def plain_map(p, measure):
    def entropy(q):
        return special.entr(q).sum(axis=-3) / np.log(p.shape[1])

    mean = p.mean(axis=0)
    second, first = np.sort(mean, axis=0)[-2:]
    return {
        "entropy": entropy(mean),
        "expected_entropy": entropy(p).mean(axis=0),
        "mutual_information": entropy(mean) - entropy(p).mean(axis=0),
        "msp": 1 - first,
        "margin": 1 - (first - second),
    }[measure]


def random_logits(samples, channels):
    rng = np.random.default_rng(channels)
    return 4 * rng.normal(size=(channels, 41, 57)) + rng.normal(size=(samples, channels, 41, 57))


def reduce(block, labels=None, **options):
    block = np.asarray(block, "f")
    reducer = Reducer(samples=block.shape[0], channels=block.shape[1], **options)
    return *reducer.reduce(block, labels), reducer


def dice_losses(block, labels=None, background=0, **options):
    values, predicted, reducer = reduce(block, labels, **options)
    scores = select(None, labels=False, soft=True, pairwise=len(block) > 1)
    settings = {"background": background, "ignore": None, "spacing": None, "overlap": lambda: reducer.overlap}
    return score_bands(lambda: [(values, predicted)], values.shape, scores, **settings).values


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("channels", [1, 2, 19, 300])
@pytest.mark.parametrize(
    ("measure", "samples"), [(m, s) for m in MEASURES for s in (1, 3) if (m, s) != ("mutual_information", 1)]
)
def test_measures(measure, samples, channels, logits):
    x = random_logits(samples, channels)[..., : 57 if channels < 100 else 9]
    p = special.softmax(np.concatenate([0 * x, x], axis=1) if channels == 1 else x, axis=1)
    values, labels, _ = reduce(x if logits else p[:, -channels:], logits=logits, measure=measure)
    np.testing.assert_allclose(values, plain_map(p, measure), atol=3e-6)
    np.testing.assert_array_equal(labels, p.mean(axis=0).argmax(axis=0))


def test_values_worked_by_hand():
    pixels = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 0, 0], [-0.0, 0, 1.0000001], [0, 127 / 255, 127 / 255]])
    values, labels, _ = reduce(pixels.T[None])
    half = np.log(2) / np.log(3)
    assert values.tolist() == pytest.approx([0, half, 0, 0, half], abs=1e-7)
    assert labels.tolist() == [0, 0, 0, 2, 1]
    assert not np.signbit(values).any()


def test_huge_logits_and_tiny_probabilities():
    assert reduce([[[1e30, -1e30, 500], [-1e30, -1e30, 500]]], logits=True)[0].tolist() == pytest.approx(
        [0, 1, 1]
    )
    assert reduce([[[1e-20]]])[0].item() == pytest.approx(-1e-20 * np.log2(1e-20), rel=1e-5, abs=0)


@pytest.mark.parametrize(
    ("value", "logits", "cause"),
    [
        *(
            (value, logits, "NaN or infinity")
            for value in (np.nan, np.inf, -np.inf)
            for logits in (False, True)
        ),
        *(
            (1.5, False, "--kind scores.*--kind logits"),
            (-0.2, False, "--kind logits"),
            (0.7, False, "sum to between"),
        ),
    ],
)
@pytest.mark.parametrize("position", [0, 2999])
def test_unfit_values_are_refused_wherever_they_are(value, logits, cause, position):
    block = np.full((1, 2, 3000), 0.5)
    block[0, 1, position] = value
    with refused(cause):
        reduce(block, logits=logits)


def test_independent_channels_take_the_largest_entropy_and_paint_in_order():
    values, labels, _ = reduce([[[0, 1, 1, 0.5], [0, 0, 0.75, 0]]], independent=True, paint=[4, 2])
    assert values.tolist() == pytest.approx([0, 0, 0.811278, 1], abs=1e-6)
    assert labels.tolist() == [0, 4, 2, 0]


def test_hard_says_whether_there_was_any_uncertainty():
    assert reduce([[[0, 1]]])[2].hard
    assert not reduce([[[0, 0.99]]])[2].hard
    assert not reduce([[[0, 1]], [[1, 1]]])[2].hard


@pytest.mark.parametrize("background", [0, None])
@pytest.mark.parametrize("samples", [2, 10])
def test_soft_and_pairwise_dice(samples, background):
    p = special.softmax(random_logits(samples, 4), axis=1)
    mean = p.mean(axis=0)
    mask = np.roll(mean.argmax(axis=0), 1)
    mask[:5], mask[mask == 3] = 255, 0
    valid, votes = mask != 255, p.argmax(axis=1)[:8]
    classes = [c for c in range(4) if c != background]
    soft = [2 * mean[c][mask == c].sum() / (mean[c][valid].sum() + (mask == c).sum()) for c in classes[:-1]]
    pairs = [
        2 * ((a == c) & (b == c)).sum() / ((a == c).sum() + (b == c).sum())
        for a, b in combinations(votes[:, valid], 2)
        for c in classes
    ]
    found = dice_losses(p, mask, background, ignore=255)
    assert found["soft_dice_loss"] == pytest.approx(1 - np.mean(soft), abs=1e-6)
    assert found["pairwise_dice_loss"] == pytest.approx(1 - np.mean(pairs), abs=1e-9)


@pytest.mark.parametrize("independent", [False, True])
def test_dice_losses_worked_by_hand(independent):
    found = dice_losses([[[0.1, 0.1]], [[0.2, 0.1]], [[0.9, 0.1]]], independent=independent)
    assert found["pairwise_dice_loss"] == pytest.approx(1 - 1 / 3)  # empty, empty and A
    assert found["soft_dice_loss"] == 1
    found = dice_losses([[[0.8, 0.2]]], independent=independent)
    assert found["soft_dice_loss"] == pytest.approx(1 - 2 * 0.8 / (1 + 1))


def test_blocks_add_up():
    p = special.softmax(random_logits(3, 4), axis=1).astype("f")
    pieces = Reducer(samples=3, channels=4)
    values = np.concatenate([pieces.reduce(p[:, :, rows])[0] for rows in (slice(7), slice(7, None))])
    whole, _, reducer = reduce(p)
    np.testing.assert_allclose(values, whole, atol=3e-7)
    np.testing.assert_array_equal(pieces.overlap.agreement, reducer.overlap.agreement)
    np.testing.assert_allclose(pieces.overlap.hit, reducer.overlap.hit, rtol=1e-6)
