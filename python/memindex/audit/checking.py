"""`memindex.check`."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias, Unpack

import orjson

from memindex.audit import outputs
from memindex.audit.auditor import Auditor, threads_for_a_batch
from memindex.audit.evidence.exact import require_long_document
from memindex.audit.generations import Inputs, Layout, Reader
from memindex.audit.generations.ids import SAME_AS_INDEX
from memindex.audit.measures.curves import curves
from memindex.audit.records import Figures, Gate, Summary
from memindex.audit.report import render_report
from memindex.audit.settings import AuditSettings
from memindex.audit.summary import summarize
from memindex.base.arguments import Help, refuse_unknown, whole_number
from memindex.base.corpus_options import CorpusOnlyOptions, refuse_without_corpus
from memindex.base.permissions import Readers
from memindex.base.progress import Progress, Stage
from memindex.base.wording import counted
from memindex.errors import ArgumentError, InputError
from memindex.files.outputs import Outputs
from memindex.index.api import Index
from memindex.index.opening import Location
from memindex.opening import using_index

_WriteLines: TypeAlias = Callable[[str, Iterable[object]], None]


class PassOptions(CorpusOnlyOptions, total=False):
    fold: Annotated[bool, Help("Ignore case, quote styles and spacing.", group="Corpus")]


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
    corpus: Location | Sequence[Location] | None = None,
    out: Location | None = None,
    min_length: int = AuditSettings.min_length,
    field: str | Sequence[str] | None = None,
    prompt_field: str | None = None,
    lines: bool = False,
    exclude: str | Sequence[str] = (),
    skip_bad: bool = False,
    requests: Inputs | None = None,
    tokenizer: str | None = None,
    group_by: str | Sequence[str] = (),
    baseline: str | None = None,
    control: Inputs | None = None,
    exact: bool = False,
    near: bool = False,
    min_similarity: float = AuditSettings.min_similarity,
    fail_above: float | None = None,
    unmask: bool = False,
    max_sources: int = AuditSettings.max_sources,
    max_documents: int = AuditSettings.max_documents,
    novelty_sample: int = AuditSettings.novelty_sample,
    seed: int = AuditSettings.seed,
    threads: int | None = None,
    progress: Progress | None = None,
    **reading: Unpack[PassOptions],
) -> Summary | Any:
    """Audit files, folders or records (dictionaries), and return the content of summary.json.

    The keywords are the options of `memindex check`. Files are written only if `out` is given.
    Only with `task`, which reads one share of a `corpus`, is the result None.
    """
    settings = AuditSettings(
        min_length, exact, near, min_similarity, max_sources, max_documents, novelty_sample, seed
    )
    if corpus is not None:
        if novelty_sample not in (0, AuditSettings.novelty_sample):
            raise ArgumentError("the novelty curve of --novelty-sample needs --index, not --corpus")
        settings = replace(settings, novelty_sample=0, one_pass=True)
    _check_pass_options(reading, index, corpus)
    progress, folder = progress or Progress(), None if out is None else Path(out).expanduser()
    threads = None if threads is None else whole_number("--threads", threads, 1)
    if baseline is not None and not group_by:
        raise ArgumentError("--baseline names one of the groups of --group-by")
    if fail_above is not None and not 0 <= fail_above <= 1:
        raise ArgumentError(f"--fail-above is a share from 0 to 1, such as 0.01, not {fail_above}")

    with ExitStack() as stack:
        layout = Layout.of(field, prompt_field, lines, tokenizer, group_by, exclude, skip_bad)
        if corpus is None:
            index = stack.enter_context(using_index(index, threads_for_a_batch(threads)))
            readers = _readers(generations, control, requests, index, layout)
            readers[0].look_ahead(baseline)
            require_long_document(index, min_length)
            allowed = Readers.of([index.folder])
        else:
            from memindex.audit.stretches import one_pass

            # One option names the tokenizer of the corpus, and that of any ids in the generations.
            layout = layout._replace(tokenizer=tokenizer and SAME_AS_INDEX)
            named = None if tokenizer == SAME_AS_INDEX else tokenizer
            options: Any = reading | {"tokenizer": named, "skip_bad": skip_bad}
            options |= {"threads": threads, "progress": progress}
            # They are read twice: for the filter, and for the audit.
            twice: Any = [list(g) if isinstance(g, Iterator) else g for g in (generations, control)]
            new_readers = partial(_readers, twice[0], twice[1], requests)
            passing = one_pass(corpus, options, new_readers, layout, settings, baseline, folder)
            if (passed := stack.enter_context(passing)) is None:
                return None
            index, readers, allowed = passed
        reader, files = readers[0], None
        if folder:
            names = [name for name in outputs.AUDIT.names if not exact or name != outputs.NEAR]
            paths = [path for own in readers for path in own.paths]
            allowed &= Readers.of([*paths, *(None for own in readers if not own.names)])
            files = stack.enter_context(Outputs(folder, names, paths, allowed, outputs.AUDIT))
        write_lines: _WriteLines = files.write_lines if files else lambda name, rows: None

        auditors = [Auditor(index, settings, threads, n) for n in range(len(readers))]
        _audit(readers, auditors, write_lines, progress)
        human = None if control is None else auditors[1]
        figures = summarize(auditors[0], partial(write_lines, outputs.DOCUMENTS), human, baseline)
        figures["settings"] |= layout._asdict() | {"masked": not unmask}
        summary = _with_inputs(figures, readers, _gate(figures, fail_above))
        if files:
            files.write_summary(summary, render_report(summary, auditors[0].exhibits, index))
    if summary["unreadable_rows"] and not skip_bad:
        warnings.warn(summary["notes"][0], UnreadableRowsWarning, stacklevel=2)
    if problem := reader.unmatched(baseline):
        raise UnmatchedOptionError(problem, summary)
    return summary


def _check_pass_options(given: Mapping[str, object], index: object, corpus: object) -> None:
    refuse_unknown(given, PassOptions)
    if corpus is not None and index is not None:
        raise ArgumentError("--corpus is read in place of an --index: give only one")
    if corpus is None:
        refuse_without_corpus(given)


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
    return [Reader(generations, index, layout, requests, control=human), human]


def _audit(
    readers: list[Reader], auditors: list[Auditor], write_lines: _WriteLines, progress: Progress
) -> None:
    """Any control goes first, so that a mistake in it costs no wait."""
    progress.begin(Stage.CHECKING, None)
    for reader, auditor in zip(readers[1:], auditors[1:], strict=True):
        for batch in auditor.run(reader.read()):
            progress.advance(Stage.CHECKING, len(batch.scores.tokens))
    generations = readers[0].read(lambda row: write_lines(outputs.ITEMS, [row._asdict()]))
    for batch in auditors[0].run(generations):
        write_lines(outputs.ITEMS, batch.items())
        write_lines(outputs.SPANS, (finding.line() for finding in batch.findings))
        if batch.near:
            write_lines(outputs.NEAR, (finding.line() for finding in batch.near))
        progress.advance(Stage.CHECKING, len(batch.scores.tokens))
        done = batch.first_item + len(batch.generations)
        progress.remark(Stage.CHECKING, counted(done, "generation"))
    progress.end(Stage.CHECKING)


def _gate(figures: Figures, fail_above: float | None) -> Gate | None:
    if fail_above is None:
        return None
    if not figures["eligible_tokens"]:
        raise InputError(
            f"no generation has the {figures['min_length']} tokens of a span, so --fail-above "
            "could not trip whatever they hold: lower --min-length"
        )
    tripped = figures["filtered"]["copied_token_share"] > fail_above
    return {"fail_above": float(fail_above), "tripped": tripped}


def _with_inputs(figures: Figures, readers: list[Reader], gate: Gate | None) -> Summary:
    damage = [note for reader in readers for note in reader.account.loss_notes()]
    others = [note for reader in readers for note in reader.notes()]
    left_out = []
    if figures["settings"]["one_pass"]:
        left_out = ["novelty", *(["nv_recall"] if figures["near"] else [])]
        others.append(f"Left out, for lack of an index of the whole corpus: {', '.join(left_out)}.")
    if figures["control"]:
        figures["control"]["inputs"] = readers[1].names
    trials = readers[0].trials
    return {
        **figures,
        "settings": orjson.loads(orjson.dumps(figures["settings"])),  # as summary.json has them
        "notes": damage + others + figures["notes"],
        "inputs": readers[0].names,
        "account": readers[0].account.record(),
        "control_account": readers[1].account.record() if readers[1:] else None,
        "skipped_rows": sum(reader.account.skipped_rows for reader in readers),
        "unreadable_rows": sum(reader.account.rows["unreadable"] for reader in readers),
        "curves": curves(sum(trials.values(), Counter())) if trials else None,
        "group_curves": {name: curves(own) for name, own in trials.items() if name is not None},
        "gate": gate,
        "left_out": left_out,
    }
