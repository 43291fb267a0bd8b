"""From the hits in each document to a verdict on each item, and a rate for each benchmark."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypedDict

from memindex._core import contamination as native
from memindex.contamination.benchmarks import Benchmarks
from memindex.contamination.search import Document, Found

_SOURCES_NAMED = 3
_PALM_SHARE = 0.7


class Place(TypedDict):
    document: int
    source: str
    row: int
    id: str | None


class ItemRecord(TypedDict):
    """A row of items.jsonl."""

    benchmark: str
    source: str
    row: int
    id: str | None
    verdict: Literal["contaminated", "clean", "too_short"]
    answer_found: bool | None
    overlap: float
    documents: int
    found_in: list[Place]
    question_seen: bool
    share_of_13_grams: float | None
    share_of_8_grams: float | None


class Rates(TypedDict):
    items: int
    contaminated: int
    clean: int
    too_short: int
    contaminated_share: float | None
    with_answer: int
    question_seen_only: int
    rules: dict[str, int]


class BenchmarkRates(Rates):
    name: str


class Summary(Rates):
    """summary.json."""

    memindex: str
    benchmarks: list[BenchmarkRates]
    documents: int
    contaminated_documents: int
    clean_corpus: str | None
    notes: list[str]


@dataclass
class Copies:
    """Those of one item."""

    documents: int = 0
    first: list[Place] = field(default_factory=list)
    quality: tuple[bool, float] = (False, 0.0)
    """Of the best copy: whether it has the answer, and its overlap."""
    best: Place | None = None
    sought: int = 0
    excerpt: str = ""


class Findings:
    def __init__(self, benchmarks: Benchmarks) -> None:
        self._benchmarks = benchmarks
        self._seen: list[set[int]] = [set(), set(), set()]
        self.copies: defaultdict[int, Copies] = defaultdict(Copies)
        self.documents = 0

    @cached_property
    def _items_of(self) -> dict[int, list[int]]:
        items = defaultdict(list)
        for number, item in enumerate(self._benchmarks.items):
            for sought in item.sought:
                items[sought].append(number)
        return items

    def add(self, first: int, found: Found) -> Iterator[dict[str, Any]]:
        """Count what was found from document `first` on. Gives the rows of documents.jsonl."""
        for seen, new in zip(self._seen, found.seen, strict=True):
            seen.update(new)
        excerpts = {(sought, document): text for sought, document, text in found.excerpts}
        for document in found.documents:
            self.documents += 1
            number, source, row, id_, _ = document
            place = Place(document=first + number, source=source, row=row, id=id_)
            yield {**place, "items": list(self._count(document, place, excerpts))}

    def _count(
        self, document: Document, place: Place, excerpts: dict[tuple[int, int], str]
    ) -> Iterator[dict[str, Any]]:
        ranked = sorted(document.hits, key=lambda hit: hit[1:])
        best = {number: hit for hit in ranked for number in self._items_of[hit[0]]}
        for number, (sought, answered, overlap) in sorted(best.items()):
            copies, item = self.copies[number], self._benchmarks.items[number]
            copies.documents += 1
            if len(copies.first) < _SOURCES_NAMED:
                copies.first.append(place)
            if (answered, overlap) > copies.quality and (sought, document.number) in excerpts:
                copies.quality, copies.best, copies.sought = (answered, overlap), place, sought
                copies.excerpt = excerpts[sought, document.number]
            yield {
                "benchmark": item.benchmark,
                "source": item.source,
                "row": item.row,
                "id": item.id,
                "answer_found": answered if self._has_answer(number) else None,
                "overlap": overlap,
            }

    def _has_answer(self, number: int) -> bool:
        sought = self._benchmarks.sought
        return any(sought[own][1].answers for own in self._benchmarks.items[number].sought)

    def items(self, matcher: native.Items) -> list[ItemRecord]:
        *ngrams, questions = self._seen
        counts, too_short = matcher.ngram_counts(list(map(list, ngrams))), matcher.too_short
        records: list[ItemRecord] = []
        earlier, nothing = None, Copies()
        for number, (benchmark, source, row, id_, sought) in enumerate(self._benchmarks.items):
            if sought == earlier:  # another row of the same question
                records.append({**records[-1], "source": source, "row": row, "id": id_})
                continue
            earlier, copies = sought, self.copies.get(number, nothing)
            seen_13, all_13, seen_8, all_8 = map(
                sum, zip(*[counts[s] for s in sought], strict=True)
            )
            is_short = all(map(too_short.__getitem__, sought))
            others = [place for place in copies.first if place != copies.best]
            records.append(
                {
                    "benchmark": benchmark,
                    "source": source,
                    "row": row,
                    "id": id_,
                    "verdict": "contaminated"
                    if copies.documents
                    else "too_short"
                    if is_short
                    else "clean",
                    "answer_found": copies.quality[0] if self._has_answer(number) else None,
                    "overlap": copies.quality[1],
                    "documents": copies.documents,
                    "found_in": [copies.best, *others][:_SOURCES_NAMED] if copies.best else [],
                    "question_seen": bool(copies.documents) or not questions.isdisjoint(sought),
                    "share_of_13_grams": seen_13 / all_13 if all_13 else None,
                    "share_of_8_grams": seen_8 / all_8 if all_8 else None,
                }
            )
        return records


def rates_of(items: list[ItemRecord]) -> Rates:
    verdicts = Counter(item["verdict"] for item in items)
    contaminated, clean = verdicts["contaminated"], verdicts["clean"]
    return Rates(
        items=len(items),
        contaminated=contaminated,
        clean=clean,
        too_short=verdicts["too_short"],
        contaminated_share=contaminated / (contaminated + clean) if contaminated + clean else None,
        with_answer=sum(bool(item["answer_found"]) for item in items),
        question_seen_only=sum(item["question_seen"] for item in items) - contaminated,
        rules={
            "any_13_words": sum(bool(item["share_of_13_grams"]) for item in items),
            "any_8_words": sum(bool(item["share_of_8_grams"]) for item in items),
            "most_8_words": sum((item["share_of_8_grams"] or 0) >= _PALM_SHARE for item in items),
        },
    )


def rates_by_benchmark(items: list[ItemRecord]) -> list[BenchmarkRates]:
    groups = defaultdict(list)
    for item in items:
        groups[item["benchmark"]].append(item)
    return [{"name": name, **rates_of(group)} for name, group in groups.items()]
