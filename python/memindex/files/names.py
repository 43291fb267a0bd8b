"""Paths and URLs as text. Nothing here touches a file."""

import os
import re
from collections.abc import Iterable
from itertools import takewhile

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(://|::)")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@|(?<=\S)\?[^\s'\"]*=[^\s'\"]*")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def is_http(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def public_name(path: str) -> str:
    """`path` as it may be shown and stored: valid Unicode, with no password or signature."""
    if is_url(path):
        return without_credentials(path)
    return os.fsencode(path).decode(errors="backslashreplace")


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def basename(path: str) -> str:
    inner = _unchained(public_name(path))[0] if is_url(path) else path
    return inner.rstrip("/").rpartition("/")[2]


def parent(path: str) -> str:
    if not is_url(path):
        return os.path.dirname(path)
    inner, outer = _unchained(path)
    folder = (inner.partition("?")[0] if is_http(path) else inner).rpartition("/")[0]
    return (folder + "/" if folder.endswith(":/") else folder) + outer


def child(folder: str, name: str) -> str:
    if not is_url(folder):
        return os.path.join(folder, name)
    inner, outer = _unchained(folder)
    return f"{inner if inner.endswith('://') else inner.rstrip('/') + '/'}{name}{outer}"


def common_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds all these files, with its last slash. It may be a URL."""
    folders = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return "".join(
        f"{steps[0]}/" for steps in takewhile(lambda steps: len(set(steps)) == 1, folders)
    )


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `part-2` before `part-10`."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _unchained(url: str) -> tuple[str, str]:
    """`zip://a` and `::b.zip` for `zip://a::b.zip`. Over HTTP, `::` is part of an IPv6 address."""
    inner, chain, outer = (url, "", "") if is_http(url) else url.partition("::")
    return inner, chain + outer
