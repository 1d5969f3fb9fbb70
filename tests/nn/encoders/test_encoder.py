from functools import partial

import pytest
import timm
import torch
from torch import nn

import dubio
from dubio.nn import Encoder
from dubio.nn.encoders.backbones import BACKBONES, Block
from tests.nn.small import recipe, write_stripes


def weights(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_the_resnets_have_their_published_sizes():
    with torch.device("meta"):
        assert weights(Encoder("wide-resnet-28-10", (3, 32, 32), latent=10)) == 36_479_194
        assert weights(Encoder("narrow-resnet18", (3, 32, 32), latent=10, width=64)) == 11_173_962
        narrow = Encoder("narrow-resnet18", (3, 32, 32))
        assert narrow.backbone(torch.zeros(2, 3, 32, 32)).shape == (2, 256, 4, 4)


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize("constraint", ["none", "residual", "bi-lipschitz"])
def test_constraints_and_reconstruction(name, constraint):
    torch.manual_seed(0)
    encoder = Encoder(
        name, (2, 9, 12), latent=5, width=4, depth=2, constraint=constraint, lipschitz=0.5, decoder=True
    )
    images = torch.randn(3, 2, 9, 12)
    latent, copy = encoder.reconstruct(images)
    (latent.sum() + (copy - images).square().mean()).backward()
    assert latent.shape == (3, 5) and copy.shape == images.shape and copy.min() < 0
    assert all(parameter.grad is not None for parameter in encoder.parameters())
    blocks = [module for module in encoder.backbone.modules() if isinstance(module, Block)]
    assert {block.shortcut is None for block in blocks} == {constraint == "none"}
    layers = [m for m in encoder.backbone.modules() if isinstance(m, nn.Linear | nn.Conv2d | nn.BatchNorm2d)]
    bounds = {
        layer.parametrizations.weight[0].lipschitz if hasattr(layer, "parametrizations") else None
        for layer in layers
    }
    assert bounds == {0.5 if constraint == "bi-lipschitz" else None}


@pytest.mark.parametrize(
    ("name", "width"),
    [
        ("resnet50", 2048),
        ("tf_efficientnetv2_s", 1280),
        ("swin_tiny_patch4_window7_224", 768),
        ("test_vit", 64),
    ],
)
def test_timm_models_of_every_layout(name, width):
    encoder = Encoder(name, (1, 64, 64), latent=7)
    assert encoder.backbone.width == width
    assert encoder(torch.zeros(2, 1, 64, 64)).shape == (2, 7)


def test_a_timm_model_with_several_branches_is_joined_by_its_own_head(monkeypatch):
    narrow = {"embed_dims": (8,) * 4, "serial_depths": (1,) * 4, "parallel_depth": 1}
    monkeypatch.setattr(timm, "create_model", partial(timm.create_model, **narrow))
    encoder, images = Encoder("coat_tiny", (3, 32, 32)).eval(), torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(encoder._pooled(images), encoder.backbone[0].network(images))


def test_a_timm_model_takes_the_constraints():
    encoder = Encoder("test_efficientnet", (3, 16, 16), latent=3, constraint="bi-lipschitz", decoder=True)
    latent, copy = encoder.reconstruct(torch.randn(2, 3, 16, 16))
    assert latent.isfinite().all() and copy.shape == (2, 3, 16, 16)


def test_pretrained_weights_come_by_name():
    try:
        published = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    except OSError as error:
        pytest.skip(f"timm cannot download the weights: {error}")
    encoder = Encoder("timm/resnet18.a1_in1k", (3, 32, 32), pretrained=True).eval()
    images = torch.rand(2, 3, 32, 32)
    torch.testing.assert_close(encoder.backbone(images), published.forward_features(images))


def test_weights_are_downloaded_for_training_and_never_for_loading(tmp_path, monkeypatch):
    downloads, create = [], timm.create_model

    def offline(name, pretrained, **options):
        downloads.append(pretrained)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    changes = {"encoder": {"name": "test_vit", "pretrained": True}, "head.name": "softmax", "data.size": 16}
    dubio.nn.train(recipe(changes), write_stripes(tmp_path / "stripes.npz"), tmp_path / "model")
    assert downloads == [True, False]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("narow-resnet18", {}, "Did you mean 'narrow-resnet18'"),
        ("cnn", {"pretrained": True}, "no pretrained weights"),
        ("resnet18", {"constraint": "none"}, "are fixed"),
        ("resnet18.no_such_tag", {}, "timm cannot make"),
    ],
)
def test_wrong_options_are_refused(name, options, message):
    with pytest.raises(dubio.InputError, match=message):
        Encoder(name, (3, 32, 32), **options)
