"""From what the user named (files, folders, patterns, URLs) to folders of wanted files."""

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from memindex.base.losses import Loss, Reason
from memindex.errors import ArgumentError, InputError
from memindex.files import File, reading, remote, stat
from memindex.files.account import Account, loss_of
from memindex.files.kinds import is_named_like_data
from memindex.files.names import basename, is_url, natural_order, parent, public_name

_TOOL_FOLDERS = {
    ".git",
    ".hg",
    ".svn",
    ".cache",
    ".ipynb_checkpoints",
    "__pycache__",
    "__MACOSX",
    ".github",
    ".idea",
    ".vscode",
    ".venv",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
}


@dataclass
class Listing:
    """The wanted files of one folder."""

    paths: dict[str, str] = field(default_factory=dict)
    """The path of each name."""
    whole: bool = False
    """The folder itself was asked for."""
    known: dict[str, File] = field(default_factory=dict)
    """By path, the files whose size and version came with a remote listing."""
    named: set[str] = field(default_factory=set)
    """The names that were asked for one by one, or by a pattern."""
    wanted_by: dict[str, int] = field(default_factory=dict)
    """For each name, the number of the first input that leads to it."""

    def file(self, name: str) -> File:
        return self.known.get(self.paths[name]) or stat(self.paths[name])


def walk(
    inputs: Iterable[str | os.PathLike[str]],
    account: Account,
    exclude: Iterable[str | os.PathLike[str]] = (),
    outputs: Iterable[str | os.PathLike[str]] = (),
    matched: set[str] | None = None,
) -> dict[str, Listing]:
    """The listing of each folder, in a repeatable order. Links are followed.

    Every file is entered in the account, and every folder that is not listed. `exclude` has glob
    patterns for the end of a path. `outputs` are folders that the command itself writes.
    A pattern that matches nothing is an error, unless `matched` is given to collect the others.
    """
    patterns = [os.fspath(pattern) for pattern in exclude]
    walker = _Walker(account, patterns, outputs, set() if matched is None else matched)
    names = [os.fspath(given) for given in inputs]
    walker.given = {
        n.rstrip("/") if is_url(n) else os.path.abspath(os.path.expanduser(n)) for n in names
    }
    for given in names:
        walker.add(given)
    if matched is None:
        refuse_unmatched(patterns, walker.matched)
    return walker.listings


def refuse_unmatched(patterns: Iterable[str], matched: set[str]) -> None:
    for pattern in patterns:
        if pattern not in matched:
            raise ArgumentError(f"no input matches {pattern!r}, which is to be excluded")


