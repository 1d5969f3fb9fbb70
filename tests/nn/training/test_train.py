import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import dubio.nn
from dubio.errors import DubioWarning, wording
from dubio.nn import devices
from dubio.nn.heads import HEADS
from dubio.nn.optimization import loop
from tests.nn.small import recipe, stripes, write_stripes

DUE = {"head.name": "due", "training.head.rate": 0.2}  # at the usual rate, four steps teach it nothing


@pytest.fixture
def npz(tmp_path):
    return write_stripes(tmp_path / "stripes.npz")


def unseen():
    images, labels = stripes(20, seed=1)
    return torch.from_numpy(images)[:, None] / 255, torch.from_numpy(labels)


@pytest.mark.parametrize("head", HEADS)
def test_every_head_trains_from_a_recipe(npz, tmp_path, head):
    changes = {"head.name": head, "encoder.width": 4, "training.epochs": 12, "training.head.rate": 0.03}
    model = dubio.nn.train(recipe(changes), npz, tmp_path / "model")
    images, labels = unseen()
    assert torch.equal(model(images).probabilities.argmax(1), labels)
    assert (model(images).epistemic is None) == (head == "softmax")
    assert not any(module.training for module in model.modules())
    written = {path.name for path in (tmp_path / "model").glob("[!.]*")}
    assert written == {"model.json", "weights.safetensors", "history.csv", "metrics.csv"}


def test_a_trained_model_survives_saving_copying_autocast_and_export(npz, tmp_path):
    changes = DUE | {"encoder.constraint": "bi-lipschitz", "encoder.reconstruction": 0.1}
    model, images = dubio.nn.train(recipe(changes), npz, tmp_path / "model"), unseen()[0]
    expected = model(images)
    dubio.nn.save(copy.deepcopy(model), tmp_path / "copy")
    torch.testing.assert_close(dubio.nn.load(tmp_path / "copy")(images), expected, atol=0, rtol=0)
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(model(images), expected, atol=0.05, rtol=0)
    program = torch.export.export(
        model, (images[:3],), dynamic_shapes=({0: torch.export.Dim("batch", min=2, max=100_000)},)
    )
    torch.testing.assert_close(program.module()(images), expected)


def test_the_seed_decides_and_the_callers_generator_is_left_alone(npz, tmp_path):
    state = torch.get_rng_state()
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        dubio.nn.train(recipe(DUE), npz, tmp_path / name, seed=seed)
    a, b, c = ((tmp_path / name / "weights.safetensors").read_bytes() for name in "abc")
    assert a == b != c
    assert torch.equal(torch.get_rng_state(), state)


def test_the_command_resumes_only_the_same_run(npz, tmp_path, cli, monkeypatch):
    path, output = tmp_path / "mine.toml", tmp_path / "model"
    path.write_text('base = "due-tiny"\ndata.size = 6\npretraining.epochs = 1\ntraining.epochs = 1')

    def interrupted(*options):
        with monkeypatch.context() as patch:
            patch.setattr(dubio.nn.DUE, "_initialize", lambda *_: sys.exit(9))
            return cli("train", path, "--data", npz, "-o", output, *options)

    assert interrupted().code == 9
    assert "Run the same `dubio train` again" in cli("predict", output, npz, "-o", tmp_path / "out.csv").err
    assert "Starting afresh" in interrupted("--seed", 1).err
    done = cli("train", path, "--data", npz, "-o", output)
    assert done.code == 0 and "Resuming after pretraining, epoch 1" in done.err
    assert not list(output.glob("checkpoint*"))


def test_an_idle_bound_and_a_model_to_be_replaced_are_told(npz, tmp_path, cli):
    path = tmp_path / "mine.toml"
    path.write_text('base = "due-tiny"\nencoder.lipschitz = 2\npretraining.epochs = 0\ntraining.epochs = 1')
    first, second = (cli("train", path, "--data", npz, "-o", tmp_path / "model") for _ in range(2))
    assert "encoder.lipschitz has no effect" in first.err and "replaced" not in first.err
    assert second.code == 0 and "will be replaced" in second.err


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"half")
    with pytest.raises(dubio.InputError, match="checkpoint is damaged"):
        loop.Checkpoint.read(tmp_path / "checkpoint")


