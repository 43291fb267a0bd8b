"""`memindex.find_contamination`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from memindex._core import __version__
from memindex.base.arguments import refuse_unknown, strings
from memindex.base.corpus_options import refuse_without_corpus
from memindex.base.permissions import Readers
from memindex.base.progress import Progress
from memindex.contamination import cleaning
from memindex.contamination.benchmarks import Benchmarks, read_benchmarks
from memindex.contamination.findings import Findings, Summary, rates_by_benchmark, rates_of
from memindex.contamination.report import render_report
from memindex.contamination.search import MEMORY_PER_CHARACTER, Found, Search, search_index
from memindex.errors import ArgumentError, InputError
from memindex.files.outputs import DOCUMENTS, ITEMS, REPORT, SUMMARY, Kind, Outputs
from memindex.index.api import Index
from memindex.index.opening import Location
from memindex.indexing.resources.budget import Budget
from memindex.onepass import Corpus, CorpusOptions
from memindex.opening import using_index
from memindex.text import Tokenizer

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_RESULTS = Kind(
    (ITEMS, DOCUMENTS, REPORT, SUMMARY), "contaminated_documents", "search for contamination"
)
_FOR_AN_INDEX = {"threads", "memory", "skip_bad", "progress"}
_LOSSES_NAMED = 10


def find_contamination(
    benchmarks: Paths,
    *,
    corpus: Paths | None = None,
    index: Index | Location | None = None,
    out: str | os.PathLike[str] = "contamination",
    clean: str | os.PathLike[str] | None = None,
    field: str | Sequence[str] | None = None,
    answer_field: str | None = None,
    **options: Unpack[CorpusOptions],
) -> Summary | None:
    """Find the items of benchmarks in a corpus or an index, and write the results to `out`.

    With `clean`, write the corpus there without the documents that hold an item. Returns the
    summary, or None after one share of `task`.
    """
    refuse_unknown(options, CorpusOptions)
    inputs, out = strings("corpus", corpus, os.PathLike), Path(out).expanduser()
    folder = None if clean is None else Path(clean).expanduser()
    if corpus is not None and index is not None:
        raise ArgumentError("give either --corpus or --index")
    if folder and corpus is None:
        raise ArgumentError(
            "--clean needs --corpus. To clean an index, run this without it, and then "
            f"`memindex remove --documents {out / DOCUMENTS}`"
        )
    if folder:
        cleaning.check_folder(folder, inputs, out)
    paths, fields = strings("benchmarks", benchmarks, os.PathLike), strings("field", field)
    read = read_benchmarks(paths, fields, answer_field, bool(options.get("skip_bad")))
    _RESULTS.check(out, [file.path for file in read.files])
    if corpus is None:
        return _in_index(_Run(read, out), index, options)
    return _in_corpus(_Run(read, out), inputs, folder, options)


@dataclass
class _Run:
    benchmarks: Benchmarks
    out: Path
    notes: list[str] = field(default_factory=list)

    @property
    def readers(self) -> Readers:
        return Readers.of(file.path for file in self.benchmarks.files)

    def search(self, tokenizer: Tokenizer, budget: Budget) -> Search:
        sought = self.benchmarks.sought
        size = sum(map(len, {parts.question for _, parts in sought}))
        budget.require(MEMORY_PER_CHARACTER * size, "holding these benchmarks")
        if tokenizer.as_stored(sample := "Don't, 3.5") != sample:
            self.notes.append(
                f"The tokenizer {tokenizer.name} does not keep text as it was, so the figures of "
                "the 13-word and 8-word rules are approximate."
            )
        return Search(sought, tokenizer, budget.threads)

    def note_losses(self, losses: Sequence[object], of: str) -> None:
        self.notes += (f"Left out of the {of}: {loss}" for loss in losses[:_LOSSES_NAMED])
        if (more := len(losses) - _LOSSES_NAMED) > 0:
            self.notes.append(f"Left out of the {of}: {more:,} more like these.")

    def write(
        self,
        search: Search,
        steps: Iterator[tuple[int, bytes]],
        documents: int,
        readers: Readers,
        clean: cleaning.CleanCopy | None = None,
    ) -> Summary:
        self.note_losses(self.benchmarks.lost, "benchmarks")
        findings = Findings(self.benchmarks)
        with Outputs(self.out, _RESULTS.names, (), readers & self.readers, _RESULTS) as outputs:
            for first, data in steps:
                found = Found.of(data)
                outputs.write_lines(DOCUMENTS, findings.add(first, found))
                if clean:
                    clean.leave_out(found.documents)
            if clean:
                clean.write()
            items = findings.items(search.items)
            summary: Summary = {
                "memindex": __version__,
                **rates_of(items),
                "benchmarks": rates_by_benchmark(items),
                "documents": documents,
                "contaminated_documents": findings.documents,
                "clean_corpus": str(clean.folder) if clean else None,
                "notes": self.notes,
            }
            outputs.write_lines(ITEMS, items)
            page = render_report(summary, items, findings, self.benchmarks)
            outputs.write_summary(summary, page)
        return summary


def _in_index(run: _Run, given: Index | Location | None, options: CorpusOptions) -> Summary:
    refuse_without_corpus({name: v for name, v in options.items() if name not in _FOR_AN_INDEX})
    budget = Budget.of(options.get("memory"), options.get("threads"), None)
    with using_index(given) as index:
        search = run.search(index.checked_tokenizer(), budget)
        run.notes += index.info.caveats
        steps = search_index(search, index, options.get("progress") or Progress())
        return run.write(search, steps, index.info.documents, Readers.of([index.folder]))


def _in_corpus(
    run: _Run, inputs: list[str], clean: Path | None, options: CorpusOptions
) -> Summary | None:
    # Text is searched as it is, so it needs no tokenizing.
    corpus = Corpus.find(inputs, options, [run.out], text_tokenizer="bytes")
    if corpus.tokenizer is None:
        raise ArgumentError("the corpus holds token ids: name their tokenizer with --tokenizer")
    _RESULTS.check(run.out, [file.path for source in corpus.sources for file in source.files])
    if obstacle := clean and cleaning.why_unwritable(corpus.sources):
        corpus.progress.warn(f"No clean corpus will be written, since {obstacle}.")
        clean = None
    search = run.search(corpus.tokenizer, corpus.budget)
    with corpus.filtered(search, run.out, run.readers) as result:
        if result is None:
            return None
        run.note_losses(result.lost, "search")
        if corpus.found.packed:
            run.notes.append("Some documents are packed windows, which may cut an item in two.")
        if clean and result.lost:
            run.notes.append("Rows that were not searched are in the clean corpus, unchanged.")
        copy = cleaning.CleanCopy(clean, corpus, inputs) if clean else None
        run.note_losses(copy.not_copied if copy else (), "clean corpus")
        summary = run.write(search, result.steps(), result.documents, corpus.readers, copy)
    if obstacle:
        raise InputError(
            f"no clean corpus was written, since {obstacle}. The documents to leave out are "
            f"listed in {run.out / DOCUMENTS}"
        )
    return summary
