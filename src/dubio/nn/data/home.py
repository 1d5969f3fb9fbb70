"""Where data sets and features are kept between runs."""

import os
from pathlib import Path


def torch_home() -> Path:
    return Path(os.environ.get("TORCH_HOME", "~/.cache/torch")).expanduser()
