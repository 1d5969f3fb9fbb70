"""Remakes docs/report.png from the demo. Run: python -m tests.report.screenshot"""

import io
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from tests.report.chromium import LAPTOP, chromium

PICTURE = Path(__file__).parents[2] / "docs" / "report.png"

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        subprocess.run([Path(sys.executable).with_name("dubio"), "demo", "-o", folder], check=True)
        with chromium() as browser:
            page = browser.new_page(viewport=LAPTOP | {"height": 768})
            page.goto(Path(folder, "report.html").as_uri())
            page.keyboard.type("rr")
            page.click("#chips button")
            page.locator("#rows .row", has_text="wrong_bead").click()
            shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    shot.save(PICTURE, optimize=True)
