"""An HTTP server that only a browser on this machine, with the link's token, can use."""

import asyncio
import re
import secrets
import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import parse_qsl

from aiohttp import web
from aiohttp.typedefs import Handler

from memindex._core import Cancellation
from memindex.base.access_tokens import new_token, same_token
from memindex.errors import ArgumentError, DamagedIndexError, Error
from memindex.index.api import Index
from memindex.index.backend import cancelled_by
from memindex.index.opening import Location
from memindex.opening import shared_index
from memindex.pages import POLICY, render
from memindex.ui.answer import answer_view
from memindex.ui.document import document_view
from memindex.ui.form import Form
from memindex.ui.links import Links
from memindex.ui.phrase import phrase_view

LONGEST_REQUEST = 8 << 20
_LONGEST_ADDRESS = 1 << 16
_MOST_FIELDS = 200
_SECONDS_TO_NOTICE_A_COMMIT = 0.25

# Any port, since an SSH tunnel may change it. Another name is another site's, rebound to here.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class UiServer:
    """Answers, on a thread of its own, inside a `with` block. Port 0 picks a free one.

    An index that is given by its location is followed through its commits.
    """

    def __init__(self, index: Index | Location | None, port: int = 0, *, auth: bool = True) -> None:
        shared_index(index).require_tokenizer()
        self._index = index
        self.token = new_token() if auth else None
        # A browser sends a cookie to every port of a host, and so to other users' servers. A folder
        # that they cannot guess keeps it from them.
        self._folder = f"/{secrets.token_urlsafe(12)}/" if auth else "/"
        self._links = Links(self._folder)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise Error(f"cannot listen on port {port}: {error.strerror}: try --port 0") from error
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/" + (f"?token={self.token}" if auth else "")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="ui")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def wait(self) -> None:
        """Until a signal interrupts this, or the server fails."""
        self._stop.wait()

    async def _serve(self) -> None:
        app = web.Application(middlewares=[self._admit], client_max_size=LONGEST_REQUEST)
        for folder in {"/", self._folder}:
            app.add_routes([web.get(folder, self._show), web.post(folder, self._submit)])
        runner = web.AppRunner(
            app,
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=0.1,
            max_line_size=_LONGEST_ADDRESS,
            max_field_size=_LONGEST_ADDRESS,
        )
        try:
            await runner.setup()
            await web.SockSite(runner, self._socket).start()
            await asyncio.to_thread(self._follow_commits)
        finally:
            self._stop.set()
            await runner.cleanup()

    def _follow_commits(self) -> None:
        """Let go of the files of an earlier commit, even when idle: they may hold erased text."""
        while not self._stop.wait(_SECONDS_TO_NOTICE_A_COMMIT):
            with suppress(Error):
                shared_index(self._index)

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = ",".join(request.headers.getall("Host", ()))
        origins = request.headers.getall("Origin", ())
        is_own_page = _OWN_HOST.fullmatch(host) and all(o == f"http://{host}" for o in origins)
        if self.token:
            is_allowed = same_token(
                request.query.get("token") or request.cookies.get("token", ""), self.token
            )
        else:  # another site could start searches, and learn about the corpus from their times
            site = request.headers.get("Sec-Fetch-Site", "none")
            is_allowed = site in ("none", "same-origin") or not request.query
        if not (is_own_page and is_allowed):
            raise web.HTTPForbidden(text="Open the whole link that memindex printed.")
        if self.token and "token" in request.query and _is_a_browser(request):
            # From here on no address has the token, since a browser keeps those in its history.
            fields = [field for field in request.query.items() if field[0] != "token"]
            moved = web.HTTPSeeOther(self._links.with_fields(fields), headers=_HEADERS)
            moved.set_cookie("token", self.token, path=self._folder, httponly=True, samesite="Lax")
            raise moved
        return await handler(request)

    async def _submit(self, request: web.Request) -> web.Response:
        """Send the browser to the address of the view that the form asks for."""
        try:
            fields = parse_qsl((await request.read()).decode(), max_num_fields=_MOST_FIELDS)
            address = self._links.to(self._links.read(fields))
        except web.HTTPRequestEntityTooLarge as error:
            problem = f"that is over {LONGEST_REQUEST >> 20} MiB: use `memindex check` for it"
            return self._page("problem", Form(), error.status, problem=problem)
        except ValueError as error:
            return self._page("problem", Form(), HTTPStatus.BAD_REQUEST, problem=str(error))
        if "token" in request.query:  # a script, which may keep no cookies
            address += f"{'&' if '?' in address else '?'}token={self.token}"
        raise web.HTTPSeeOther(address, headers=_HEADERS)

    async def _show(self, request: web.Request) -> web.Response:
        cancellation = Cancellation()
        try:
            with cancelled_by(cancellation):
                return await asyncio.to_thread(self._answer, list(request.query.items()))
        finally:
            cancellation.cancel()  # if the browser has left, this stops the search

    def _answer(self, fields: list[tuple[str, str]]) -> web.Response:
        form = Form()
        try:
            form = self._links.read(fields)
            try:
                return self._view(shared_index(self._index), form)
            except DamagedIndexError:  # its files may have been replaced, and be whole again
                return self._view(shared_index(self._index, reopen=True), form)
        except Error as error:
            is_users = isinstance(error, ArgumentError)
            status = HTTPStatus.BAD_REQUEST if is_users else HTTPStatus.SERVICE_UNAVAILABLE
            return self._page("problem", form, status, problem=str(error))

    def _view(self, index: Index, form: Form) -> web.Response:
        if form.document:
            return self._page("document", form, info=index.info, **document_view(index, form))
        if not form.text.strip():
            return self._page("home", form, info=index.info)
        if form.is_phrase:
            return self._page("phrase", form, info=index.info, **phrase_view(index, form))
        values = answer_view(index, form, self._links)
        return self._page("answer", form, info=index.info, **values)

    def _page(
        self, name: str, form: Form, status: int = HTTPStatus.OK, **values: Any
    ) -> web.Response:
        nonce = secrets.token_hex(16)  # lets the page's own script run, and no other
        policy = f"{POLICY}; script-src 'nonce-{nonce}'"
        values |= {"form": form, "masked": not form.unmask, "links": self._links}
        page = render(f"ui/templates/{name}.html", POLICY=policy, nonce=nonce, **values)
        headers = _HEADERS | {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
        return web.Response(text=page, status=status, content_type="text/html", headers=headers)


def _is_a_browser(request: web.Request) -> bool:
    """Whether it asks for a page to show, as scripts do not."""
    return request.method == "GET" and "text/html" in request.headers.get("Accept", "")
