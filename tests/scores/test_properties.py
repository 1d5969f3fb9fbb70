"""The claims and counterexamples of section A in the aggregation paper's supplement."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import dubio
from dubio.scores.catalog import FAMILIES, find

NAMES = [
    f"{key}_{family.parameter.example}" if family.parameter else key
    for key, family in FAMILIES.items()
    if family.needs in (None, "labels")
]
UNIT = st.floats(0, 1, width=32)


@st.composite
def maps_with_labels(draw):
    shape = draw(array_shapes(min_dims=2, max_dims=3, max_side=12))
    values, rise = (draw(arrays("f", shape, elements=UNIT)) for _ in range(2))
    return values, rise, draw(arrays("u1", shape, elements=st.integers(0, 2)))


@given(maps_with_labels())
def test_monotonic_scores_never_fall_when_every_pixel_rises(case):
    values, rise, labels = case
    names = [name for name in [*NAMES, "plm_3"] if find(name).monotonic]
    before, after = (dubio.aggregate(u, names, labels=labels) for u in (values, np.maximum(values, rise)))
    assert [name for name in names if after[name] < before[name] * (1 - 1e-5) - 1e-12] == []


@given(st.floats(0.75, 0.9), st.floats(0.05, 0.1))
def test_ata_falls_when_a_rise_lifts_more_pixels_over_its_threshold(peak, rise):
    u = np.full((3, 3), 0.66)
    u[1, 1] = peak + rise
    assert (
        dubio.aggregate(u + rise * (u < 0.7), "ata_0.7")["ata_0.7"] < dubio.aggregate(u, "ata_0.7")["ata_0.7"]
    )


def uncertain_object(side, margin):
    return np.pad(np.full((side, side), 0.9), margin), np.pad(np.ones((side, side), int), margin)


@given(st.integers(32, 40), st.integers(1, 30), st.integers(1, 30))
def test_proportion_invariant_scores_survive_cropping_the_background(side, margin, more):
    names = [name for name in NAMES if find(name).proportion_invariant]
    (u, labels), (wide, wide_labels) = uncertain_object(side, margin), uncertain_object(side, margin + more)
    cropped = dubio.aggregate(u, names, labels=labels)
    assert dubio.aggregate(wide, names, labels=wide_labels) == pytest.approx(cropped, abs=1e-6)


@given(st.integers(4, 10), st.integers(12, 30), st.integers(1, 30))
def test_avg_and_aqa_are_diluted_by_background(side, margin, more):
    cropped, wide = (
        dubio.aggregate(uncertain_object(side, m)[0], "avg,aqa_0.9") for m in (margin, margin + more)
    )
    assert wide["avg"] < cropped["avg"]
    assert wide["aqa_0.9"] < cropped["aqa_0.9"]


@given(st.integers(1, 20))
def test_a_class_average_that_includes_the_background_depends_on_proportions(margin):
    u, labels = uncertain_object(10, margin)
    found = dubio.aggregate(u, "ica", labels=labels, background=None)["ica"]
    assert found == pytest.approx(0.9 * 100 / (10 + 2 * margin) ** 2)


@given(arrays("f", (20, 20), elements=st.floats(0, 0.5, width=32)))
def test_plm_is_local(u):
    u[3:8, 9:14] = 0.75
    assert dubio.aggregate(u, "plm_5")["plm_5"] == pytest.approx(0.75)


def test_a_rise_can_lower_a_spatial_score():
    u = np.tile([0.2, 0.3], (6, 3))
    assert dubio.aggregate(u + 0.1, "ent")["ent"] == 0 < dubio.aggregate(u, "ent")["ent"]


@given(maps_with_labels())
def test_scores_do_not_depend_on_orientation(case):
    values, _, labels = case
    values = np.round(values * 64) / 64
    turned = dubio.aggregate(values[::-1].T, NAMES, labels=labels[::-1].T)
    assert turned == pytest.approx(dubio.aggregate(values, NAMES, labels=labels), abs=1e-5)


def test_histograms_that_would_overflow_give_the_same_ranks(monkeypatch):
    values = np.random.default_rng(0).uniform(0.5, 0.51, (40, 50)).astype(np.float32)
    names = ["aqa_0.6", "aqa_0.9", "quantile_0.3", "aqd_0.75"]
    expected = dubio.aggregate(values, scores=names)
    monkeypatch.setattr("dubio.scores.cpu.ranks._PIECE", 300)
    assert dubio.aggregate(values, scores=names) == pytest.approx(expected, rel=1e-8)
