"""The review report at 20,000 cases, of which 100 are large, noisy and pictured: its size and its delays.

Needs Chromium on PATH. Run: python -m benchmarks.report
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

import dubio
from tests.report.chromium import LAPTOP, chromium

CASES, PICTURED, SIDE = 20_000, 100, 512

ACTIONS = {
    "step": "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'j', bubbles: true}))",
    "mark": "document.getElementById('accepted').click()",
    "sort by name": "document.getElementById('sort-case').click()",
    "search": "const box = document.getElementById('search'); box.value = '123'; box.oninput()",
}


def write_review(folder: Path) -> None:
    random = np.random.default_rng(0)
    predictions, images = folder / "predictions", folder / "images"
    predictions.mkdir()
    images.mkdir()
    for number in range(PICTURED):
        field = 30 * ndimage.gaussian_filter(random.normal(size=(SIDE, SIDE)), 8)
        logit = 4 * field + random.normal(0, 0.3, field.shape)
        np.save(predictions / f"pictured_{number}.npy", np.float32(1 / (1 + np.exp(-logit))))
        np.save(images / f"pictured_{number}.npy", np.int16(100 * field + random.normal(0, 30, field.shape)))
    reference = dubio.score(predictions)
    others = reference.sample(CASES - PICTURED, replace=True, random_state=0)
    floats = others.select_dtypes("floating").columns
    others[floats] *= random.normal(1, 0.02, (len(others), len(floats)))
    others["case"] = [f"hospital_north_patient_{number:05}" for number in random.permutation(len(others))]
    start = time.perf_counter()
    dubio.review(
        [predictions, others],
        reference=reference.assign(case="old_" + reference["case"]),
        images=images,
        output=folder,
    )
    print(f"{'review':14}{time.perf_counter() - start:8.1f} s")


def time_page(report: Path) -> None:
    print(f"{'size':14}{report.stat().st_size / 1e6:8.1f} MB")
    with chromium() as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.goto(report.as_uri())
        opened = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        print(f"{'open':14}{opened:8.0f} ms")
        for name, action in ACTIONS.items():
            # Reading offsetHeight makes the browser lay the page out.
            delay = page.evaluate(
                f"() => {{ const start = performance.now(); {action}; document.body.offsetHeight; "
                "return performance.now() - start; }"
            )
            print(f"{name:14}{delay:8.0f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_review(Path(scratch))
        time_page(Path(scratch, "report.html"))
