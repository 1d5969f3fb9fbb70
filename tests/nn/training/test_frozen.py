"""Models above a frozen backbone."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from sklearn.linear_model import LogisticRegression

import dubio.nn
from dubio.errors import DubioWarning
from dubio.nn.data.feature_store import FeatureStore, features_folder
from dubio.nn.data.places import read_images
from dubio.nn.data.shifts import SHIFTS
from dubio.nn.encoders.encoder import Encoder
from dubio.nn.recipes.reading import read_recipe
from dubio.nn.studies.runs import Runs
from dubio.nn.training.bench import Bench
from dubio.nn.training.classification import prepare_classifier
from dubio.nn.training.features import features_of
from dubio.nn.training.procedure import fit
from tests.evidence.encoders import HALVES, IMAGENET, VIT, save_resnet, save_transformers, save_vit
from tests.nn.small import recipe, stripes, write_stripes
from tests.nn.training.test_procedure import assert_resumes_identically

BRIEF = {"data.size": 32, "encoder.latent": 4, "training": {"epochs": 2, "min_batches": 4}}


def pretrained(name, folder, changes=()):
    return read_recipe(name).changed(BRIEF | {"encoder.name": str(folder)}).changed(dict(changes))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A tiny ResNet, and class folders `train` and `test`."""
    root = tmp_path_factory.mktemp("frozen")
    save_resnet(root / "resnet")
    for seed, part in enumerate(("train", "test")):
        for number, (image, label) in enumerate(zip(*stripes(20, seed), strict=True)):
            folder = root / part / ("rows", "columns")[label]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{part}{number:02}.png")
    return root


@pytest.fixture(scope="module")
def model(root):
    settings = pretrained("natpn-pretrained", root / "resnet", {"data.validation": 0})
    return dubio.nn.train(settings, root / "train", root / "model", test=root / "test", ood=["oodom"])


@pytest.fixture
def passes(monkeypatch, tmp_path):
    """The size of each batch that meets a backbone, from an empty store on."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    sizes, pooled = [], Encoder._pooled
    monkeypatch.setattr(
        Encoder, "_pooled", lambda self, batch: sizes.append(len(batch)) or pooled(self, batch)
    )
    return sizes


def features(model, folder):
    """By the plain forward pass, with each image's class."""
    images = read_images(folder)
    with torch.no_grad():
        rows = model.encoder._pooled(model.normalize(images.read(np.arange(len(images)), model.shape)))
    return rows.numpy(), images.targets(model.classes)


def test_the_baseline_stands_beside_the_model(root, model):
    table = pd.read_csv(root / "model" / "metrics.csv", index_col="set")
    assert list(table.index) == ["test", "oodom"] and table.loc["test", "accuracy"] >= 0.8
    rows, targets = features(model, root / "test")
    probabilities = LogisticRegression().fit(*features(model, root / "train")).predict_proba(rows)
    brier = np.square(probabilities - np.eye(2)[targets]).sum(1).mean()
    assert table.loc["test", "baseline_brier"] == pytest.approx(brier, abs=1e-4)
    assert table["baseline_auroc_predictive"].notna().tolist() == [False, True]


def test_predict_writes_the_folders_labels_and_the_backbones_features(root, model, tmp_path, cli):
    images = shutil.copytree(root / "test", tmp_path / "images")
    (images / "broken").mkdir()
    (images / "broken" / "a.png").write_bytes(b"no picture")
    shutil.copy(images / "rows" / "test00.png", images / "broken" / "b.png")
    assert cli("predict", root / "model", images, "-o", tmp_path / "out.csv", "--embeddings").code == 3
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["label"].fillna("").tolist() == ["", ""] + ["columns"] * 10 + ["rows"] * 10
    embeddings = table.filter(like="embedding.").to_numpy()
    assert np.isnan(embeddings[0]).all()
    np.testing.assert_allclose(embeddings[2:], features(model, root / "test")[0], atol=1e-5)
    cli("predict", root / "model", images / "rows", "-o", tmp_path / "plain.csv")
    assert list(pd.read_csv(tmp_path / "plain.csv"))[-1] == "probability_rows"


def save_dinov2(folder):
    return save_transformers(folder, transformers.Dinov2Model(transformers.Dinov2Config(**VIT)))


@pytest.mark.parametrize(
    ("save", "normalization", "plain"),
    [
        (save_resnet, IMAGENET, lambda network, x: network.forward_features(x).mean((2, 3))),
        (save_dinov2, HALVES, lambda network, x: network(x).pooler_output),
        (save_vit, HALVES, lambda network, x: network(x, interpolate_pos_encoding=True)[0][:, 0]),
    ],
)
def test_a_backbone_is_saved_unchanged_with_its_normalisation(root, tmp_path, save, normalization, plain):
    network = save(tmp_path / "backbone")
    changes = {"data.size": 40, "training.scheme": "joint"}
    dubio.nn.train(
        pretrained("due-pretrained", tmp_path / "backbone", changes), root / "train", tmp_path / "m"
    )
    shutil.rmtree(tmp_path / "backbone")
    model, images = dubio.nn.load(tmp_path / "m"), torch.rand(2, 3, 40, 40)
    mean, deviation = torch.tensor(normalization)[:, :, None, None]
    found = model.encoder._pooled(model.normalize(images))
    torch.testing.assert_close(found, plain(network, (images - mean) / deviation), atol=1e-5, rtol=1e-4)


def test_weights_saved_under_an_older_transformers_load(tmp_path):
    from safetensors.torch import load_file

    expected = save_dinov2(tmp_path)  # its file has the names of the oldest releases
    backbone = Encoder(str(tmp_path), (3, 32, 32)).backbone
    backbone.load_state_dict(
        {f"0.network.{k}": v for k, v in load_file(tmp_path / "model.safetensors").items()}
    )
    torch.testing.assert_close(backbone[0].network.state_dict(), expected.state_dict())


