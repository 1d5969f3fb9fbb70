"""Trains the demo's ensemble and writes its images, truth and predictions as a user would have them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from dubio.atomic import replacing, write_text
from dubio.demo import ensemble
from dubio.demo.micrographs import BEAD, FAULTS, NAMES, NUCLEI, Micrograph, draw
from dubio.errors import InputError
from dubio.progress import log, progress

TRAINING, REFERENCE, CLEAN, EACH_FAULT = 12, 80, 45, 5
SUBFOLDERS = ("reference", "new", "familiar", "shifted")
NAMES_FILE = "names.csv"
#: The case whose image is clean, and whose prediction is confidently wrong.
MISLABELLED = "wrong_bead"

ABOUT = """\
Written by `dubio demo`. Every image here is synthetic.

reference/  clean micrographs of nuclei and a bead, like those that the classifiers were trained on
new/        the cases under review; each name says what, if anything, is wrong with it
familiar/   the clean cases of new/
shifted/    the blurred, dim and debris cases of new/
names.csv   the names of the classes

Each folder holds images/, truth/ and predictions/ (probabilities of background, nucleus and bead).
One fault is planted in a prediction: in new/, wrong_bead is sure that its bead is a nucleus.
"""


def write_inputs(folder: Path, seed: int) -> None:
    """Fill the `SUBFOLDERS` of `folder`."""
    _mark_as_demo(folder)
    write_text(folder / NAMES_FILE, "label,name\n" + "".join(f"{k},{name}\n" for k, name in NAMES.items()))
    random = np.random.default_rng(seed)
    log.info(f"Training {ensemble.MEMBERS} pixel classifiers on {TRAINING} synthetic micrographs.")
    members = ensemble.train([draw(random) for _ in range(TRAINING)], random)
    batches = [
        ("reference", None, REFERENCE, ["reference"]),
        ("clean", None, CLEAN, ["new", "familiar"]),
        *((fault, fault, EACH_FAULT, ["new", "shifted"]) for fault in FAULTS),
    ]
    log.info(
        f"Predicting {REFERENCE} reference images and {CLEAN + EACH_FAULT * len(FAULTS) + 1} new ones, "
        f"of which {EACH_FAULT * len(FAULTS)} are blurred, dim or full of debris, "
        "and one is given a confident mistake."
    )
    with progress("Predicting", sum(count for _, _, count, _ in batches)) as advance:
        for prefix, fault, count, homes in batches:
            for number in range(1, count + 1):
                micrograph = draw(random, fault)
                probabilities = ensemble.predict(members, micrograph.image)
                _save([folder / home for home in homes], f"{prefix}_{number:02}", micrograph, probabilities)
                advance(1)
    micrograph = draw(random)
    _save(
        [folder / "new"], MISLABELLED, micrograph, _mislabelled(ensemble.predict(members, micrograph.image))
    )


def _mislabelled(probabilities: np.ndarray) -> np.ndarray:
    """The same prediction with the bead taken for a nucleus, and no more doubt than before."""
    wrong = probabilities.copy()
    wrong[NUCLEI] = np.minimum(wrong[NUCLEI] + wrong[BEAD], 1)
    wrong[BEAD] = 0
    return wrong


def _mark_as_demo(folder: Path) -> None:
    """Leave the note by which a later run knows that these files are its own to replace."""
    about = folder / "about-this-demo.txt"
    taken = [name for name in (*SUBFOLDERS, NAMES_FILE) if (folder / name).exists()]
    if taken and not about.is_file():
        raise InputError(
            f"{folder / taken[0]}: is already there, and the demo would write into it. "
            "Choose another folder with -o."
        )
    write_text(about, ABOUT)


def _save(homes: Sequence[Path], name: str, micrograph: Micrograph, probabilities: np.ndarray) -> None:
    for home in homes:
        for kind, pixels in (("images", micrograph.image), ("truth", micrograph.truth)):
            with replacing(home / kind / f"{name}.png") as draft:
                Image.fromarray(pixels).save(draft)
        with replacing(home / "predictions" / f"{name}.npy") as draft:
            np.save(draft, probabilities)
