"""Whole commands, by wall time: against a program that only reads their files, and against release 1.0.

    python -m benchmarks.against_release [JOB ...] [--rounds 5] [--folder DIR] [--cpu-time]

Each release runs with its own defaults, in this environment, with its kernels compiled and the files in the
page cache. The three programs take turns, and each figure is the median over the rounds. The reader is one
thread of NumPy, Pillow and nibabel, and its time includes its start. Release 1.0 comes from git's history.
The reviews of real tasks run where DUBIO_DATA has them. --folder keeps the inputs and 1.0's kernels for
another run, and --cpu-time is for a busy machine.
"""

import argparse
import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from benchmarks.folders import copy_first, probabilities, write_nnunet
from benchmarks.torso import SPACING, Torso

ROOT = Path(__file__).parent.parent
RELEASE = "e891cd8"
TASKS = Path(os.environ.get("DUBIO_DATA", ROOT.parent / "shared" / "data")).resolve() / "segmentation"

DUBIO = "from dubio.cli import main; main()"
READER = """
import sys
from pathlib import Path
import numpy as np
for path in (path for folder in sys.argv[1:] for path in Path(folder).iterdir()):
    if path.suffix == ".npy":
        np.load(path)
    elif path.suffix == ".npz":
        dict(np.load(path))
    elif path.suffix == ".png":
        from PIL import Image
        np.asarray(Image.open(path))
    elif path.suffix == ".gz":
        import nibabel
        np.asarray(nibabel.load(path).dataobj)
"""


@dataclass(frozen=True)
class Job:
    arguments: list[str]
    folders: list[Path]


def write_one_file(folder: Path) -> None:
    np.save(folder / "case.npy", probabilities((128, 128), 3))


def write_pngs(folder: Path) -> None:
    """Crops of one large map, so that no two are equal."""
    large = (255 * probabilities((1024, 1024), 2)[1]).round().astype(np.uint8)
    for index in range(3000):
        y, x = 16 * np.array(divmod(index, 55))
        Image.fromarray(large[y : y + 128, x : x + 128]).save(folder / f"case{index}.png")


def write_volumes(folder: Path) -> None:
    np.savez_compressed(folder / "case0.npz", probabilities=probabilities((96, 192, 192), 14))
    copy_first(folder, 4)


def write_torsos(folder: Path) -> None:
    torso, rng = Torso(), np.random.default_rng(0)
    affine = np.diag([*SPACING[::-1], 1])
    for split in ("reference", "test"):
        for part in ("predictions", "images"):
            (folder / split / part).mkdir(parents=True)
        for index in range(60):
            patient, name = torso.patient(rng), f"{split}{index}"
            np.savez_compressed(folder / split / "predictions" / name, probabilities=patient.probabilities())
            nibabel.save(
                nibabel.Nifti1Image(patient.image.T, affine), folder / split / f"images/{name}.nii.gz"
            )


def written(folder: Path, write: Callable[[Path], None]) -> Path:
    """The folder, which is filled unless an earlier run left it."""
    if not folder.exists():
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        write(unfinished)
        unfinished.rename(folder)
    return folder


def score(write: Callable[[Path], None], folder: Path) -> Job:
    return Job(["score", str(written(folder, write)), "-o", "scores.csv"], [folder])


def review(task: Path) -> Job:
    new, reference = task / "test" / "predictions", task / "reference" / "predictions"
    arguments = ["review", str(new), "--reference", str(reference), "--images", "{source}/../images"]
    return Job(
        [*arguments, "-o", "out"], [new, reference, new.parent / "images", reference.parent / "images"]
    )


def jobs(home: Path) -> dict[str, Callable[[], Job]]:
    nnunet = partial(write_nnunet, shape=(96, 192, 192), classes=14, count=4)
    real = [name for name in ("nuclei", "teeth", "heart", "hippocampus") if (TASKS / name).exists()]
    return {
        "one-file": partial(score, write_one_file, home / "one-file"),
        "pngs": partial(score, write_pngs, home / "pngs"),
        "volumes": partial(score, write_volumes, home / "volumes"),
        "nnunet": partial(score, nnunet, home / "nnunet"),
        "review-torsos": lambda: review(written(home / "torsos", write_torsos)),
        **{f"review-{name}": partial(review, TASKS / name) for name in real},
    }


def unpack_release(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def childrens_cpu_time() -> float:
    times = os.times()
    return times.children_user + times.children_system


def seconds(program: str, arguments: list[str], source: Path, clock: Callable[[], float]) -> float:
    """Each run has an empty working folder, so that it resumes nothing."""
    environment = os.environ | {"PYTHONPATH": str(source)}
    with tempfile.TemporaryDirectory() as empty:
        start = clock()
        done = subprocess.run(
            [sys.executable, "-c", program, *arguments], cwd=empty, env=environment, capture_output=True
        )
        elapsed = clock() - start
    if done.returncode:
        sys.exit(done.stderr.decode())
    return elapsed


def compare(job: Job, release: Path, rounds: int, clock: Callable[[], float]) -> str:
    runs = (
        partial(seconds, DUBIO, job.arguments, ROOT / "src", clock),
        partial(seconds, DUBIO, job.arguments, release / "src", clock),
        partial(seconds, READER, [str(folder) for folder in job.folders], ROOT / "src", clock),
    )
    _warm_up, *timed = ([run() for run in runs] for _ in range(1 + rounds))
    now, before, reading = np.transpose(timed)
    gains = before / now
    return (
        f"{statistics.median(now):.2f} s, {statistics.median(now / reading):.2f} times reading "
        f"({statistics.median(reading):.2f} s), {statistics.median(gains):.2f} times as fast as 1.0 "
        f"({statistics.median(before):.2f} s; {gains.min():.2f} to {gains.max():.2f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs(Path())))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--cpu-time", action="store_true")
    options = parser.parse_args()
    clock = childrens_cpu_time if options.cpu_time else time.perf_counter
    with tempfile.TemporaryDirectory() as temporary:
        home = (options.folder or Path(temporary)).resolve()
        home.mkdir(parents=True, exist_ok=True)
        release = written(home / "release", unpack_release)
        offered = jobs(home)
        for name in options.jobs or offered:
            print(f"{name}: {compare(offered[name](), release, options.rounds, clock)}", flush=True)


if __name__ == "__main__":
    main()
