"""What became of each row."""

from collections import Counter
from collections.abc import Callable

from memindex.audit.generations.generation import Omission
from memindex.errors import InputError
from memindex.files.losses import LostRows, bad_row

_PATIENCE = 100
"""A file whose first rows are all unreadable is misunderstood, not damaged."""
_NAMED = 10


class Account:
    """The rows of all inputs."""

    def __init__(self) -> None:
        self.sound = self.unreadable = 0
        self.skipped: Counter[str] = Counter()
        self.damage: list[str] = []
        self.empty_files: list[str] = []

    def damage_notes(self) -> list[str]:
        return [f"Unreadable, and left out: {note}." for note in first_few(self.damage)]


class Rows:
    """The rows of one input: a file, or with no name the records that were given in memory."""

    def __init__(
        self, name: str | None, account: Account, omit: Callable[[Omission], None]
    ) -> None:
        self.name, self._account, self._omit = name, account, omit
        self._lost = LostRows(name or "the records")
        self.sound = self._unreadable = 0
        self._first_fault: InputError | None = None

    def fault(self, row: int, reason: str) -> InputError:
        return bad_row(self.name or "the records", row, reason)

    def skip(self, row: int, reason: str, name: str | int | None) -> None:
        self._account.skipped[reason] += 1
        self._omit(Omission(name, self.name, row, "skipped", reason))

    def lose(self, row: int, reason: str, name: str | int | None = None) -> None:
        self._unreadable += 1
        self._first_fault = self._first_fault or self.fault(row, reason)
        if self._unreadable >= _PATIENCE and not self.sound:
            raise self._first_fault
        self._lost(row, reason)
        self._omit(Omission(name, self.name, row, "unreadable", reason))

    def finish(self) -> None:
        if self._first_fault and not self.sound:
            raise self._first_fault
        account = self._account
        if self.name and not self.sound:
            account.empty_files.append(self.name)
        account.sound += self.sound
        account.unreadable += self._unreadable
        account.damage += self._lost.summary()


def first_few(names: list[str]) -> list[str]:
    more = len(names) - _NAMED
    return names[:_NAMED] + [f"and {more:,} more"] * (more > 0)
