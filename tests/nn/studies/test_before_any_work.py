"""What a study finds out before it trains. No test here reaches the network."""

import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from dubio.nn.data.places import read_images
from dubio.nn.studies import timing
from dubio.nn.studies.dry_run import duration
from dubio.nn.training.features import Features
from tests.nn.small import stripes, write_stripes

RECIPE = """
data.validation = 0
encoder = { name = "mlp", width = 4, depth = 1, latent = 2 }
head.name = "softmax"
pretraining = { epochs = 3, rate = 0.05 }
training = { epochs = 2, batch = 20, encoder.rate = 0.05, head.rate = 0.2 }
"""


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Stands in for torchvision's sets, and lists those asked to download. Only CIFAR10's succeeds."""
    asked = []

    def data_set(name):
        def open_it(root, download, **part):
            if download:
                asked.append(name)
            if name != "CIFAR10" or name not in asked:
                raise RuntimeError("no network")
            images, labels = stripes(20)
            return SimpleNamespace(data=images, targets=labels)

        return open_it

    fakes = {name: data_set(name) for name in ("CIFAR10", "CIFAR100", "SVHN", "STL10", "CelebA")}
    monkeypatch.setitem(sys.modules, "torchvision.datasets", SimpleNamespace(**fakes))
    monkeypatch.setitem(sys.modules, "gdown", None)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    return asked


def test_all_that_is_missing_is_named_together_before_any_download(tmp_path, cli, downloads):
    options = ["--scale", "paper", "--data", "CIFAR100", "--shifted", tmp_path / "CIFAR-100-C"]
    done = cli("study", "kernel", *options, "-o", tmp_path / "out")
    assert done.code == 2 and "for 2 reasons" in done.err
    for words in ("pip install gdown", "camelyon17_v1.0", "CIFAR-100-C: does not exist", "with --ood"):
        assert words in done.err
    assert not downloads and not list(tmp_path.iterdir())


def test_the_papers_scale_runs_without_camelyon_unless_it_is_asked_for(tmp_path, cli, monkeypatch):
    """As in release 1.0, which had the other four sets."""
    images, labels = stripes(20)
    here = SimpleNamespace(data=images, targets=labels, labels=labels)
    monkeypatch.setattr("dubio.nn.data.published._open_torchvision", lambda *_: here)
    monkeypatch.setattr("dubio.nn.data.published.Files", lambda name, _: read_images("SVHN"))
    monkeypatch.setattr("dubio.nn.studies.plots.plot_table", lambda *_: None)
    here.base_folder, here.filename = "celeba", []
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    (tmp_path / "quick.toml").write_text(RECIPE)
    (tmp_path / "mine.toml").write_text('recipes = ["quick.toml"]\nseeds = 1')
    command = ["study", tmp_path / "mine.toml", "--scale", "paper", "--data", "CIFAR10", "-o", tmp_path / "o"]
    done = cli(*command)
    assert done.code == 0 and "Leaving out Camelyon17" in done.err
    assert "4 of the single-pass paper's 5" in done.err
    assert "over: SVHN, STL10, CelebA, oodom:SVHN." in (tmp_path / "o" / "mine-table.md").read_text()
    asked = cli(*command, "--ood", "Camelyon17")
    assert asked.code == 2 and "Leaving out" not in asked.err
    (tmp_path / "torch" / "datasets" / "camelyon17_v1.0").mkdir(parents=True)
    assert cli(*command).code == 2  # a folder that is there and incomplete is not passed over


def test_the_test_set_is_no_out_of_distribution_set(study, downloads):
    def warns(ood):
        done = study("set.data.size = 2", "--dry-run", "--ood", ood, data="CIFAR100")
        return "CIFAR100 is both the test set and" in done.err

    assert warns("CIFAR100") and not warns("oodom:CIFAR100") and not warns("CIFAR10")


def test_failed_downloads_are_named_together(tmp_path, cli, downloads):
    sets = ["--data", "CIFAR10", "--ood", "SVHN", "--ood", "oodom:SVHN", "--ood", "STL10"]
    done = cli("study", "kernel", *sets, "-o", tmp_path / "out")
    assert done.code == 2 and "for 2 reasons" in done.err
    assert "SVHN: cannot be downloaded" in done.err and "STL10: cannot be downloaded" in done.err
    assert "CIFAR10" in downloads and not list(tmp_path.iterdir())


@pytest.fixture
def study(tmp_path, cli, monkeypatch):
    """On 40 images and 10 for testing, with a clock by which an example takes a second, whatever is done."""
    monkeypatch.setattr(timing, "perf_counter", lambda: 0.0)
    monkeypatch.setattr(timing, "_for_each_example", lambda work, batch: (work(2), 1.0)[1])
    monkeypatch.setattr("dubio.nn.studies.plots.plot_table", lambda *_: None)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    (tmp_path / "quick.toml").write_text(RECIPE)
    write_stripes(tmp_path / "test.npz", 10, seed=1)
    training = write_stripes(tmp_path / "train.npz")

    def run(text, *options, data=training):
        (tmp_path / "mine.toml").write_text(f'recipes = ["quick.toml"]\nood = []\nshifted = []\n{text}')
        return cli("study", tmp_path / "mine.toml", "--data", data, "-o", tmp_path / "out", *options)

    return run


def test_a_dry_run_counts_what_is_left_and_shared_pretraining_once(study, tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "_pass_times", lambda *_: 0)
    rates = "seeds = 1\ngrid.training.head.rate = [0.1, 0.2]"
    # Pretraining takes 3 × 40 examples once, and training 2 × 40 for each rate.
    first = study(rates, "--dry-run").out
    assert "2 runs: 2 models with 1 seed. 0 done, 2 to do." in first
    assert "about 280 seconds (pretraining 120 seconds, training and testing 160 seconds)" in first
    assert not (tmp_path / "out").exists()
    assert study("seeds = 1\nset.training.head.rate = 0.1").code == 0
    second = study(rates, "--dry-run").out
    assert "1 done, 1 to do" in second and "about 80 seconds." in second


def test_a_dry_run_downloads_nothing_and_still_estimates(study, tmp_path, downloads):
    done = study("set.data.size = 2\nseeds = 1", "--dry-run", "--ood", "CelebA", data="CIFAR100")
    assert done.code == 2 and "pip install gdown" in done.err
    assert "To download first: CIFAR100." in done.err and "pretraining 42 hours" in done.err  # 3 × 50,000 s
    assert not downloads and not (tmp_path / "torch").exists()


def test_a_backbone_that_cannot_be_made_is_named_with_the_missing_data(study, tmp_path):
    done = study(f"grid.encoder.name = ['mlp', '{tmp_path}']", "--dry-run", "--ood", tmp_path / "lost.npz")
    assert done.code == 2 and "6 to do" in done.err and "Time" not in done.err
    assert "lost.npz: does not exist" in done.err and f"The encoder {tmp_path}" in done.err


def test_a_frozen_backbone_sees_each_image_once_and_has_a_baseline(study, tmp_path, monkeypatch):
    text = "seeds = 2\ntraining_limit = 30\nset.encoder.frozen = true\ngrid.encoder.latent = [2, 3]"
    assert "features 40 seconds" in study(text, "--scale", "features", "--dry-run").out
    assert not (tmp_path / "torch").exists()
    seen, embed = [], Features.of_inputs
    monkeypatch.setattr(Features, "of_inputs", lambda self, rows: seen.append(len(rows)) or embed(self, rows))
    assert study(text, "--scale", "features").code == 0 and sum(seen) == 30 + 10
    table = pd.read_csv(tmp_path / "out" / "mine.csv")
    assert table.loc[2, ["recipe", "variant", "runs"]].tolist() == ["logistic regression", "same features", 2]


def test_durations_are_rounded():
    found = [duration(seconds) for seconds in (0.2, 119, 7_300, 1_234 * 86_400)]
    assert found == ["1 second", "120 seconds", "120 minutes", "1,200 days"]
