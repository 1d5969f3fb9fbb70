"""Finding and loading an encoder by its name or folder, and refusing those that cannot be used."""

import json
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from numpy.testing import assert_allclose

from dubio.evidence import embedding
from dubio.evidence.embedding import check_encoder
from dubio.extras import MissingExtraError
from tests.evidence.cases import noise
from tests.evidence.encoders import (
    VIT,
    plain_resnet,
    save_resnet,
    save_transformers,
    save_vit,
    vector,
)
from tests.refusals import refused


def rewrite_weights(folder, change):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    safetensors.torch.save_file(change(weights), folder / "model.safetensors", {"format": "pt"})


def rewrite_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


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
