"""`memindex build` and `memindex add`."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Annotated, Any, cast

from memindex.base.progress import Progress
from memindex.base.wording import counted, format_size
from memindex.cli.common import IndexOption, JsonOption, show, show_facts, show_json, tell
from memindex.cli.options import Argument, Option, with_options
from memindex.cli.progress import showing_progress
from memindex.errors import InputError
from memindex.files import is_url
from memindex.files.account import LeftOutError
from memindex.index.opening import local_folder, resolve
from memindex.indexing.commands.building import run_add, run_build
from memindex.indexing.commands.change import Change, Outcome
from memindex.indexing.commands.options import AddOptions, Options
from memindex.indexing.storage.folder import reassurance

_LISTED = 20
_INTERRUPTED = 130


Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders, patterns or URLs.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show how inputs would be read, and the cost.")]
Task = Annotated[
    str | None,
    Option(metavar="I/N", help="Do share I, from 0, of N. A run without it then commits."),
]


def _command(run: Callable[..., Outcome], declared: type, summary: str) -> Callable[..., None]:
    @with_options(declared)
    def command(
        inputs: Inputs,
        index: IndexOption = None,
        dry_run: DryRun = False,
        task: Task = None,
        as_json: JsonOption = False,
        **options: Any,
    ) -> None:
        start = time.monotonic()
        try:
            with changing_index(index) as progress:
                given = cast(Options, options | {"progress": progress})
                outcome = run(inputs, Change(index, given, dry_run, task))
        except LeftOutError as error:
            raise InputError(f"{error}\n{_how_to_leave_out(error)}") from error
        _show_outcome(outcome, resolve(index), as_json, time.monotonic() - start)

    command.__doc__ = summary
    return command


build = _command(
    run_build,
    Options,
    "Index a corpus. If interrupted, the same command goes on from where it stopped.",
)
add = _command(run_add, AddOptions, "Index the inputs that an index lacks.")


def _how_to_leave_out(error: LeftOutError) -> str:
    advice = "To go on without what cannot be read, and mark the index incomplete, pass --skip-bad."
    name, patterns = error.loss.source, error.patterns
    if error.loss.rows or len(patterns) > _LISTED or not (is_url(name) or os.path.lexists(name)):
        return advice
    what = "this file" if patterns == [name] else "these files"
    options = " ".join(f"--exclude {shlex.quote(pattern)}" for pattern in patterns)
    return f"To go on without {what}, pass {options}. {advice}"


def _show_outcome(outcome: Outcome, index: str, as_json: bool, seconds: float) -> None:
    if as_json:
        info = outcome.info and asdict(outcome.info) | {"incomplete": outcome.info.incomplete}
        show_json(asdict(outcome) | {"index": index, "info": info})
    elif outcome.status == "dry run":
        _show_preview(outcome)
    if outcome.status != "dry run":
        _tell_result(outcome, index, seconds)


@contextmanager
def changing_index(index: str | None) -> Iterator[Progress]:
    """Show progress, and turn Ctrl-C, or a scheduler's SIGTERM, into a message."""
    try:
        with showing_progress() as progress:
            yield progress
    except KeyboardInterrupt:
        tell(f"memindex: interrupted. {reassurance(local_folder(index))}")
        os._exit(_INTERRUPTED)  # without waiting for sorts, which cannot be stopped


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
    scratch = format_size(expected.scratch_bytes + expected.merging_bytes)
    merged = f"merged from {expected.runs:,} runs that are " * (expected.runs > expected.shards)
    show("Estimates")
    _show_rows(
        {
            "  tokens": f"{expected.tokens:,}",
            "  documents": f"{expected.documents:,}",
            "  shards": f"{expected.shards:,}, {merged}sorted {expected.sorts:,} at a time",
            "  disk": f"{format_size(expected.disk_bytes)}, and {scratch} more while building",
            "  memory": format_size(expected.memory_bytes),
            "  time": str(timedelta(seconds=int(expected.seconds) + 1)),
        }
    )


def _show_rows(rows: dict[str, str]) -> None:
    show_facts(rows.items(), 13)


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
    if outcome.skipped:
        tell(f"Skipped {counted(len(outcome.skipped), 'file')}; `memindex account` lists them.")
    if not info.tokenizer:
        tell("It has no tokenizer, so queries are token ids; `memindex attach` gives it one.")
    for loss in info.lost[:_LISTED]:
        tell(f"Lost: {loss}")
    for caveat in info.caveats:
        tell(f"Note: {caveat}")
