"""Small pieces of HTML. All text from users or from the corpus passes through `escaped`."""

import html
import math
from collections.abc import Iterable, Sequence
from importlib.resources import files

from memindex.base.sensitive import find_sensitive
from memindex.base.wording import printable

POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'"


def escaped(text: object) -> str:
    # A page shows a carriage return as a line break, where a terminal would overwrite the line.
    return html.escape("\r".join(map(printable, str(text).split("\r"))))


def name(text: object, masked: bool, most: float = math.inf) -> str:
    """An id, a path or a group. Many are hashes, so nothing is masked for looking like a key."""
    whole, shown, done = str(text), "", 0
    for start, end, kind in find_sensitive(whole) if masked else ():
        if kind != "key" and end > done:
            shown, done = f"{shown}{whole[done:start]}[{kind}]", end
    shown += whole[done:]
    if len(shown) <= most:
        return f"<bdi>{escaped(shown)}</bdi>"
    return f'<bdi title="{escaped(shown)}">…{escaped(shown[1 - int(most) :])}</bdi>'


def short(number: float) -> str:
    for size, suffix in (1e9, " G"), (1e6, " M"), (1e3, " k"):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def chip(text: str, kind: str = "") -> str:
    return f'<span class="chip {kind}">{text}</span>'


def section(title: str, lead: str, body: str) -> str:
    """Nothing, if there is no body."""
    lead = lead and f'<p class="lead">{lead}</p>'
    return body and f"<section><h2>{title}</h2>{lead}{body}</section>"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    titles = "".join(f"<th>{title}</th>" for title in head)
    return body and f'<div class="panel scroll"><table><tr>{titles}</tr>{body}</table></div>'


def document(title: str, body: str) -> str:
    style = files(__package__).joinpath("style.css").read_text("utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>{style}</style></head><body><main>{body}</main></body></html>\n"
    )
