"""Small cases with known answers, and what the server and its page show of them."""

import base64
import io
import warnings

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import dubio
from dubio.errors import DubioWarning
from tests.cases.made import save

SHAPE = (8, 20, 24)
NAMES = {1: "liver", 2: "spleen"}


def scan(shift=0):
    """The liver is predicted in z 1 to 3 and the spleen in 4 and 5. The true spleen goes on to z 7."""
    labels = np.zeros(SHAPE, np.uint8)
    labels[1:4, 2:8, 2 + shift : 10 + shift] = 1
    labels[4:6, 10:18, 14:20] = 2
    truth = labels.copy()
    truth[6:, 10:18, 14:20] = 2
    doubt = np.zeros(SHAPE, np.float32)
    doubt[labels == 1] = 0.2
    doubt[4, 10:18, 14:20], doubt[5, 10:18, 14:20] = 0.4, 0.8
    doubt[0, 15:, :4] = 0.6
    image = np.arange(np.prod(SHAPE), dtype=np.int16).reshape(SHAPE) + 100 * shift
    return {"maps": doubt, "labels": labels, "truth": truth, "images": image}


def reviewed(folder, cases, suffix=".npy", *, affine=None, **options):
    """The review of cases that have arrays by the name of their folder. With no `maps`, it is of masks."""
    for name, arrays in cases.items():
        for part, values in arrays.items():
            save(folder / part / f"{name}{suffix}", values, affine=affine)
    parts = {part: folder / part for arrays in cases.values() for part in arrays}
    source, kind = (parts.pop("maps"), "uncertainty") if "maps" in parts else (parts.pop("labels"), "masks")
    return review(source, folder, kind=kind, **parts, **options)


def review(source, folder, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DubioWarning)  # of cohorts that are too small to judge
        dubio.review(source, output=folder / "review", pictures=0, workers=1, **options)
    return folder / "review"


def named(folder):
    file = folder / "names.csv"
    file.write_text("label,name\n" + "".join(f"{label},{name}\n" for label, name in NAMES.items()))
    return file


def row_of(client, name):
    return client.load()["cases"]["name"].index(name)


def told_of(client, row=0):
    """What the page is told of a case, once that has been checked against the review."""
    checked = client.ask(f"/cases/{row}/check")
    assert checked.status == 200, checked.text
    return client.ask(f"/cases/{row}").json() | {"row": row}


def window(client, told, region=None):
    """The arrays in a region by name, with the image's channels as "0", "1" and "2"."""
    region = region or [slice(None)] * len(told["shape"])
    ranges = [range(side)[piece] for side, piece in zip(told["shape"], region, strict=True)]
    box = ",".join(f"{each.start}:{each.stop}:{each.step}" for each in ranges)
    channels = [str(number) for number in range(len(told["image"]["windows"]))][:3] if told["image"] else []
    query = f"stamp={told['stamp']}&box={box}&channels={','.join(channels)}"
    answer = client.ask(f"/cases/{told['row']}/window?{query}")
    assert answer.status == 200, answer.text
    shape, offset, arrays = [len(each) for each in ranges], 0, {}
    for name, dtype in [*((each, told["image"]["type"]) for each in channels), *told["layers"]]:
        arrays[name] = np.frombuffer(answer.content, dtype, np.prod(shape), offset).reshape(shape)
        offset += -(-arrays[name].nbytes // 8) * 8
    assert offset == len(answer.content)
    return arrays


def settled(page):
    """The page, once every pane has painted what is wanted of it."""
    expect(page.locator("#viewer-stage")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def painted(page, canvas=".pane.main canvas"):
    """A canvas's pixels, as rows of RGB."""
    address = settled(page).locator(canvas).evaluate("canvas => canvas.toDataURL()")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))).convert("RGB"), int)


def sampled(pixels, shape, spacing=(1, 1)):
    """The colour in the middle of each of the grid's pixels, in a pane that shows the whole plane."""
    room = np.array(pixels.shape[:2])
    sides = min(room / np.multiply(shape, spacing)) * np.array(spacing)
    middles = [
        half + (np.arange(n) + 0.5 - n / 2) * by for half, n, by in zip(room / 2, shape, sides, strict=True)
    ]
    return pixels[np.ix_(*(each.astype(int) for each in middles))]
