"""The small pictures that stand for a raw image before an encoder."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dubio.maps import blocks
from tests.evidence.cases import noise, pictures


def test_a_hot_pixel_does_not_darken_the_rest_and_missing_values_are_black():
    array = noise(1, 40, 50).astype(np.float32)
    wanted = array / 255
    array[0, 0, :4], wanted[0, 0, :4] = [1e9, np.nan, np.inf, -np.inf], [1, 0, 0, 0]
    assert_allclose(pictures(array)[0], wanted, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_mark_of_missing_data_counts_as_nan(dtype):
    marked, blank = noise(1, 40, 48).astype(dtype), noise(1, 40, 48).astype(dtype)
    marked[:, :3], blank[:, :3] = np.finfo(dtype).min, np.nan
    assert_array_equal(pictures(marked), pictures(blank))


def test_a_few_spots_on_a_flat_ground_are_kept():
    array = np.zeros((1, 50, 50), bool)
    array[0, 3, 4] = True
    assert_array_equal(pictures(array)[0], array)


def test_a_flat_volume_needs_no_spacing():
    volume = noise(1, 40, 50, 5)
    assert_allclose(pictures(volume), np.moveaxis(volume, 3, 0) / 255, atol=1e-6)


def test_channels_that_are_no_colours_have_their_own_units():
    array = noise(2, 40, 40)
    assert_allclose(pictures(array * [[[1]], [[1000]]])[:, 0], array / 255, atol=1e-6)


@pytest.mark.parametrize("chunks", [None, (1, 100, 70)])
def test_a_large_image_is_averaged_across_the_seams_of_its_blocks(monkeypatch, chunks):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**18)
    array = noise(1, 768, 3072)
    means = array.reshape(256, 3, 1024, 3).mean((1, 3))
    black, white = np.percentile(means, [0.5, 99.5])
    wanted = np.clip((means - black) / (white - black), 0, 1)
    assert_allclose(pictures(array, chunks=chunks)[0, 0], wanted, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 12_000, 12_000), (1, 2000, 2000, 2000)])
def test_a_giant_is_never_whole_in_memory(shape):
    giant = np.broadcast_to(noise(shape[-1]), shape)
    tracemalloc.start()
    try:
        pictures(giant, read=lambda region: giant[region].copy())
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()
