import copy
import math
import sys

import numpy as np
import pytest
import torch

from dubio.errors import DubioWarning
from dubio.nn.data.examples import batches
from dubio.nn.data.sets import Stack
from dubio.nn.optimization import loop, optimizers
from dubio.nn.recipes.sections import OptimizerSettings
from dubio.nn.training.classification import prepare_classifier
from dubio.nn.training.procedure import fit
from dubio.nn.training.segmentation import prepare_segmenter
from tests.nn.small import recipe, stripes


def prepared(changes=()):
    images, labels = stripes()
    torch.manual_seed(0)
    return prepare_classifier(recipe(changes), Stack("stripes", images[:, None], labels.astype(str)), 0)


def changed_by_phase(monkeypatch, changes):
    """For each phase, and for what comes just before it, the names of the tensors that changed."""
    model, training, _ = prepared(changes)
    found, run, last = {}, loop.Loop.run, copy.deepcopy(model.state_dict())

    def note(name):
        found[name] = {key for key, value in model.state_dict().items() if not torch.equal(value, last[key])}
        last.update(copy.deepcopy(model.state_dict()))

    def watched(self, phase):
        note(f"before {phase.name}")
        run(self, phase)
        note(phase.name)

    monkeypatch.setattr(loop.Loop, "run", watched)
    fit(model, training)
    return {
        phase: {".".join(key.split(".")[: 2 + ("latent_map" in key)]) for key in keys}
        for phase, keys in found.items()
    }


BACKBONE, LINEAR, NORM = "encoder.backbone", "encoder.latent_map.linear", "encoder.latent_map.norm"


def test_each_phase_trains_its_own_parts(monkeypatch):
    changed = changed_by_phase(monkeypatch, {})
    assert changed["pretraining"] == {BACKBONE, LINEAR}
    assert LINEAR in changed["before warm-up"]  # the reset
    assert changed["warm-up"] == changed["fine-tuning"] == {"head.flow"}
    assert changed["training"] == {BACKBONE, LINEAR, NORM, "head.flow", "head.classifier"}


@pytest.mark.parametrize(("reset", "norm"), [(False, False), (True, False), (False, True)])
def test_a_frozen_encoder_keeps_its_statistics_too(monkeypatch, reset, norm):
    changes = {"training.scheme": "sequential", "encoder.constraint": "bi-lipschitz"}
    changed = changed_by_phase(
        monkeypatch, changes | {"encoder.reset": reset, "encoder.final_batch_norm": norm}
    )
    unfrozen = {name for name, chosen in ((LINEAR, reset), (NORM, norm)) if chosen}
    assert changed["before warm-up"] == (unfrozen if norm else {LINEAR}) | {"head.classifier"}
    assert changed["training"] == unfrozen | {"head.flow", "head.classifier"}


def test_the_natpn_classifier_takes_the_encoders_rate():
    model, training, _ = prepared({"pretraining.epochs": 0, "training.encoder.rate": 1e-9})
    weights = []
    fit(model, training, on_epoch=lambda *_: weights.append(model.head.classifier.weight.clone()))
    torch.testing.assert_close(*weights, atol=1e-7, rtol=0)
    assert model.head.flow.layers[0].bias.abs().max() > 1e-3


def test_warm_up_meets_the_features_that_training_will(monkeypatch):
    model, training, _ = prepared({"data.crop": 1})
    calls, batch = [], training.batch

    def watched(indices, *, augment):
        calls.append((augment, model.encoder.training))
        return batch(indices, augment=augment)

    monkeypatch.setattr(training, "batch", watched)
    monkeypatch.setattr(loop.Loop, "run", lambda self, phase: phase.name == "warm-up" and sys.exit())
    with pytest.raises(SystemExit):
        fit(model, training)
    assert calls[-2:] == [(True, True)] * 2


def test_natpn_learns_on_features_that_pretraining_left_wide():
    plain = {"name": "mlp", "reset": False, "final_batch_norm": False}
    model, *sets = prepared({"encoder": plain, "training.encoder.rate": 1e-5})
    model.encoder.latent_map.linear.weight.data *= 100
    assert fit(model, *sets)[-3]["validation_accuracy"] == 1


def test_a_natpn_that_never_gains_evidence_is_warned_of():
    model, training, _ = prepared()
    model.head.log_budget = -100.0
    with pytest.warns(DubioWarning, match="the classifier did not learn"):
        fit(model, training)


def test_the_gaussian_process_starts_on_the_final_features(monkeypatch):
    changes = {"head.name": "due", "encoder.reset": True, "encoder.final_batch_norm": True}
    model, training, _ = prepared(changes | {"training.encoder.rate": 1e-9})
    seen, initialize = [], model.head._initialize
    monkeypatch.setattr(model.head, "_initialize", lambda *given: seen.extend(given) or initialize(*given))
    fit(model, training)
    final = model.encoder(training.batch(torch.arange(32), augment=False)[0])
    assert torch.cdist(seen[0], final).min(1).values.max() < 0.3 * final.std()
    assert seen[2] == 32


