"""What became of each file and row of generations."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, TypedDict

from memindex.audit.generations.generation import Omission
from memindex.audit.generations.inputs import SUMMARY_FILE, short_name
from memindex.audit.generations.parts import FAILED, RECITATION, WITHHELD, verdict_of
from memindex.base.losses import Loss, Reason
from memindex.errors import InputError
from memindex.files.account import Account, LeftOutError, LostRows, bad_row

IN_MEMORY = "the records"

_PATIENCE = 100
"""A file whose first rows are all unreadable is misunderstood, not damaged."""
_NAMED = 10
_ROW_OUTCOMES = ("scored", "no_output", "repeated", "joined", WITHHELD, FAILED, "unreadable")
_STOPPED = {
    WITHHELD: "the model refused, or a filter stopped it",
    RECITATION: "the provider withheld it as recitation",
    FAILED: "the request failed",
}


class AccountRecord(TypedDict):
    """`account` in summary.json. In `files` and in `rows`, `found` is the sum of the others."""

    files: dict[str, int]
    rows: dict[str, int]
    withheld: int
    """Answers, with or without text."""
    recitation: int
    """Those of the `withheld` that a provider stopped as copies of known text."""
    failed: int
    groups: dict[str, dict[str, int]]
    """The same three counts, for each group that has any."""
    ignored: list[dict[str, str]]
    losses: list[dict[str, Any]]


class GenerationAccount:
    """For all the inputs of one reader."""

    def __init__(self, files: Account) -> None:
        self.files = files
        self.rows: Counter[str] = Counter()
        self.stopped: Counter[tuple[str | None, str]] = Counter()
        """Answers that were withheld or failed, by their group and outcome."""
        self.skipped: Counter[str] = Counter()
        """Rows with no output, by the reason."""
        self.row_losses: list[Loss] = []

    @property
    def skipped_rows(self) -> int:
        """Sound rows that have nothing to score."""
        return self.rows["no_output"] + self.rows[WITHHELD] + self.rows[FAILED]

    def record(self) -> AccountRecord:
        files = self.files
        overall: Counter[str] = Counter()
        groups: dict[str, dict[str, int]] = {}
        for (group, outcome), count in self.stopped.items():
            for name in {outcome, verdict_of(outcome)}:
                overall[name] += count
                if group is not None:
                    groups.setdefault(group, dict.fromkeys(_STOPPED, 0))[name] += count
        return {
            "files": {
                "found": len(files.found),
                "read": len(files.files_read),
                "ignored": len(files.ignored),
                "left_out": len(files.files_lost),
            },
            "rows": {name: self.rows[name] for name in ("found", *_ROW_OUTCOMES)},
            "withheld": overall[WITHHELD],
            "recitation": overall[RECITATION],
            "failed": overall[FAILED],
            "groups": groups,
            "ignored": [{"file": short_name(n), "why": why} for n, why in files.ignored.items()],
            "losses": [
                asdict(loss) | {"reason": loss.reason.value, "rows": list(loss.rows)}
                for loss in self._losses()
            ],
        }

    def loss_notes(self) -> list[str]:
        return [f"Left out: {note}." for note in first_few(list(map(str, self._losses())))]

    def other_notes(self) -> list[str]:
        notes = [f"Rows skipped because {why}: {n:,}." for why, n in self.skipped.items()]
        others = ((name, why) for name, why in self.files.ignored.items() if why != SUMMARY_FILE)
        ignored = [f"{short_name(name)} ({why})" for name, why in others]
        return notes + ([f"Not read: {', '.join(first_few(ignored))}."] if ignored else [])

    def _losses(self) -> list[Loss]:
        losses = self.row_losses + self.files.losses
        return [replace(loss, source=short_name(loss.source)) for loss in losses]


class Rows:
    """The rows of one input: a file, or with no name the records that were given in memory."""

    def __init__(self, name: str | None, skip_bad: bool, omit: Callable[[Omission], None]) -> None:
        self.name, self._skip_bad, self._omit = name, skip_bad, omit
        self.found = self.scored = 0
        self.counts: Counter[str] = Counter()
        """The rows that were not scored, by their outcome."""
        self.stopped: Counter[tuple[str | None, str]] = Counter()
        self._skipped: Counter[str] = Counter()
        self._lost = LostRows(name or IN_MEMORY)
        self._first_fault: LeftOutError | None = None

    def skip(self, row: int, why: str, name: str | int | None) -> None:
        self.counts["no_output"] += 1
        self._skipped[why] += 1
        self._omit(Omission(name, self.name, row, "skipped", why))

    def stop(
        self, row: int, outcome: str, has_text: bool, name: str | int | None, group: str | None
    ) -> None:
        """An answer was withheld or failed."""
        self.stopped[group, outcome] += 1
        if not has_text:
            self._omit(Omission(name, self.name, row, verdict_of(outcome), _STOPPED[outcome]))

    def unparsed(self, row: int, reason: Reason, detail: str) -> None:
        """The `OnBad` of the file's parser, which gives no record for such a row."""
        self.found += 1
        self.lose(row, reason, detail)

    def lose(self, row: int, reason: Reason, detail: str, name: str | int | None = None) -> None:
        self._first_fault = self._first_fault or self._fault(row, reason, detail)
        self._lost(row, reason, detail)
        if self._lost.count >= _PATIENCE:
            self.check_understood()
        self._omit(Omission(name, self.name, row, "unreadable", detail))

    def refuse(self, row: int, detail: str, name: str | int | None) -> None:
        """The row can be read in several ways. So can the others, so this stops the command."""
        if not self._skip_bad:
            raise self._fault(row, Reason.UNKNOWN_FORMAT, detail)
        self.lose(row, Reason.UNKNOWN_FORMAT, detail, name)

    def check_understood(self) -> None:
        if self._first_fault and not (self.scored or self.stopped or self._skip_bad):
            raise self._first_fault

    def add_to(self, account: GenerationAccount) -> None:
        counts = self.counts + Counter(scored=self.scored, unreadable=self._lost.count)
        if counts.total() != self.found:
            raise InputError(f"the rows of {self.name} do not add up, which is a bug in memindex")
        account.rows += counts + Counter(found=self.found)
        account.stopped += self.stopped
        account.skipped += self._skipped
        account.row_losses += self._lost.losses()

    def _fault(self, row: int, reason: Reason, detail: str) -> LeftOutError:
        return bad_row(self.name or IN_MEMORY, row, detail, reason)


def first_few(names: list[str]) -> list[str]:
    more = len(names) - _NAMED
    return names[:_NAMED] + ([f"and {more:,} more"] if more > 0 else [])
