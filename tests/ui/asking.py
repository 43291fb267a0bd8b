"""Requests without a browser."""

import html
import http.client
import re
from contextlib import closing
from urllib.parse import urlencode, urljoin, urlsplit


def ask(url, body=None, headers={}):  # noqa: B006
    """The status and the page. With a body, it is sent as the form, and the answer followed."""
    parts = urlsplit(url)
    body = urlencode(body, doseq=True) if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", f"/?{parts.query}", body, headers)
        response = connection.getresponse()
        if response.status == http.HTTPStatus.SEE_OTHER:
            return ask(urljoin(url, response.headers["Location"]), None, headers)
        return response.status, response.read().decode()


def links(url, page, containing):
    found = map(html.unescape, re.findall(r'href="([^"]*)"', page))
    return [urljoin(url, link) for link in found if containing in link]
