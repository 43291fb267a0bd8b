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
        connection.request(
            "GET" if body is None else "POST", f"{parts.path}?{parts.query}", body, headers
        )
        response = connection.getresponse()
        if response.status == http.HTTPStatus.SEE_OTHER:
            return ask(urljoin(url, response.headers["Location"]), None, headers)
        return response.status, response.read().decode()


def links(url, page, containing):
    found = map(html.unescape, re.findall(r'href="([^"]*)"', page))
    token = urlsplit(url).query.partition("token=")[2].partition("&")[0]
    return [
        urljoin(url, link.replace("?", f"?token={token}&", 1))
        for link in found
        if containing in link
    ]
