"""`memindex.check`."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import orjson

from memindex.audit import outputs
from memindex.audit.auditor import Auditor, Checked
from memindex.audit.generation import Omission
from memindex.audit.generations import Inputs, Layout, Reader
from memindex.audit.report import render_report
from memindex.audit.settings import Settings
from memindex.audit.summary import Summary, summarize
from memindex.errors import ArgumentError
from memindex.index.api import Index
from memindex.index.opening import Location, open_index
from memindex.index.queries import whole_number


class UnreadableRowsWarning(UserWarning):
    """The audit finished without some damaged rows."""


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
            index = stack.enter_context(open_index(index, threads=threads))
        layout = Layout(field, prompt_field, lines, tokenizer, group_by)
        readers = [Reader(generations, index, layout, requests)]
        if control is not None:
            readers.append(Reader(control, index, layout.for_control(), is_control=True))
        files = None
        if out is not None:
            names = [name for name in outputs.NAMES if near or name != outputs.NEAR]
            paths = [path for reader in readers for path in reader.paths]
            files = stack.enter_context(outputs.Outputs(Path(out).expanduser(), names, paths))
        write_lines = files.write_lines if files else lambda name, rows: None
        auditors = [Auditor(index, settings, threads, n) for n in range(len(readers))]

        def tell_progress(_: Checked) -> None:
            if progress:
                rates = [auditor.rates for auditor in auditors]
                progress(sum(r.generations for r in rates), sum(r.tokens for r in rates))

        def save(checked: Checked) -> None:
            write_lines(outputs.ITEMS, checked.items())
            write_lines(outputs.SPANS, (finding.row() for finding in checked.findings))
            write_lines(outputs.NEAR, (finding.row() for finding in checked.near))
            tell_progress(checked)

        def save_omission(omission: Omission) -> None:
            write_lines(outputs.ITEMS, [omission._asdict()])

        # The control goes first: it is small, so a mistake in it costs no wait.
        human = auditors[1] if control is not None else None
        if human:
            human.run(readers[1].read(lambda omission: None), tell_progress)
        auditors[0].run(readers[0].read(save_omission), save)

        summary = summarize(
            auditors[0], lambda row: write_lines(outputs.DOCUMENTS, [row]), human, baseline
        )
        _add_inputs(summary, readers, layout)
        summary["settings"] |= {"masked": not unmask}
        summary["gate"] = None
        if fail_above is not None:
            tripped = summary["filtered"]["token_share"] > fail_above
            summary["gate"] = {"fail_above": float(fail_above), "tripped": tripped}
        if files:
            page = render_report(summary, auditors[0].exhibits, index)
            files.write(outputs.REPORT, page.encode())
            option = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
            files.write(outputs.SUMMARY, orjson.dumps(summary, option=option))
    if summary["unreadable_rows"]:
        warnings.warn(summary["notes"][0], UnreadableRowsWarning, stacklevel=2)
    return summary


def _add_inputs(summary: Summary, readers: list[Reader], layout: Layout) -> None:
    summary["inputs"] = readers[0].names
    summary["settings"] |= layout._asdict() | {"group_by": list(layout.group_by)}
    summary["skipped_rows"] = sum(reader.skipped.total() for reader in readers)
    summary["unreadable_rows"] = sum(reader.unreadable for reader in readers)
    damage = [note for reader in readers for note in reader.damage_notes()]
    others = [note for reader in readers for note in reader.notes()]
    summary["notes"] = damage + others + summary["notes"]
    if summary["control"]:
        summary["control"]["inputs"] = readers[1].names
