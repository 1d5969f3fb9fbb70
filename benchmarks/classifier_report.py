"""A classifier's report at 50,000 cases with 32×32 images of noise: its size, what it holds, and its delays.

Needs Chromium on PATH. Run: python -m benchmarks.classifier_report
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import dubio
from benchmarks.report import time_page
from tests.classifiers import made_up
from tests.serve.servers import data_in

CASES, REFERENCE, SIDE = 50_000, 5_000, 32


def write_review(folder: Path) -> None:
    random, images = np.random.default_rng(0), folder / "images"
    images.mkdir()
    new = made_up.saved(folder / "photograph.npz", CASES, classes=100, width=128, seed=1)
    known = made_up.saved(folder / "reference.npz", REFERENCE, classes=100, width=128)
    for case in (*np.load(new)["cases"], *np.load(known)["cases"]):
        Image.fromarray(random.integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)).save(
            images / f"{case}.png"
        )
    start = time.process_time()
    dubio.review(new, reference=known, images=images, output=folder / "review")
    print(f"{'review':14}{time.process_time() - start:8.1f} s of CPU")
    data = data_in((folder / "review" / "report.html").read_text("utf-8"))
    print(f"{'listed':14}{len(data['cases']['name']):8}\n{'pictured':14}{len(data['pictures']):8}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_review(Path(scratch))
        time_page(Path(scratch, "review", "report.html"))
