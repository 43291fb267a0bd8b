"""The content of summary.json."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple, TypeAlias

from memindex._core import __version__
from memindex.audit.auditor import VERDICTS, Auditor
from memindex.audit.findings import Finding
from memindex.audit.measures.rates import Share
from memindex.errors import ArgumentError

Summary: TypeAlias = dict[str, Any]

LOWER_BOUND = (
    "Unless this corpus is all of the model's training data, every figure is a lower bound: "
    "text memorized from elsewhere is not found."
)
_DOCUMENTS_LISTED = 15
_SOURCES_LISTED = 1000
_FEW_GENERATIONS = 30
_NEAR_TOTALS = ("copies", "generations", "tokens", "tokens_outside_spans")


class _Population(NamedTuple):
    figures: Summary
    share: Share
    """The filtered share of tokens, by which populations are compared."""


def summarize(
    auditor: Auditor,
    take_document: Callable[[dict[str, Any]], None],
    control: Auditor | None = None,
    baseline: str | None = None,
) -> Summary:
    """Finish the measures. `take_document` is given each line of documents.jsonl."""
    (whole, *groups), growth = _populations(auditor)
    summary = {"min_length": auditor.settings.min_length, **whole.figures, "growth": growth}
    verdicts = dict(zip(VERDICTS, auditor.verdicts.tolist(), strict=True))
    summary |= {
        "verdicts": verdicts,
        "short": {
            "generations": verdicts["short_found"] + verdicts["short_clean"],
            "found": verdicts["short_found"],
        },
        "spans": auditor.spans.finish(),
        "rarest": list(map(_without_text, auditor.exhibits.rarest)),
        "longest": list(map(_without_text, auditor.exhibits.longest)),
        "near": {key: auditor.near[key] for key in _NEAR_TOTALS} if auditor.settings.near else None,
        **_corpus_view(auditor, take_document),
    }

    named = {n: g for n, g in zip(auditor.groups, groups, strict=True) if n is not None}
    if named and (baseline := next(iter(named)) if baseline is None else baseline) not in named:
        names = ", ".join(map(repr, list(named)[:20]))
        raise ArgumentError(f"--baseline {baseline!r} is not among the groups: {names}")
    summary["baseline"] = baseline
    for name, group in named.items():
        compared = None if name == baseline else group.share.over(named[str(baseline)].share)
        group.figures["over_baseline"] = compared
    summary["control"] = summary["over_control"] = None
    if control:
        human = _populations(control)[0][0]
        summary |= {"control": human.figures, "over_control": whole.share.over(human.share)}
        for group in named.values():
            group.figures["over_control"] = group.share.over(human.share)
    summary["groups"] = [{"name": name, **group.figures} for name, group in named.items()]

    info = auditor.index.info
    facts = asdict(info) | {"lost": list(info.lost), "subset": info.subset and list(info.subset)}
    return summary | {
        "index": facts | {"incomplete": info.incomplete or bool(info.subset)},
        "settings": asdict(auditor.settings),
        "notes": _notes(auditor, summary),
        "memindex": __version__,
    }


def _populations(auditor: Auditor) -> tuple[list[_Population], dict[str, Any]]:
    """All generations and then each group, and the growth curve."""
    groups = len(auditor.groups)
    ngrams, growth = auditor.ngrams.finish(groups)
    measures = auditor.rates.finish(), ngrams, auditor.novelty.finish(auditor.index, groups)
    return [
        _Population(
            raw.figures() | unique[0] | {"filtered": kept.figures() | unique[1], "novelty": curve},
            kept.tokens,
        )
        for (raw, kept), unique, curve in zip(*measures, strict=True)
    ], growth


def _without_text(finding: Finding) -> dict[str, Any]:
    """A summary gets passed around, and a span may hold personal data."""
    row = finding.row()
    del row["text"]
    return row | {"sources": row["sources"][:1]}


def _corpus_view(auditor: Auditor, take_document: Callable[[dict[str, Any]], None]) -> Summary:
    listed: list[dict[str, Any]] = []
    documents: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for row in auditor.coverage.documents(auditor.index):
        take_document(row)
        documents[row["source"]] += 1
        tokens[row["source"]] += row["extracted_tokens"]
        if len(listed) < _DOCUMENTS_LISTED:
            listed.append(row)
    return {
        "documents_hit": documents.total(),
        "documents": listed,
        "sources_hit": len(documents),
        "sources": [
            {"source": name, "documents": documents[name], "extracted_tokens": extracted}
            | auditor.coverage.source(name)
            for name, extracted in tokens.most_common(_SOURCES_LISTED)
        ],
    }


def _notes(auditor: Auditor, summary: Summary) -> list[str]:
    """What a reader must know to interpret these figures."""
    settings = auditor.settings
    notes = auditor.index.info.caveats
    if not summary["tokens"]:
        notes.append("Every generation is empty, so nothing was measured.")
    if auditor.without_prompt:
        notes.append(
            f"The prompt is not known for {auditor.without_prompt:,} of the memorized generations, "
            "so any echo of it counts as memorized."
        )
    if auditor.coverage.partly_traced:
        notes.append(
            f"Of the spans, {auditor.coverage.partly_traced:,} occur more than "
            f"{settings.max_sources:,} times and were traced to only that many places, so the "
            "figures for documents and sources are lower bounds (see --max-sources)."
        )
    if 0 < summary["filtered"]["memorized_generations"] < _FEW_GENERATIONS:
        notes.append(
            f"With fewer than {_FEW_GENERATIONS} memorized generations, the intervals and the "
            "extrapolation are rough."
        )
    if settings.min_length < 25 or summary["short"]["generations"] > summary["generations"] / 2:
        notes.append(
            "As a contamination check, n-grams of tokens only approximate the published "
            "conventions, which compare normalized words."
        )
    return [*notes, LOWER_BOUND]
