"""The list of terms, and the file that a team keeps it in."""

import csv
import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from memindex.errors import ArgumentError, ArgumentTypeError, InputError
from memindex.files.plain_text import NOT_UTF8
from memindex.text import fold_characters, repair

LONGEST_TERM = 500
"""In characters. Passages belong in an index."""

# Only a # that stands alone starts a comment, so that hashtags and "C#" are terms.
_COMMENT = re.compile(r"(?<![^\s,;])#+(?![^\s,;])")
_QUOTED = re.compile(r'(?:"[^"]*")*')
_SEPARATORS = ",;\t"


@dataclass(frozen=True)
class Terms:
    """Terms to suppress, and longer words to allow although they hold one."""

    banned: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "banned", _cleaned(self.banned, "terms"))
        object.__setattr__(self, "allowed", _cleaned(self.allowed, "allow"))
        banned = set(map(fold_characters, self.banned))
        for word in self.allowed:
            if " " in word:
                raise ArgumentError(f"only single words can be allowed, not {word!r}")
            if fold_characters(word) in banned:
                raise ArgumentError(f"{word!r} is both banned and allowed")

    def __add__(self, other: "Terms") -> "Terms":
        return Terms(self.banned + other.banned, self.allowed + other.allowed)


TermSource: TypeAlias = Terms | os.PathLike[str] | Iterable[str]


def as_terms(terms: TermSource, allow: Iterable[str] = ()) -> Terms:
    if isinstance(terms, os.PathLike):
        terms = read_terms(terms)
    elif not isinstance(terms, Terms):
        terms = Terms(_cleaned(terms, "terms"))
    return terms + Terms(allowed=_cleaned(allow, "allow"))


def _cleaned(entries: Iterable[str], name: str) -> tuple[str, ...]:
    if isinstance(entries, str | bytes) or not isinstance(entries, Iterable):
        raise ArgumentTypeError(
            f"{name} must be a list of strings, not {entries!r}; `read_terms` reads a file"
        )
    cleaned = []
    for entry in entries:
        if not isinstance(entry, str):
            raise ArgumentTypeError(f"{name} must hold strings, not {entry!r}")
        if len(entry) > LONGEST_TERM:
            raise ArgumentError(
                f"{entry[:30]!r}... is over {LONGEST_TERM} characters: guard passages with an index"
            )
        text = " ".join(repair(entry).split())
        if all(unicodedata.category(c)[0] in "CMZ" or c == "\ufffd" for c in text):
            raise ArgumentError(f"{name} holds {entry!r}, which has nothing visible in it")
        cleaned.append(text)
    return tuple(dict.fromkeys(cleaned))


def read_terms(path: str | os.PathLike[str]) -> Terms:
    """Read a UTF-8 file with one term a line, `allow: WORD` lines and `# comments`."""
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read the terms file {path}: {error.strerror}") from error
    if "\ufffd" in text or "\0" in text:
        raise InputError(f"{path} {NOT_UTF8}")
    banned: list[str] = []
    allowed: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            entry = _entry(line.strip().removeprefix("\ufeff"))
            if allowing := re.fullmatch(r"(?i)allow\s*:(.*)", entry):
                allowed += Terms(allowed=(allowing[1],)).allowed
            elif entry:
                banned += Terms((entry,)).banned
        except ArgumentError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not banned:
        raise InputError(f"{path} holds no terms")
    try:
        return Terms(tuple(banned), tuple(allowed))
    except ArgumentError as error:
        raise InputError(f"{path}: {error}") from None


def _entry(line: str) -> str:
    """The one cell of a line. To take "cow, milk" for one term would silently ban neither."""
    line = re.sub("^“(.*?)”", r'"\1"', line.strip(_SEPARATORS + " "))  # an editor may curl quotes
    quoted = _QUOTED.match(line)
    if comment := _COMMENT.search(line, quoted.end() if quoted else 0):
        line = line[: comment.start()].strip(_SEPARATORS + " ")
    try:
        in_quotes = line.startswith('"')
        cells = next(csv.reader([line], strict=True)) if in_quotes else re.split("[,;\t]", line)
    except csv.Error:
        raise ArgumentError(
            f"{line[:60]!r} has a double quote that does not enclose a term"
        ) from None
    if len(cells) > 1:
        raise ArgumentError(
            f"{line[:60]!r} could be one term or several: "
            "put each term on its own line, or the whole term in double quotes"
        )
    return cells[0].strip()