def test_a_loss_that_is_not_finite_stops_training(npz, tmp_path):
    wild = recipe({"encoder.name": "mlp", "pretraining": {"optimizer": "sgd", "rate": 1e20}})
    with pytest.raises(dubio.InputError, match=r"pretraining, epoch 1, step 2.*Lower the learning rates"):
        dubio.nn.train(wild, npz, tmp_path / "model")
    assert not (tmp_path / "model" / "model.json").exists()


def test_metrics_are_written_for_each_set(npz, tmp_path):
    test, noise = write_stripes(tmp_path / "t.npz", seed=1), tmp_path / "noise.npz"
    np.savez(noise, images=np.random.default_rng(0).integers(256, size=(9, 8, 8), dtype=np.uint8))
    changes, sets = {"data.channels": 3, "head.name": "ddu"}, {"test": test, "shifted": ["cmnist"]}
    dubio.nn.train(recipe(changes), npz, tmp_path / "model", ood=[noise, f"oodom:{noise}"], **sets)
    table = pd.read_csv(tmp_path / "model" / "metrics.csv", index_col="set")
    assert list(table.index) == ["validation", "test", "noise", "oodom:noise", "cmnist"]
    assert list(table["accuracy"].notna()) == [True, True, False, False, True]
    assert table.loc["oodom:noise", "auroc_epistemic"] == 1
    with pytest.raises(dubio.InputError, match=r"data\.channels = 3"):
        dubio.nn.train(recipe(), npz, tmp_path / "early", **sets)
    assert not list((tmp_path / "early").glob("[!.]*"))


def test_two_processes_take_the_steps_of_one(npz, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    # With no batch norm and no sampling, sharing out a batch must not change its gradient.
    plain = {
        "encoder.name": "mlp",
        "encoder.final_batch_norm": False,
        "head.flow": "radial",
        "training.batch": 11,
        "training.encoder.rate": 1e-3,
    }
    one = dubio.nn.train(recipe(plain), npz, tmp_path / "one")
    two = dubio.nn.train(recipe(plain), npz, tmp_path / "two", devices=2)
    torch.testing.assert_close(two.state_dict(), one.state_dict(), atol=1e-4, rtol=1e-3)


def test_a_refusal_in_another_process_keeps_both_wordings(npz, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    with pytest.raises(dubio.InputError, match=r"^ood= and shifted= need") as refusal:
        dubio.nn.train(recipe({"data.validation": 0}), npz, tmp_path / "model", ood="oodom", devices=2)
    assert wording(refusal.value).command_line.startswith("--ood and --shifted need")


def test_a_gpu_is_picked_up(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "Fabric", dict)
    assert devices.make_fabric(2).items() >= {"accelerator": "cuda", "devices": 2}.items()
    with pytest.raises(dubio.InputError, match=r"this machine has 2\. Lower devices="):
        devices.make_fabric(3)


def test_without_torch_the_install_command_is_given():
    code = "import sys; sys.modules['torch'] = None; from dubio.cli import main; "
    code += "main(['predict', 'a', 'b', '-o', 'c'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 2 and 'pip install ".[torch]"' in done.stderr and "Traceback" not in done.stderr


def test_a_batch_too_small_for_batch_norm_is_explained(npz, tmp_path, caplog):
    caplog.set_level("INFO", "dubio")
    with pytest.raises(dubio.InputError, match=r"Raise training\.batch"):
        dubio.nn.train(recipe({"training.batch": 1, "pretraining.epochs": 0}), npz, tmp_path / "model")
    assert "shape (1, 6, 6), and the 2 classes are 0, 1." in caplog.text


def test_a_set_on_another_scale_does_not_score_a_perfect_auroc_in_silence(npz, tmp_path):
    np.savez(tmp_path / "wide.npz", images=stripes(8)[0].astype(np.int64))
    with pytest.warns(DubioWarning, match=r"wide\.npz: values reach 2"):
        dubio.nn.train(recipe(), npz, tmp_path / "model", ood=[tmp_path / "wide.npz"])
