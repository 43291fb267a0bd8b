"""From inputs to a stream of generations, with an account of every file and row."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from memindex.audit.generations.account import IN_MEMORY, GenerationAccount, Rows
from memindex.audit.generations.generation import Generation, Omission
from memindex.audit.generations.ids import WrongTokenizerError, declared_tokenizer
from memindex.audit.generations.inputs import (
    Input,
    Inputs,
    find_files,
    records_of,
    short_name,
    split_inputs,
)
from memindex.audit.generations.layout import Layout
from memindex.audit.generations.requests import Requests
from memindex.audit.generations.trials import BY_DUPLICATES, Trial
from memindex.audit.generations.unpacker import Unpacker
from memindex.errors import ArgumentError, ArgumentTypeError, InputError
from memindex.files.account import Account, LeftOutError, loss_of
from memindex.files.kinds import Kind
from memindex.files.records.fields import listed
from memindex.files.walking import refuse_unmatched
from memindex.index.api import Index

_GLANCE = 1000
"""Rows of each input that are looked at before the rest of any."""


class Reader:
    """Finds the files at once, so that a mistake shows before any work is done.

    `control` is the reader of the control text, whose files may lie among the generations.
    """

    def __init__(
        self,
        inputs: Inputs,
        index: Index,
        layout: Layout,
        requests: Inputs | None = None,
        *,
        control: "Reader | None" = None,
        is_control: bool = False,
    ) -> None:
        self._layout, self._control = layout, control
        self._what = "control text" if is_control else "generations"
        self._matched: set[str] = set(control._matched) if control else set()
        asked = [] if requests is None else self._find_requests(requests)
        paths, self._records = split_inputs(inputs)
        others = [*(control.paths if control else ()), *(source.file.path for source in asked)]
        files = Account(layout.skip_bad)
        try:
            self._sources = find_files(paths, files, layout.exclude, self._matched, others)
        except LeftOutError as error:
            name = shlex.quote(short_name(error.loss.source))
            advice = f"To go on without it, pass --exclude {name} or --skip-bad"
            raise InputError(f"{error}. {advice}") from error
        if not is_control:
            refuse_unmatched(layout.exclude, self._matched)
        self._new_unpacker = partial(
            Unpacker,
            index,
            layout,
            declared_tokenizer(index, layout.tokenizer),
            Requests(source.file for source in asked) if asked else None,
            lenient=is_control,
        )
        self._unpacker = self._new_unpacker()
        self._inputs: list[Input | None] = [*self._sources] if self._records is None else [None]
        """None stands for the records that were given in memory."""
        self.names = [short_name(source.file.path) for source in self._sources]
        self.paths: list[str] = [source.file.path for source in self._sources + asked]
        self.account = GenerationAccount(files)

    def look_ahead(self, baseline: str | None) -> None:
        """Before any search, refuse a misunderstood file, or a field or group that none has.

        That usually takes one record of each file. Records from an iterator can be read only once:
        for them, ask `unmatched` afterwards.
        """
        if isinstance(self._records, Iterator):
            return
        trial = self._new_unpacker()

        def meets_all(source: Input | None, limit: int | None) -> bool:
            rows = self._new_rows(source, None)
            try:
                for _ in self._generations(trial, source, rows, limit):
                    if trial.has_met_all(baseline) and not trial.ids.is_undecided:
                        return True
            except _DamagedError:
                pass
            return False

        for source in self._inputs:
            meets_all(source, _GLANCE)
        if trial.has_met_all(baseline):
            return
        unmet = trial.unmet_field()
        in_doubt = not unmet or any(_may_have_later(source, unmet[1]) for source in self._inputs)
        if in_doubt and any(meets_all(source, None) for source in self._inputs):
            return
        if problem := trial.unmatched(baseline):
            raise ArgumentError(problem)

    def unmatched(self, baseline: str | None) -> str | None:
        """What the options name and `read` did not meet, as a message."""
        return self._unpacker.unmatched(baseline)

    def read(self, omit: Callable[[Omission], None] | None = None) -> Iterator[Generation]:
        """The generations. `omit` is given each row or answer that has none."""
        account = self.account
        for source in self._inputs:
            rows, name = self._new_rows(source, omit), source.file.name if source else IN_MEMORY
            try:
                yield from self._generations(self._unpacker, source, rows)
            except _DamagedError as damage:
                account.files.lose(loss_of(name, damage.error))
            else:
                if source and not rows.found:
                    account.files.ignore(name, "it has no rows")
            if source and rows.found:
                account.files.read(name)
            rows.add_to(account)
        account.files.close()
        if not account.rows["scored"]:
            counts = account.record()
            stopped = {
                "withheld": counts["withheld"],
                "withheld as recitation, which is evidence of memorization": counts["recitation"],
                "failed": counts["failed"],
            }
            reasons = [f"Answers {how}: {n:,}." for how, n in stopped.items() if n]
            reasons += [*account.loss_notes(), *account.other_notes()]
            raise InputError(" ".join([f"found no {self._what} to check.", *reasons]))

    @property
    def trials(self) -> dict[str | None, Counter[Trial]]:
        """Those that have been read, by their group."""
        return self._unpacker.trials

    def notes(self) -> list[str]:
        """What a reader of the report should know of the inputs, besides their losses."""
        unpacker, layout, notes = self._unpacker, self._layout, self.account.other_notes()
        if others := unpacker.other_tokenizer:
            notes.append(
                "Generations of a model whose tokenizer is not, or may not be, the index's are "
                f"scored on their text, in the index's tokens: {others:,}."
            )
        if unpacker.by_duplicates:
            notes.append(BY_DUPLICATES)
        if count := unpacker.without_request:
            notes.append(f"Rows whose id no request has, so that they lack its prompt: {count:,}.")
        if paths := unpacker.unread_paths:
            notes.append(f"Long text that was not checked is in {listed(paths)}.")
        if self._what == "generations":
            readers = [self, self._control] if self._control else [self]
            if layout.lines and all(s.kind is not Kind.TEXT for r in readers for s in r._sources):
                notes.append("--lines had no effect, since no input is plain text.")
            if "question" in layout.field:
                notes.append("To look for a benchmark's items, use `memindex contamination`.")
            if layout.tokenizer and not any(reader._unpacker.used_ids for reader in readers):
                notes.append("--tokenizer had no effect, since every generation has its text.")
        return notes

    def _find_requests(self, requests: Inputs) -> list[Input]:
        paths, _ = split_inputs(requests)
        if not (found := find_files(paths, Account(), self._layout.exclude, self._matched)):
            raise ArgumentTypeError("--requests names the files that hold the prompts")
        return found

    def _new_rows(self, source: Input | None, omit: Callable[[Omission], None] | None) -> Rows:
        name = short_name(source.file.path) if source else None
        return Rows(name, self._layout.skip_bad, omit or (lambda omission: None))

    def _generations(
        self, unpacker: Unpacker, source: Input | None, rows: Rows, limit: int | None = None
    ) -> Iterator[Generation]:
        """Those in the first `limit` rows of one input."""
        records: Iterator[tuple[int, Any]] = enumerate(self._records or ())
        if source:
            records = records_of(source, self._layout.lines, rows.unparsed)
        is_csv = source is not None and source.kind is Kind.CSV
        try:
            try:
                yield from unpacker.generations(islice(records, limit), rows, is_csv)
            except InputError as error:
                if self._layout.skip_bad and source:
                    unpacker.ids.finish()
                    raise _DamagedError(error) from error
                raise
            unpacker.ids.finish()
        except WrongTokenizerError as error:
            # Some of its ids have been scored, so it is too late to leave the file out.
            raise InputError(f"{rows.name or IN_MEMORY}: {error}") from None
        if limit is None or rows.found < limit:
            rows.check_understood()


class _DamagedError(Exception):
    """The rest of a file cannot be read, and the user has allowed that."""

    def __init__(self, error: InputError) -> None:
        self.error = error


def _may_have_later(source: Input | None, field: str) -> bool:
    """Whether a field that the first rows lack can be in others. A table's columns are fixed."""
    return not source or "." in field or source.kind not in (Kind.CSV, Kind.PARQUET, Kind.ARROW)
