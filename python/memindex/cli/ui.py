"""`memindex ui`."""

import sys
from contextlib import ExitStack, suppress
from typing import Annotated

from memindex.base.access_tokens import published
from memindex.base.addresses import Address
from memindex.cli.common import IndexOption, JsonOption, show, show_json
from memindex.cli.options import Option


def ui(
    index: IndexOption = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8750,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Allow every user of this machine in.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Search the corpus, or trace an answer, in a browser. Open the link that is printed."""
    from memindex.ui import UiServer

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        server = stack.enter_context(UiServer(index, port, auth=not no_auth))
        token_file = None
        if server.token:
            address = Address("127.0.0.1", server.port)
            token_file = str(stack.enter_context(published(server.token, [address])))
        if as_json:
            show_json({"url": server.url, "token_file": token_file})
        else:
            show(f"listening on {server.url}")
        sys.stdout.flush()
        server.wait()
