"""A part of one document, around a place in it."""

import json
import re
from typing import Any

from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.pages.excerpts import MARGIN, character_offsets
from memindex.pages.highlighting import Mark, highlighted
from memindex.ui.form import Form
from memindex.ui.links import label_of

TOKENS_PER_PAGE = 4000
_TOKENS_BEFORE_THE_PLACE = 1000


def document_view(index: Index, form: Form) -> dict[str, Any]:
    masked, is_number = not form.unmask, form.document.isdecimal() and len(form.document) < 19
    document = index.document(int(form.document) if is_number else form.document)
    if form.label and form.label != label_of(document):
        raise ArgumentError("the index has changed since this link was made: search again")

    start = max(0, form.at - _TOKENS_BEFORE_THE_PLACE) if form.start is None else form.start
    start, stop = (min(edge, len(document)) for edge in (start, start + TOKENS_PER_PAGE))
    first = max(0, start - MARGIN)
    cuts = [max(0, edge - first) for edge in (start, stop, form.at, form.at + form.length)]
    tokens = document[first : stop + MARGIN].tokens
    text, (begin, end, *place) = character_offsets(index, tokens, cuts)

    marks = [Mark(*found.span(), "traced") for found in _occurrences(form, text)]
    marks.append(Mark(place[0], place[1], "copy"))
    metadata = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in document.metadata.items()
    }
    return {
        "document": document,
        "start": start,
        "stop": stop,
        "earlier": max(0, start - TOKENS_PER_PAGE),
        "pieces": highlighted(text, marks, masked, [(begin, end)]),
        "metadata": [(key, highlighted(value, (), masked)) for key, value in metadata.items()],
    }


def _occurrences(form: Form, text: str) -> list[re.Match[str]]:
    """Where the phrase that led here is in the text that is shown."""
    if not (words := form.text.split()):
        return []
    pattern = r"\s+".join(map(re.escape, words))
    if form.words:
        pattern = rf"(?<!\w){pattern}(?!\w)"
    return list(re.finditer(pattern, text, re.IGNORECASE if form.ignore_case else 0))