def test_each_image_meets_the_backbone_once_over_seeds_and_variants(root, tmp_path, passes):
    bench = Bench.of(read_images(root / "test"), [], ["cmnist"])
    for seed, name in enumerate(["natpn-pretrained", "due-pretrained"]):
        runs = Runs(tmp_path / name, read_images(root / "train"), bench, "none")
        assert runs.run(pretrained(name, root / "resnet"), seed)["test"]["accuracy"] >= 0.8
    assert sum(passes) == 20 + 20 + 20


def test_other_weights_sizes_shifts_and_pixels_get_other_features(root, tmp_path, passes):
    folder = shutil.copytree(root / "train", tmp_path / "train")

    def computed(changes=(), shift=None, seed=0):
        torch.manual_seed(seed)
        images, before = read_images(folder), sum(passes)
        model = prepare_classifier(pretrained("due-pretrained", root / "resnet", changes), images, seed)[0]
        features_of(model).of(images, shift)
        return sum(passes) - before

    assert [computed(), computed(seed=1), computed({"data.size": 40})] == [20, 0, 20]
    assert [computed({"encoder.pretrained": False}, seed=seed) for seed in (0, 1)] == [20, 0]
    assert computed(shift=SHIFTS["oodom"]) == 20
    Image.new("L", (9, 9)).save(folder / "rows" / "train00.png")
    assert computed() == 1
    for store in features_folder().iterdir():
        store.write_bytes(b"damaged" * 100)
    with pytest.warns(DubioWarning, match="features cannot be kept here"):
        assert computed() == 20


def test_a_damaged_row_of_features_counts_as_absent(passes):
    store, rows = FeatureStore("rows"), {b"a": np.float32([1.5, 2.5]), b"b": np.float32([3.5, 4.5])}
    store.write(rows)
    store.path.write_bytes(store.path.read_bytes().replace(rows[b"a"].tobytes(), rows[b"b"].tobytes()))
    assert {key: row.tolist() for key, row in store.read([b"a", b"b"]).items()} == {b"b": [3.5, 4.5]}


def test_a_resumed_run_is_identical(tmp_path, monkeypatch):
    images = read_images(write_stripes(tmp_path / "stripes.npz"))
    changes = {"encoder.frozen": True, "pretraining.epochs": 0, "data.flip": True, "head.flow": "radial"}

    def prepare():
        torch.manual_seed(0)
        return prepare_classifier(recipe(changes), images, 0)

    assert_resumes_identically(prepare, 3, tmp_path / "checkpoint", monkeypatch)


def test_a_small_set_is_repeated_within_an_epoch(tmp_path, monkeypatch):
    changes = {"head.name": "softmax", "pretraining.epochs": 0, "training": {"epochs": 1, "min_batches": 5}}
    model, training, _ = prepare_classifier(
        recipe(changes), read_images(write_stripes(tmp_path / "s.npz")), 0
    )
    sizes, loss = [], model.head.loss
    monkeypatch.setattr(
        model.head, "loss", lambda rows, labels: sizes.append(len(rows)) or loss(rows, labels)
    )
    fit(model, training)
    assert sizes == [16] * 6


def test_a_collapse_is_told_and_a_study_counts_it_as_diverged(tmp_path):
    idle = recipe({"head.name": "due", "pretraining.epochs": 0, "training.head.rate": 1e-6})
    npz = write_stripes(tmp_path / "stripes.npz")
    with pytest.warns(DubioWarning, match="Training has collapsed"):
        dubio.nn.train(idle, npz, tmp_path / "model")
    assert Runs(tmp_path, read_images(npz), Bench(read_images(npz)), "none").run(idle, 0) == {}


def test_a_rare_class_is_named_and_is_no_collapse(tmp_path):
    labels = (np.arange(400) < 3).astype(int)
    rows = np.random.default_rng(0).normal(size=(400, 4)) + 6 * labels[:, None]
    np.savez(tmp_path / "rows.npz", images=rows, labels=labels)
    plain = {"base": "natpn-pretrained", "data": {"size": None, "validation": 0}, "training.epochs": 1}
    plain["encoder"] = {"name": "mlp", "pretrained": False, "latent": 4}
    with pytest.warns(DubioWarning, match=r"fewer than 5 training images: 1 \(3\)\."):  # and of nothing else
        model = dubio.nn.train(plain, tmp_path / "rows.npz", tmp_path / "model")
    assert model(torch.tensor(rows[:3, None, None]).float()).probabilities.argmax(1).all()


def test_a_spline_flow_on_few_frozen_features_is_warned_of(root, tmp_path):
    splines = pretrained("natpn-pretrained", root / "resnet", {"head": {"flow": "nsf", "flow_layers": 1}})
    with pytest.warns(DubioWarning, match="learns so few images by heart"):
        dubio.nn.train(splines, root / "train", tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder.name": "./nowhere"}, "The encoder ./nowhere: there is no such folder"),
        ({"data.channels": 1}, "takes 3 channels, not 1"),
        ({"encoder.constraint": "bi-lipschitz"}, "A frozen backbone cannot learn"),
        ({"encoder.frozen": False}, "no phase trains the backbone"),
        ({"encoder.name": "cnn"}, "has no pretrained weights"),
    ],
)
def test_refusals(root, tmp_path, changes, message):
    with pytest.raises(dubio.InputError, match=message):
        dubio.nn.train(pretrained("due-pretrained", root / "resnet", changes), root / "train", tmp_path)
