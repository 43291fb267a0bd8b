"""The files that an audit writes."""

from memindex.files.outputs import DOCUMENTS, ITEMS, REPORT, SUMMARY, Kind

__all__ = ["AUDIT", "DOCUMENTS", "ITEMS", "NEAR", "SPANS"]

SPANS, NEAR = "spans.jsonl", "near.jsonl"
AUDIT = Kind((ITEMS, SPANS, DOCUMENTS, NEAR, REPORT, SUMMARY), "unique_ngrams", "audit")
