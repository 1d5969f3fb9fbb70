import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter


def blobs(seed, shape=(32, 40)):
    """Bright blobs on a noisy ground, and their mask."""
    random = np.random.default_rng(seed)
    field = gaussian_filter(random.normal(size=shape), 3)
    truth = field > np.quantile(field, 0.7)
    return (60 + 100 * truth + random.normal(0, 12, shape)).clip(0, 255).astype("u1"), truth.astype("u1")


@pytest.fixture(scope="session")
def draw():
    return blobs


@pytest.fixture(scope="session")
def make_folder():
    def make(folder, seeds, change=lambda image, truth: (image, truth), shape=(32, 40)):
        for seed in seeds:
            for name, values in zip(("images", "truth"), change(*blobs(seed, shape)), strict=True):
                (folder / name).mkdir(parents=True, exist_ok=True)
                Image.fromarray(values).save(folder / name / f"{seed:03}.png")
        return folder

    return make


@pytest.fixture(scope="session")
def tiny():
    """A recipe that trains in under a second."""
    pytest.importorskip("torch")
    from dubio.nn.recipes.reading import read_recipe

    return read_recipe("unet-small").changed(
        {
            "encoder": {"width": 4, "depth": 2, "latent": 6},
            "pretraining": {"epochs": 2, "rate": 0.03},
            "training": {
                "epochs": 1,
                "batch": 4,
                "warmup_epochs": 0,
                "finetune_epochs": 1,
                "cached_rows": 2000,
            },
            "segmentation": {"patch": 16, "patches": 80, "layers": ["down0", "down1"], "stride": 2},
        }
    )
