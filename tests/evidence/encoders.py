"""Tiny encoders with random weights, saved in folders, and their plain forward passes."""

import json

import timm
import torch
import transformers

from dubio.evidence.embedding import embed
from tests.evidence.cases import image_of

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
HALVES = (0.5,) * 3, (0.5,) * 3
VIT = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 16}
VIT |= {"image_size": 32, "patch_size": 8}


def vector(array, encoder, spacing=None):
    return embed(image_of(array), spacing, str(encoder))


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
