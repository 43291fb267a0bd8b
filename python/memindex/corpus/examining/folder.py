"""One folder's files, as the formats see them while they claim their own."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson

from memindex.corpus.options import ReadOptions
from memindex.corpus.source import Source
from memindex.errors import Error, InputError
from memindex.files import File, is_url, natural_order, public_name, reading, stat
from memindex.files.compression import plain_name
from memindex.files.names import child

if TYPE_CHECKING:
    from memindex.text import Tokenizer

EMPTY = "it is empty"

_HEAD_BYTES = 32
_LARGEST_SIDECAR = 1 << 28


class NotCorpusError(Error):
    """A file holds no documents. It is listed with this reason, and the build goes on."""


@dataclass(frozen=True)
class Claim:
    """A format's word that some files are its own. Examining them may be slow, or fail."""

    name: str
    examine: Callable[[], list[Source]]


class Folder:
    """The files that the user asked for here, and their siblings, which may be sidecars."""

    def __init__(
        self,
        path: str,
        wanted: dict[str, str],
        whole: bool,
        options: ReadOptions,
        tokenizer: "Tokenizer | None",
    ) -> None:
        self.path = path
        self.options = options
        self.tokenizer = tokenizer
        self.whole = whole
        """The folder itself was asked for, so `wanted` is all that it holds."""
        self.skipped: list[tuple[str, str]] = []
        self._paths = wanted
        self._unclaimed = dict.fromkeys(sorted(wanted, key=natural_order))
        self._files: dict[str, File] = {}
        self._heads: dict[str, bytes] = {}

    def unclaimed(self, pattern: str = "(?s:.*)") -> Iterator[re.Match[str]]:
        """The wanted names that match, in any letter case, and that no format has taken yet."""
        matches = map(re.compile(pattern, re.IGNORECASE).fullmatch, list(self._unclaimed))
        return (match for match in matches if match and match.string in self._unclaimed)

    def ending_in(self, suffixes: tuple[str, ...]) -> list[str]:
        """The unclaimed names that have one of these suffixes, compressed or not."""
        return [name for name in self._unclaimed if plain_name(name).endswith(suffixes)]

    def name_of(self, name: str) -> str:
        return public_name(self._path_of(name))

    def has(self, name: str) -> bool:
        if name in self._paths or self.whole:
            return name in self._paths
        try:
            self.file(name)
        except InputError:
            return False
        return True

    def is_special(self, name: str) -> bool:
        """A pipe, socket or device that merely lies in a folder."""
        path = self._path_of(name)
        return self.whole and not is_url(path) and not os.path.isfile(path) and os.path.exists(path)

    def file(self, name: str) -> File:
        if name not in self._files:
            self._files[name] = stat(self._path_of(name))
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
        """What a sidecar holds, or `None` if it is missing, huge or not JSON."""
        try:
            file = self.file(name)
            with reading(name):
                return orjson.loads(file.head(file.size)) if file.size < _LARGEST_SIDECAR else None
        except InputError:
            return None

    def claim(self, names: list[str], examine: Callable[[], list[Source]]) -> Claim:
        self.ignore(*names)
        return Claim(self.name_of(names[0]), examine)

    def ignore(self, *names: str) -> None:
        """Pass quietly over known sidecars."""
        for name in names:
            self._unclaimed.pop(name, None)

    def skip(self, name: str, reason: str) -> None:
        del self._unclaimed[name]
        self.skipped.append((self.name_of(name), reason))

    def _path_of(self, name: str) -> str:
        return self._paths.get(name) or child(self.path, name)
