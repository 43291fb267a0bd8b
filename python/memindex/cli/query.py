"""`match`, `count` and `locate`: the commands that search for one query, or for a list."""

from typing import Annotated, Any

from memindex.base.wording import counted
from memindex.cli.common import IndexOption, JsonOption, show_json, tell
from memindex.cli.options import Option
from memindex.cli.query_input import (
    IgnoreCaseOption,
    QueriesOption,
    TextArgument,
    TokensOption,
    WordsOption,
    read_lines,
    read_query,
    string_options,
)
from memindex.cli.query_list import Row, answer_list
from memindex.cli.query_output import (
    indented,
    open_and_tell,
    origin,
    print_place,
    print_places,
    quoted,
)
from memindex.index.api import Index
from memindex.index.results import Match, Occurrence, Sources

LimitOption = Annotated[int, Option(min=0, metavar="N", help="Places to list.")]


def match(
    text: TextArgument = None,
    tokens: TokensOption = None,
    queries: QueriesOption = None,
    min_length: Annotated[
        int, Option(min=1, metavar="N", help="Ignore shorter matches, which is much faster.")
    ] = 1,
    limit: LimitOption = 3,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the longest part of a query that the corpus holds, and where it comes from."""

    def search(asked: list[Any]) -> list[Row]:
        spans = corpus.longest_matches(asked, min_length)
        assert spans.queries
        rows, all_ids = [], spans.queries.tokens(range(len(asked)))
        found = zip(asked, all_ids, spans, corpus.span_sources(spans, limit), strict=True)
        for query, ids, span, sources in found:
            part = query[span.char_start : span.char_end] if isinstance(query, str) else None
            matched = ids[span.start : span.start + span.length].tolist()
            own = {"query_tokens": len(ids), "tokens": matched, "text": part}
            rows.append(Match(*span[1:])._asdict() | own | _row(corpus, sources))
        return rows

    with open_and_tell(index) as corpus:
        if queries is not None:
            return answer_list(
                corpus, read_lines(queries, text, tokens), search, _on_one_line, as_json
            )
        (row,) = search([read_query(text, tokens)])
        if as_json:
            show_json(row)
        elif not row["length"]:
            print("No match." if min_length == 1 else f"No match of {min_length:,} tokens or more.")
        else:
            print(f"Longest match: {_matched_share(row)}, from token {row['start']}")
            print(indented(" ".join(map(str, row["tokens"])) if tokens else row["text"]))
            print(_summary(row))
            print_places(corpus, row["tokens"], _places(row), {})


def count(
    text: TextArgument = None,
    tokens: TokensOption = None,
    queries: QueriesOption = None,
    words: WordsOption = False,
    ignore_case: IgnoreCaseOption = False,
    documents: Annotated[
        bool, Option("--documents", help="Also count distinct documents, which is slower.")
    ] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count the occurrences of a whole query, overlapping ones included."""
    options = string_options(tokens is not None, words, ignore_case)

    def search(asked: list[Any]) -> list[Row]:
        if queries is None:
            totals = corpus.count_batch(asked, **options).tolist()
            rows = [{"count": total, "incomplete": corpus.info.incomplete} for total in totals]
        else:
            rows = [_row(corpus, own) for own in corpus.sources_batch(asked, 1, **options)]
        if documents:
            for row, total in zip(
                rows, corpus.count_documents_batch(asked, **options), strict=True
            ):
                row["documents"] = int(total)
        return rows

    with open_and_tell(index) as corpus:
        if queries is not None:
            return answer_list(
                corpus, read_lines(queries, text, tokens), search, _on_one_line, as_json
            )
        (row,) = search([query := read_query(text, tokens)])
        if as_json:
            show_json(row)
        else:
            print(_total(row))
            if not row["count"]:
                _tell_nearest(corpus, query)


def locate(
    text: TextArgument = None,
    tokens: TokensOption = None,
    queries: QueriesOption = None,
    words: WordsOption = False,
    ignore_case: IgnoreCaseOption = False,
    limit: LimitOption = 10,
    every: Annotated[bool, Option("--all", help="List every place, a line each.")] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the places where a whole query occurs: document, input file and row."""
    options = string_options(tokens is not None, words, ignore_case)

    def search(asked: list[Any]) -> list[Row]:
        found = corpus.sources_batch(asked, None if every else limit, **options)
        return [_row(corpus, sources) for sources in found]

    with open_and_tell(index) as corpus:
        if queries is not None:
            return answer_list(
                corpus, read_lines(queries, text, tokens), search, _on_one_line, as_json
            )
        (row,) = search([query := read_query(text, tokens)])
        if as_json:
            return show_json(row)
        if every:
            for place in _places(row):
                print_place(place)
        else:
            print_places(corpus, query, _places(row), options)
        tell(_summary(row) + ("; --all lists them all" if row["capped"] else ""))
        if not row["count"]:
            _tell_nearest(corpus, query)


def _on_one_line(row: Row) -> str:
    line = _total(row)
    if "length" in row:
        line = (
            f"{_matched_share(row)}, {quoted(row['text'])}; {line}" if row["length"] else "no match"
        )
    origins = list(dict.fromkeys(origin(*place[2:]) for place in _places(row)))
    return "; ".join([line, *origins, *(["…"] if origins and row["capped"] else [])])


def _row(index: Index, sources: Sources) -> Row:
    return {
        "count": sources.total,
        "occurrences": [place._asdict() for place in sources.places],
        "capped": len(sources.places) < sources.total,
        "incomplete": index.info.incomplete,
    }


def _places(row: Row) -> list[Occurrence]:
    return [Occurrence(**place) for place in row["occurrences"]]


def _matched_share(row: Row) -> str:
    return f"{row['length']:,} of {counted(row['query_tokens'], 'token')}"


def _total(row: Row) -> str:
    where = f" in {counted(row['documents'], 'document')}" if "documents" in row else ""
    return counted(row["count"], "occurrence") + where


def _summary(row: Row) -> str:
    return _total(row) + (f", {len(row['occurrences']):,} listed" if row["capped"] else "")


def _tell_nearest(index: Index, query: str | list[int]) -> None:
    """One wrong character gives 0, which would hide that the rest of a text occurs."""
    if isinstance(query, str) and (found := index.longest_match(query)):
        part = quoted(query[found.char_start : found.char_end])
        tell(f"The longest part that occurs has {counted(found.length, 'token')}: {part}")
