"""`match`, `count`, `locate`, `show` and `info`: the commands that only read an index."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from memindex.base.wording import counted
from memindex.cli import common
from memindex.cli.common import IndexOption, JsonOption, show_json, tell
from memindex.cli.query_input import TextArgument, TokensOption, read_query, spelling_after_space
from memindex.cli.query_output import (
    indented,
    one_line,
    origin,
    print_places,
    quoted,
    readable,
    tell_caveats,
)
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.opening import resolve
from memindex.index.results import Match
from memindex.opening import open_index

LimitOption = Annotated[int, typer.Option(min=0, metavar="N", help="Places to list.")]

_LOST_LISTED = 20


def match(
    text: TextArgument = None,
    tokens: TokensOption = None,
    min_length: Annotated[
        int, typer.Option(min=1, metavar="N", help="Ignore shorter matches, which is much faster.")
    ] = 1,
    limit: LimitOption = 3,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the longest part of a query that the corpus holds, and where it comes from."""
    with _open(index) as corpus:
        query = read_query(corpus, text, tokens)
        spans = corpus.longest_matches([query], min_length)
        assert spans.queries
        ids, found = spans.queries.batch.tokens.tolist(), Match(*spans[0][1:])
        matched = ids[found.start : found.start + found.length]
        passage = query[found.char_start : found.char_end] if isinstance(query, str) else None
        total, places = corpus.count(matched), corpus.locate(matched, limit)
        if as_json:
            show_json(
                found._asdict()
                | {"query_tokens": len(ids), "tokens": matched, "text": passage, "count": total}
                | {"occurrences": [place._asdict() for place in places]}
                | {"capped": len(places) < total, "incomplete": corpus.info.incomplete}
            )
        elif not found:
            print("No match." if min_length == 1 else f"No match of {min_length:,} tokens or more.")
        else:
            share = f"{found.length:,} of {counted(len(ids), 'token')}"
            print(f"Longest match: {share}, from token {found.start}")
            print(indented(" ".join(map(str, matched)) if passage is None else passage))
            print(_summary(total, len(places)))
            print_places(corpus, [(place, found.length) for place in places], context=True)


