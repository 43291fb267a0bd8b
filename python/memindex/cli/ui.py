"""`memindex ui`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from memindex.cli.common import IndexOption, JsonOption, show, show_json
from memindex.opening import open_index


def ui(
    index: IndexOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8750,
    as_json: JsonOption = False,
) -> None:
    """Check pasted text in a browser. Only this machine can connect."""
    from memindex.ui import UiServer

    with open_index(index) as opened, UiServer(opened, port) as server, suppress(KeyboardInterrupt):
        if as_json:
            show_json({"url": server.url})
        else:
            show(f"listening on {server.url}")
        sys.stdout.flush()
        server.serve_forever()
