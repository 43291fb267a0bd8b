"""One folder's files, as the formats see them while they claim their own."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson

from memindex.corpus.options import ReadOptions
from memindex.corpus.outcomes import Skip, Skipped
from memindex.corpus.source import Source
from memindex.errors import InputError
from memindex.files import File, is_url, natural_order, public_name, reading, stat
from memindex.files.names import child
from memindex.files.walking import Listing

if TYPE_CHECKING:
    from memindex.text import Tokenizer

_HEAD_BYTES = 512
_LARGEST_COMPANION = 1 << 26


@dataclass(frozen=True)
class Claim:
    """A format's word that some files are its own. Examining them may be slow, or fail."""

    names: list[str]
    """The file with the data, then its companions. Some may not exist."""
    examine: Callable[[], Source | None]
    """`None` if the source of another claim reads the data."""


class Folder:
    """The files that the user asked for here, and their siblings, which may be companions."""

    def __init__(
        self, path: str, listing: Listing, options: ReadOptions, tokenizer: "Tokenizer | None"
    ) -> None:
        self.path = path
        self.options = options
        self.tokenizer = tokenizer
        self.whole = listing.whole
        """The folder itself was asked for, so all its files are wanted."""
        self.wanted = listing.paths
        self.skipped: list[Skipped] = []
        self._listing = listing
        self._unclaimed = dict.fromkeys(sorted(listing.paths, key=natural_order))
        self._files: dict[str, File] = {}
        self._heads: dict[str, bytes] = {}

    def unclaimed(self, pattern: str = "(?s:.*)") -> Iterator[re.Match[str]]:
        """The wanted names that match, in any letter case, and that no format has taken yet."""
        matches = map(re.compile(pattern, re.IGNORECASE).fullmatch, list(self._unclaimed))
        return (match for match in matches if match and match.string in self._unclaimed)

    def claim(self, names: list[str], examine: Callable[[], Source | None]) -> Claim:
        for name in names:
            self._unclaimed.pop(name, None)
        return Claim(names, examine)

    def skip(self, pattern: str, detail: str, reason: Skip = Skip.COMPANION) -> None:
        """Leave out the unclaimed files whose names match."""
        for match in self.unclaimed(pattern):
            del self._unclaimed[match.string]
            self.skipped.append(Skipped(self.name_of(match.string), reason, detail))

    def name_of(self, name: str) -> str:
        return public_name(self._path_of(name))

    def has(self, name: str) -> bool:
        if name in self.wanted or self.whole:
            return name in self.wanted
        try:
            self.file(name)
        except InputError:
            return False
        return True

    @cached_property
    def names(self) -> list[str]:
        """Those of all its files in order, wanted or not, where that costs no request."""
        if not self.whole and not is_url(self.path):
            with suppress(OSError):
                return sorted(os.listdir(self.path))
        return sorted(self.wanted)

    def is_special(self, name: str) -> bool:
        """A pipe, socket or device that merely lies in a folder."""
        path = self._path_of(name)
        return self.whole and not is_url(path) and not os.path.isfile(path) and os.path.exists(path)

    def file(self, name: str) -> File:
        if name not in self._files:
            is_wanted = name in self.wanted
            self._files[name] = self._listing.file(name) if is_wanted else stat(self._path_of(name))
        return self._files[name]

    def head(self, name: str) -> bytes:
        """The first bytes, or none if they cannot be read: whoever claims the file finds that."""
        if name not in self._heads:
            try:
                with reading(name):
                    self._heads[name] = self.file(name).head(_HEAD_BYTES)
            except InputError:
                self._heads[name] = b""
        return self._heads[name]

    def json(self, name: str) -> Any:
        """What a companion holds, or `None` if it is missing, huge or not JSON."""
        with suppress(InputError), reading(name):
            if self.has(name) and (file := self.file(name)).size < _LARGEST_COMPANION:
                return orjson.loads(file.head(file.size))
        return None

    def _path_of(self, name: str) -> str:
        return self.wanted.get(name) or child(self.path, name)