class _Walker:
    def __init__(
        self,
        account: Account,
        patterns: list[str],
        outputs: Iterable[str | os.PathLike[str]],
        matched: set[str],
    ) -> None:
        self.listings: dict[str, Listing] = {}
        self._account = account
        self._patterns, self.matched = patterns, matched
        self._inputs = 0
        self.given: set[str] = set()
        self._outputs = set(map(os.path.realpath, outputs))
        self._visited: dict[str, str] = {}

    def add(self, given: str) -> None:
        given = given.removeprefix("file://")
        self._inputs += 1
        if not given:
            raise InputError("an input's name is empty")
        with reading(public_name(given)):
            for path in _expand(given):
                if self._is_excluded(path, with_folders=True):
                    continue
                if remote.is_folder(path) if is_url(path) else os.path.isdir(path):
                    self._add_tree(path)
                else:
                    self._add_file(path)

    def _add_file(self, path: str) -> None:
        listing = self.listings.setdefault(parent(path), Listing())
        first = listing.paths.setdefault(basename(path), path)
        listing.named.add(basename(path))
        listing.wanted_by.setdefault(basename(path), self._inputs)
        self._account.find(public_name(first))
        if first != path and "?" in first + path:
            raise InputError(
                f"several inputs are {public_name(path)} with different query strings, which an "
                "index does not store: download them under names of their own"
            )

    def _add_tree(self, root: str) -> None:
        pending = [root]
        while pending:
            folder = pending.pop()
            name, real = public_name(folder), folder if is_url(folder) else os.path.realpath(folder)
            if real in self._outputs:
                self._account.ignore(name, "the output of this command")
            elif real not in self._visited:
                self._visited[real] = folder
                pending += reversed(self._add_folder(folder))
            elif self._visited[real] != folder:
                self._account.ignore(name, f"the same folder as {public_name(self._visited[real])}")

    def _add_folder(self, folder: str) -> list[str]:
        """List it, and return the folders in it that are to be visited."""
        name = public_name(folder)
        try:
            with reading(name):
                files, folders = _list(folder)
        except InputError as error:
            self._account.lose(loss_of(name, error))
            return []
        paths = {basename(path): path for path in files}
        if "memindex.lock" in paths or basename(folder).endswith(".memindex"):
            self._account.ignore(name, "a memindex index")
            return []
        paths = {n: paths[n] for n in sorted(paths) if not self._is_excluded(paths[n])}
        for path in paths.values():
            self._account.find(public_name(path))
        known = {path: File(path, *status) for path, status in files.items() if status}
        listing = self.listings.setdefault(folder.rstrip("/") or "/", Listing())
        listing.paths, listing.whole, listing.known = paths | listing.paths, True, known
        listing.wanted_by = dict.fromkeys(paths, self._inputs) | listing.wanted_by

        inner = {basename(path): path for path in folders}
        is_hub_cache = "blobs" in inner and "snapshots" in inner
        visit = []
        for inner_name in sorted(inner, key=natural_order):
            if self._is_excluded(path := inner[inner_name]):
                continue
            if is_hub_cache and inner_name != "snapshots":
                self._account.ignore(public_name(path), "a hub cache, read through its snapshots")
            elif inner_name in _TOOL_FOLDERS:
                self._account.ignore(public_name(path), "a tool's own folder")
            elif not inner_name.startswith("."):
                visit.append(path)
            elif path not in self.given and _holds_data(path):
                detail = "it is a hidden folder with files named like data: to read it, name it too"
                self._account.lose(Loss(public_name(path), Reason.UNKNOWN_FORMAT, detail=detail))
            elif path not in self.given:
                self._account.ignore(public_name(path), "a hidden folder")
        return visit

    def _is_excluded(self, path: str, with_folders: bool = False) -> bool:
        """If it is, that is recorded. `with_folders` also tries the folders that lead to it."""
        name = public_name(path).rstrip("/")
        matched = [p for p in self._patterns if _matches(name, p, with_folders)]
        if matched:
            self.matched.update(matched)
            detail = f"excluded by {public_name(matched[0])!r}"
            self._account.lose(Loss(public_name(path), Reason.EXCLUDED, detail=detail))
        return bool(matched)


def _matches(path: str, pattern: str, with_folders: bool) -> bool:
    """As in a shell, `*` stays within one name and `**` does not. A name also matches itself."""
    pattern = public_name(pattern.removeprefix("file://")).rstrip("/")
    if pattern.startswith(("./", "../", "~")):
        pattern = os.path.abspath(os.path.expanduser(pattern))
    names, wanted = path.split("/"), pattern.split("/")

    def ends_with(names: list[str], wanted: list[str]) -> bool:
        if not wanted or not names:
            return not wanted
        if wanted[-1] == "**":
            return ends_with(names, wanted[:-1]) or ends_with(names[:-1], wanted)
        same = names[-1] == wanted[-1] or fnmatchcase(names[-1], wanted[-1])
        return same and ends_with(names[:-1], wanted[:-1])

    ends = range(1, len(names) + 1) if with_folders else [len(names)]
    return any(ends_with(names[:end], wanted) for end in ends)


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


def _holds_data(folder: str) -> bool:
    files, folders = _list(folder)
    inner = (path for path in folders if not os.path.islink(path))
    return any(is_named_like_data(basename(path)) for path in files) or any(map(_holds_data, inner))


def _list(folder: str) -> tuple[dict[str, remote.Status | None], list[str]]:
    if is_url(folder):
        return remote.list_folder(folder)
    with os.scandir(folder) as found:
        entries = list(found)
    files = dict.fromkeys(entry.path for entry in entries if not entry.is_dir())
    return files, [entry.path for entry in entries if entry.path not in files]
