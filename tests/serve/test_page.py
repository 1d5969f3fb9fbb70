"""The command, and the page that it renders from a review's folder."""

import json
import shutil
import signal
import socket
import sys

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

import dubio
from dubio.errors import DubioWarning
from dubio.report import review as report
from dubio.serve import listening
from tests.cases.made import save
from tests.report.pages import names
from tests.serve.servers import command, data_in, serving
from tests.signoff.cohorts import cohort
from tests.signoff.test_review import three_sites


def stored(folder):
    return (folder / "report.html").read_text("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_command_listens_on_loopback_until_ctrl_c(demo):
    with command(demo, "--port", "0") as (client, process):
        ports = [each for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
        assert [f"http://{each.laddr.ip}:{each.laddr.port}/?token={client.token}" for each in ports] == [
            client.address
        ]
        assert client.address.startswith("http://127.0.0.1:")
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_each_start_has_its_own_token_and_a_free_port(demo, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(listening, "USUAL_PORT", taken.getsockname()[1])
        with (
            listening.listening(demo, "127.0.0.1", None) as one,
            listening.listening(demo, "127.0.0.1", None) as two,
        ):
            assert len({each.getsockname() for each in (taken, one.port, two.port)}) == 3
            assert one.address.split("=")[1] != two.address.split("=")[1]


def test_a_folder_with_no_review_is_refused(cli, tmp_path):
    done = cli("serve", tmp_path)
    assert (done.code, list(tmp_path.iterdir())) == (2, [])
    assert "Give the folder that dubio review wrote" in done.err


def test_it_has_the_figures_of_the_single_file(demo):
    with serving(demo) as client:
        served, single = client.load(), data_in(stored(demo))
    for part in ("cases", "figures", "scores", "against", "canFlag", "structures"):
        assert served[part] == single[part]


def test_it_has_the_verdict_and_breakdown_of_the_single_file(tmp_path):
    with pytest.warns(DubioWarning):
        dubio.review(three_sites(), reference=cohort(100), by=["site", "date"], good=0.75, output=tmp_path)
    with serving(tmp_path) as client:
        pages = client.ask("/").text, stored(tmp_path)
    for start, end in (
        ('<header id="verdict"', "</h1>"),
        ('id="findings"', "</div>"),
        ('id="breakdown"', "</dialog>"),
    ):
        served, single = (page.split(start)[1].split(end)[0] for page in pages)
        assert served == single
    assert data_in(pages[0])["cases"] == data_in(pages[1])["cases"]


def test_it_lists_the_cases_that_the_single_file_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_ROWS", 5)
    table = dubio.review(cohort(30), output=tmp_path)
    with serving(tmp_path) as client:
        assert client.load()["cases"]["name"] == list(table["case"])
    assert len(data_in(stored(tmp_path))["cases"]["name"]) == 5


def test_a_new_run_is_served_and_the_earlier_page_is_told_to_reload(tmp_path):
    dubio.review(cohort(30), output=tmp_path)
    with serving(tmp_path) as client:
        dubio.review(cohort(25), output=tmp_path)
        answer = client.ask("/sheets/suspects")
        assert (answer.status, answer.text) == (409, "The review has been run again. Reload this page.")
        assert len(client.load()["cases"]["name"]) == 25


@pytest.mark.parametrize("field", ["headline", "by", "reference"])
def test_a_damaged_summary_is_refused(cli, tmp_path, field):
    dubio.review(cohort(30), output=tmp_path)
    file = tmp_path / "summary.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {field: {"edited": 1}}))
    done = cli("serve", tmp_path, "--port", "0")
    assert (done.code, f"its field {field} is damaged" in done.err) == (2, True)


def test_close_ups_are_drawn_when_the_sheet_opens_and_never_from_changed_files(visit, tmp_path):
    mask = np.zeros((60, 60), np.uint8)
    mask[10:20, 10:20] = 1
    for name in "ab":
        save(tmp_path / f"masks/{name}.png", mask)
    dubio.review(tmp_path / "masks", kind="masks", objects=True, pictures=0, output=tmp_path / "out")
    save(tmp_path / "masks/b.png", mask[::-1])
    with serving(tmp_path / "out") as client, pytest.warns(DubioWarning, match="No pictures for 1"):
        page = visit(client)
        page.click("#show-objects")
        expect(page.locator("#objects-absent")).to_contain_text("b.png: has changed since the review")
        assert page.locator("#sheet .tile:has(img) strong").all_text_contents() == ["1. a"]
        assert names(page) == ["a", "b"]


def test_suspects_are_drawn_when_their_sheet_opens(visit, demo, tmp_path):
    for part in ("predictions", "images"):
        shutil.copytree(demo / "reference" / part, tmp_path / part)
        shutil.copy(next((demo / "shifted" / part).glob("dim_03.*")), tmp_path / part)
    with pytest.warns(DubioWarning, match="seem to belong"):
        dubio.review(
            demo / "familiar/predictions",
            reference=tmp_path / "predictions",
            images="{source}/../images",
            pictures=0,
            output=tmp_path / "out",
        )
    with serving(tmp_path / "out") as client:
        page = visit(client)
        page.click("#show-suspects")
        expect(page.locator("#suspect-list section", has_text="dim_03").locator("figure")).to_have_count(3)
        expect(page.locator("#suspects-absent")).to_be_empty()
