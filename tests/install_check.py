"""Installs dubio from a wheel and from a git URL, and runs the demo and the server outside the checkout.

    python -m tests.install_check

Each gets a new environment with no extras, and installs what is committed. It needs only Python and git.
"""

import os
import subprocess
import sys
import tempfile
import time
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, folder):
    return subprocess.run(command, cwd=folder, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True)


def ask_the_server(dubio, folder):
    """The page, and the first case as the viewer asks for it."""
    line = [dubio, "serve", "dubio-demo"]
    with subprocess.Popen(line, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        try:
            home, _, token = server.stdout.readline().split()[1].partition("?token=")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            opener.addheaders = [("Authorization", f"Bearer {token}")]
            page = opener.open(home).read().decode()
            opener.addheaders.append(("Dubio-Edition", page.split('"served":"')[1].split('"')[0]))
            assert opener.open(f"{home}cases/0").read()
        finally:
            server.terminate()


def check(title, requirement, folder):
    venv.create(folder / "environment", with_pip=True)
    programs = folder / "environment" / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", "--quiet", requirement, folder=folder)
    start = time.perf_counter()
    run(programs / "dubio", "demo", folder=folder)
    seconds = time.perf_counter() - start
    assert (folder / "dubio-demo" / "report.html").is_file()
    ask_the_server(programs / "dubio", folder)
    version = run(programs / "dubio", "--version", folder=folder).stdout.strip()
    print(f"{version} from {title}: the first demo took {seconds:.0f} s, and the server answers.", flush=True)


def main():
    url = f"git+{ROOT.as_uri()}"
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", url, folder=home)
        check("a wheel", next(home.glob("dubio-*.whl")), home / "wheel")
        check("a git URL", url, home / "git")


if __name__ == "__main__":
    main()
