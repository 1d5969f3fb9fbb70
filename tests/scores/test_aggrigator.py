"""Against the authors' own library, wherever the definitions agree."""

import numpy as np
import pytest
from scipy import ndimage

import dubio
from benchmarks.peers import by_aggrigator, by_numpy

pytestmark = pytest.mark.filterwarnings("ignore:::aggrigator", "ignore:::libpysal")


@pytest.fixture(scope="module")
def case():
    pytest.importorskip("aggrigator")
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(56, 70)), 2)
    return (np.abs(field) / np.abs(field).max()).astype("f"), np.digitize(field, [-0.05, 0.1])


@pytest.mark.parametrize("peer", [by_aggrigator, by_numpy])
def test_the_sixteen_scores(case, peer):
    assert dubio.aggregate(case[0], labels=case[1]) == pytest.approx(peer(*case), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "method", "parameter"),
    [
        *(("sum", "sum", None), ("max", "max", None), ("std", "std_dev", None)),
        *(("gmean", "geometric_mean", None), ("hmean", "harmonic_mean", None)),
        *(("moran", "morans_I", None), ("geary", "gearys_C", None), ("quantile_0.8", "quantile", 0.8)),
        ("ats_0.4", "above_threshold_sum", 0.4),
        ("atv_0.4", "above_threshold_volume", 0.4),
        ("atd_0.4", "above_threshold_std_dev", 0.4),
        ("aqd_0.8", "above_quantile_std_dev", 0.8),
        ("sca_2", "class_mean", 2),
        ("wca_1:0.25_2:0.75", "class_mean_w_custom_weights", {1: 0.25, 2: 0.75}),
        ("boundary_1", "class_boundary_mean", {"id": 1}),
        ("interior_0_2_faces", "class_interior_mean", {"id": 0, "thickness": 2, "nbhood": "cross"}),
    ],
)
def test_the_rest_of_its_list(case, name, method, parameter):
    from aggrigator.methods import AggregationMethods
    from aggrigator.uncertainty_maps import UncertaintyMap

    expected = getattr(AggregationMethods, method)(UncertaintyMap(*case), parameter)
    assert dubio.aggregate(case[0], name, labels=case[1])[name] == pytest.approx(expected, abs=1e-5)
