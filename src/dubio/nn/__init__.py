"""Models that give their uncertainty in one forward pass. Needs the `torch` extra.

Its packages are layers. From the top: `studies` trains variants of a recipe, and `training` one of them.
`predicting` applies a model to many images. `models` are the networks of a recipe, and `live` wraps a user's
own. Below those lie `optimization`, `data` and `recipes`, and last `encoders` and `heads`. A head sees rows
of features, so one class serves images, pixels and voxels.
"""

# ruff: noqa: E402

from dubio.extras import require

for _library in ("torch", "safetensors", "lightning_fabric"):
    require(_library, extra="torch", purpose="dubio.nn")

from dubio.nn.encoders.encoder import Encoder
from dubio.nn.encoders.spectral import spectral_normalize
from dubio.nn.heads.base import Head, Prediction
from dubio.nn.heads.calibration import Calibration
from dubio.nn.heads.ddu import DDU
from dubio.nn.heads.due import DUE
from dubio.nn.heads.natpn import NatPN
from dubio.nn.heads.sngp import SNGP
from dubio.nn.heads.softmax import Softmax
from dubio.nn.live.augmented import Augmented
from dubio.nn.live.density import add_density, load_density
from dubio.nn.live.dropout import MCDropout
from dubio.nn.live.ensembles import CheckpointEnsemble, Ensemble
from dubio.nn.live.sampler import PlainSoftmax
from dubio.nn.live.scoring import score_batch
from dubio.nn.live.windows import SlidingWindows
from dubio.nn.models.saving import load, save
from dubio.nn.predicting.own_model import predict_folder
from dubio.nn.training.train import train

__all__ = [
    "DDU",
    "DUE",
    "SNGP",
    "Augmented",
    "Calibration",
    "CheckpointEnsemble",
    "Encoder",
    "Ensemble",
    "Head",
    "MCDropout",
    "NatPN",
    "PlainSoftmax",
    "Prediction",
    "SlidingWindows",
    "Softmax",
    "add_density",
    "load",
    "load_density",
    "predict_folder",
    "save",
    "score_batch",
    "spectral_normalize",
    "train",
]
