"""`search` and `trace`: the commands that find documents, from terms or from a model's answer."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Annotated

from memindex.base.wording import counted
from memindex.cli.common import IndexOption, JsonOption, one_line, show_json, tell
from memindex.cli.options import Argument, Option
from memindex.cli.query_input import (
    IgnoreCaseOption,
    QueriesOption,
    TextArgument,
    TokensOption,
    WordsOption,
    read_lines,
    read_query,
    read_term,
    string_options,
)
from memindex.cli.query_list import Row, answer_list
from memindex.cli.query_output import marked, open_and_tell, origin, print_place, quoted
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.operations.trace import DEFAULT_SOURCES
from memindex.index.results import SearchResults, TracedSpan

_OPERATORS = "AND", "OR", "NOT"
_EXPORT_START = b'{"document": '


def search(
    terms: Annotated[
        list[str] | None,
        Argument(help="A document needs all. Put OR between two for either, or NOT before one."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="TERM", help="The same as NOT TERM. May be repeated.")
    ] = None,
    queries: Annotated[
        str | None,
        Option(metavar="FILE", help="Search once for each line, with it as one more term."),
    ] = None,
    within: Annotated[
        int | None, Option(min=0, help="The terms start within this many tokens of each other.")
    ] = None,
    source: Annotated[
        str | None, Option(metavar="PATTERN", help="Only from this input file, folder or pattern.")
    ] = None,
    words: WordsOption = False,
    ignore_case: IgnoreCaseOption = False,
    literal: Annotated[bool, Option("--literal", help="AND, OR and NOT are terms too.")] = False,
    tokens: Annotated[bool, Option("--tokens", help="Each term is ids, such as 1,2,3.")] = False,
    limit: Annotated[int, Option(min=0, help="Documents to list.")] = 10,
    skip: Annotated[int, Option(min=0, help="Documents to pass over first.")] = 0,
    by_source: Annotated[
        bool, Option("--by-source", help="Also count the documents of each input file.")
    ] = False,
    export: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write every matching document as JSON Lines; - prints them."),
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the documents that hold some terms and lack others."""
    clauses, unwanted = ([[t] for t in terms or ()], []) if literal else _parse(terms or [])
    wanted = [[read_term(term, tokens) for term in clause] for clause in clauses]
    if queries is not None and (tokens or export is not None):
        raise ArgumentError("--queries goes with neither --tokens nor --export")

    def search_each(lines: list[str]) -> list[Row]:
        return [_search_row(corpus, page([line, *wanted])) for line in lines]

    def on_one_line(row: Row) -> str:
        origins = [origin(*label[1:]) for label in corpus.labels(row["documents"])]
        more = ["…"] if 0 < len(origins) < row["total"] else []
        return "; ".join([counted(row["total"], "document"), *origins, *more])

    with open_and_tell(index) as corpus:
        ask = partial(
            corpus.search,
            exclude=[read_term(term, tokens) for term in unwanted + (exclude or [])],
            within=within,
            source=source,
            **string_options(tokens, words, ignore_case),
        )
        page = partial(ask, limit=limit, skip=skip, snippets=1, by_source=by_source)
        if queries is not None:
            lines = read_lines(queries, None, None)
            return answer_list(corpus, lines, search_each, on_one_line, as_json)
        if export is not None:
            _export(corpus, ask(wanted, limit=None).documents, export)
            if str(export) == "-":
                return
        found = page(wanted)
        if as_json:
            return show_json(_search_row(corpus, found))
        shown = {number: list(own) for number, own in groupby(found.snippets, itemgetter(0))}
        for number, label in zip(found.documents, corpus.labels(found.documents), strict=True):
            print(f"document {number}: {origin(*label[1:])}")
            for snippet in shown.get(number, ()):
                print(f"    token {snippet.offset}: {marked(corpus, snippet)}")
        for name, count in found.sources.items():
            print(f"{count:>9,} {count / found.total:6.1%}  {one_line(name)}")
        summary, last = counted(found.total, "document"), skip + len(found.documents)
        if found.documents and len(found.documents) < found.total:
            summary += f", {skip + 1:,} to {last:,} listed"
            summary += f"; --skip {last} lists the next" if last < found.total else ""
        print(summary)


