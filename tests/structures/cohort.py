"""Folders of scans of a many-organ phantom, some with a planted fault."""

import nibabel
import numpy as np

import dubio
from benchmarks.faults import planted, sure_of
from benchmarks.torso import SPACING, Torso

TORSO = Torso(14)
#: Each fault, and the labels that it is planted in.
FAULTS = {"missing": (2,), "split": (3,), "swapped": (5, 6), "leaking": (12,), "island": (8,)}
#: The patient's left is towards higher x.
_AFFINE = np.diag([-SPACING[2], SPACING[1], SPACING[0], 1])


def patients(count, seed, torso=TORSO):
    rng = np.random.default_rng(seed)
    return [torso.patient(rng) for _ in range(count)]


def faulty(mask, fault, labels=None):
    return planted(mask, fault, labels or FAULTS[fault], SPACING, np.random.default_rng(0))


def confidently(patient, fault):
    return sure_of(patient.probabilities(), faulty(patient.mask(), fault), fault, FAULTS[fault])


def write_masks(folder, masks, stored_as=None):
    """`stored_as` is one of nibabel's changes of orientation."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, mask in masks.items():
        image = nibabel.Nifti1Image(mask.T, _AFFINE)
        nibabel.save(image.as_reoriented(stored_as) if stored_as else image, folder / f"{name}.nii")
    return folder


def write_names(folder, torso=TORSO):
    path = folder / "names.csv"
    path.write_text("label,name\n" + "".join(f"{label},{name}\n" for label, name in torso.names.items()))
    return path


def scored(folder, masks, torso=TORSO, stored_as=None, **options):
    source = write_masks(folder / "masks", masks, stored_as)
    return dubio.score(source, names=write_names(folder, torso), **options)


def scored_probabilities(folder, cases, truths=None):
    for part, arrays in (("predictions", cases), ("truth", truths or {})):
        (folder / part).mkdir(parents=True)
        for name, array in arrays.items():
            np.save(folder / part / f"{name}.npy", array)
    truth = folder / "truth" if truths else None
    return dubio.score(
        folder / "predictions", truth=truth, names=write_names(folder), axes="CZYX", spacing=SPACING
    )


def numbered(values, prefix="case"):
    return {f"{prefix}_{place:02}": value for place, value in enumerate(values)}
