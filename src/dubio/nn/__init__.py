"""Models that give their uncertainty in one forward pass. Needs the `torch` extra."""

# ruff: noqa: E402

from dubio.extras import require

require("torch", extra="torch", purpose="dubio.nn")

from dubio.nn.heads.base import Head, Prediction
from dubio.nn.heads.ddu import DDU
from dubio.nn.heads.due import DUE
from dubio.nn.heads.natpn import NatPN
from dubio.nn.heads.sngp import SNGP
from dubio.nn.heads.softmax import Softmax
from dubio.nn.sampling.augmented import Augmented
from dubio.nn.sampling.base import PlainSoftmax
from dubio.nn.sampling.dropout import MCDropout
from dubio.nn.sampling.ensembles import CheckpointEnsemble, Ensemble
from dubio.nn.segmentation.calibration import Calibration

__all__ = [
    "DDU",
    "DUE",
    "SNGP",
    "Augmented",
    "Calibration",
    "CheckpointEnsemble",
    "Ensemble",
    "Head",
    "MCDropout",
    "PlainSoftmax",
    "NatPN",
    "Prediction",
    "Softmax",
]
