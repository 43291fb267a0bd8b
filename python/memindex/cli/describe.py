"""`show` and `info`: the commands that print what an index stores."""

import json
import re
from dataclasses import asdict
from typing import Annotated

from memindex.base.wording import counted
from memindex.cli import common
from memindex.cli.common import IndexOption, JsonOption, one_line, show_facts, show_json
from memindex.cli.options import Argument, Option
from memindex.cli.query_output import origin, readable
from memindex.errors import ArgumentError
from memindex.index.opening import resolve
from memindex.opening import open_index

_LOST_LISTED = 20


def show(
    document: Annotated[str, Argument(help="Its number, as `locate` gives it, or its id.")],
    is_id: Annotated[
        bool, Option("--id", help="It is an id, though it looks like a number.")
    ] = False,
    start: Annotated[int, Option(min=0, metavar="N", help="The first token to show.")] = 0,
    length: Annotated[int, Option(min=0, metavar="N", help="Tokens to show.")] = 1_000_000,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a document of the corpus, or a part of it, and where it came from."""
    with open_index(index) as corpus:
        is_number = not is_id and bool(re.fullmatch("[0-9]{1,20}", document))
        if is_number and int(document) >= corpus.info.documents:
            is_number = not corpus.search([], id=document, limit=0).total
        whole = corpus.document(int(document) if is_number else document)
        size = counted(len(whole), "token")
        if start and start >= len(whole):
            raise ArgumentError(f"--start {start} is past the end of the document's {size}")
        part = whole[start : start + length]
        if as_json:
            show_json(
                {"document": whole.number, "source": whole.source, "row": whole.row, "id": whole.id}
                | {"metadata": whole.metadata, "document_tokens": len(whole), "start": start}
                | {"tokens": part.tokens.tolist(), "text": part.text}
            )
            return
        if len(part) < len(whole):
            size = f"{len(part):,} of {size}, from token {start}"
        print(f"document {whole.number} ({size}): {origin(whole.source, whole.row, whole.id)}")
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
    rows += [("note", caveat) for caveat in facts.caveats]
    rows += [("skipped", lost) for lost in facts.lost[:_LOST_LISTED]]
    if (more := len(facts.lost) - _LOST_LISTED) > 0:
        rows.append(("skipped", f"and {more:,} more, which --json lists"))
    show_facts(rows, 12)
