"""The options of `build` and `add`. Python and the command line both take them from here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from memindex.base.arguments import Help
from memindex.base.progress import Progress


class Resources(TypedDict, total=False):
    memory: Annotated[
        int | str | None,
        Help("The most memory to use. By default 3/4 of what is available.", "8G"),
    ]
    threads: Annotated[int | None, Help("Cores to use. By default all.", "N", int)]
    shard_tokens: Annotated[
        int | None, Help("The most tokens in a shard. By default memory decides.", "N", int)
    ]


class _ReadingOptions(TypedDict, total=False):
    tokenizer: Annotated[
        Any,
        Help("Stored in the index. By default GPT-2, if there is text to read.", "NAME|FILE|bytes"),
    ]
    dtype: Annotated[str | None, Help("The width of ids in headerless files.", "u16|u32|i64")]
    eos: Annotated[int | None, Help("The id that separates documents in token files.", "ID", int)]
    field: Annotated[
        str | Sequence[str] | None,
        Help("A field or column of text or ids. May be repeated.", "NAME", list[str]),
    ]
    join_rows: Annotated[bool, Help("The rows of each file are the lines of one text.")]
    exclude: Annotated[
        str | Sequence[str] | None,
        Help("Leave out these files, on record. May be repeated.", "PATTERN", list[str]),
    ]
    skip_bad: Annotated[bool, Help("Go on past unreadable input, and record the loss.")]


class AddOptions(_ReadingOptions, Resources, total=False):
    ray: Annotated[str | None, Help("Sort on this Ray cluster.", "ADDRESS")]

    # These have no help, so they are only for Python.
    progress: Progress
    texts: Iterable[str]
    """Documents to tokenize, in place of inputs."""
    ids: Sequence[str | int | None] | None
    metadata: Sequence[Mapping[str, Any] | None] | None
    source: str
    """What results call the source of documents in memory."""


class Options(AddOptions, total=False):
    fold: Annotated[bool, Help("Ignore case, quote styles and spacing.")]
    overwrite: Annotated[bool, Help("Replace an existing index.", aliases=("--force",))]
