"""What happens to a row that cannot be read: an error, or with `--skip-bad` a record."""

from collections.abc import Callable

from memindex.errors import InputError

OnBad = Callable[..., None]
"""Takes a row and what is wrong with it. Reading goes on if it returns."""

_ROWS_NAMED = 10


def bad_row(name: str, row: int, reason: str) -> InputError:
    return InputError(f"{name}, row {row} (counting from 0): {reason}")


def stop_at_bad_row(name: str) -> OnBad:
    def stop(row: int, *why: str) -> None:
        raise bad_row(name, row, why[-1])

    return stop


class LostRows:
    """An `OnBad` that sums up one source's bad rows, in bounded space."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._rows: list[int] = []
        self._count = 0
        self._first_reason = ""

    def __call__(self, row: int, *why: str) -> None:
        reason = why[-1]
        self._count += 1
        self._first_reason = self._first_reason or reason
        if len(self._rows) < _ROWS_NAMED:
            self._rows.append(row)

    def summary(self) -> list[str]:
        if self._count <= 1:
            return [f"{self._name}, row {row}: {self._first_reason}" for row in self._rows]
        rows = ", ".join(map(str, self._rows)) + (", ..." if self._count > _ROWS_NAMED else "")
        return [f"{self._name}, {self._count:,} rows ({rows}); the first: {self._first_reason}"]
