"""`memindex build` and `memindex add`."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Any

import typer

from memindex.base.arguments import parse_share
from memindex.base.progress import Progress
from memindex.base.wording import counted, format_size
from memindex.cli.common import (
    IndexOption,
    JsonOption,
    ThreadsOption,
    show,
    show_json,
    tell,
)
from memindex.cli.progress import showing_progress
from memindex.index.opening import local_folder, resolve
from memindex.indexing.commands.building import run_add, run_build
from memindex.indexing.commands.change import Outcome
from memindex.indexing.commands.request import Options
from memindex.indexing.storage.folder import reassurance

_LISTED = 20
_INTERRUPTED = 130


def _option(metavar: str, text: str, least: int | None = None) -> object:
    return typer.Option(metavar=metavar, help=text, show_default=False, min=least)


Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Files, folders, patterns or URLs.")
]
TokenizerOption = Annotated[
    str | None,
    _option("NAME|FILE|bytes", "Stored in the index. By default GPT-2, if there is text to read."),
]
Dtype = Annotated[str | None, _option("u16|u32", "The width of ids in headerless files.")]
Eos = Annotated[int | None, _option("ID", "The id that separates documents in token files.")]
Field = Annotated[str | None, _option("NAME", "The field or column of text or ids.")]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Go on past unreadable input, and record the loss.")
]
MemoryOption = Annotated[
    str | None, _option("8G", "The most memory to use. By default 3/4 of what is available.")
]
ShardTokensOption = Annotated[
    int | None, _option("N", "The most tokens in a shard. By default memory decides.", 1)
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show how inputs would be read, and the cost.")
]
Task = Annotated[
    str | None, _option("I/N", "Do share I, from 0, of N. A run without it then commits.")
]
Ray = Annotated[str | None, _option("ADDRESS", "Sort on this Ray cluster.")]


def build(
    inputs: Inputs,
    index: IndexOption = None,
    tokenizer: TokenizerOption = None,
    dtype: Dtype = None,
    eos: Eos = None,
    field: Field = None,
    fold: Annotated[
        bool, typer.Option("--fold", help="Ignore case, quote styles and spacing.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", "--force", help="Replace an existing index.")
    ] = False,
    skip_bad: SkipBad = False,
    memory: MemoryOption = None,
    threads: ThreadsOption = None,
    shard_tokens: ShardTokensOption = None,
    dry_run: DryRun = False,
    task: Task = None,
    ray: Ray = None,
    as_json: JsonOption = False,
) -> None:
    """Index a corpus. If interrupted, the same command goes on from where it stopped."""
    _run(run_build, locals())


def add(
    inputs: Inputs,
    index: IndexOption = None,
    tokenizer: TokenizerOption = None,
    dtype: Dtype = None,
    eos: Eos = None,
    field: Field = None,
    skip_bad: SkipBad = False,
    memory: MemoryOption = None,
    threads: ThreadsOption = None,
    shard_tokens: ShardTokensOption = None,
    dry_run: DryRun = False,
    task: Task = None,
    ray: Ray = None,
    as_json: JsonOption = False,
) -> None:
    """Index the inputs that an index lacks, without touching its shards."""
    _run(run_add, locals())


def _run(command: Callable[..., Outcome], given: dict[str, Any]) -> None:
    index, start = given["index"], time.monotonic()
    share = given["task"] and parse_share(given["task"], "--task")
    options = {name: value for name, value in given.items() if name in Options.__annotations__}
    with changing_index(index) as progress:
        options["progress"] = progress
        outcome = command(given["inputs"], index, options, given["dry_run"], share)
    if given["as_json"]:
        info = outcome.info and asdict(outcome.info) | {"incomplete": outcome.info.incomplete}
        show_json(asdict(outcome) | {"index": resolve(index), "info": info})
    elif outcome.status == "dry run":
        _show_preview(outcome)
    if outcome.status != "dry run":
        _tell_result(outcome, resolve(index), time.monotonic() - start)


@contextmanager
def changing_index(index: str | None) -> Iterator[Progress]:
    """Show progress, and turn Ctrl-C, or a scheduler's SIGTERM, into a message."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with showing_progress() as progress:
            yield progress
    except KeyboardInterrupt:
        tell(f"memindex: interrupted. {reassurance(local_folder(index))}")
        os._exit(_INTERRUPTED)  # without waiting for sorts, which cannot be stopped
    finally:
        signal.signal(signal.SIGTERM, handler)


def _show_preview(outcome: Outcome) -> None:
    kinds, more = set(), 0
    for number, source in enumerate(outcome.sources):
        kind = source.format, source.width, source.boundaries, source.tokenizer.partition(" (")[0]
        if number >= _LISTED and kind in kinds:
            more += 1
            continue
        kinds.add(kind)
        rows = {
            "format": f"{source.format} ({source.width})",
            "boundaries": source.boundaries,
            "tokenizer": source.tokenizer,
            "sample": repr(source.sample),
        }
        show(source.name)
        _show_rows({f"  {name}": value for name, value in rows.items() if value})
    if more:
        show(f"and {more:,} more sources of these kinds, which --json lists")
    expected = outcome.estimate
    assert expected
    scratch = format_size(expected.scratch_bytes)
    show("Estimates")
    _show_rows(
        {
            "  tokens": f"{expected.tokens:,}",
            "  documents": f"{expected.documents:,}",
            "  shards": f"{expected.shards:,}, sorted {expected.sorts:,} at a time",
            "  disk": f"{format_size(expected.disk_bytes)}, and {scratch} more while building",
            "  memory": format_size(expected.memory_bytes),
            "  time": str(timedelta(seconds=int(expected.seconds) + 1)),
        }
    )


def _show_rows(rows: dict[str, str]) -> None:
    for name, value in rows.items():
        show(f"{name:<14}{value}")


def _tell_result(outcome: Outcome, index: str, seconds: float) -> None:
    if outcome.erased:
        tell(f"Left out {counted(outcome.erased, 'document')} that `memindex remove` had erased.")
    done = f"{counted(outcome.tokens, 'token')} in {counted(outcome.documents, 'document')}"
    if outcome.status == "unchanged":
        tell(f"{index} is up to date.")
    elif outcome.status == "share done":
        tell(f"This share is done: {done}. After the last, run the command without --task.")
    else:
        tell(f"Indexed {done} in {seconds:.1f} s.")
    if not (info := outcome.info):
        return
    tell(f"{index}: {counted(info.shards, 'shard')}, {format_size(info.bytes)}.")
    if not info.tokenizer:
        tell("It has no tokenizer, so queries are token ids; `memindex attach` gives it one.")
    for loss in info.lost[:_LISTED]:
        tell(f"Lost: {loss}")
    for caveat in info.caveats:
        tell(f"Note: {caveat}")
