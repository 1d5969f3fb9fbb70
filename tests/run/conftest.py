from pathlib import Path

import numpy as np
import pytest

from dubio.run import threads as executors


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """Write cases of two classes into a folder, given relative to a fresh working directory."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)

    def write(folder, names):
        Path(folder).mkdir(exist_ok=True)
        for name in [f"{folder}{n:02}" for n in range(names)] if isinstance(names, int) else names:
            foreground = rng.random((12, 16), np.float32)
            np.save(Path(folder) / f"{name}.npy", np.stack([1 - foreground, foreground]))
        return folder

    return write


@pytest.fixture
def scored(monkeypatch):
    """The names of the cases that are really scored in this process."""
    names, score_case = [], executors.score_case

    def recording(case, *arguments):
        names.append(case.name)
        return score_case(case, *arguments)

    monkeypatch.setattr(executors, "score_case", recording)
    return names
