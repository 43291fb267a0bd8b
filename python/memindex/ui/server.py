"""An HTTP server that only a browser on this machine, with the link's token, can use."""

import re
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from memindex.base.access_tokens import new_token, same_token
from memindex.errors import ArgumentError, DamagedIndexError, Error
from memindex.index.api import Index
from memindex.index.opening import Location
from memindex.opening import shared_index
from memindex.ui.markup.markup import POLICY
from memindex.ui.view import Form, render, render_problem

LONGEST_REQUEST = 8 << 20

# Any port, since an SSH tunnel may change it. Another name is another site's, rebound to here.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class UiServer(ThreadingHTTPServer):
    """Listens from the start, and answers during `serve_forever()`. Port 0 picks a free one.

    An index that is given by its location is followed through its commits.
    """

    def __init__(self, index: Index | Location | None, port: int = 0, *, auth: bool = True) -> None:
        shared_index(index).require_tokenizer()
        self._index = index
        self.token = new_token() if auth else None
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise Error(f"cannot listen on port {port}: {error.strerror}: try --port 0") from error

    @property
    def url(self) -> str:
        # Not a cookie, which a browser would also send to other users' servers on this machine.
        return f"http://127.0.0.1:{self.server_port}/{f'?token={self.token}' if self.token else ''}"

    def service_actions(self) -> None:
        """Between requests, let go of the files of an earlier commit: they may hold erased text."""
        with suppress(Error):
            shared_index(self._index)

    def page(self, form: Form) -> str:
        try:
            return render(shared_index(self._index), form)
        except DamagedIndexError:  # its files may have been replaced under it, and be whole again
            return render(shared_index(self._index, reopen=True), form)


class _Handler(BaseHTTPRequestHandler):
    server: UiServer
    timeout = 60

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # the tab was closed
            self.close_connection = True

    def do_GET(self) -> None:
        if self._admits():
            self._answer_form(b"")

    def do_POST(self) -> None:
        if not self._admits():
            return
        size = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,15}", size):
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif int(size) > LONGEST_REQUEST:
            # A browser shows no answer until it has sent everything.
            for left in range(min(int(size), 16 * LONGEST_REQUEST), 0, -(1 << 16)):
                self.rfile.read(min(left, 1 << 16))
            problem = f"That is over {LONGEST_REQUEST >> 20} MiB: use `memindex check` for it."
            self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, render_problem(Form(), problem))
        else:
            self._answer_form(self.rfile.read(int(size)))

    def _answer_form(self, body: bytes) -> None:
        form = Form()
        try:
            form = _parse(body) if body else form
            self._answer(HTTPStatus.OK, self.server.page(form))
        except Error as error:
            is_users = isinstance(error, ArgumentError)
            status = HTTPStatus.BAD_REQUEST if is_users else HTTPStatus.SERVICE_UNAVAILABLE
            self._answer(status, render_problem(form, str(error)))

    def log_message(self, format: str, *arguments: object) -> None:
        """Requests are not logged."""

    def _admits(self) -> bool:
        host = ",".join(self.headers.get_all("Host", []))
        origins = self.headers.get_all("Origin", [])
        is_own_page = _OWN_HOST.fullmatch(host) and all(o == f"http://{host}" for o in origins)
        path, _, query = self.path.partition("?")
        token, given = self.server.token, dict(parse_qsl(query)).get("token", "")
        if not is_own_page or (token and not same_token(given, token)):
            self.send_error(
                HTTPStatus.FORBIDDEN, explain="Open the whole link that memindex printed"
            )
        elif path != "/":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return True
        return False

    def _answer(self, status: HTTPStatus, page: str) -> None:
        body = page.encode()
        self.send_response(status)
        for key, value in (_HEADERS | {"Content-Length": str(len(body))}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)


def _parse(body: bytes) -> Form:
    try:
        fields = dict(parse_qsl(body.decode(), max_num_fields=16))
        min_length = int(fields.get("min_length", Form().min_length))
    except ValueError as error:
        raise ArgumentError(f"the form cannot be read: {error}") from error
    switches = (key in fields for key in ("near", "unmask", "words", "ignore_case"))
    return Form(fields.get("text", ""), fields.get("prompt", ""), min_length, *switches)
