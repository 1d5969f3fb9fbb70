"""Peak memory of `dubio score` on one large case, against the limits that the docs state.

    python benchmarks/memory.py [volume] [ensemble] [giant] [giant-masks] [--folder DIR]

Each case is written to disk piece by piece, then scored in a child process. Needs the `resource` module, so
not Windows. All four take a few minutes and 2 GB of disk.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pandas as pd

MIB = 2**20
VOLUME, CLASSES, MEMBERS = (208, 256, 256), 26, 5
SIDE, CHUNK = 30_000, 1_000

# On Linux ru_maxrss starts from the parent's peak, so the kernel's own figure is read where there is one.
CHILD = """
import pathlib, re, resource, sys
from dubio.cli import main
try:
    main(sys.argv[1:])
finally:
    status, usage = pathlib.Path("/proc/self/status"), resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss
    if status.exists():
        peak = 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1])
    print(peak, usage.ru_utime + usage.ru_stime)
"""


def write_nnunet(folder: Path, shift: int) -> None:
    """Boxes of each class, less certain towards one side, as nnU-Net would save them, with truth."""
    z, y, x = np.ogrid[: VOLUME[0], : VOLUME[1], : VOLUME[2]]
    labels = ((z // 16 + (y + shift) // 32 + x // 32) % CLASSES).astype(np.uint8)
    doubt = np.broadcast_to((0.05 + 0.4 * (x // 8) / 32 * y / 256).astype(np.float32), VOLUME)
    (folder / "truth").mkdir(parents=True)
    with (
        zipfile.ZipFile(folder / "case.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("probabilities.npy", "w", force_zip64=True) as member,
    ):
        header = {"descr": "<f4", "fortran_order": False, "shape": (CLASSES, *VOLUME)}
        np.lib.format.write_array_header_1_0(member, header)
        for label in range(CLASSES):
            member.write(np.where(labels == label, 1 - doubt, doubt / (CLASSES - 1)).tobytes())
    for path in (folder / "case.nii.gz", folder / "truth" / "case.nii.gz"):
        nibabel.save(nibabel.Nifti1Image(labels.T, np.eye(4)), path)
    names = {"background": 0} | {f"organ {label}": label for label in range(1, CLASSES)}
    (folder / "dataset.json").write_text(json.dumps({"labels": names}))


def write_tiled(path: Path, tile: np.ndarray) -> None:
    """Every chunk is `tile`, so the mean is known, and it is compressed only once."""
    path.parent.mkdir(parents=True)
    with h5py.File(path, "w") as file:
        array = file.create_dataset("data", (SIDE, SIDE), tile.dtype, chunks=tile.shape, compression="gzip")
        array[:CHUNK, :CHUNK] = tile
        file.flush()
        packed = array.id.read_direct_chunk((0, 0))[1]
        for index in range(1, (SIDE // CHUNK) ** 2):
            array.id.write_direct_chunk([CHUNK * part for part in divmod(index, SIDE // CHUNK)], packed)


def measure(title: str, limit: float, folder: Path, *arguments: object) -> pd.Series:
    table = Path(tempfile.mkdtemp(dir=folder)) / "scores.csv"
    command = [sys.executable, "-c", CHILD, "score", *map(str, arguments), "--workers", "1", "-o", str(table)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"{title}: {run.stderr}")
    peak, seconds = map(float, run.stdout.split()[-2:])
    verdict = "within" if peak <= limit else "OVER"
    if limit < math.inf:
        print(f"{title:52} {peak / MIB:6.0f} MiB, {verdict} {limit / MIB:.0f} MiB; {seconds:.0f} s of CPU")
    else:
        print(f"{title:52} {peak / MIB:6.0f} MiB")
    return pd.read_csv(table).iloc[0]


def run(wanted: list[str], folder: Path) -> None:
    rng = np.random.default_rng(0)
    np.save(folder / "small.npy", rng.dirichlet([1, 1], (5, 8, 8, 8)).astype(np.float32))
    for title in ("First run, which may compile", "A tiny case"):
        measure(title, math.inf, folder, folder / "small.npy", "--axes", "SZYXC")

    voxels, size = math.prod(VOLUME), " x ".join(map(str, (CLASSES, *VOLUME)))
    folds = [folder / f"fold_{member}" for member in range(MEMBERS if "ensemble" in wanted else 1)]
    if {"volume", "ensemble"} & set(wanted):
        for shift, fold in enumerate(folds):
            write_nnunet(fold, shift)
    truth = ("--truth", folds[0] / "truth")
    if "volume" in wanted:
        row = measure(f"{size}, compressed npz", 500 * MIB + 24 * voxels, folder, folds[0], *truth)
        assert row["dice"] == 1
    if "ensemble" in wanted:
        limit = 500 * MIB + (24 + MEMBERS) * voxels
        row = measure(f"{MEMBERS} such members", limit, folder, *folds, "--ensemble", *truth)
        assert row["samples"] == MEMBERS

    if {"giant", "giant-masks"} & set(wanted):
        tile = np.kron(rng.random((CHUNK // 10,) * 2), np.ones((10, 10))).astype(np.float32)
        write_tiled(folder / "map" / "slide.h5", tile)
        finished = (folder / "map", "--kind", "uncertainty")
    if "giant" in wanted:
        row = measure(f"{SIDE} x {SIDE} map, chunked HDF5", 2048 * MIB, folder, *finished)
        assert math.isclose(row["avg"], tile.mean(dtype=np.float64), abs_tol=1e-6)
    if "giant-masks" in wanted:
        write_tiled(folder / "labels" / "slide.h5", (tile > 0.5).astype(np.uint8))
        write_tiled(folder / "truth" / "slide.h5", (tile > 0.6).astype(np.uint8))
        masks = ("--labels", folder / "labels", "--truth", folder / "truth", "--ignore", 255)
        row = measure("The same with labels and truth", 2048 * MIB, folder, *finished, *masks)
        assert math.isclose(row["qfr"], tile[tile > 0.5].mean(dtype=np.float64), abs_tol=1e-6)
        expected = 2 * (tile > 0.6).sum() / ((tile > 0.5).sum() + (tile > 0.6).sum())
        assert math.isclose(row["dice"], expected, abs_tol=1e-6)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["volume", "ensemble", "giant", "giant-masks"])
    parser.add_argument("--folder", help="where to write the cases (default: the temporary folder)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        run(options.cases, Path(scratch))
