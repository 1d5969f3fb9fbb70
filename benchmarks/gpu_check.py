"""Tests, times and trains on this machine's accelerator, with no network and no data: `make gpu-check`.

python -m benchmarks.gpu_check [DEVICE]

The device `cpu` is a rehearsal. A part that fails, or lacks a library, does not stop the others.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parent.parent
#: By the names that they are imported by.
FOR_SCORES = ("torch", "numpy", "numba", "scipy", "pandas", "rich")
FOR_TESTS = (*FOR_SCORES, "pytest", "hypothesis")
FOR_TRAINING = (*FOR_SCORES, "pydantic", "lightning_fabric", "safetensors", "sklearn", "PIL", "filelock")
FOR_MODEL_TESTS = (*FOR_TESTS, *FOR_TRAINING, "timm")
#: Without it only the tests of the spline flow are skipped.
OPTIONAL = ("zuko",)
TENSOR_TESTS = ("tests/scores", "tests/maps/test_tensor_maps.py", "-k", "tensor and not host")
MODEL_TESTS = ("tests/nn/test_on_accelerator.py",)
#: The most seconds for each of the two runs of tests on an accelerator.
TIME_LIMIT = 180
#: Seconds for an interrupted run to write its report, and how many of its failures the summary names.
GRACE, NAMED_FAILURES = 10, 5
TOLERANCE = 1e-5
RECIPE, CLASSES = "due-cifar", 10


def missing(libraries):
    return [name for name in dict.fromkeys(libraries) if find_spec(name) is None]


def run_tests(arguments, device):
    """Warnings are only shown, since drivers and other releases of torch give their own."""
    environment = os.environ | {"DUBIO_TEST_DEVICE": device.type, "HF_HUB_OFFLINE": "1"}
    environment |= {"CUBLAS_WORKSPACE_CONFIG": ":4096:8", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    limit = None if device.type == "cpu" else TIME_LIMIT
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        options = ["-q", "--tb=short", "-W", "default", "-p", "no:cacheprovider", f"--junitxml={report}"]
        command = [sys.executable, "-m", "pytest", *options, *arguments]
        with subprocess.Popen(command, cwd=ROOT, env=environment) as process:
            is_in_time = wait_or_interrupt(process, limit)
        text = summary(report) if report.exists() else f"pytest ended with {process.returncode} and no report"
    return process.returncode == 0, text if is_in_time else f"stopped after {limit} s, with {text}"


def wait_or_interrupt(process, limit):
    """Whether it ended in time. Interrupted, pytest still says what it found; killed, it does not."""
    try:
        process.wait(limit)
        return True
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
    try:
        process.wait(GRACE)
    except subprocess.TimeoutExpired:
        process.kill()
    return False


def summary(report):
    """The counts, and the first failures: one fault on a GPU can fail every later test, and bury itself."""
    tests = ElementTree.parse(report).findall("testsuite/testcase[@name]")
    failures = [(test, part) for test in tests for part in test if part.tag in ("failure", "error")]
    skipped = sum(test.find("skipped") is not None for test in tests)
    lines = [f"{len(tests) - len(failures) - skipped} passed, {len(failures)} failed, {skipped} skipped"]
    for test, failure in failures[:NAMED_FAILURES]:
        lines.append(f"  - {test.get('name')}: {' '.join(failure.get('message', '').split())[:200]}")
    return "\n".join(lines)


def time_scores(device):
    from benchmarks.tensors import SHAPES, compare

    results = [compare(shape, device) for shape in (SHAPES[:2] if device.type == "cpu" else SHAPES)]
    agree = all(result.difference <= TOLERANCE for result in results)
    return agree, "median times" + "".join(f"\n  - {result}" for result in results)


def tinted_noise(count):
    """Images as large as CIFAR's. Each class has a colour, which flips and crops leave as it is."""
    import numpy as np

    from dubio.nn.data.sets import Stack

    random, labels = np.random.default_rng(0), np.arange(count) % CLASSES
    colours = random.integers(160, size=(CLASSES, 3, 1, 1))
    pixels = colours[labels] + random.integers(96, size=(count, 3, 32, 32))
    return Stack("made-up images", pixels.astype(np.uint8), labels.astype(str))


