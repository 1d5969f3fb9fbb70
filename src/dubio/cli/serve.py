"""dubio serve"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def serve(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder that dubio review wrote.", show_default=False)
    ],
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="By default 8372, or else any free one.")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 lets other machines in.")
    ] = "127.0.0.1",
) -> None:
    """Work through a review in the browser: every slice of every case, and marks that are kept and shared."""
    from dubio.serve.listening import listening

    with listening(folder, host, port) as server, suppress(KeyboardInterrupt):
        print(
            f"Open {server.address}\nMarks are saved in {folder} as they are made. Ctrl-C stops.", flush=True
        )
        server.run()
