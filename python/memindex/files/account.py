"""What became of each file and row, so that none is dropped unseen."""

from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from memindex.base.losses import ROWS_NAMED, Loss, Reason
from memindex.errors import InputError

OnBad: TypeAlias = Callable[[int, Reason, str], None]
"""Takes a row, and why it cannot be read. Reading goes on if it returns."""


class LeftOutError(InputError):
    """Input cannot be read. The user can choose to go on without it, and `loss` is then kept."""

    def __init__(self, loss: Loss) -> None:
        super().__init__(loss)
        self.loss = loss
        self.patterns = [loss.source]
        """To exclude these is to leave out this file, and any others that stop the run with it."""

    def __str__(self) -> str:
        loss = self.loss
        if loss.count == 1:
            return f"{loss.source}, row {loss.rows[0]} (counting from 0): {loss.detail}"
        return str(loss)


def bad_row(name: str, row: int, detail: str, reason: Reason = Reason.MALFORMED) -> LeftOutError:
    return LeftOutError(Loss(name, reason, (row,), 1, detail))


def stop_at_bad_row(name: str) -> OnBad:
    def stop(row: int, reason: Reason, detail: str) -> None:
        raise bad_row(name, row, detail, reason)

    return stop


def loss_of(name: str, error: InputError) -> Loss:
    """The loss of the whole file `name`, which this error stopped."""
    reason = error.loss.reason if isinstance(error, LeftOutError) else Reason.UNREADABLE
    return Loss(name, reason, detail=str(error).removeprefix(name).lstrip(":, "))


class LostRows:
    """An `OnBad` that sums up the bad rows of one file, in bounded space."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._counts: Counter[Reason] = Counter()
        self._first: dict[Reason, tuple[list[int], str]] = {}

    def __call__(self, row: int, reason: Reason, detail: str) -> None:
        self._counts[reason] += 1
        rows, _ = self._first.setdefault(reason, ([], detail))
        if len(rows) < ROWS_NAMED:
            rows.append(row)

    @property
    def count(self) -> int:
        return self._counts.total()

    def losses(self) -> list[Loss]:
        """One for each reason."""
        return [
            Loss(self._name, reason, tuple(rows), self._counts[reason], detail)
            for reason, (rows, detail) in self._first.items()
        ]


class Account:
    """Every file that is found ends up read, ignored or lost. Files go by their public names.

    A folder that is ignored or lost as a whole counts as one file.
    """

    def __init__(self, skip_bad: bool = False) -> None:
        self.skip_bad = skip_bad
        self.found: set[str] = set()
        self.files_read: set[str] = set()
        self.ignored: dict[str, str] = {}
        """Files that are known to hold nothing to read, each with the reason."""
        self.losses: list[Loss] = []

    def find(self, name: str) -> None:
        self.found.add(name)

    def read(self, name: str) -> None:
        self.found.add(name)
        self.files_read.add(name)

    def ignore(self, name: str, why: str) -> None:
        self.found.add(name)
        self.ignored.setdefault(name, why)

    def lose(self, loss: Loss) -> None:
        """Stops the command, unless the user has allowed this loss."""
        if not self.skip_bad and loss.reason is not Reason.EXCLUDED:
            raise LeftOutError(loss)
        self.found.add(loss.source)
        if loss not in self.losses[-1:]:
            self.losses.append(loss)

    @property
    def files_lost(self) -> set[str]:
        """Those of which nothing was read."""
        return {loss.source for loss in self.losses} - self.files_read

    def close(self) -> None:
        """Check that the account adds up. Afterwards each file has exactly one outcome."""
        for name in self.files_read | self.files_lost:
            self.ignored.pop(name, None)
        if missed := self.found - self.files_read - self.files_lost - self.ignored.keys():
            raise InputError(
                f"{min(missed)} was neither read nor left out on record, which is a bug in memindex"
            )
