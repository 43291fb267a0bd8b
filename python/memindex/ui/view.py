"""The page: a form, and under it what the audit finds in the text."""

import html
from typing import NamedTuple

import numpy as np

from memindex.audit.auditor import Auditor
from memindex.audit.evidence.examiner import Examined
from memindex.audit.generation import Generation
from memindex.audit.report import figures
from memindex.audit.report.exhibits import Gallery, origin
from memindex.audit.report.highlighting import Mark, highlighted
from memindex.audit.report.markup import document, escaped, percent, section
from memindex.audit.report.page import banner, corpus_size, method
from memindex.audit.settings import Settings
from memindex.audit.summary import Summary, summarize
from memindex.base.wording import counted
from memindex.index.api import DEFAULT_MIN_LENGTH, Index
from memindex.index.results import Match

_SETTINGS = ("min_length", "near", "min_similarity", "max_sources", "max_documents")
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


def render(index: Index, form: Form, problem: str | None = None) -> str:
    lead = f"Paste a model's output to see what it shares with {corpus_size(index.info)}."
    body = banner("Check a text", lead, index.info) + _form(form)
    if problem:
        body += f'<p class="warning" role="alert">{escaped(problem)}</p>'
    elif form.text.strip():
        body += _results(index, form)
    return document("memindex", body)


def _form(form: Form) -> str:
    def box(key: str, label: str, text: str, rows: int) -> str:
        # A parser drops the first line break of a text area.
        return (
            f'<textarea name="{key}" aria-label="{label}" rows="{rows}" spellcheck="false">\n'
            f"{html.escape(text)}</textarea>"
        )

    def switch(key: str, label: str, is_on: bool) -> str:
        return f'<label><input type="checkbox" name="{key}"{" checked" * is_on}> {label}</label>'

    return (
        '<form class="panel" method="post" action="/" autocomplete="off"><h3>Generated text</h3>'
        f"{box('text', 'Generated text', form.text, 5 if form.text else 12)}"
        f"<details{' open' * bool(form.prompt)}><summary>Its prompt, to tell echo from memory"
        f"</summary>{box('prompt', 'Prompt', form.prompt, 3)}</details>"
        '<div class="controls"><label>Shortest copy <input type="number" name="min_length" '
        f'min="1" required value="{form.min_length}"> tokens</label>'
        f"{switch('near', 'Find near copies', form.near)}"
        f"{switch('unmask', 'Show emails, phone numbers and keys', form.unmask)}"
        "<button>Check</button></div></form>"
    )


def _results(index: Index, form: Form) -> str:
    auditor = Auditor(index, Settings(form.min_length, form.near, novelty_sample=0))
    [examined] = auditor.run([Generation(form.text, form.prompt or None)])
    summary, masked = summarize(auditor), not form.unmask
    # The notes and the other settings are about samples of many generations.
    summary["settings"] = {key: summary["settings"][key] for key in _SETTINGS} | {"masked": masked}
    summary["notes"] = []

    marks = _marks(index, form.text, examined)
    if summary["spans"]["total"]:
        sources = figures.documents_tile(summary)
    else:  # it may still be a near miss, or too short to have a span
        match = index.longest_match(form.text)
        sources = _longest_match_tile(index, form, match, bool(summary["short"]["found"]))
        if match and not marks:
            marks = [(match.char_start or 0, match.char_end or 0, "match")]
    return "".join(
        [
            _tiles(summary, sources),
            _whole_text(form.text, marks, masked),
            Gallery(index, masked).sections(auditor.exhibits),
            figures.documents(summary),
            method(summary, masked),
        ]
    )


def _tiles(summary: Summary, sources: str) -> str:
    kept = summary["filtered"]
    rate = figures.tile(
        "Tokens memorized",
        percent(kept["token_share"]),
        f"{kept['memorized_tokens']:,} of {summary['tokens']:,}",
        f"Raw, with noise: <b>{percent(summary['token_share'])}</b>",
        kind="main",
    )
    copies = ""
    if near := summary["near"]:
        added = f"Adding {counted(near['tokens_outside_spans'], 'token')}"
        copies = figures.tile("Near copies", f"{near['copies']:,}", added)
    return f'<div class="tiles">{rate}{sources}{copies}</div>'


def _longest_match_tile(index: Index, form: Form, match: Match, is_whole: bool) -> str:
    tokens = index.require_tokenizer().encode(form.text)[match.start :][: match.length]
    places = [origin(place, not form.unmask) for place in index.locate(tokens, 1)]
    whole = ["The whole text is in the corpus"] * is_whole
    return figures.tile("Longest match", counted(match.length, "token"), *whole, *places)


def _whole_text(text: str, marks: list[Mark], masked: bool) -> str:
    styles = {style for _, _, style in marks}
    keys = (f'<span><i class="{s}"></i>{label}</span>' for s, label in _LEGEND if s in styles)
    body = (
        f'<div class="panel whole"><pre dir="auto">{highlighted(text, marks, masked)}</pre>'
        f'<div class="legend">{"".join(keys)}</div></div>'
    )
    return section("The text", "", body)


def _marks(index: Index, text: str, examined: Examined) -> list[Mark]:
    """Near copies, under the raw spans, under what the filters keep."""
    scores = examined.scores
    _, starts, lengths = scores.columns
    ranges = [(f.span.start, f.span.start + f.span.length, "near") for f in examined.near]
    # Periodic text has a span at every token, so those that overlap are drawn as one.
    stops = starts + lengths
    first = np.append(True, starts[1:] > stops[:-1])[: len(starts)]
    noise = zip(starts[first].tolist(), stops[np.roll(first, -1)].tolist(), strict=True)
    ranges += [(start, stop, "noise") for start, stop in noise]
    for span in scores.spans:
        ranges += [(start, stop, "copy") for start, stop in scores.filtered_ranges(span)]
    if not ranges:
        return []
    firsts, lasts, styles = zip(*ranges, strict=True)
    begin, end = index.require_tokenizer().char_ranges(text, firsts, lasts)
    return list(zip(begin.tolist(), end.tolist(), styles, strict=True))