def count(
    text: TextArgument = None,
    tokens: TokensOption = None,
    documents: Annotated[
        bool, typer.Option("--documents", help="Also count distinct documents, which is slower.")
    ] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Count the occurrences of a whole query, overlapping ones included."""
    with _open(index) as corpus:
        query = read_query(corpus, text, tokens)

        def figures(form: str | list[int]) -> dict[str, int]:
            distinct = {"documents": corpus.count_documents(form)} if documents else {}
            return {"count": corpus.count(form)} | distinct

        def sentence(found: dict[str, int]) -> str:
            where = f" in {counted(found['documents'], 'document')}" if documents else ""
            return counted(found["count"], "occurrence") + where

        spaced = spelling_after_space(corpus, query)
        bare, after_space = figures(query), figures(spaced) if spaced else None
        if as_json:
            show_json({**bare, "after_space": after_space, "incomplete": corpus.info.incomplete})
        elif spaced and after_space and after_space["count"]:
            print(f"{sentence(bare)} of {quoted(spaced[1:])}")
            print(f"{sentence(after_space)} of {quoted(spaced)}, after a space")
        else:
            print(sentence(bare))
            if not bare["count"]:
                _tell_nearest(corpus, query)


def locate(
    text: TextArgument = None,
    tokens: TokensOption = None,
    limit: LimitOption = 10,
    every: Annotated[bool, typer.Option("--all", help="List every place, a line each.")] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the places where a whole query occurs: document, input file and row."""
    with _open(index) as corpus:
        query = read_query(corpus, text, tokens)
        forms = [_ids(corpus, f) for f in (query, spelling_after_space(corpus, query)) if f]
        total = int(corpus.count_batch(forms).sum())
        located = zip(corpus.locate_batch(forms, None if every else limit), forms, strict=True)
        places = sorted((place, len(ids)) for found, ids in located for place in found)
        places = places if every else places[:limit]
        if as_json:
            show_json(
                {"count": total, "occurrences": [place._asdict() for place, _ in places]}
                | {"capped": len(places) < total, "incomplete": corpus.info.incomplete}
            )
            return
        print_places(corpus, places, context=not every)
        tell(_summary(total, len(places)) + ("; --all lists them all" * (len(places) < total)))
        if not total:
            _tell_nearest(corpus, query)


def show(
    document: Annotated[int, typer.Argument(min=0, help="Its number, as `locate` gives it.")],
    start: Annotated[int, typer.Option(min=0, metavar="N", help="The first token to show.")] = 0,
    length: Annotated[int, typer.Option(min=0, metavar="N", help="Tokens to show.")] = 1_000_000,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a document of the corpus, or a part of it, and where it came from."""
    with open_index(index) as corpus:
        whole = corpus.document(document)
        size = counted(len(whole), "token")
        if start and start >= len(whole):
            raise ArgumentError(f"--start {start} is past the end of the document's {size}")
        part = whole[start : start + length]
        if as_json:
            show_json(
                {"document": document, "source": whole.source, "row": whole.row, "id": whole.id}
                | {"metadata": whole.metadata, "document_tokens": len(whole), "start": start}
                | {"tokens": part.tokens.tolist(), "text": part.text}
            )
            return
        if len(part) < len(whole):
            size = f"{len(part):,} of {size}, from token {start}"
        print(f"document {document} ({size}): {origin(whole.source, whole.row, whole.id)}")
        if whole.metadata:
            print(one_line(json.dumps(whole.metadata, ensure_ascii=False)))
        common.show("\n" + readable(part).replace("\r\n", "\n"))


def info(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """Describe an index: its size, its tokenizer, and anything that qualifies its answers."""
    with open_index(index) as corpus:
        facts = corpus.info
    if as_json:
        show_json(asdict(facts) | {"incomplete": facts.incomplete})
        return
    tokenizer = facts.tokenizer or "none: queries are token ids"
    per_token = f" ({facts.bytes / facts.tokens:.2f} a token)" if facts.tokens else ""
    rows = [
        ("index", resolve(index)),
        ("tokens", f"{facts.tokens:,}"),
        ("documents", f"{facts.documents:,}"),
        ("shards", f"{facts.shards:,}"),
        ("bytes", f"{facts.bytes:,}{per_token}"),
        ("tokenizer", tokenizer + ", on folded text" * facts.fold),
        ("fingerprint", facts.fingerprint),
        ("format", str(facts.format)),
    ]
    if facts.max_query_tokens is not None:
        rows.append(("query limit", counted(facts.max_query_tokens, "token")))
    if not facts.checked:
        rows.append(
            ("unchecked", "damage could go unnoticed until `memindex verify --repair` has run")
        )
    rows += [("note", caveat) for caveat in facts.caveats]
    rows += [("skipped", lost) for lost in facts.lost[:_LOST_LISTED]]
    if (more := len(facts.lost) - _LOST_LISTED) > 0:
        rows.append(("skipped", f"and {more:,} more, which --json lists"))
    for name, value in rows:
        print(f"{name:<12} {one_line(value)}")


def _open(location: str | None) -> Index:
    index = open_index(location)
    tell_caveats(index.info)
    return index


def _ids(index: Index, query: str | list[int]) -> list[int]:
    return index.require_tokenizer().encode(query).tolist() if isinstance(query, str) else query


def _summary(total: int, listed: int) -> str:
    return counted(total, "occurrence") + (f", {listed:,} listed" if listed < total else "")


def _tell_nearest(index: Index, query: str | list[int]) -> None:
    """A text cut inside a word ends in other tokens, and a bare 0 would hide the rest of it."""
    if isinstance(query, str) and (found := index.longest_match(query)):
        part = quoted(query[found.char_start : found.char_end])
        tell(f"The longest part that occurs has {counted(found.length, 'token')}: {part}")
