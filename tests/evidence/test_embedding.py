"""Embeddings, against plain forward passes of tiny models with random weights."""

import json
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal

from dubio.cases.oriented import orient
from dubio.evidence import embedding
from dubio.evidence.embedding import check_encoder, embed
from dubio.evidence.encoder import Encoder
from dubio.evidence.encoder_files import MissingFileError
from dubio.evidence.thumbnails import thumbnails
from dubio.extras import MissingExtraError
from dubio.formats.stored import unnamed_array
from dubio.maps import blocks
from tests.refusals import refused

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
HALVES = (0.5,) * 3, (0.5,) * 3
VIT = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
VIT |= {"image_size": 32, "patch_size": 8}


def image_of(array, read=None, chunks=None):
    """From (C, *grid)."""
    stored = replace(unnamed_array(array.shape, array.dtype, read or array.__getitem__), chunks=chunks)
    return orient(stored, "CZYX" if array.ndim == 4 else "CYX", lead="C")


def vector(array, encoder, spacing=None):
    return embed(image_of(array), spacing, str(encoder))


def pictures(array, spacing=None, **options):
    return thumbnails(image_of(array, **options), spacing)


def noise(*shape, seed=0):
    """A tenth is black and a tenth white, so that stretching leaves it as it is."""
    return np.random.default_rng(seed).uniform(-32, 287, shape).clip(0, 255).astype(np.uint8)


def normalised(array, mean, std):
    batch = torch.tensor(array / 255, dtype=torch.float32)[None]
    return (batch - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]


def plain_resnet(model, array):
    with torch.no_grad():
        first = model.layer1(model.maxpool(model.act1(model.bn1(model.conv1(normalised(array, *IMAGENET))))))
        second = model.layer2(first)
        return torch.cat([stage.mean((0, 2, 3)) for stage in (first, second, model.layer3(second))])


def save_timm(folder, architecture, seed=0, **arguments):
    torch.manual_seed(seed)
    model = timm.create_model(architecture, **arguments).eval()
    for parameter in model.parameters():  # some start as constants, which would hide their not being loaded
        parameter.data += 0.05 * torch.randn_like(parameter)
    timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return model


def save_resnet(folder, seed=0, channels=(8, 8, 16, 16), **arguments):
    return save_timm(folder, "resnet10t", seed, channels=channels, stem_width=8, **arguments)


