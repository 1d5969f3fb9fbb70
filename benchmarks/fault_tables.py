"""Score tables of predictions with one planted fault each, and of the ordinary cases that go with them.

Each has the columns `split` (reference, test or a fault's name) and `culprits`, the labels with the fault.
They are kept in DUBIO_TABLES as the other tables are.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
import pandas as pd
from PIL import Image

import dubio
from benchmarks.faults import FAULTS, planted, sure_of
from benchmarks.score_tables import DATA
from benchmarks.torso import SPACING, Torso

#: For each task, the pairs of labels that a model may exchange. Teeth are numbered by quadrant.
PAIRS = {
    "heart": [(1, 3)],
    "hippocampus": [(1, 2)],
    "teeth": [(first + place, first + 8 + place) for first in (1, 17) for place in range(8)],
    "pranet": [],
    "14 organs": [(right, right + 1) for right in range(1, 14, 2)],
    "120 organs": [(right, right + 1) for right in range(1, 120, 2)],
}
_PATIENTS = {"reference": 60, "test": 40}


class Case(NamedTuple):
    split: str
    name: str
    mask: np.ndarray
    #: None for a mask alone.
    probabilities: np.ndarray | None
    image: np.ndarray
    spacing: tuple[float, ...]


def fault_table(task: str) -> pd.DataFrame:
    folder = os.environ.get("DUBIO_TABLES")
    kept = Path(folder, f"{task}-faults.parquet") if folder else None
    if kept and kept.exists():
        return pd.read_parquet(kept)
    rng, rows = np.random.default_rng(0), []
    for case in _phantoms(task) if "organs" in task else _real(task):
        rows.append(_scored(case, ()))
        present = set(np.unique(case.mask).tolist()) - {0}
        for fault in FAULTS if case.split == "test" else ():
            choices = PAIRS[task] if fault == "swapped" else [(label,) for label in sorted(present)]
            if choices := [labels for labels in choices if set(labels) <= present]:
                labels = choices[rng.integers(len(choices))]
                rows.append(_scored(_with_fault(case, fault, labels, rng), labels))
    table = pd.DataFrame(rows)
    if kept:
        table.to_parquet(kept)
    return table


def _with_fault(case: Case, fault: str, labels: tuple[int, ...], rng: np.random.Generator) -> Case:
    mask = planted(case.mask, fault, labels, case.spacing, rng)
    changed = None if case.probabilities is None else sure_of(case.probabilities, mask, fault, labels)
    return case._replace(split=fault, name=f"{case.name} {fault}", mask=mask, probabilities=changed)


def _scored(case: Case, culprits: tuple[int, ...]) -> dict:
    is_mask, axes = case.probabilities is None, "ZYX"[-case.mask.ndim :]
    with tempfile.TemporaryDirectory() as folder:
        for part, array in (
            ("outputs", case.mask if is_mask else case.probabilities),
            ("images", case.image),
        ):
            Path(folder, part).mkdir()
            np.save(Path(folder, part, "case.npy"), array)
        table = dubio.score(
            Path(folder, "outputs"),
            images=Path(folder, "images"),
            kind="masks" if is_mask else "probabilities",
            axes=axes if is_mask else f"C{axes}",
            spacing=case.spacing if case.mask.ndim == 3 else None,
        )
    added = {"case": case.name, "split": case.split, "culprits": " ".join(map(str, culprits))}
    return table.iloc[0].to_dict() | added


def _phantoms(task: str) -> Iterator[Case]:
    """The larger phantom has masks alone, as TotalSegmentator gives."""
    torso, rng = Torso(int(task.split()[0])), np.random.default_rng(1)
    for split, count in _PATIENTS.items():
        for number in range(count):
            patient = torso.patient(rng)
            probabilities = patient.probabilities() if torso.organs < 100 else None
            yield Case(split, f"{split} {number}", patient.mask(), probabilities, patient.image, SPACING)


def _real(task: str) -> Iterator[Case]:
    for split in _PATIENTS:
        folder = DATA / "segmentation" / task / split
        for file in sorted(folder.glob("predictions/*.npz")) or sorted(folder.glob("predictions/*.png")):
            if file.suffix == ".png":
                foreground = np.asarray(Image.open(file).convert("L"), np.float32) / 255
                values = np.stack([1 - foreground, foreground])
            else:
                values = np.load(file)["probabilities"].astype(np.float32)
            image, spacing = _image(next(folder.glob(f"images/{file.stem}[._]*")))
            yield Case(split, file.stem, values.argmax(axis=0), values / values.sum(axis=0), image, spacing)


def _image(file: Path) -> tuple[np.ndarray, tuple[float, ...]]:
    if file.suffix != ".gz":
        return np.asarray(Image.open(file)), (1.0, 1.0)
    volume = nibabel.load(file)
    return np.asarray(volume.dataobj).T, tuple(map(float, volume.header.get_zooms()[::-1]))
