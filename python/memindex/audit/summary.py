"""From the finished measures to the figures of summary.json."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import NamedTuple

import orjson

from memindex._core import __version__
from memindex.audit import records
from memindex.audit.auditor import Auditor
from memindex.audit.evidence.findings import Finding
from memindex.audit.measures.rates import Share
from memindex.audit.records import DocumentRow, Figures
from memindex.base.wording import percent

LOWER_BOUND = (
    "Unless this corpus is all of the model's training data, every figure is a lower bound: "
    "text memorized from elsewhere is not found."
)
_DOCUMENTS_LISTED = 15
_SOURCES_LISTED = 1000
_FEW_GENERATIONS = 30


class _Population(NamedTuple):
    figures: records.Population
    share: Share
    """The copied share of tokens, by which populations are compared."""


def summarize(
    auditor: Auditor,
    take_documents: Callable[[list[DocumentRow]], None] = lambda rows: None,
    control: Auditor | None = None,
    baseline: str | None = None,
) -> Figures:
    """Finish the measures. `take_documents` is given the lines of documents.jsonl.

    Groups are compared with the `baseline` group, or else with the first.
    """
    with ThreadPoolExecutor(1, "audit") as pool:  # one is mostly in Rust, and the other in Python
        populations = pool.submit(_populations, auditor)
        corpus_view = _corpus_view(auditor, take_documents)
    whole, *numbered = populations.result()
    groups = {n: g for n, g in zip(auditor.groups, numbered, strict=True) if n is not None}
    baseline = baseline if baseline in groups else next(iter(groups), None)
    human = _populations(control)[0] if control else None
    info = auditor.index.info
    figures: Figures = {
        "min_length": auditor.settings.min_length,
        **whole.figures,
        **auditor.verdicts.finish(),
        "spans": auditor.spans.finish(),
        "rarest": list(map(_example, auditor.exhibits.rarest)),
        "longest": list(map(_example, auditor.exhibits.longest)),
        **corpus_view,
        "baseline": baseline,
        "control": {**human.figures, "inputs": []} if human else None,
        "over_control": _ratio(whole, human),
        "groups": [
            {
                "name": name,
                **group.figures,
                "over_baseline": None if name == baseline else _ratio(group, groups[str(baseline)]),
                "over_control": _ratio(group, human),
            }
            for name, group in groups.items()
        ],
        # Through JSON, so that the result equals summary.json when that is read back.
        "index": orjson.loads(orjson.dumps(asdict(info)))
        | {"incomplete": info.incomplete or bool(info.subset)},
        "settings": asdict(auditor.settings),
        "notes": [],
        "memindex": __version__,
    }
    figures["notes"] = _notes(auditor, figures)
    return figures


def _ratio(population: _Population, other: _Population | None) -> records.Ratio | None:
    return population.share.over(other.share) if other else None


def _populations(auditor: Auditor) -> list[_Population]:
    """All generations and then each group."""
    groups = len(auditor.groups)
    ngrams = auditor.ngrams.finish(groups)
    totals_of_each, novelty = auditor.rates.finish(), auditor.novelty.finish(auditor.index, groups)
    measures = totals_of_each, ngrams.figures, ngrams.growth, novelty
    return [
        _Population(
            {
                **totals.rates(totals.raw),
                **unique,
                "filtered": {**totals.rates(totals.filtered), **totals.copies(), **unique_filtered},
                "novelty": curve,
                "growth": growth,
            },
            totals.copied.tokens,
        )
        for totals, (unique, unique_filtered), growth, curve in zip(*measures, strict=True)
    ]


def _example(finding: Finding) -> records.Example:
    return {**finding.record(), "sources": finding.trace.rows()[:1]}


def _corpus_view(
    auditor: Auditor, take_documents: Callable[[list[DocumentRow]], None]
) -> records.CorpusView:
    coverage = auditor.coverage
    listed: list[DocumentRow] = []
    documents: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for rows in coverage.documents(auditor.index):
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
            {
                "source": name,
                "documents": documents[name],
                "extracted_tokens": extracted,
                "spans": coverage.spans[name],
                "span_tokens": coverage.span_tokens[name],
            }
            for name, extracted in tokens.most_common(_SOURCES_LISTED)
        ],
    }


def _notes(auditor: Auditor, figures: Figures) -> list[str]:
    """What a reader must know to interpret these figures."""
    settings, info = auditor.settings, auditor.index.info
    notes = info.caveats
    if not figures["tokens"]:
        notes.append("Every generation is empty, so nothing was measured.")
    elif not figures["eligible_tokens"]:
        notes.append(f"No generation has {settings.min_length} tokens, so there is no rate.")
    if info.tokens < info.documents * settings.min_length:
        notes.append(
            f"The corpus's documents have fewer than {settings.min_length} tokens on average, and "
            "a copy must lie in one. If they are the lines of a text, build with --join-rows."
        )
    if (near := figures["near"]) and near["sampled"]:
        notes.append(
            "The index is too slow to seek near copies everywhere, so they were sought in a random "
            f"{percent(near['searched_share'])} of the tokens. The copied share is an estimate "
            "from those, and the lists of near copies and documents hold only what was found. "
            "--near searches everything."
        )
    if without_prompt := auditor.verdicts.without_prompt:
        notes.append(
            f"The prompt is not known for {without_prompt:,} of the generations with a copy, "
            "so any echo of it counts as memorized."
        )
    if auditor.coverage.partly_traced:
        notes.append(
            f"Copies that occur more than {settings.max_documents:,} times, and were traced to "
            f"only the places that they list: {auditor.coverage.partly_traced:,}. So the figures "
            "for documents and sources are lower bounds (see --max-documents)."
        )
    if 0 < figures["filtered"]["copied_generations"] < _FEW_GENERATIONS:
        notes.append(
            f"With fewer than {_FEW_GENERATIONS} generations that have a copy, the intervals and "
            "the extrapolation are rough."
        )
    return [*notes, LOWER_BOUND]
