"""The address of each view."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from memindex.errors import ArgumentError
from memindex.index.document import Document
from memindex.pages.excerpts import Place
from memindex.ui.form import Form

_LONGEST_TEXT = 6000
"""Bytes of a text and its prompt that an address holds. It names longer ones by their hash."""
_MOST_KEPT = 64 << 20


class Links:
    """Safe across threads."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._kept: OrderedDict[str, tuple[str, str]] = OrderedDict()
        self._lock = threading.Lock()

    def to(self, form: Form | None = None, **changes: Any) -> str:
        form, kept = (form or Form())._replace(**changes), []
        if len(form.text.encode()) + len(form.prompt.encode()) > _LONGEST_TEXT:
            kept = [("kept", self._keep(form.text, form.prompt))]
            form = form._replace(text="", prompt="")
        return self.with_fields([*kept, *form.fields()])

    def with_fields(self, fields: Iterable[tuple[str, object]]) -> str:
        return f"{self._folder}?{urlencode(list(fields))}".removesuffix("?")

    def to_place(self, form: Form, place: Place, length: int) -> str:
        """To `length` tokens at a place. The other places of the form's phrase are marked."""
        shown = Form(document=str(place.document), label=label_of(place), unmask=form.unmask)
        if form.is_phrase:
            shown = shown._replace(text=form.text, words=form.words, ignore_case=form.ignore_case)
        return self.to(shown, at=place.offset, length=length) + "#here"

    def read(self, fields: Iterable[tuple[str, str]]) -> Form:
        fields = list(fields)
        form = Form.of_fields(fields)
        if not (key := dict(fields).get("kept")):
            return form
        if not (kept := self._kept.get(key)):
            raise ArgumentError("this link's text is no longer in memory: paste it again")
        return form._replace(text=kept[0], prompt=kept[1])

    def _keep(self, text: str, prompt: str) -> str:
        key = _digest(text, prompt)
        with self._lock:
            self._kept[key] = text, prompt
            self._kept.move_to_end(key)
            while sum(len(a) + len(b) for a, b in self._kept.values()) > _MOST_KEPT:
                self._kept.popitem(last=False)
        return key


def label_of(document: Document | Place) -> str:
    return _digest(document.source, document.row, document.id)[:8]


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
