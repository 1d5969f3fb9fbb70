"""Embeddings, against plain forward passes of tiny models with random weights."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from dubio.evidence import embedding
from dubio.evidence.embedding import check_encoder
from dubio.evidence.encoder import Encoder
from dubio.evidence.encoder_files import MissingFileError
from tests.evidence.cases import noise, pictures
from tests.evidence.encoders import (
    HALVES,
    VIT,
    normalised,
    plain_resnet,
    save_resnet,
    save_timm,
    save_transformers,
    save_vit,
    vector,
)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_timm_resnet_gives_its_first_three_stages_at_the_images_own_size(tmp_path, channels):
    model, array = save_resnet(tmp_path), noise(channels, 45, 70)
    assert_allclose(vector(array, tmp_path), plain_resnet(model, array), rtol=1e-4, atol=1e-5)


def test_a_timm_transformer_gives_three_of_its_blocks(tmp_path):
    model = save_timm(tmp_path, "vit_tiny_patch16_224", img_size=32, embed_dim=12, depth=4)
    array, wanted = noise(3, 32, 32), []
    with torch.no_grad():
        tokens = model._pos_embed(model.patch_embed(normalised(array, *HALVES)))
        for block in model.blocks[:3]:
            tokens = block(tokens)
            wanted.append(tokens[0, 1:].mean(0))
    assert_allclose(vector(array, tmp_path), torch.cat(wanted), atol=1e-5)
    assert vector(noise(1, 50, 90), tmp_path).shape == (36,)


def test_features_that_come_last_are_found(tmp_path):
    sizes = {"embed_dim": 6, "depths": (1, 1, 1, 1), "num_heads": (1, 1, 1, 1)}
    save_timm(tmp_path, "swin_tiny_patch4_window7_224", **sizes)
    assert vector(noise(3, 40, 40), tmp_path).shape == (6 + 12 + 24,)


def test_a_transformers_vit_gives_three_of_its_blocks(tmp_path):
    model, array = save_vit(tmp_path), noise(3, 32, 32)
    with torch.no_grad():
        states = model(normalised(array, *HALVES), output_hidden_states=True).hidden_states
    assert_allclose(vector(array, tmp_path), torch.cat(states[1:4], dim=2)[0].mean(0), atol=1e-5)
    assert vector(noise(1, 50, 90), tmp_path).shape == (48,)


def test_a_transformers_resnet_gives_its_first_three_stages(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4)
    model, array, wanted = save_transformers(tmp_path, transformers.ResNetModel(config)), noise(3, 32, 70), []
    with torch.no_grad():
        state = model.embedder(normalised(array, *HALVES))
        for stage in model.encoder.stages[:3]:
            state = stage(state)
            wanted.append(state.mean((0, 2, 3)))
    assert_allclose(vector(array, tmp_path), torch.cat(wanted), rtol=1e-4, atol=1e-5)


def test_a_model_of_images_and_text_lends_its_image_half(tmp_path):
    text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.CLIPConfig(text_config=text, vision_config=VIT)
    save_transformers(tmp_path, transformers.CLIPModel(config))
    assert vector(noise(3, 40, 40), tmp_path).shape == (48,)


def test_a_fine_tuned_model_of_grey_images_takes_colour(tmp_path):
    save_resnet(tmp_path, in_chans=1, num_classes=2)
    grey = noise(1, 40, 40)
    assert_allclose(vector(grey.repeat(3, 0), tmp_path), vector(grey, tmp_path), atol=1e-5)


def test_a_wide_model_has_neighbouring_features_averaged(tmp_path):
    model, array = save_resnet(tmp_path, channels=(8, 504, 512, 8)), noise(1, 32, 32)
    wanted = plain_resnet(model, array).reshape(512, 2).mean(1)
    assert_allclose(vector(array, tmp_path), wanted, rtol=1e-3, atol=1e-3)


def test_the_real_resnet18():
    try:
        fingerprint = check_encoder("timm/resnet18.a1_in1k")
    except MissingFileError:
        pytest.skip("timm/resnet18.a1_in1k cannot be downloaded")
    model, array = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), noise(3, 64, 80)
    assert_allclose(vector(array, "timm/resnet18.a1_in1k"), plain_resnet(model, array), rtol=1e-4, atol=1e-5)
    assert fingerprint == "6d719e84e482"  # stored monitors hold it


@pytest.mark.parametrize(
    "convert",
    [
        lambda values: values.astype(np.uint16) * 257,
        lambda values: (values / 255).astype(np.float32),
        lambda values: values.astype(np.float16),
        lambda values: values.astype(np.int16) * 16 - 1024,
        lambda values: values.repeat(3, 0),
        lambda values: np.concatenate([values.repeat(3, 0), np.full_like(values, 255)]),
    ],
)
def test_the_same_picture_in_other_units_gives_the_same_vector(resnet, convert):
    array = noise(1, 40, 50) // 2 + 30
    assert_allclose(vector(convert(array), resnet), vector(array, resnet), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 2, 2), (2, 1, 5000), (1, 2, 2, 2), (20, 3, 9, 9)])
@pytest.mark.parametrize("fill", [None, 7, np.nan])
def test_any_image_gives_a_finite_vector_of_one_length(resnet, shape, fill):
    found = vector(noise(*shape) if fill is None else np.full(shape, fill), resnet)
    assert found.shape == (32,) and np.isfinite(found).all()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_volume_is_the_mean_of_eight_slices_across_its_thick_axis(resnet, axis):
    volume, spacing = noise(1, 40, 40, 40), tuple(5.0 if each == axis else 1.0 for each in range(3))
    slices = [vector(volume.take(index, axis + 1), resnet) for index in range(2, 40, 5)]
    assert_allclose(vector(volume, resnet, spacing), np.mean(slices, axis=0), rtol=1e-4, atol=1e-6)


def test_threads_share_one_model_and_get_the_same_numbers(tmp_path):
    save_vit(tmp_path)
    arrays, before = [noise(3, 40, 40, seed=seed) for seed in range(8)], embedding._loaded.cache_info().misses
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda array: vector(array, tmp_path), arrays))
    assert_array_equal(together, [vector(array, tmp_path) for array in arrays])
    assert embedding._loaded.cache_info().misses == before + 1


def test_the_callers_random_numbers_and_autocast_are_kept_apart(tmp_path):
    save_resnet(tmp_path)
    state, array = torch.get_rng_state(), noise(1, 40, 40)
    with torch.autocast("cpu", torch.bfloat16):
        inside = vector(array, tmp_path)
    assert_array_equal(inside, vector(array, tmp_path))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("save", [save_resnet, save_vit])
def test_float64_as_on_cuda_matches_float32(tmp_path, monkeypatch, save):
    save(tmp_path)
    array = noise(3, 40, 40)
    wanted = vector(array, tmp_path)
    monkeypatch.setattr("dubio.evidence.encoder._precision", lambda device: torch.float64)
    assert_allclose(Encoder(str(tmp_path)).embed(pictures(array)), wanted, rtol=1e-4, atol=1e-5)
