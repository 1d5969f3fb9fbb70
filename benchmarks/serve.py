"""The served viewer on scans of 512 x 512 x 300 voxels: its delays in Chromium, and the server's memory.

    python -m benchmarks.serve [masks] [probabilities] [--folder DIR]

Needs Linux and Chromium on PATH. Writing and reviewing the scans takes some minutes, which `--folder` saves
in a second run.
"""

import argparse
import json
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel
import numpy as np
from playwright.sync_api import Browser, Page

import dubio
from tests.report.chromium import chromium
from tests.serve.servers import command

SHAPE, CASES, STARTS, STEPS = (300, 512, 512), 8, 3, 60
AFFINE = np.diag([-0.8, -0.8, 1.5, 1])
#: The centre and radii of each, in voxels along z, y and x.
ORGANS = {
    "liver": ((170, 240, 170), (70, 110, 100)),
    "spleen": ((190, 300, 380), (35, 50, 40)),
    "kidney": ((90, 340, 340), (35, 35, 30)),
}
SCREEN = {"width": 1280, "height": 800}

# Presses a key, and gives the milliseconds until the frame after the large pane has painted something else.
PRESS = """async (key) => {
  const painted = () => JSON.stringify({ ...document.querySelector(".pane.main[data-row]")?.dataset });
  const [before, start] = [painted(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while ([before, "{}"].includes(painted())) {
    if (performance.now() - start > 6e4) throw new Error(document.getElementById("viewer").innerText);
    await new Promise(requestAnimationFrame);
  }
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}"""
# The same from the page's first request, for a script that runs before the page's own.
FIRST = """window.firstPicture = (async () => {
  while (!document.querySelector(".pane.main[data-row]")) {
    if (performance.now() > 6e4) throw new Error(document.getElementById("viewer").innerText);
    await new Promise(requestAnimationFrame);
  }
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now();
})()"""


def depth_in(centre: tuple[int, ...], radii: tuple[int, ...], shift: int = 0) -> np.ndarray:
    """1 at an ellipsoid's centre, and 0 on its surface."""
    axes = np.ogrid[tuple(map(slice, SHAPE))]
    squares = [
        np.float32((axis - at - shift) / by) ** 2 for axis, at, by in zip(axes, centre, radii, strict=True)
    ]
    return 1 - np.sqrt(sum(squares))


def save_nifti(path: Path, values: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values.T, AFFINE), path)


def write_scan(folder: Path, kind: str) -> None:
    """A noisy CT with its truth, and nnU-Net's prediction. The other cases are links to the same files."""
    truth, odds = np.zeros(SHAPE, np.uint8), np.ones((len(ORGANS) + 1, *SHAPE), np.float32)
    for label, organ in enumerate(ORGANS.values(), 1):
        truth[depth_in(*organ, shift=2) > 0] = label
        odds[label] = np.exp(np.maximum(30 * depth_in(*organ), -20))
    odds /= odds.sum(axis=0)
    image = np.where(
        depth_in((150, 256, 256), (900, 190, 240)) > 0, 30 * truth.astype(np.int16), np.int16(-1000)
    )
    image += np.int16(15 * np.random.default_rng(0).standard_normal(SHAPE, np.float32))
    for name, values in {
        "images": image,
        "truth": truth,
        "predictions": np.uint8(odds.argmax(axis=0)),
    }.items():
        save_nifti(folder / name / "scan_0.nii.gz", values)
    if kind == "probabilities":
        np.savez_compressed(folder / "predictions/scan_0.npz", probabilities=odds)
    for file in list(folder.glob("*/scan_0.*")):
        for number in range(1, CASES):
            file.with_name(file.name.replace("0", str(number))).hardlink_to(file)
    labels = {name: label for label, name in enumerate(["background", *ORGANS])}
    (folder / "predictions/dataset.json").write_text(json.dumps({"labels": labels}))


def seconds_to_read(folder: Path) -> float:
    """One case's files into arrays, with nibabel and NumPy."""
    start = time.perf_counter()
    for file in folder.glob("*/scan_0.*"):
        np.asarray(np.load(file)["probabilities"] if file.suffix == ".npz" else nibabel.load(file).dataobj)
    return time.perf_counter() - start


def opened(browser: Browser, address: str) -> tuple[Page, float]:
    page = browser.new_page(viewport=SCREEN)
    page.add_init_script(FIRST)
    page.goto(address)
    return page, page.evaluate("firstPicture") / 1000


def wait_until_prepared(page: Page, row: int) -> None:
    has_answer = "(end) => performance.getEntriesByType('resource').some(({ name }) => name.includes(end))"
    page.wait_for_function(has_answer, arg=f"/cases/{row}/check", polling=200, timeout=300_000)
    page.evaluate("performance.clearResourceTimings()")


def time_steps(page: Page, title: str) -> None:
    delays = [
        page.evaluate(PRESS, "ArrowLeft" if step < STEPS / 2 else "ArrowRight") for step in range(STEPS)
    ]
    print(f"  {title:44}{np.median(delays):6.0f} ms, 95th percentile {np.percentile(delays, 95):.0f} ms")


def time_first_picture(browser: Browser, folder: Path, kind: str) -> None:
    times = []
    for _ in range(STARTS):
        reading = seconds_to_read(folder)
        with command(folder / "review", "--port", "0") as (client, _):
            page, first = opened(browser, client.address)
            wait_until_prepared(page, 1)
            last = page.evaluate(PRESS, "End") / 1000
            page.close()
        times.append((reading, first, last))
    reading, first, last = np.median(times, axis=0)
    print(f"{kind}\n  {'reading the case':44}{reading:6.2f} s")
    print(f"  {'first picture, from a new server':44}{first:6.2f} s, {first / reading:.2f} times that")
    print(f"  {'a case that is not prepared':44}{last:6.2f} s, {last / reading:.2f} times that")


def time_visits(browser: Browser, folder: Path) -> None:
    with command(folder / "review", "--port", "0") as (client, server):
        page, _ = opened(browser, client.address)
        time_steps(page, "axial step, while the server reads")
        delays = []
        for row in range(1, CASES):
            wait_until_prepared(page, row)
            delays.append(page.evaluate(PRESS, "j"))
        print(f"  {'next case, once prepared':44}{np.median(delays):6.0f} ms")
        for plane in ("axial", "coronal", "sagittal"):
            time_steps(page, f"{plane} step")
            page.evaluate(PRESS, "v")
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0])
        print(f"  {f'peak memory of the server after {CASES} cases':44}{peak / 1024:6.0f} MiB")
        page.close()


def run(folder: Path, kind: str) -> None:
    if not (folder / "review").exists():
        write_scan(folder, kind)
        partners = {"images": folder / "images", "truth": folder / "truth"}
        dubio.review(folder / "predictions", **partners, pictures=0, workers=1, output=folder / "review")
    with chromium() as browser:
        time_first_picture(browser, folder, kind)
        time_visits(browser, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=["masks", "probabilities"])
    parser.add_argument("--folder", type=Path, help="where to keep the scans (default: a temporary folder)")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for each in options.kinds:
            run((options.folder or Path(scratch)) / each, each)
