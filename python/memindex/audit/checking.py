"""`memindex.check`."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeAlias

import orjson

from memindex.audit import outputs
from memindex.audit.auditor import Auditor, threads_for_a_batch
from memindex.audit.generations import Inputs, Layout, Reader
from memindex.audit.report import render_report
from memindex.audit.settings import Settings
from memindex.audit.summary import Summary, summarize
from memindex.base.arguments import whole_number
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.opening import Location, open_index

_WriteLines: TypeAlias = Callable[[str, Iterable[object]], None]


class UnreadableRowsWarning(UserWarning):
    """The audit finished without some damaged rows."""


class UnmatchedOptionError(ArgumentError):
    """An option names what no record of an iterator had. The audit itself is in `summary`."""

    def __init__(self, problem: str, summary: Summary) -> None:
        super().__init__(problem, summary)  # both, so that it pickles
        self.summary = summary

    def __str__(self) -> str:
        return f"{self.args[0]}. The audit finished, and its result is this error's `summary`"


def check(
    generations: Inputs,
    *,
    index: Index | Location | None = None,
    out: Location | None = None,
    min_length: int = Settings.min_length,
    field: str | None = None,
    prompt_field: str | None = None,
    lines: bool = False,
    requests: Inputs | None = None,
    tokenizer: str | None = None,
    group_by: str | Sequence[str] = (),
    baseline: str | None = None,
    control: Inputs | None = None,
    near: bool = False,
    min_similarity: float = Settings.min_similarity,
    fail_above: float | None = None,
    unmask: bool = False,
    max_sources: int = Settings.max_sources,
    max_documents: int = Settings.max_documents,
    novelty_sample: int = Settings.novelty_sample,
    seed: int = Settings.seed,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Summary:
    """Audit files, folders or records (dictionaries), and return the content of summary.json.

    The keywords are the options of `memindex check`. Files are written only if `out` is given.
    `progress` is called with the generations and the tokens checked so far.
    """
    settings = Settings(
        min_length, near, min_similarity, max_sources, max_documents, novelty_sample, seed
    )
    group_by = (group_by,) if isinstance(group_by, str) else tuple(group_by)
    threads = None if threads is None else whole_number("--threads", threads, 1)
    if baseline is not None and not group_by:
        raise ArgumentError("--baseline names one of the groups of --group-by")
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise ArgumentError(f"--fail-above is a share from 0 to 1, such as 0.01, not {fail_above}")

    with ExitStack() as stack:
        if not isinstance(index, Index):
            index = stack.enter_context(open_index(index, threads=threads_for_a_batch(threads)))
        layout = Layout(field, prompt_field, lines, tokenizer, group_by)
        reader, *_ = readers = _readers(generations, control, requests, index, layout)
        files = None
        if out is not None:
            names = [name for name in outputs.NAMES if near or name != outputs.NEAR]
            paths = [path for own in readers for path in own.paths]
            files = stack.enter_context(outputs.Outputs(Path(out).expanduser(), names, paths))
        write_lines: _WriteLines = files.write_lines if files else lambda name, rows: None
        reader.look_ahead(baseline)

        auditors = [Auditor(index, settings, threads, n) for n in range(len(readers))]
        for _ in _audit(readers, auditors, write_lines):
            if progress:
                rates = [auditor.rates for auditor in auditors]
                progress(sum(r.generations for r in rates), sum(r.tokens for r in rates))
        human = None if control is None else auditors[1]
        summary = summarize(auditors[0], partial(write_lines, outputs.DOCUMENTS), human, baseline)
        _add_inputs(summary, readers, layout)
        summary["settings"] |= {"masked": not unmask}
        summary["gate"] = _gate(summary, fail_above)
        if files:
            _write_summary(files, summary, render_report(summary, auditors[0].exhibits, index))
    if summary["unreadable_rows"]:
        warnings.warn(summary["notes"][0], UnreadableRowsWarning, stacklevel=2)
    if problem := reader.unmatched(baseline):
        raise UnmatchedOptionError(problem, summary)
    return summary


def _readers(
    generations: Inputs,
    control: Inputs | None,
    requests: Inputs | None,
    index: Index,
    layout: Layout,
) -> list[Reader]:
    """That of the generations, and then that of any control."""
    if control is None:
        return [Reader(generations, index, layout, requests)]
    human = Reader(control, index, layout.for_control(), is_control=True)
    return [Reader(generations, index, layout, requests, others=human.paths), human]


def _audit(
    readers: list[Reader], auditors: list[Auditor], write_lines: _WriteLines
) -> Iterator[None]:
    """Yields after each batch. Any control goes first: a mistake in it then costs no wait."""
    for reader, auditor in zip(readers[1:], auditors[1:], strict=True):
        for _ in auditor.run(reader.read()):
            yield
    generations = readers[0].read(lambda row: write_lines(outputs.ITEMS, [row._asdict()]))
    for batch in auditors[0].run(generations):
        write_lines(outputs.ITEMS, batch.items())
        write_lines(outputs.SPANS, (finding.row() for finding in batch.findings))
        if batch.near:
            write_lines(outputs.NEAR, (finding.row() for finding in batch.near))
        yield


def _write_summary(files: outputs.Outputs, summary: Summary, report: str) -> None:
    files.write(outputs.REPORT, report.encode())
    option = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    files.write(outputs.SUMMARY, orjson.dumps(summary, option=option))


def _gate(summary: Summary, fail_above: float | None) -> Summary | None:
    if fail_above is None:
        return None
    tripped = summary["filtered"]["token_share"] > fail_above
    return {"fail_above": float(fail_above), "tripped": tripped}


def _add_inputs(summary: Summary, readers: list[Reader], layout: Layout) -> None:
    summary["inputs"] = readers[0].names
    summary["settings"] |= layout._asdict() | {"group_by": list(layout.group_by)}
    summary["skipped_rows"] = sum(reader.account.skipped.total() for reader in readers)
    summary["unreadable_rows"] = sum(reader.account.unreadable for reader in readers)
    damage = [note for reader in readers for note in reader.account.damage_notes()]
    others = [note for reader in readers for note in reader.notes()]
    summary["notes"] = damage + others + summary["notes"]
    if summary["control"]:
        summary["control"]["inputs"] = readers[1].names