def trace(
    text: TextArgument = None,
    tokens: TokensOption = None,
    queries: QueriesOption = None,
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="What the text answers. It helps to rank sources.")
    ] = None,
    limit: Annotated[int, Option(min=0, help="Sources to list for each span.")] = 3,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the rarest phrases of a text that the corpus holds, and their likeliest sources."""
    sources = max(limit, DEFAULT_SOURCES)

    def trace_each(lines: list[str]) -> list[Row]:
        traces = corpus.trace_batch(lines, [prompt] * len(lines), sources)
        return [_trace_row(corpus, spans, limit) for spans in traces]

    with open_and_tell(index) as corpus:
        if queries is not None:
            lines = read_lines(queries, text, tokens)
            return answer_list(corpus, lines, trace_each, _trace_on_one_line, as_json)
        spans = corpus.trace(read_query(text, tokens), prompt, sources)
        if as_json:
            return show_json(_trace_row(corpus, spans, limit))
        for span in spans:
            where = counted(span.documents or 0, "document")
            print(f"{quoted(span.text, 200)}: {counted(span.count, 'occurrence')} in {where}")
            for source in span.sources[:limit]:
                print_place(source, "  ")
                print(f"      {marked(corpus, source)}")
        if not spans:
            print("No whole word of the text is in the corpus.")


def _search_row(index: Index, found: SearchResults) -> Row:
    snippets = [snippet._asdict() for snippet in found.snippets]
    return found._asdict() | {"snippets": snippets, "incomplete": index.info.incomplete}


def _trace_row(index: Index, spans: list[TracedSpan], limit: int) -> Row:
    rows = [
        vars(span) | {"sources": [source._asdict() for source in span.sources[:limit]]}
        for span in spans
    ]
    return {"spans": rows, "incomplete": index.info.incomplete}


def _trace_on_one_line(row: Row) -> str:
    parts = []
    for span in row["spans"]:
        best = [origin(own["source"], own["row"], own["id"]) for own in span["sources"][:1]]
        where = ", such as ".join([counted(span["documents"] or 0, "document"), *best])
        parts.append(f"{quoted(span['text'])} in {where}")
    return "; ".join(parts) or "no whole word is in the corpus"


def _parse(words: list[str]) -> tuple[list[list[str]], list[str]]:
    """The clauses, and the excluded terms. OR binds first, so `NOT a OR b` leaves out both."""
    clauses: list[list[str]] = []
    excluded: list[str] = []
    last: list[str] | None = None
    before: list[str] = []
    for word in words:
        if word in _OPERATORS:
            before.append(word)
            continue
        if before == ["OR"] and last is not None:
            last.append(word)
        elif before == ["NOT"] or (before == ["AND", "NOT"] and last is not None):
            (last := excluded).append(word)
        elif not before or (before == ["AND"] and last is not None):
            clauses.append(last := [word])
        else:
            break
        before = []
    if before:
        raise ArgumentError(
            f"{' '.join(before)} cannot stand there: to search for such a word, add --literal"
        )
    return clauses, excluded


def _export(index: Index, numbers: list[int], path: Path) -> None:
    def lines() -> Iterator[str]:
        for number in numbers:
            own = index.document(number)
            label = {"source": own.source, "row": own.row, "id": own.id, "metadata": own.metadata}
            content = (
                {"text": own.text} if index.info.tokenizer else {"tokens": own.tokens.tolist()}
            )
            yield json.dumps({"document": number} | label | content) + "\n"

    if str(path) == "-":
        sys.stdout.writelines(lines())
        return
    if path.exists() and not path.is_file():  # such as a pipe
        with path.open("w") as pipe:
            pipe.writelines(lines())
        return
    if path.exists():
        with path.open("rb") as earlier:
            if earlier.read(len(_EXPORT_START)) not in (b"", _EXPORT_START):
                raise ArgumentError(f"{path} exists and is no earlier export: name another file")
    # Like the index, it is for its owner alone. A failed export must not pass for a whole one.
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.resolve().parent) as folder:
        with NamedTemporaryFile("w", dir=folder, delete=False) as file:
            file.writelines(lines())
        Path(file.name).replace(path.resolve())
    tell(f"Wrote {counted(len(numbers), 'document')} to {path}")
