"""Reads what an open review report shows."""

import json


def data_of(page):
    return json.loads(page.locator("#data").text_content())


def names(page):
    return page.locator("#rows .name").all_text_contents()


def marked(page):
    """The mark of each case that has one."""
    found = {}
    for mark in ("Accepted", "Rejected"):
        page.select_option("#filter", mark)
        found |= dict.fromkeys(names(page), mark.lower())
    page.select_option("#filter", index=0)
    return found


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    return path


def load(page, path):
    """What the page says of a file of marks."""
    page.evaluate("markBar.tell('')")
    page.set_input_files("#marks-file", path)
    page.wait_for_selector("#mark-news")
    return page.inner_text("#mark-news span")


def sign(page, name):
    page.fill("#reviewer", name)
    page.keyboard.press("Enter")
