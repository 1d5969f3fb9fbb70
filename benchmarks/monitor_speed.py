"""How long fitting, checking and evaluating take on simulated score tables.

python -m benchmarks.monitor_speed
"""

import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd

import dubio
from benchmarks.kernels import seconds
from benchmarks.monitor_claims import simulated
from benchmarks.simulated import simulated as with_all_kinds

RNG = np.random.default_rng(0)


def table(size: int, factor: float = 1.0) -> pd.DataFrame:
    scores = simulated(RNG, size) ** (1 / factor)
    dice = np.clip(1 - scores["bca"] + RNG.normal(0, 0.05, size), 0, 1)
    return scores.assign(case=[f"{size}_{factor}_{number}" for number in RNG.permutation(size)], dice=dice)


def main() -> None:
    warnings.simplefilter("ignore", dubio.DubioWarning)
    for size in (1000, 10_000, 100_000):
        print(f"fit on {size} cases: {seconds(partial(dubio.Monitor.fit, table(size)), 3):.3f} s")
    of_all_kinds = with_all_kinds(RNG, 1000)
    print(f"fit on 1000 cases of all kinds: {seconds(partial(dubio.Monitor.fit, of_all_kinds), 3):.3f} s")
    check = dubio.Monitor.fit(of_all_kinds).check
    print(f"check 4 cases of all kinds: {1000 * seconds(partial(check, with_all_kinds(RNG, 4))):.1f} ms")
    print(f"check 20,000 of them: {seconds(partial(check, with_all_kinds(RNG, 20_000)), 1):.2f} s")
    reference = table(500)
    print(f"fit gmm on 500 cases: {seconds(partial(dubio.Monitor.fit, reference, method='gmm'), 1):.2f} s")
    for method in ("default", "gmm"):
        monitor = dubio.Monitor.fit(reference, method=method)
        print(f"{method}: check 4 cases: {1000 * seconds(partial(monitor.check, table(4))):.1f} ms")
        shifted = table(20_000, 3)
        print(f"{method}: check 20,000 shifted cases: {seconds(partial(monitor.check, shifted), 1):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        splits = {"reference": table(300), "test": table(500), "ood": table(500, 1.3)}
        taken = seconds(partial(dubio.evaluate, output=folder, **splits), 1)
        print(f"evaluate 1,000 cases against a reference of 300, with the page: {taken:.1f} s")


if __name__ == "__main__":
    main()
