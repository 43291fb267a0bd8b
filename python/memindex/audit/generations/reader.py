"""From inputs to a stream of generations, with an account of every row that gave none."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from itertools import islice
from typing import Any

from memindex.audit.generations.account import Account, Rows, first_few
from memindex.audit.generations.files import (
    Inputs,
    list_inputs,
    may_have_later,
    short_name,
)
from memindex.audit.generations.generation import Generation, Omission
from memindex.audit.generations.ids import IdChecker
from memindex.audit.generations.requests import Requests
from memindex.audit.generations.unpacker import Layout, Unpacker
from memindex.errors import ArgumentError, ArgumentTypeError, InputError
from memindex.files import File
from memindex.files.records import records
from memindex.index.api import Index

_GLANCE = 1000
"""Rows of each input that are looked at before the rest of any."""


class Reader:
    """Finds the files at once, so that a mistake shows before any work is done.

    `others` are files that are not generations, even if they lie in a folder of `inputs`.
    """

    def __init__(
        self,
        inputs: Inputs,
        index: Index,
        layout: Layout,
        requests: Inputs | None = None,
        *,
        others: Sequence[str] = (),
        is_control: bool = False,
    ) -> None:
        self._requests = list_inputs(() if requests is None else requests).files
        if requests is not None and not self._requests:
            raise ArgumentTypeError("--requests names the input files of a batch")
        others = [*others, *(file.path for file in self._requests)]
        self._layout, self._listed = layout, list_inputs(inputs, others)
        ids = IdChecker(index, layout.tokenizer)
        self._new_unpacker = partial(Unpacker, index, layout, ids, lenient=is_control)
        self._unpacker = self._new_unpacker()
        self._what = "control text" if is_control else "generations"
        self._inputs: list[File | None] = [*self._listed.files] or [None]
        """None stands for the records that were given in memory."""
        self.names = [short_name(file.path) for file in self._listed.files]
        self.paths = [file.path for file in self._listed.files + self._requests]
        self.account = Account()

    def look_ahead(self, baseline: str | None) -> None:
        """Before any search, refuse a misunderstood file, or a field or group that none has.

        That usually takes one record of each file. Records from an iterator can be read only once:
        for them, ask `unmatched` afterwards.
        """
        if isinstance(self._listed.records, Iterator):
            return
        trial = self._new_unpacker()

        def meets_all(file: File | None, limit: int | None) -> bool:
            rows, records = self._open(file, Account(), None)
            generations = trial.generations(islice(records, limit), rows)
            if any(trial.has_met_all(baseline) for _ in generations):
                return True
            if next(records, None) is None:
                rows.finish()
            return False

        for file in self._inputs:
            meets_all(file, _GLANCE)
        if trial.has_met_all(baseline):
            return
        unmet = trial.unmet_field()
        in_doubt = not unmet or any(not f or may_have_later(f, unmet[1]) for f in self._inputs)
        if in_doubt and any(meets_all(file, None) for file in self._inputs):
            return
        if problem := trial.unmatched(baseline):
            raise ArgumentError(problem)

    def unmatched(self, baseline: str | None) -> str | None:
        """What the options name and `read` did not meet, as a message."""
        return self._unpacker.unmatched(baseline)

    def read(self, omit: Callable[[Omission], None] | None = None) -> Iterator[Generation]:
        """The generations. `omit` is given each row that has none."""
        with closing(Requests(self._requests)) if self._requests else nullcontext() as requests:
            for file in self._inputs:
                rows, records = self._open(file, self.account, omit)
                yield from self._unpacker.generations(records, rows, requests)
                rows.finish()
        if not self.account.sound:
            reasons = "".join(f" {note}" for note in self.notes())
            raise InputError(f"found no {self._what} to check.{reasons}")

    def notes(self) -> list[str]:
        skipped = self.account.skipped.items()
        notes = [f"Rows skipped because {why}: {count:,}." for why, count in skipped]
        if others := self._unpacker.other_tokenizer:
            notes.append(
                "Generations of a model whose tokenizer is not, or may not be, the index's are "
                f"scored on their text, in the index's tokens: {others:,}."
            )
        if empty := self.account.empty_files:
            notes.append(f"Files with no {self._what}: {', '.join(first_few(empty))}.")
        if unknown := self._listed.passed_over:
            notes.append(f"Files of other kinds, not read: {', '.join(first_few(unknown))}.")
        return notes

    def _open(
        self, file: File | None, account: Account, omit: Callable[[Omission], None] | None
    ) -> tuple[Rows, Iterator[tuple[int, Any]]]:
        name = short_name(file.path) if file else None
        rows = Rows(name, account, omit or (lambda omission: None))
        if file is None:
            return rows, enumerate(self._listed.records)
        return rows, records(file, lambda row, _, why: rows.lose(row, why), self._layout.lines)
