"""What a study finds out before it trains. No test here reaches the network."""

import sys
from types import SimpleNamespace

import pytest

from tests.nn.small import stripes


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
    assert done.code == 2 and "for 3 reasons" in done.err
    for words in ("pip install gdown", "camelyon17_v1.0", "CIFAR-100-C: does not exist", "with --ood"):
        assert words in done.err
    assert not downloads and not list(tmp_path.iterdir())


def test_failed_downloads_are_named_together(tmp_path, cli, downloads):
    sets = ["--data", "CIFAR10", "--ood", "SVHN", "--ood", "oodom:SVHN", "--ood", "STL10"]
    done = cli("study", "kernel", *sets, "-o", tmp_path / "out")
    assert done.code == 2 and "for 2 reasons" in done.err
    assert "SVHN: cannot be downloaded" in done.err and "STL10: cannot be downloaded" in done.err
    assert "CIFAR10" in downloads and not list(tmp_path.iterdir())
