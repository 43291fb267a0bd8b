"""The options of the commands that read a corpus with no index.

They are apart from `onepass`, so that `check --index` need not import the readers of every format.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from memindex.base.arguments import Help
from memindex.base.progress import Progress
from memindex.errors import ArgumentError


def _help(text: str, value: str | None = None, kind: Any = str) -> Help:
    return Help(text, value, kind, group="Corpus")


class CorpusOnlyOptions(TypedDict, total=False):
    """Those that mean nothing unless a corpus is read. Each does what it does for `build`."""

    dtype: Annotated[str | None, _help("The width of ids in headerless files.", "u16|u32|i64")]
    eos: Annotated[int | None, _help("The id that separates documents in token files.", "ID", int)]
    corpus_field: Annotated[
        str | Sequence[str] | None,
        _help("A field or column of the corpus's text or ids. Repeatable.", "NAME", list[str]),
    ]
    join_rows: Annotated[bool, _help("The rows of each corpus file are the lines of one text.")]
    corpus_exclude: Annotated[
        str | Sequence[str] | None,
        _help("Leave out these files of the corpus. Repeatable.", "PATTERN", list[str]),
    ]
    memory: Annotated[
        int | str | None, _help("The most memory to use. By default 3/4 of what is free.", "8G")
    ]
    ray: Annotated[str | None, _help("Read the corpus on this Ray cluster.", "ADDRESS")]
    task: Annotated[
        tuple[int, int] | str | None,
        _help("Read only share I of N, from 0. A last run without this gives the result.", "I/N"),
    ]


class CorpusOptions(CorpusOnlyOptions, total=False):
    tokenizer: Annotated[Any, _help("The corpus's tokenizer.", "NAME|FILE|bytes")]
    skip_bad: Annotated[bool, _help("Go on past unreadable input, and record the loss.")]
    threads: Annotated[int | None, _help("Cores to use. By default all.", "N", int)]

    # These have no help, so they are only for Python.
    progress: Progress
    fold: bool


def refuse_without_corpus(options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ArgumentError(f"--{name.replace('_', '-')} is only for --corpus")