def train_briefly(device):
    """The encoder has to learn. The head's rate is too low for so few steps, so its loss only has to fall."""
    from benchmarks.tensors import synchronize
    from dubio.nn.devices import make_fabric
    from dubio.nn.randomness import reseed
    from dubio.nn.recipes.reading import read_recipe
    from dubio.nn.training.classification import prepare_classifier
    from dubio.nn.training.procedure import fit

    recipe = read_recipe(RECIPE).changed({"pretraining.epochs": 4, "training.epochs": 3})
    reseed("gpu-check")
    model, training, validation = prepare_classifier(
        recipe, tinted_noise(280 if device.type == "cpu" else 10_000), 0
    )
    ends = []

    def note_time(phase, epoch, model):
        synchronize(device)
        ends.append(time.perf_counter())

    history = fit(
        model, training, validation, fabric=make_fabric(accelerator=device.type), on_epoch=note_time
    )
    accuracy = [row["validation_accuracy"] for row in history if row["phase"] == "pretraining"][-1]
    first, *_, last = (row["loss"] for row in history if row["phase"] == "training")
    trained_on = next(model.parameters()).device.type
    pace = len(training) / (ends[2] - ends[1])
    return trained_on == device.type and accuracy > 5 / CLASSES and last < first, (
        f"{len(training)} made-up images on {trained_on}, {pace:.0f} a second; accuracy {accuracy:.2f} after "
        f"pretraining (chance {1 / CLASSES}); the head's loss went from {first:.3f} to {last:.3f}"
    )


PARTS = {
    "Tensor tests": (FOR_TESTS, lambda device: run_tests(TENSOR_TESTS, device)),
    "Training and model tests": (FOR_MODEL_TESTS, lambda device: run_tests(MODEL_TESTS, device)),
    "The 16 scores of `paper`": (FOR_SCORES, time_scores),
    f"Training {RECIPE}": (FOR_TRAINING, train_briefly),
}


def outcome(libraries, part, device):
    """Whether the part succeeded, and what to say of it."""
    if absent := missing(libraries):
        return False, f"NOT RUN without {', '.join(absent)}"
    try:
        succeeded, text = part(device)
    except Exception as error:
        traceback.print_exc()
        succeeded, text = False, type(error).__name__
    return succeeded, text if succeeded else f"FAILED: {text}"


def main(named=None):
    began = time.monotonic()
    if absent := missing((*FOR_MODEL_TESTS, *OPTIONAL)):
        remedy = "With no network here, run `make gpu-wheels` elsewhere and bring .whl/."
        print(f"Missing: {', '.join(absent)}. {remedy}", flush=True)
    if missing(FOR_SCORES):
        return 1
    import torch

    from dubio.maps.tensors import best_device

    device = best_device()
    if named not in (None, "cpu", device.type):
        return f"This machine has no device {named}. Leave out DEVICE, or give DEVICE=cpu."
    if device.type == "cpu" and named is None:
        return f"torch {torch.__version__} finds no accelerator. To rehearse: make gpu-check DEVICE=cpu"
    device = torch.device(named or device)
    outcomes = {title: outcome(*part, device) for title, part in PARTS.items()}
    name = torch.cuda.get_device_name() if device.type == "cuda" else device.type.upper()
    rehearsal = ", a rehearsal" if device.type == "cpu" else ""
    seconds = time.monotonic() - began
    print(f"\n`make gpu-check` on {name}{rehearsal}, torch {torch.__version__}, {seconds:.0f} s:\n")
    for title, (_, text) in outcomes.items():
        print(f"- {title}: {text}")
    return int(not all(succeeded for succeeded, _ in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
