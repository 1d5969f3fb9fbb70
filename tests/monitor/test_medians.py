"""The monitor's own median and ranges, against NumPy's."""

import numpy as np
import pytest

from dubio.monitor.fitting import _ranges
from dubio.monitor.structures.norms import median
from dubio.table.columns import RANGE


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_median_passes_over_gaps(axis):
    values = np.random.default_rng(0).choice([np.nan, *range(3)], (4, 2, 7))
    values[0, 0] = np.nan
    expected = np.ma.median(np.ma.masked_invalid(values), axis).filled(np.nan)
    np.testing.assert_array_equal(median(values, axis), expected)


def test_ranges_of_columns_with_and_without_gaps():
    values = np.random.default_rng(0).random((9, 3))
    values[:4, 1] = np.nan
    np.testing.assert_array_equal(_ranges(values), np.nanquantile(values, list(RANGE.values()), axis=0).T)
