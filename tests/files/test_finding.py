"""Walking folders, telling kinds of file apart, and the plain reader of text records."""

import gzip
import io
import os
import tarfile

import pyarrow.feather
import pyarrow.parquet
import pytest

from memindex.base.losses import Loss, Reason
from memindex.errors import ArgumentError, InputError
from memindex.files.account import Account, LeftOutError
from memindex.files.kinds import Kind, kind_of
from memindex.files.records import text_records
from memindex.files.walking import walk

TABLE = pyarrow.table({"Prompt": ["one", "two\nlines"]})


def written(write):
    write(data := io.BytesIO())
    return data.getvalue()


def as_tar(data):
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))


def as_stream(data):
    with pyarrow.ipc.new_stream(data, TABLE.schema) as writer:
        writer.write(TABLE)


PARQUET = written(lambda data: pyarrow.parquet.write_table(TABLE, data))
KINDS = [
    ("a.jsonl.gz", gzip.compress(b""), Kind.EMPTY),
    ("a.txt", PARQUET, Kind.PARQUET),
    ("a", written(as_stream), Kind.ARROW),
    ("a", written(lambda data: pyarrow.feather.write_feather(TABLE, data)), Kind.ARROW),
    ("a.parquet", b"<html>", Kind.BINARY),
    ("a.txt", b'{"a": 1}\n{"a": 2}', Kind.JSON_LINES),
    ("a.jsonl", b'[{"a": 1}]', Kind.JSON),
    ("A.TSV", b"a\tb", Kind.CSV),
    ("a.json", written(as_tar), Kind.TAR),
    ("a.txt", b"PAR1 is a gene, and ID3 a tag\0 of a kind", Kind.TEXT),
    ("a.txt", "text".encode("utf-16-le"), Kind.BINARY),
    ("a.wet.gz", gzip.compress(b"WARC/1.0\r\n"), Kind.WARC),
    ("a", b"\x89PNG\r\n", Kind.MEDIA),
]


@pytest.mark.parametrize(("name", "data", "kind"), KINDS, ids=range(len(KINDS)))
def test_kinds(name, data, kind, save):
    assert kind_of(save(data, name)) is kind


def test_text_records(save, tmp_path):
    save(PARQUET, "1.parquet")
    save("a\r\n\r\nb", "2.txt")
    save('{"prompt": null, "text": "c"}\n"d"', "10.jsonl")
    assert list(text_records(tmp_path)) == ["one", "two\nlines", "a", "b", "c", "d"]
    save("question\ne", "11.csv")
    with pytest.raises(InputError, match=r"11\.csv, row 0 .*it has 'question'"):
        list(text_records(tmp_path))


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("*.log", {"a.log", "sub/b.log"}),
        ("sub/*.log", {"sub/b.log"}),
        ("sub/", {"sub"}),
        ("sub/**/*.txt", {"sub/deep/c[1].txt"}),
        ("c[1].txt", {"sub/deep/c[1].txt"}),
        ("./a.log", {"a.log"}),
    ],
)
def test_exclusions_are_on_record(pattern, left_out, save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"a.log", "sub/b.log", "sub/deep/c[1].txt"}
    for name in [*names, ".git/config"]:
        save("text", name)
    listings = walk(["."], account := Account(), [pattern])
    wanted = {os.path.relpath(p) for listing in listings.values() for p in listing.paths.values()}
    assert {os.path.relpath(loss.source) for loss in account.losses} == left_out
    assert wanted == {name for name in names if not name.startswith(tuple(left_out))}
    assert list(account.ignored) == [str(tmp_path / ".git")]
    with pytest.raises(ArgumentError, match="no input matches 'typo'"):
        walk(["."], Account(), [pattern, "typo"])


def test_a_hidden_folder_with_data_must_be_named_or_excluded(save, tmp_path):
    save("{}", ".part2/more/a.jsonl.zst")
    save("", ".settings/theme")
    with pytest.raises(LeftOutError, match=r"\.part2: it is a hidden folder"):
        walk([tmp_path], Account())
    assert list(walk([tmp_path], Account(), [".part2"])) == [str(tmp_path)]
    assert str(tmp_path / ".part2/more") in walk([tmp_path, tmp_path / ".part2"], Account())


def test_an_account_must_add_up():
    account = Account()
    account.find("a")
    with pytest.raises(InputError, match="a was neither read nor left out"):
        account.close()
    with pytest.raises(LeftOutError, match="a: unknown format"):
        account.lose(Loss("a", Reason.UNKNOWN_FORMAT))
