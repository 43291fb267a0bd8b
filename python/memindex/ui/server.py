"""An HTTP server that only this machine's browser, on this page, can use."""

import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from memindex.audit.report.markup import POLICY
from memindex.errors import ArgumentError, Error
from memindex.index.api import Index
from memindex.ui.view import Form, render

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
    """Listens from the start, and answers during `serve_forever()`. Port 0 picks a free one."""

    def __init__(self, index: Index, port: int = 0) -> None:
        index.require_tokenizer()
        self.index = index
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise Error(f"cannot listen on port {port}: {error.strerror}: try --port 0") from error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"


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
            self._answer(HTTPStatus.OK, render(self.server.index, Form()))

    def do_POST(self) -> None:
        if not self._admits():
            return
        form, size = Form(), self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,15}", size):
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif int(size) > LONGEST_REQUEST:
            # A browser shows no answer until it has sent everything.
            for left in range(min(int(size), 16 * LONGEST_REQUEST), 0, -(1 << 16)):
                self.rfile.read(min(left, 1 << 16))
            problem = f"That is over {LONGEST_REQUEST >> 20} MiB: use `memindex check` for it."
            page = render(self.server.index, form, problem)
            self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, page)
        else:
            try:
                form = _parse(self.rfile.read(int(size)))
                self._answer(HTTPStatus.OK, render(self.server.index, form))
            except Error as error:
                is_users = isinstance(error, ArgumentError)
                status = HTTPStatus.BAD_REQUEST if is_users else HTTPStatus.SERVICE_UNAVAILABLE
                self._answer(status, render(self.server.index, form, str(error)))

    def log_message(self, format: str, *arguments: object) -> None:
        """Requests are not logged."""

    def _admits(self) -> bool:
        host = ",".join(self.headers.get_all("Host", []))
        origins = self.headers.get_all("Origin", [])
        if not _OWN_HOST.fullmatch(host) or any(origin != f"http://{host}" for origin in origins):
            self.send_error(HTTPStatus.FORBIDDEN, explain="Open the address that memindex printed")
        elif urlsplit(self.path).path != "/":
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
    # A browser sends every line break as CR LF, whatever was pasted.
    text, prompt = (fields.get(key, "").replace("\r\n", "\n") for key in ("text", "prompt"))
    return Form(text, prompt, min_length, "near" in fields, "unmask" in fields)
