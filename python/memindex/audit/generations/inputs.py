"""From what the user named to files, and from a file to its records."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from io import BytesIO
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from memindex.audit import outputs
from memindex.base.losses import Loss, Reason
from memindex.errors import ArgumentTypeError, InputError
from memindex.files import File, is_url, natural_order, public_name, reading
from memindex.files.account import Account, LeftOutError, OnBad, loss_of
from memindex.files.compression import open_decompressed, plain_name
from memindex.files.kinds import (
    CSV_SUFFIXES,
    JSON_SUFFIXES,
    TABLE_SUFFIXES,
    Kind,
    Preview,
    is_named_like_data,
)
from memindex.files.limits import GENERATION_ROWS
from memindex.files.plain_text import TEXT_SUFFIXES
from memindex.files.records import records
from memindex.files.records.json import stream_records
from memindex.files.walking import Listing, walk
from memindex.index.opening import Location

Inputs: TypeAlias = Location | Iterable[Location] | Iterable[Mapping[str, Any]]

SUMMARY_FILE = "a summary of other files"
"""Why one of `_SUMMARIES` is not read. Users expect that, so only the account says it."""

_KNOWN_SUFFIXES = (*JSON_SUFFIXES, *CSV_SUFFIXES, *TABLE_SUFFIXES, *TEXT_SUFFIXES, ".eval")
_PAPERS = re.compile(r"(readme|licen[cs]e)(\.(md|txt|rst))?")
_SUMMARIES = {
    r".*\.summary\.json": rb'"(experiment|generations|tokens)"\s*:\s*[{\d]',  # `memindex extract`
    r"results(_.*)?\.json": rb'(?s)"results"\s*:\s*\{.*"(alias|configs?|versions)"\s*:',  # lm-eval
    r"state\.json": rb'"_data_files"',  # datasets
    r"dataset_(info|dict)\.json": rb'"(features|splits)"',
}
"""The names of what tools write beside their rows, each with a pattern that its start has."""
_BESIDE_LOGS = {
    r"(run_spec|scenario|(per_instance_)?stats|instances|display_(predictions|requests))\.json": (
        "scenario_state.json"  # HELM
    ),
    r"(.*)\.(hitlog\.jsonl|report\.html)": r"\1.report.jsonl",  # garak
}
"""Files that repeat or describe a log, each with the name of that log."""
_LISTS_OF_ROWS = {
    "samples": rb'\W*\{\s*"version"\s*:\s*\d+\s*,\s*"status"\s*:\s*"\w+"\s*,\s*"eval"',  # Inspect
    "request_states": rb'\W*\{\s*"(adapter_spec|request_states)"',  # HELM
}
"""Logs that are one huge object: the key of their rows, and how they start."""
_EVENT_STREAM = re.compile(rb"\s*(event: [\w.]+\r?\n)?data: ?\{")


class Input(NamedTuple):
    file: File
    kind: Kind
    member: str | None = None
    """The key of its rows, if it is one huge object."""
    is_event_stream: bool = False


def split_inputs(inputs: Inputs) -> tuple[list[str], Iterable[Any] | None]:
    """The paths, or else the records, whichever were given."""
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    if isinstance(inputs, Mapping | bytes) or not isinstance(inputs, Iterable):
        raise ArgumentTypeError(
            "generations are a path, a list of paths, or a list of dictionaries"
        )
    rest: Iterator[Any] = iter(inputs)
    first = next(rest, None)
    if not isinstance(first, str | os.PathLike):
        if isinstance(inputs, Sequence):  # it can be read again
            return [], inputs
        return [], () if first is None else chain([first], rest)
    paths = [first, *rest]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ArgumentTypeError("generations are either paths or dictionaries, not both")
    return [os.fspath(path) for path in paths], None


def find_files(
    paths: list[str],
    account: Account,
    exclude: Collection[str] = (),
    matched: set[str] | None = None,
    others: Collection[str] = (),
) -> list[Input]:
    """The files to read, in the order given and each once. The rest are entered in the account.

    `others` have another use in this audit. `matched` is given the patterns that exclude a file.
    """
    wanted = [
        (listing.wanted_by[name], number, natural_order(name), folder, listing)
        for number, (folder, listing) in enumerate(
            walk(paths, account, exclude, (), matched).items()
        )
        for name in listing.paths
    ]
    found: dict[str, Input] = {}
    unnamed_texts, taken = [], set(map(_identity, others))
    for _, _, (_, name), folder, listing in sorted(wanted, key=lambda entry: entry[:3]):
        path, is_named = listing.paths[name], name in listing.named
        try:
            if _identity(path) in found:
                why: str | None = f"the same as {short_name(found[_identity(path)].file.path)}"
            elif _identity(path) in taken and not is_named:
                why = "another option names it"
            elif (why := None if is_named else _known_companion(name, folder, listing)) is None:
                preview = Preview.of(file := listing.file(name))
                if (why := _holds_nothing(name, preview, is_named)) is None:
                    found[_identity(path)] = source = _as_input(file, preview, is_named)
                    if preview.kind is Kind.TEXT and not (is_named or source.is_event_stream):
                        unnamed_texts.append(path)
            if why:
                account.ignore(public_name(path), why)
        except InputError as error:
            account.lose(loss_of(public_name(path), error))
    if any(source.kind is not Kind.TEXT for source in found.values()):
        for path in unnamed_texts:
            del found[_identity(path)]
            detail = "it is plain text among files of records: if it is a generation, name it too"
            account.lose(Loss(public_name(path), Reason.UNKNOWN_FORMAT, detail=detail))
    return list(found.values())


def _known_companion(name: str, folder: str, listing: Listing) -> str | None:
    """Why a file in a folder is not read, if its name and its neighbours tell."""
    if name.startswith(".") and not is_named_like_data(name):
        return "a hidden file"
    if _PAPERS.fullmatch(name.lower()):
        return "documentation"
    if name in outputs.AUDIT.names and outputs.AUDIT.wrote(folder):
        return "from an earlier audit"
    for pattern, log in _BESIDE_LOGS.items():
        if (match := re.fullmatch(pattern, name)) and match.expand(log) in listing.paths:
            return f"it only repeats or describes {match.expand(log)}"
    return None


def _holds_nothing(name: str, preview: Preview, is_named: bool) -> str | None:
    """Why a file is not read, if its content tells."""
    if preview.kind is Kind.EMPTY:
        return "empty"
    if is_named:
        return None
    if preview.kind is Kind.MEDIA:
        return "not text"
    # Rows under such a name are read. They are a list, or several objects.
    is_one_object = preview.head.lstrip()[:1] == b"{" and not re.search(rb"\n\{", preview.head)
    for pattern, mark in _SUMMARIES.items():
        if re.fullmatch(pattern, name) and is_one_object and re.search(mark, preview.head):
            return SUMMARY_FILE
    return None


def _as_input(file: File, preview: Preview, is_named: bool) -> Input:
    name, kind, head = plain_name(file.basename), preview.kind, preview.head
    readable = (Kind.JSON, Kind.JSON_LINES, Kind.CSV, Kind.PARQUET, Kind.ARROW, Kind.TEXT)
    if kind not in readable and not (kind is Kind.ARCHIVE and name.endswith(".eval")):
        detail = f"it is not JSON, CSV, Parquet, Arrow or text, but {kind}"
    elif not is_named and (name.startswith(".") or not name.endswith(_KNOWN_SUFFIXES)):
        detail = "its name is not that of a file of generations: if it is one, name it too"
    else:
        member = next((key for key, start in _LISTS_OF_ROWS.items() if re.match(start, head)), None)
        is_one_log = member and not re.search(rb"\n\{", head)
        return Input(file, kind, member if is_one_log else None, bool(_EVENT_STREAM.match(head)))
    raise LeftOutError(Loss(file.name, Reason.UNKNOWN_FORMAT, detail=detail))


def _identity(path: str) -> str:
    return path if is_url(path) else os.path.realpath(path)


def short_name(path: str) -> str:
    """As it is shown: from the working folder, if it is in there."""
    return public_name(path.removeprefix(os.path.join(os.getcwd(), "")))


def records_of(source: Input, lines: bool, on_bad: OnBad) -> Iterator[tuple[int, Any]]:
    """Rows and their values. Plain text is one string, or with `lines` one for each line."""
    if source.kind is Kind.ARCHIVE:
        return _inspect_samples(source.file, on_bad)
    if source.member:
        return _rows_of_log(source.file, source.member, on_bad)
    if source.is_event_stream:
        return _events(source.file, on_bad)
    return records(source.file, on_bad, lines, source.kind)


def _rows_of_log(file: File, member: str, on_bad: OnBad) -> Iterator[tuple[int, Any]]:
    def on_bad_row(row: int, reason: Reason, detail: str) -> None:
        on_bad(max(0, row - 1), reason, detail)

    with open_decompressed(file) as stream:
        for row, record in stream_records(
            stream, file.name, on_bad_row, lines=False, member=member, limits=GENERATION_ROWS
        ):
            # What comes before and after the list describes the run.
            if row and not (isinstance(record, dict) and record.get(member) == []):
                yield row - 1, record


def _inspect_samples(file: File, on_bad: OnBad) -> Iterator[tuple[int, Any]]:
    """An .eval file is a zip archive with a file for each sample, compressed with zstd."""
    zipfile = import_module("zipfile" if sys.version_info >= (3, 14) else "backports.zstd.zipfile")
    with reading(file.name), file.open() as raw:
        try:
            with zipfile.ZipFile(raw) as archive:
                # A sample that was run again is there twice, and its name leads to the later one.
                names = {name for name in archive.namelist() if re.match("samples/.", name)}
                for row, name in enumerate(sorted(names, key=natural_order)):
                    with archive.open(name) as stream:
                        yield from stream_records(
                            stream,
                            file.name,
                            on_bad,
                            lines=False,
                            first_row=row,
                            limits=GENERATION_ROWS,
                        )
        except (RuntimeError, ValueError) as error:  # a password, or a damaged header
            raise InputError(f"{file.name} cannot be read: {error}") from error


def _events(file: File, on_bad: OnBad) -> Iterator[tuple[int, Any]]:
    """Server-sent events, as curl saves a streamed answer."""
    for row, line in records(file, on_bad, True, Kind.TEXT):
        if not line.startswith(("event:", "id:", ":", "data: [DONE]")):
            data = BytesIO(line.removeprefix("data:").encode())
            yield from stream_records(data, file.name, on_bad, lines=True, first_row=row)
