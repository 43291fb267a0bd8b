"""The page: a form, and under it what the audit finds in the text."""

import html
from typing import NamedTuple

from memindex.audit.auditor import Auditor
from memindex.audit.evidence.examiner import Examined
from memindex.audit.evidence.scoring import MEMORIZED
from memindex.audit.generation import Generation
from memindex.audit.report import figures
from memindex.audit.report.exhibits import Gallery, origin
from memindex.audit.report.highlighting import Mark, highlighted
from memindex.audit.report.markup import counted, document, escaped, percent, section
from memindex.audit.report.page import banner, corpus_size, method
from memindex.audit.settings import Settings
from memindex.audit.summary import Summary, summarize
from memindex.index.api import DEFAULT_MIN_LENGTH, Index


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
    summary["settings"]["masked"] = masked
    summary["notes"] = []  # they are about samples of many generations
    legend = "".join(
        f'<span><i class="{style}"></i>{label}</span>'
        for style, label in (("copy", "memorized"), ("near", "near copy"), ("noise", "noise"))
    )
    text = highlighted(form.text, _marks(index, form.text, examined), masked)
    return "".join(
        [
            _tiles(index, form, summary),
            section(
                "The text",
                "",
                f'<div class="panel whole"><pre dir="auto">{text}</pre>'
                f'<div class="legend">{legend}</div></div>',
            ),
            Gallery(index, masked).sections(auditor.exhibits),
            figures.documents(summary),
            method(summary, masked),
        ]
    )


def _tiles(index: Index, form: Form, summary: Summary) -> str:
    kept = summary["filtered"]
    tiles = [
        figures.tile(
            "Tokens memorized",
            percent(kept["token_share"]),
            f"{kept['memorized_tokens']:,} of {summary['tokens']:,}",
            f"Raw, with noise: <b>{percent(summary['token_share'])}</b>",
            kind="main",
        )
    ]
    if summary["spans"]["total"]:
        tiles.append(figures.documents_tile(summary))
    else:  # it may still be a near miss, or too short to have a span
        match = index.longest_match(form.text)
        tokens = index.require_tokenizer().encode(form.text)[match.start :][: match.length]
        places = [origin(place, not form.unmask) for place in index.locate(tokens, 1)]
        whole = ["The whole text is in the corpus"] * summary["short"]["found"]
        tiles.append(figures.tile("Longest match", counted(match.length, "token"), *whole, *places))
    if near := summary["near"]:
        added = f"Adding {counted(near['tokens_outside_spans'], 'token')}"
        tiles.append(figures.tile("Near copies", f"{near['copies']:,}", added))
    return f'<div class="tiles">{"".join(tiles)}</div>'


def _marks(index: Index, text: str, examined: Examined) -> list[Mark]:
    """Near copies, under the raw spans, under what the filters keep."""
    scores = examined.scores
    _, starts, lengths = scores.columns
    ranges = [(f.span.start, f.span.start + f.span.length, "near") for f in examined.near]
    ranges += [(a, a + n, "noise") for a, n in zip(starts.tolist(), lengths.tolist(), strict=True)]
    for span in scores.spans:
        if span.label == MEMORIZED:
            ranges += [(start, stop, "copy") for start, stop in scores.filtered_ranges(span)]
    if not ranges:
        return []
    firsts, stops, styles = zip(*ranges, strict=True)
    begin, end = index.require_tokenizer().char_ranges(text, firsts, stops)
    return list(zip(begin.tolist(), end.tolist(), styles, strict=True))
