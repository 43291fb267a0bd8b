"""From what the user named (files, folders, patterns, URLs) to folders of wanted files."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from memindex.errors import InputError
from memindex.files import reading, remote
from memindex.files.names import basename, is_url, natural_order, parent, public_name

_TOOL_FOLDERS = {".git", ".hg", ".svn", ".cache", ".ipynb_checkpoints", "__pycache__", "__MACOSX"}


@dataclass
class Listing:
    """The wanted files of one folder: the path of each name."""

    paths: dict[str, str] = field(default_factory=dict)
    whole: bool = False


class Walk:
    """Lists folders in a repeatable order, following links but visiting each folder once."""

    def __init__(self, exclude: Iterable[str | os.PathLike[str]]) -> None:
        self.listings: dict[str, Listing] = {}
        self.skipped: list[tuple[str, str]] = []
        self.problems: list[InputError] = []
        self._excluded = {os.path.realpath(path) for path in exclude}
        self._visited: dict[str, str] = {}

    def add(self, given: str) -> None:
        given = given.removeprefix("file://")
        if not given:
            raise InputError("an input's name is empty")
        with reading(public_name(given)):
            for path in _expand(given):
                if _is_folder(path):
                    self._add_folder(path)
                else:
                    self._add_file(path)

    def _add_file(self, path: str) -> None:
        listing = self.listings.setdefault(parent(path), Listing())
        first = listing.paths.setdefault(basename(path), path)
        if first != path and "?" in first + path:
            raise InputError(
                f"several inputs are {public_name(path)} with different query strings, which an "
                "index does not store: download them under names of their own"
            )

    def _add_folder(self, root: str) -> None:
        pending = [root]
        while pending:
            folder = pending.pop()
            real = folder if is_url(folder) else os.path.realpath(folder)
            if real in self._excluded:
                continue
            if real in self._visited:
                if self._visited[real] != folder:
                    reason = f"the same folder as {public_name(self._visited[real])}"
                    self.skipped.append((public_name(folder), reason))
                continue
            self._visited[real] = folder
            try:
                with reading(public_name(folder)):
                    files, folders = _list(folder)
            except InputError as error:
                self.problems.append(error)
                continue
            paths = {basename(path): path for path in files}
            if "memindex.lock" in paths or basename(folder).endswith(".memindex"):
                if folder == root:
                    self.skipped.append((public_name(folder), "a memindex index"))
                continue
            self.listings[folder.rstrip("/") or "/"] = Listing(paths, whole=True)
            pending += reversed(self._worth_visiting(folders))

    def _worth_visiting(self, folders: list[str]) -> list[str]:
        named = {basename(folder): folder for folder in folders}
        if "blobs" in named and "snapshots" in named:  # a hub cache, whose snapshots link to blobs
            named = {"snapshots": named["snapshots"]}
        visit = []
        for name in sorted(named.keys() - _TOOL_FOLDERS, key=natural_order):
            if name.startswith("."):
                self.skipped.append((public_name(named[name]), "a hidden folder"))
            else:
                visit.append(named[name])
        return visit


def _expand(given: str) -> list[str]:
    if is_url(given):
        found = remote.expand(given) if "*" in given else [given]
    else:
        path = os.path.abspath(os.path.expanduser(given))
        if os.path.lexists(path):
            return [path]
        if os.path.exists(path + ".idx"):  # a Megatron data prefix
            return [path + ".idx"]
        found = sorted(glob.glob(path, recursive=True), key=natural_order)
    if not found:
        raise InputError(f"{public_name(given)}: no such file or folder")
    return found


def _is_folder(path: str) -> bool:
    return remote.is_folder(path) if is_url(path) else os.path.isdir(path)


def _list(folder: str) -> tuple[list[str], list[str]]:
    if is_url(folder):
        found, inner = remote.list_folder(folder)
        return list(found), inner
    files: list[str] = []
    folders: list[str] = []
    with os.scandir(folder) as entries:
        for entry in entries:
            (folders if entry.is_dir() else files).append(entry.path)
    return files, folders
