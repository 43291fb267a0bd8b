"""Spans and near copies with all that is known of them."""

from typing import Any, NamedTuple

from memindex.audit.evidence.near import NearCopy
from memindex.audit.evidence.scoring import LabelledSpan
from memindex.audit.evidence.tracing import Trace
from memindex.audit.generation import Generation
from memindex.index.results import Occurrence


class Finding(NamedTuple):
    item: int
    """The generation's number in the whole audit."""
    generation: Generation
    span: LabelledSpan
    trace: Trace

    @property
    def place(self) -> Occurrence:
        return self.trace.places[0]

    def row(self) -> dict[str, Any]:
        """Its line of spans.jsonl."""
        span, trace = self.span, self.trace
        return _in_generation(self) | {
            "label": span.label,
            "echo_tokens": span.echo_tokens,
            "repeats": span.repeats,
            "occurrences": trace.occurrences,
            "documents": trace.documents,
            "documents_at_least": trace.at_least,
            "flags": list(span.flags),
            "text": span.text,
            "sources": [
                {"document": document, "offset": offset, "source": source, "row": row, "id": name}
                for document, offset, source, row, name in trace.places
            ],
        }


class NearFinding(NamedTuple):
    item: int
    generation: Generation
    span: LabelledSpan
    copy: NearCopy

    @property
    def place(self) -> Occurrence:
        return self.copy.place

    def row(self) -> dict[str, Any]:
        """Its line of near.jsonl."""
        copy = self.copy
        return _in_generation(self) | {
            "matched_tokens": copy.matched_tokens,
            "edit_similarity": copy.similarity,
            "nv_words": copy.nv_words,
            "nv_recall": copy.nv_recall,
            "flags": list(self.span.flags),
            "text": self.span.text,
            "source": copy.place._asdict() | {"length": copy.source_length},
        }


def _in_generation(finding: Finding | NearFinding) -> dict[str, Any]:
    span = finding.span
    return {
        "item": finding.item,
        "id": finding.generation.id,
        "start": span.start,
        "length": span.length,
        "char_start": span.char_start,
        "char_end": span.char_end,
    }