def save_transformers(folder, model, **options):
    model.eval().save_pretrained(folder, **options)
    preprocessor = {"image_mean": HALVES[0], "image_std": HALVES[1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return model


def save_vit(folder, **options):
    torch.manual_seed(0)
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
    return save_transformers(folder, model, **options).vit


def rewrite_weights(folder, change):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    safetensors.torch.save_file(change(weights), folder / "model.safetensors", {"format": "pt"})


def rewrite_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    save_resnet(folder)
    return folder


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A folder that stands for every model of the Hub, and the list of what was asked of it."""
    remote, cache, asked = tmp_path / "remote", tmp_path / "cache", []
    cache.mkdir()

    def download(repository, file, revision):
        asked.append((repository, file))
        return shutil.copy(remote / file, cache)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    embedding._loaded.cache_clear()
    yield remote, asked
    embedding._loaded.cache_clear()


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


def test_a_hot_pixel_does_not_darken_the_rest_and_missing_values_are_black():
    array = noise(1, 40, 50).astype(np.float32)
    wanted = array / 255
    array[0, 0, :4], wanted[0, 0, :4] = [1e9, np.nan, np.inf, -np.inf], [1, 0, 0, 0]
    assert_allclose(pictures(array)[0], wanted, atol=1e-6)


def test_a_few_spots_on_a_flat_ground_are_kept():
    array = np.zeros((1, 50, 50), bool)
    array[0, 3, 4] = True
    assert_array_equal(pictures(array)[0], array)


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


def test_the_fingerprint_follows_the_weights_and_not_the_name(tmp_path, resnet):
    shutil.copytree(resnet, tmp_path, dirs_exist_ok=True)
    array = noise(1, 40, 40)
    assert check_encoder(str(tmp_path)) == check_encoder(str(resnet))
    changed = save_resnet(tmp_path, seed=1)
    assert check_encoder(str(tmp_path)) != check_encoder(str(resnet))
    assert_allclose(vector(array, tmp_path), plain_resnet(changed, array), rtol=1e-4, atol=1e-5)


def test_shards_from_the_hub_are_the_same_weights(tmp_path, hub):
    save_vit(tmp_path / "whole")
    save_vit(hub[0], max_shard_size="10KB")
    assert check_encoder("owner/vit") == check_encoder(str(tmp_path / "whole"))


@pytest.mark.parametrize("name", ["resnet18", "resnet18.a1_in1k", "timm/resnet18", "timm/resnet18.a1_in1k"])
def test_timms_names_lead_to_its_repository(hub, resnet, name):
    remote, asked = hub
    shutil.copytree(resnet, remote)
    assert check_encoder(name) == check_encoder(str(resnet))
    assert {repository for repository, _ in asked} == {"timm/resnet18.a1_in1k"}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("resnet18.a1", "--encoder resnet18.a1: it is neither a folder nor a timm model. Did you mean"),
        ("", "neither a folder nor a timm model"),
        ("./nowhere", "no such folder"),
        ("owner/nothing", "could not be downloaded .* Check the name and the connection"),
    ],
)
def test_a_bad_name_is_refused(hub, name, words):
    with refused(words):
        check_encoder(name)


def test_a_text_model_is_refused_before_its_weights_are_fetched(hub):
    remote, asked = hub
    transformers.BertConfig().save_pretrained(remote)
    with refused("it is a bert model, which is no encoder of images"):
        check_encoder("owner/bert")
    assert asked == [("owner/bert", "config.json")]


@pytest.mark.parametrize(("save", "part"), [(save_resnet, "layer2.0.conv1"), (save_vit, "patch_embeddings")])
def test_no_weight_is_left_random(tmp_path, save, part):
    save(tmp_path)
    rewrite_weights(tmp_path, lambda weights: {key: weights[key] for key in weights if part not in key})
    with refused(part):
        check_encoder(str(tmp_path))


@pytest.mark.parametrize("save", [save_resnet, save_vit])
def test_unusable_weights_are_refused(tmp_path, save):
    save(tmp_path)
    path = tmp_path / "model.safetensors"
    rewrite_weights(tmp_path, lambda weights: {key: value * np.nan for key, value in weights.items()})
    with refused("not finite"):
        check_encoder(str(tmp_path))
    path.write_bytes(path.read_bytes()[:-100])
    with refused("damaged"):
        check_encoder(str(tmp_path))
    path.rename(tmp_path / "pytorch_model.bin")
    with refused("has no model.safetensors.* pickle are never loaded"):
        check_encoder(str(tmp_path))


def test_a_config_cannot_bring_in_a_pickle(tmp_path):
    torch.save(save_resnet(tmp_path).state_dict(), tmp_path / "other.pth")
    arguments = json.loads((tmp_path / "config.json").read_text())["model_args"]
    rewrite_config(tmp_path, model_args=arguments | {"checkpoint_path": str(tmp_path / "other.pth")})
    with refused("checkpoint_path"):
        check_encoder(str(tmp_path))


def test_a_model_with_its_own_code_is_refused(tmp_path):
    save_vit(tmp_path)
    rewrite_config(tmp_path, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Own"})
    with refused("code that comes with a model is never run"):
        check_encoder(str(tmp_path))


def test_a_model_that_masks_at_random_is_refused(tmp_path):
    save_transformers(tmp_path, transformers.ViTMAEModel(transformers.ViTMAEConfig(**VIT)))
    with refused("other features each time"):
        check_encoder(str(tmp_path))


@pytest.mark.parametrize("library", ["torch", "transformers"])
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, library):
    save_vit(tmp_path)
    monkeypatch.setitem(sys.modules, library, None)
    with refused(rf"needs {library}, .*\[torch\]", MissingExtraError):
        check_encoder(str(tmp_path))


def test_torch_loads_on_first_use_and_nothing_is_printed(tmp_path, resnet):
    save_vit(tmp_path)
    code = (
        "import sys; from dubio.evidence.embedding import check_encoder\n"
        "assert 'torch' not in sys.modules\n"
        "for name in sys.argv[1:]: check_encoder(name)"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path, resnet], capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
