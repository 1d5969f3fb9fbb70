"""Time and memory of `dubio score` against the number of cases, and the time to resume.

    python -m benchmarks.many_cases

The cases are tiny and the run has one thread, so that all that grows is the bookkeeping. Start-up, measured
on one case, is left out of the figures for each case.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# On Linux, a child's ru_maxrss starts at its parent's, so the parent stays small.
MEASURED = """
import resource, sys, time
from dubio.cli import main
try:
    main(sys.argv[1:])
finally:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(time.process_time(), peak / (2**20 if sys.platform == "darwin" else 2**10))
"""


def run(home: Path) -> tuple[float, float]:
    """Seconds of CPU time, and peak MiB."""
    arguments = ["score", "cases", "--truth", "truth", "--workers", "1", "-o", "scores.csv"]
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *arguments], cwd=home, capture_output=True, check=True
    )
    seconds, peak = done.stdout.split()[-2:]
    return float(seconds), float(peak)


def measure(count: int) -> tuple[float, float, float]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for folder in ("cases", "truth"):
            (home / folder).mkdir()
        for index in range(count):
            foreground = rng.random((32, 32), np.float32)
            np.save(home / "cases" / f"{index}.npy", np.stack([1 - foreground, foreground]))
            np.save(home / "truth" / f"{index}.npy", (foreground > 0.6).astype(np.uint8))
        return *run(home), run(home)[0]


def main() -> None:
    measure(1)  # compiles
    start, base, _ = measure(1)
    print(f"1 case: {start:.1f} s, {base:.0f} MiB")
    for count in (2_000, 20_000):
        seconds, peak, again = measure(count)
        print(
            f"{count} cases: {seconds:.1f} s ({1000 * (seconds - start) / count:.2f} ms a case), "
            f"{peak:.0f} MiB ({1024 * (peak - base) / count:.1f} KiB a case), {again:.1f} s to resume",
            flush=True,
        )


if __name__ == "__main__":
    main()