def test_pretraining_sees_its_share_with_its_noise(monkeypatch):
    model, training, _ = prepared({"pretraining": {"share": 0.25, "noise": 0.5}, "head.name": "softmax"})
    clean, seen, embed = training.batch(torch.arange(32), augment=False)[0].flatten(1), [], model.embed
    monkeypatch.setattr(model, "embed", lambda images, targets: seen.append(images) or embed(images, targets))
    fit(model, training)
    first, last = (torch.cdist(images.flatten(1), clean).min(1).values / 6 for images in (seen[0], seen[-1]))
    assert len(first) == 8 and first.mean() == pytest.approx(0.5, abs=0.07)
    assert last.max() < 0.01


def test_reconstruction_is_learned():
    def error(weight):
        changes = {
            "head.name": "softmax",
            "encoder.reconstruction": weight,
            "pretraining": {"epochs": 8, "rate": 3e-3},
        }
        model, training, _ = prepared(changes | {"encoder.name": "mlp", "training.encoder.rate": 1e-3})
        fit(model, training)
        images = training.batch(torch.arange(32), augment=False)[0]
        return (model.encoder.reconstruct(images)[1] - images).square().mean()

    assert error(1.0) < 0.7 * error(1e-12)


def assert_resumes_identically(prepare, stop, checkpoint, monkeypatch):
    """Interrupt a run of what `prepare` gives after `stop` epochs, and hold its end against a whole one's."""
    expected, *sets = prepare()
    history = fit(expected, *sets)
    write = loop.Checkpoint.write

    def write_then_stop(self, path):
        write(self, path)
        if len(self.history) == stop:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop.Checkpoint, "write", write_then_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(*prepare(), checkpoint=checkpoint)
    model, *sets = prepare()
    assert fit(model, *sets, checkpoint=checkpoint) == history
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("stop", [1, 2, 3, 5, 6, 7])
def test_a_resumed_run_is_identical(tmp_path, monkeypatch, stop):
    changes = {"data.crop": 1, "pretraining.optimizer": "sgd"}
    assert_resumes_identically(lambda: prepared(changes), stop, tmp_path / "checkpoint", monkeypatch)


@pytest.mark.parametrize("stop", [1, 2])
def test_a_resumed_segmenter_is_identical(tmp_path, monkeypatch, stop, tiny, make_folder):
    folder = make_folder(tmp_path / "data", range(3))

    def prepare():
        torch.manual_seed(0)
        return prepare_segmenter(tiny.changed({"segmentation.patches": 12}), folder, 0)

    assert_resumes_identically(prepare, stop, tmp_path / "checkpoint", monkeypatch)


def test_shared_pretraining_changes_nothing(tmp_path):
    fit(*prepared(), shared_pretraining=tmp_path)
    phases, (alone, *sets), (sharing, *_) = [], prepared({"head.name": "due"}), prepared({"head.name": "due"})
    fit(alone, *sets)
    fit(sharing, *sets, shared_pretraining=tmp_path, on_epoch=lambda phase, *_: phases.append(phase))
    assert set(phases) == {"training"}
    torch.testing.assert_close(sharing.state_dict(), alone.state_dict(), atol=0, rtol=0)
    fit(*prepared({"pretraining.noise": 0.1}), shared_pretraining=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_mixed_precision_reaches_the_encoder_only():
    model, training, _ = prepared({"training.mixed_precision": True, "encoder.name": "mlp"})
    types = {"encoder": set(), "head": set()}
    model.encoder.backbone[1].register_forward_hook(lambda _, __, output: types["encoder"].add(output.dtype))
    model.head.flow.register_forward_hook(lambda _, __, output: types["head"].add(output.dtype))
    assert math.isfinite(fit(model, training)[-1]["loss"])
    assert torch.bfloat16 in types["encoder"] and types["head"] == {torch.float32}


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("constant", [1, 1, 1, 1, 1]),
        ("ramp", [0.2, 0.4, 0.6, 0.8, 1]),
        ("steps", [1, 1, 1, 1, 0.04]),  # the milestones 3.5 and 4.5 both round to 4
        ("cosine", [1, 0.91406, 0.68906, 0.41094, 0.18594]),
    ],
)
def test_schedules(schedule, rates):
    settings = OptimizerSettings(rate=1, floor=0.1, schedule=schedule)
    found = [optimizers.scheduled_rate(settings, 3 * epoch, 3, 5) for epoch in range(5)]
    np.testing.assert_allclose(found, rates, atol=1e-5)


@pytest.mark.parametrize(
    ("count", "size", "sizes"), [(17, 16, [9, 8]), (3, 2, [3]), (2, 1, [1, 1]), (1, 8, [1])]
)
def test_batches_leave_no_lone_example(count, size, sizes):
    assert [len(batch) for batch in batches(torch.arange(count), size)] == sizes
