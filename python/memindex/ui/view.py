"""The page: a form, and under it what the audit finds in the text."""

import html
from typing import NamedTuple

import numpy as np

from memindex.audit.auditor import Auditor
from memindex.audit.evidence.examiner import Examined
from memindex.audit.evidence.ranges import Ranges
from memindex.audit.generations import Generation
from memindex.audit.settings import AuditSettings
from memindex.audit.summary import summarize
from memindex.base.wording import counted
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.strings import StringOptions
from memindex.ui.markup import figures
from memindex.ui.markup.exhibits import Gallery, origin
from memindex.ui.markup.highlighting import Mark, highlighted
from memindex.ui.markup.markup import document, escaped, section
from memindex.ui.markup.page import banner, corpus_size, method

_TITLE = "Check a text"
_LONGEST_STRING = 2000
"""Characters. A longer text is sought as a string only if a choice for strings is ticked."""
_SETTINGS = ("min_length", "exact", "min_similarity", "max_sources", "max_documents")
_PLACES_SHOWN = 10
_LEGEND = (
    ("copy", "memorized"),
    ("near", "near copy"),
    ("noise", "noise"),
    ("match", "longest match, too short to count"),
)


class Form(NamedTuple):
    text: str = ""
    prompt: str = ""
    min_length: int = DEFAULT_MIN_LENGTH
    near: bool = True
    unmask: bool = False
    words: bool = False
    ignore_case: bool = False


def render(index: Index, form: Form) -> str:
    lead = f"Paste a model's output to see what it shares with {corpus_size(index.info)}."
    results = _results(index, form) if form.text.strip() else ""
    return document("memindex", banner(_TITLE, lead, index.info.caveats) + _form(form) + results)


def render_problem(form: Form, problem: str) -> str:
    """It does not touch the index, which may be the problem."""
    warning = f'<p class="warning" role="alert">{escaped(problem)}</p>'
    return document("memindex", banner(_TITLE, "", []) + _form(form) + warning)


def _form(form: Form) -> str:
    def box(key: str, label: str, text: str, rows: int) -> str:
        # A parser drops the first line break of a text area.
        return (
            f'<textarea name="{key}" aria-label="{label}" rows="{rows}" spellcheck="false">\n'
            f"{html.escape(text)}</textarea>"
        )

    def switch(key: str, label: str, is_on: bool) -> str:
        return f'<label><input type="checkbox" name="{key}"{" checked" * is_on}> {label}</label>'

    # With no action, it is sent to the page's own address, which has the token.
    return (
        '<form class="panel" method="post" autocomplete="off">'
        "<h3>Generated text, or a string to find</h3>"
        f"{box('text', 'Generated text', form.text, 5 if form.text else 12)}"
        f"<details{' open' * bool(form.prompt)}><summary>Its prompt, to tell echo from memory"
        f"</summary>{box('prompt', 'Prompt', form.prompt, 3)}</details>"
        '<div class="controls"><label>Shortest copy <input type="number" name="min_length" '
        f'min="1" required value="{form.min_length}"> tokens</label>'
        f"{switch('near', 'Find near copies', form.near)}"
        f"{switch('words', 'Whole words', form.words)}"
        f"{switch('ignore_case', 'Any letter case', form.ignore_case)}"
        f"{switch('unmask', 'Show emails, phone numbers and keys', form.unmask)}"
        "<button>Check</button></div></form>"
    )


def _results(index: Index, form: Form) -> str:
    settings = AuditSettings(form.min_length, not form.near, form.near, novelty_sample=0)
    auditor = Auditor(index, settings)
    [examined] = auditor.run([Generation(form.text, form.prompt or None)])
    summary, masked = summarize(auditor), not form.unmask
    # The notes and the other settings are about samples of many generations.
    summary["settings"] = {key: summary["settings"][key] for key in _SETTINGS} | {"masked": masked}
    summary["notes"] = []
    gallery, tiles, places = Gallery(index, masked), [], ""
    if summary["eligible_tokens"]:
        tiles += figures.share_tiles(summary, intervals=False)
    if len(form.text) <= _LONGEST_STRING or form.words or form.ignore_case:
        tile, places = _as_string(index, gallery, form, settings.max_documents)
        tiles.append(tile)

    text = scored if isinstance(scored := examined.scores.contents[0], str) else form.text
    if marks := _marks(examined):
        tiles.append(figures.documents_tile(summary))
    elif not places:
        longest = index.longest_matches([text])
        lines = (origin(place, masked) for place in index.span_sources(longest, 1)[0].places)
        tiles.append(figures.tile("Longest match", counted(longest[0].length, "token"), *lines))
        if (match := longest[0]).length:
            marks = [(match.char_start or 0, match.char_end or 0, "match")]
    return "".join(
        [
            f'<div class="tiles">{"".join(tiles)}</div>',
            _whole_text(text, marks, masked) if marks or not places else "",
            gallery.sections(auditor.exhibits),
            places,
            figures.documents(summary),
            method(summary, []),
        ]
    )


def _as_string(index: Index, gallery: Gallery, form: Form, most_documents: int) -> tuple[str, str]:
    """A tile with how often the corpus has the whole text, and a section with some places."""
    text = form.text.strip("\r\n")
    options = StringOptions(words=form.words, ignore_case=form.ignore_case)
    [(total, places)] = index.sources_batch([text], _PLACES_SHOWN, **options)
    if not total:
        return figures.tile("Occurrences", "0", "Of the whole text, as a string"), ""
    documents = index.count_documents_batch([text], most_documents, **options).item()
    where = (
        f"In {'at least ' if documents == most_documents else ''}{counted(documents, 'document')}"
    )
    tile = figures.tile("Occurrences", f"{total:,}", "The whole text is in the corpus", where)
    lead = f"{len(places)} of the {total:,} places." if total > len(places) else ""
    snippets = "".join(gallery.snippet(place, text) for place in places)
    return tile, section("Where it occurs", lead, f'<div class="panel places">{snippets}</div>')


def _whole_text(text: str, marks: list[Mark], masked: bool) -> str:
    styles = {style for _, _, style in marks}
    keys = (f'<span><i class="{s}"></i>{label}</span>' for s, label in _LEGEND if s in styles)
    body = (
        f'<div class="panel whole"><pre dir="auto">{highlighted(text, marks, masked)}</pre>'
        f'<div class="legend">{"".join(keys)}</div></div>'
    )
    return section("The text", "", body)


def _marks(examined: Examined) -> list[Mark]:
    """Near copies, under the raw spans, under what the filters keep."""
    scores = examined.scores
    _, starts, lengths = scores.ranges
    # Periodic text has a span at every token, so those that overlap are drawn as one.
    stops = starts + lengths
    first = np.append(True, starts[1:] > stops[:-1])[: len(starts)]
    noise = zip(starts[first].tolist(), stops[np.roll(first, -1)].tolist(), strict=True)
    layers = {
        "near": [part for span, _ in scores.near for part in scores.filtered_ranges(span)],
        "noise": list(noise),
        "copy": [part for span in scores.spans for part in scores.filtered_ranges(span)],
    }
    ranges = Ranges.of_rows((0, a, b - a) for own in layers.values() for a, b in own)
    begin, end = scores.encoded.char_ranges(*ranges)
    styles = (style for style, own in layers.items() for _ in own)
    return list(zip(begin.tolist(), end.tolist(), styles, strict=True))
