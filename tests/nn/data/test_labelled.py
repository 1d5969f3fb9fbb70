import numpy as np
import pytest
import torch

import dubio
from dubio.nn.data.labelled import augmented, channel_statistics, split, with_label_noise
from dubio.nn.data.sets import Stack
from dubio.nn.data.shifts import SHIFTS
from dubio.nn.recipes.reading import read_recipe
from dubio.nn.recipes.sections import DataSettings


def landings(**settings):
    """Where a bright pixel, 2 right of the centre of a 9×13 image, lands: (down, right) of the centre."""
    torch.manual_seed(0)
    images = torch.zeros(300, 1, 9, 13)
    images[:, :, 4, 8] = 1
    moved = augmented(images, DataSettings(**settings)).flatten(1)
    return (
        moved
        @ torch.cartesian_prod(torch.arange(-4.0, 5), torch.arange(-6.0, 7))
        / moved.sum(1, keepdim=True)
    )


def places(found):
    return set(map(tuple, found.round(decimals=3).tolist()))


def test_flips_and_crops_move_by_whole_pixels():
    assert places(landings(flip=True)) == {(0, 2), (0, -2)}
    assert places(landings(crop=1)) == {(down, right) for down in (-1, 0, 1) for right in (1, 2, 3)}


def test_a_crop_below_one_grows_with_the_image():
    assert places(landings(crop=0.25)) == places(landings(crop=2))  # of 9 rows
    images = torch.rand(8, 1, 32, 32)
    moved = []
    for settings in (read_recipe("natpn-cifar").data, DataSettings(flip=True, crop=4)):
        torch.manual_seed(0)
        moved.append(augmented(images, settings))
    assert torch.equal(*moved)
    with pytest.raises(dubio.InputError, match=r"data\.crop must be a whole number"):
        read_recipe({"data": {"crop": 1.5}})


def test_rotation_keeps_distances_in_an_oblong_image_and_zoom_scales_them():
    turned = landings(rotate=90)
    assert (turned.norm(dim=1) - 2).abs().max() < 0.1
    assert (turned[:, 0].min(), turned[:, 0].max()) == pytest.approx((-2, 2), abs=0.05)
    zoomed = landings(zoom=0.5)[:, 1]
    assert (zoomed.min(), zoomed.max()) == pytest.approx((1, 3), abs=0.1)


def test_label_noise_redraws_among_all_classes():
    noisy = with_label_noise(np.zeros(40_000, int), 4, 0.2, seed=0)
    np.testing.assert_allclose(np.bincount(noisy) / 40_000, [0.85, 0.05, 0.05, 0.05], atol=0.005)


def test_the_split_is_seeded_and_keeps_a_rare_class_for_training():
    targets = np.array([0] * 9 + [1])
    splits = [split(targets, 0.2, seed) for seed in range(20)]
    assert all(
        len(held) == 2 and 9 in kept and sorted([*kept, *held]) == list(range(10)) for kept, held in splits
    )
    assert len({tuple(held) for _, held in splits}) > 5


def test_a_constant_channel_is_not_divided_by_zero():
    pixels = np.random.default_rng(0).random((50, 2, 3, 3), np.float32)
    pixels[:, 1] = 0.3
    mean, deviation, _ = channel_statistics(Stack("", pixels), (2, 3, 3))
    assert [*mean, *deviation] == pytest.approx([pixels[:, 0].mean(), 0.3, pixels[:, 0].std(), 1], rel=1e-5)


def test_cmnist_zeroes_one_channel_of_each_image():
    kept = SHIFTS["cmnist"](torch.ones(60, 3, 2, 2), torch.Generator().manual_seed(0)).mean((2, 3))
    assert set(map(tuple, kept.tolist())) == {(0, 1, 1), (1, 0, 1), (1, 1, 0)}
