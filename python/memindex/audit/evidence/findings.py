"""Copies with all that is known of them."""

from dataclasses import dataclass

from memindex.audit.evidence.scoring import LabelledSpan
from memindex.audit.evidence.tracing import Likeness, Trace
from memindex.audit.generations import Generation
from memindex.audit.records import SpanRecord
from memindex.base.arrays import Tokens
from memindex.index.results import Occurrence


@dataclass(slots=True)
class Finding:
    """An exact span or a near copy."""

    item: int
    """The generation's number in the whole audit."""
    generation: Generation
    content: str | Tokens
    """The form of the generation that was scored."""
    span: LabelledSpan
    trace: Trace
    likeness: Likeness | None = None
    """Only a near copy has one."""

    @property
    def place(self) -> Occurrence:
        return self.trace.places[0]

    @property
    def source_length(self) -> int:
        return self.trace.lengths[0] if self.trace.lengths else self.span.length

    def record(self) -> SpanRecord:
        """Without its text and its sources."""
        span, trace = self.span, self.trace
        return {
            "item": self.item,
            "id": self.generation.id,
            "kind": self.generation.kind,
            "start": span.start,
            "length": span.length,
            "char_start": span.char_start,
            "char_end": span.char_end,
            "label": span.label,
            "echo_tokens": span.echo_tokens,
            "repeats": span.repeats,
            "occurrences": trace.occurrences,
            "documents": trace.documents,
            "documents_at_least": trace.at_least,
            "flags": list(span.flags),
        }

    def line(self) -> dict[str, object]:
        """Its line of spans.jsonl or near.jsonl."""
        line = {**self.record(), "text": self.span.text, "sources": self.trace.json()}
        if self.likeness:
            line |= self.likeness._asdict() | {"source": self.trace.rows()[0]}
        return line
