"""Reviews and exports small cases, and reads the result without dubio."""

import warnings

import numpy as np
import pandas as pd

import dubio
from dubio.workflows.export import export_review

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # of SWIG's types
    import SimpleITK as sitk


def reviewed(source, folder, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dubio.DubioWarning)
        dubio.review(source, output=folder, pictures=0, workers=1, **options)
    return folder


def exported(source, home, **options):
    """export.csv by case, with whole paths. Its notes hold what was warned of."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dubio.DubioWarning)
        export_review(reviewed(source, home / "review", **options), home / "out", top=1000)
    return listing(home / "out")


def listing(folder):
    table = pd.read_csv(folder / "export.csv", dtype=str, keep_default_na=False).set_index("case")
    for column in ("mask", "uncertainty", "epistemic"):
        table[column] = [name and str(folder / name) for name in table[column]]
    return table


def write_itk(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))


def like(values, image):
    """(Z, Y, X) on the grid of an image."""
    made = sitk.GetImageFromArray(values)
    made.CopyInformation(image)
    return made


def seen_on(image, path):
    """The file's values at each voxel of an image, by their places in space."""
    return sitk.GetArrayFromImage(
        sitk.Resample(sitk.ReadImage(path), image, interpolator=sitk.sitkNearestNeighbor)
    )


def assert_same_grid(path, other):
    one, other = sitk.ReadImage(str(path)), sitk.ReadImage(str(other))
    assert one.GetSize() == other.GetSize()
    for part in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(one, part)(), getattr(other, part)(), atol=1e-4)
