"""An index is readable by nobody who could not read its inputs."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from indexing.helpers import INDEX, write_jsonl

import memindex
from memindex.base.permissions import Readers

_OTHER = 65534


@pytest.fixture(autouse=True)
def _in_a_public_folder(_in_the_test_folder, monkeypatch):
    """Only its owner can enter pytest's own folder."""
    umask = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        yield
    os.umask(umask)


def modes():
    """What the folder and its files allow to the group and to others."""
    named = (
        path
        for path in INDEX.iterdir()
        if not path.name.startswith(("memindex.", "plan", "journal"))
    )
    return {path.stat().st_mode & 0o044 for path in (INDEX, *named)}


def with_mode(path, mode):
    write_jsonl(path, [{"id": path, "text": f"the text of {path}"}]).chmod(mode)
    return path


@pytest.mark.parametrize(
    ("file", "folder", "allowed"),
    [
        (0o644, 0o755, 0o044),
        (0o644, 0o711, 0o044),
        (0o640, 0o755, 0o040),
        (0o644, 0o750, 0o040),
        (0o600, 0o755, 0),
        (0o644, 0o700, 0),
        (0o604, 0o755, 0),
    ],
)
def test_the_index_is_as_private_as_its_most_private_input(file, folder, allowed):
    Path("link.jsonl").symlink_to(with_mode("in/a.jsonl", file))
    Path("in").chmod(folder)
    memindex.build([with_mode("public.jsonl", 0o644), "link.jsonl"], tokenizer="bytes")
    assert modes() == {allowed}


def test_every_later_command_keeps_it_so(caplog):
    memindex.build(with_mode("a.jsonl", 0o644), tokenizer="bytes")
    memindex.add(with_mode("b.jsonl", 0o600), dry_run=True)
    assert modes() == {0o044}
    memindex.add("b.jsonl", task="0/1")  # private from before the first shard is written
    assert modes() == {0}
    assert "Other users can no longer" in caplog.text
    for command in (
        lambda: memindex.add(["b.jsonl", with_mode("c.jsonl", 0o644)]),
        lambda: memindex.remove(ids="a.jsonl"),
        memindex.compact,
        lambda: memindex.attach("bytes"),
    ):
        command()
        assert modes() == {0}


def test_documents_in_memory_are_private():
    memindex.build([[1, 2]])
    assert modes() == {0}


@pytest.mark.parametrize(("mode", "expected"), [(0o644, 0o644), (0o640, 0o640), (0o600, 0o600)])
def test_a_file_is_made_or_narrowed_for_the_same_readers(mode, expected):
    readers = Readers.of([with_mode("a.jsonl", mode)])
    for path in (Path("new"), Path(with_mode("old", 0o644))):
        assert readers.create(path).stat().st_mode & 0o777 == expected


def test_a_second_user_reads_the_index_only_if_the_input_too():
    if os.geteuid():
        pytest.skip("only root can act as another user")

    def can_read(paths, groups):
        command = [shutil.which("cat"), *map(os.path.abspath, paths)]
        other = {"user": _OTHER, "group": _OTHER, "extra_groups": groups}
        return bool(subprocess.run(command, capture_output=True, **other).stdout)

    ours, theirs = os.getegid(), 4242
    for mode, group in ((0o644, ours), (0o640, ours), (0o640, theirs), (0o600, ours)):
        os.chown(with_mode("a.jsonl", mode), -1, group)
        shutil.rmtree(INDEX, ignore_errors=True)
        memindex.build(with_mode("public.jsonl", 0o644), tokenizer="bytes")
        memindex.add("a.jsonl")
        for groups in ([], [ours]):
            assert can_read(INDEX.iterdir(), groups) == can_read(["a.jsonl"], groups)
