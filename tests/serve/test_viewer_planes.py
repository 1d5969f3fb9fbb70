"""However a volume is stored, its planes lie on the screen as radiologists read them."""

from itertools import permutations, product

import nibabel
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt

from tests.cases.made import save
from tests.serve.scans import painted, press, review, row_of, sampled, settled, told_of, window
from tests.serve.servers import serving

STORAGES = ["".join(codes) for pairs in permutations(("RL", "AP", "SI")) for codes in product(*pairs)]
#: Its indices grow towards the patient's right, front and head. Each voxel has a grey of its own.
PATIENT = np.random.default_rng(0).permutation(210).astype(np.uint8).reshape(5, 6, 7)
MARKED = (1, 4, 2)
STEPS = (1.0, 1.5, 2.0)
#: Through the marked voxel: the picture, its steps down and across, and the letters clockwise from the top.
WANTED = {
    "Axial": (PATIENT[::-1, ::-1, 2].T, (1.5, 1), "ALPR"),
    "Coronal": (PATIENT[::-1, 4, ::-1].T, (2, 1), "SLIR"),
    "Sagittal": (PATIENT[1, ::-1, ::-1].T, (2, 1.5), "SPIA"),
}


def save_as(path, values, codes):
    turned = nibabel.Nifti1Image(values, np.diag([*STEPS, 1])).as_reoriented(
        nibabel.orientations.ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(codes))
    )
    assert "".join(nibabel.aff2axcodes(turned.affine)) == codes
    save(path, np.asarray(turned.dataobj), affine=turned.affine)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder, mask = tmp_path_factory.mktemp("turned"), np.zeros_like(PATIENT)
    mask[MARKED] = 1
    # Each mask in every storage, and each image in that or in another.
    for number, codes in enumerate(STORAGES):
        save_as(folder / f"masks/{codes}.nii.gz", mask, codes)
        save_as(folder / f"images/{codes}.nii.gz", PATIENT, STORAGES[number - 11] if number % 3 else codes)
    with serving(review(folder / "masks", folder, kind="masks", images=folder / "images")) as started:
        yield started


def test_all_48_storages_give_the_same_planes(client):
    names = client.load()["cases"]["name"]
    assert sorted(names) == sorted(STORAGES)
    for row, codes in enumerate(names):
        told = told_of(client, row)
        arrays = window(client, told)
        (marked,) = np.argwhere(arrays["labels"])
        assert arrays["0"][tuple(marked)] == PATIENT[MARKED], codes
        for plane in told["planes"]:
            axes = [plane[name] for name in ("across", "down", "right")]
            picture = arrays["0"].transpose(axes)[marked[axes[0]]]
            picture = picture[:: -1 if plane["flips_down"] else 1, :: -1 if plane["flips_right"] else 1]
            wanted, steps, letters = WANTED[plane["name"]]
            np.testing.assert_array_equal(picture, wanted, codes)
            assert (tuple(told["spacing"][axis] for axis in axes[1:]), plane["letters"]) == (steps, letters)


def test_the_page_paints_them_so(client, visit):
    page = settled(visit(client))
    for codes in ("RAS", "PIL", "SLA"):
        page.fill("#search", codes)
        press(page, "Enter")
        assert page.get_attribute(".pane.main", "data-row") == str(row_of(client, codes))
        page.click("#viewer-classes button")
        press(page, "i")
        for name, (wanted, steps, letters) in WANTED.items():
            pane = f".pane[data-plane={name}]"
            np.testing.assert_array_equal(
                sampled(painted(page, f"{pane} canvas"), wanted.shape, steps)[..., 0], wanted
            )
            places = [page.text_content(f"{pane} .{side}") for side in ("top", "right", "bottom", "left")]
            assert "".join(places) == letters
        press(page, "i")
        # The outline lies on the marked voxel, which is second from the front and fourth from the right.
        is_coloured = (
            np.ptp(sampled(painted(page, ".pane[data-plane=Axial] canvas"), (6, 5), (1.5, 1)), axis=2) > 0
        )
        assert np.argwhere(is_coloured).tolist() == [[1, 3]]
