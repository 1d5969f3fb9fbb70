"""A small classifier's project to review, and the pictures in its page."""

import base64
import io

import numpy as np
from PIL import Image

from tests.classifiers import made_up

#: The seven classes. A name is a user's text, and must never become markup.
NAMES = ("cat", "<b>dog</b>", "fox", "owl", "elk", "yak", "emu")
#: The model is sure that it is a cat, and thinks least of all that it is an emu, which is its label.
MISLABELLED = "new_0000"


def project(folder):
    """new.npz, known.npz, names.csv and images. The case new_0001 is invalid, and new_0002 has no image."""
    new = made_up.outputs(30, name="new", classes=7, seed=1)
    known = made_up.outputs(60, name="known", classes=7)
    surest = known["logits"][:, 0].argmax()
    new["embeddings"][0], new["labels"][0] = known["embeddings"][surest], 6
    new["logits"][0] = np.log([0.9, 0.05, 0.02, 0.015, 0.01, 0.0049, 0.0001]) + known["logits"][surest, 0]
    new["logits"][1] = np.nan
    made_up.pictures(folder / "images", sorted({*new["cases"], *known["cases"]} - {"new_0002"}))
    np.savez(folder / "new.npz", **new)
    np.savez(folder / "known.npz", **known)
    rows = [f"{label},{name}\n" for label, name in enumerate(NAMES)]
    (folder / "names.csv").write_text("label,name\n" + "".join(rows))
    return new, known


def pixels(address):
    """Of a picture in the page."""
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def is_image_of(address, folder, name):
    with Image.open(folder / "images" / f"{name}.png") as stored:
        return np.array_equal(pixels(address), stored)
