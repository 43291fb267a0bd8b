"""The content of summary.json."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, NamedTuple, TypeAlias

from memindex._core import __version__
from memindex.audit.auditor import Auditor
from memindex.audit.evidence.findings import Finding
from memindex.audit.measures.rates import Share
from memindex.index.results import Info

Summary: TypeAlias = dict[str, Any]
Row: TypeAlias = dict[str, Any]

LOWER_BOUND = (
    "Unless this corpus is all of the model's training data, every figure is a lower bound: "
    "text memorized from elsewhere is not found."
)
_DOCUMENTS_LISTED = 15
_SOURCES_LISTED = 1000
_FEW_GENERATIONS = 30


class _Population(NamedTuple):
    figures: Summary
    share: Share
    """The filtered share of tokens, by which populations are compared."""


def summarize(
    auditor: Auditor,
    take_documents: Callable[[list[Row]], None] = lambda rows: None,
    control: Auditor | None = None,
    baseline: str | None = None,
) -> Summary:
    """Finish the measures. `take_documents` is given the lines of documents.jsonl."""
    with ThreadPoolExecutor(1, "audit") as pool:  # one is mostly in Rust, and the other in Python
        populations = pool.submit(_populations, auditor)
        corpus_view = _corpus_view(auditor, take_documents)
    (whole, *groups), growth = populations.result()
    named = {n: g for n, g in zip(auditor.groups, groups, strict=True) if n is not None}
    human = _populations(control)[0][0] if control else None
    summary = {
        "min_length": auditor.settings.min_length,
        **whole.figures,
        "growth": growth,
        **auditor.verdicts.finish(),
        "spans": auditor.spans.finish(),
        "rarest": list(map(_without_text, auditor.exhibits.rarest)),
        "longest": list(map(_without_text, auditor.exhibits.longest)),
        **corpus_view,
        **_comparisons(whole, named, baseline, human),
        "index": _index_facts(auditor.index.info),
        "settings": asdict(auditor.settings),
    }
    return summary | {"notes": _notes(auditor, summary), "memindex": __version__}


def _comparisons(
    whole: _Population,
    groups: dict[str, _Population],
    baseline: str | None,
    control: _Population | None,
) -> Summary:
    """Ratios to the control, and to the `baseline` group or else the first."""
    baseline = baseline if baseline in groups else next(iter(groups), None)
    listed = []
    for name, group in groups.items():
        ratio = None if name == baseline else group.share.over(groups[str(baseline)].share)
        listed.append({"name": name, **group.figures, "over_baseline": ratio})
        if control:
            listed[-1]["over_control"] = group.share.over(control.share)
    return {
        "baseline": baseline,
        "control": control and control.figures,
        "over_control": control and whole.share.over(control.share),
        "groups": listed,
    }


def _index_facts(info: Info) -> Summary:
    return asdict(info) | {
        "lost": list(info.lost),
        "subset": info.subset and list(info.subset),
        "incomplete": info.incomplete or bool(info.subset),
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


def _without_text(finding: Finding) -> Row:
    """A summary gets passed around, and a span may hold personal data."""
    row = finding.row()
    del row["text"]
    return row | {"sources": row["sources"][:1]}


def _corpus_view(auditor: Auditor, take_documents: Callable[[list[Row]], None]) -> Summary:
    listed: list[Row] = []
    documents: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for rows in auditor.coverage.documents(auditor.index):
        take_documents(rows)
        listed += rows[: _DOCUMENTS_LISTED - len(listed)]
        for row in rows:
            documents[row["source"]] += 1
            tokens[row["source"]] += row["extracted_tokens"]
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
    if without_prompt := auditor.verdicts.without_prompt:
        notes.append(
            f"The prompt is not known for {without_prompt:,} of the memorized generations, "
            "so any echo of it counts as memorized."
        )
    if auditor.coverage.partly_traced:
        notes.append(
            f"Spans that occur more than {settings.max_sources:,} times, and were traced to only "
            f"that many places: {auditor.coverage.partly_traced:,}. So the figures for documents "
            "and sources are lower bounds (see --max-sources)."
        )
    if 0 < summary["filtered"]["memorized_generations"] < _FEW_GENERATIONS:
        notes.append(
            f"With fewer than {_FEW_GENERATIONS} memorized generations, the intervals and the "
            "extrapolation are rough."
        )
    mostly_short = summary["short"]["generations"] > summary["generations"] / 2
    if settings.is_contamination_check or mostly_short:
        notes.append(
            "As a contamination check, n-grams of tokens only approximate the published "
            "conventions, which compare normalized words."
        )
    return [*notes, LOWER_BOUND]
