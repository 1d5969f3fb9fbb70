"""Heads turn features into class probabilities and uncertainties."""

from dubio.nn.heads.base import Head
from dubio.nn.heads.ddu import DDU
from dubio.nn.heads.due import DUE
from dubio.nn.heads.natpn import NatPN
from dubio.nn.heads.sngp import SNGP
from dubio.nn.heads.softmax import Softmax

#: By the name that a recipe gives. A head's keyword-only arguments are the keys of the recipe's [head].
HEADS: dict[str, type[Head]] = {"natpn": NatPN, "due": DUE, "ddu": DDU, "sngp": SNGP, "softmax": Softmax}
