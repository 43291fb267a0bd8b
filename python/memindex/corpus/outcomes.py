"""Why a file is not read: it is skipped if it holds no corpus text, and refused if it may."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from memindex.base.losses import Loss, Reason
from memindex.errors import Error, InputError
from memindex.files.account import LeftOutError, loss_of


class Skip(StrEnum):
    """The values are stored, so they never change."""

    COMPANION = "companion"
    """It belongs to a known format, and holds no documents of its own."""
    DOCUMENTATION = "documentation"
    SETTINGS = "settings"
    EMPTY = "empty"
    NOT_TEXT = "not_text"
    DUPLICATE = "duplicate"
    HIDDEN = "hidden"
    NOT_LISTED = "not_listed"
    """A folder, such as `.git`, whose files were not looked at."""
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class Skipped:
    """A file that is left out without making the index incomplete."""

    name: str
    reason: Skip
    detail: str
    """For people."""

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}"

    @property
    def is_routine(self) -> bool:
        """A user expects it, and need not be told."""
        return self.reason in (Skip.COMPANION, Skip.DOCUMENTATION, Skip.EXCLUDED)


class NoDocumentsError(Error):
    """The file that is being examined is to be skipped."""

    def __init__(self, reason: Skip = Skip.EMPTY, detail: str = "it is empty") -> None:
        super().__init__(detail)
        self.reason = reason


class RefusedError(LeftOutError):
    """A file may hold corpus text, and cannot be read as it is.

    The message is shown but never stored, so unlike the loss it may name what the file holds.
    """

    message = ""

    @classmethod
    def of(
        cls, name: str, detail: str, advice: str = "", reason: Reason = Reason.UNKNOWN_FORMAT
    ) -> Self:
        return cls.saying(
            Loss(name, reason, detail=detail), ": ".join(filter(None, [name, detail, advice]))
        )

    @classmethod
    def saying(cls, loss: Loss, message: str) -> Self:
        error = cls(loss)
        error.message = message
        return error

    @classmethod
    def because_of(cls, name: str, error: InputError) -> "RefusedError":
        """For any error that stops the file `name`, which may be about a part or a companion."""
        if not isinstance(error, RefusedError):
            return cls.saying(loss_of(name, error), str(error))
        if error.loss.source == name:
            return error
        return cls.saying(Loss(name, error.loss.reason, detail=str(error.loss)), f"{name}: {error}")

    def __str__(self) -> str:
        return self.message
