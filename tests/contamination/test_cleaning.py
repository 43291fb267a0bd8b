"""`--clean`: everything but the documents that hold an item stays as it was."""

import csv
import io
import json
from itertools import compress, product

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

import memindex
from memindex.errors import ArgumentError, InputError
from memindex.files import rewriting, stat
from memindex.files.compression import codec_of, open_compressing, open_decompressed


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([row["id"], row["text"]] for row in rows)
    return "\ufeffA title\r\n\r\nid;text\r\n" + text.getvalue()


def as_lines(rows):
    return "".join(json.dumps(row, separators=(" , ", ":")) + "\r\n" for row in rows) + "\n"


FORMATS = {
    "a.jsonl": (as_lines, None),
    "a.jsonl.gz": (as_lines, "gzip"),
    "a.jsonl.zst": (as_lines, "zstd"),
    "a.jsonl.xz": (as_lines, "xz"),
    "a.jsonl.bz2": (as_lines, "bzip2"),
    "a.jsonl.lz4": (as_lines, "lz4"),
    "a.jsonl.br": (as_lines, "brotli"),
    "a.json": (lambda rows: json.dumps(rows, indent=2), None),
    "b.json": (lambda rows: json.dumps({"v": [1], "data": rows, "end": 2}), None),
    "a.csv.gz": (as_csv, "gzip"),
}


@pytest.fixture
def planted(words):
    """Items, rows of which the first, fourth and last hold one, and the other rows."""
    question = words(30)
    texts = [question, words(40), f'"é"\n{words(40)}', f"{words(9)}\n{question.upper()}"]
    texts += [words(40), question.replace(" ", " the ", 1)]
    rows = [{"id": n, "text": text} for n, text in enumerate(texts)]
    return [{"question": question}], rows, [rows[1], rows[2], rows[4]]


def test_text_formats_keep_every_other_byte(tmp_path, search, planted):
    items, rows, kept = planted
    corpus, clean = tmp_path / "corpus", tmp_path / "clean"
    (corpus / "inner").mkdir(parents=True)
    for name, (write, codec) in FORMATS.items():
        with open_compressing(corpus / "inner" / name, codec) as file:
            file.write(write(rows).encode())
    for row in rows:
        (corpus / "inner" / f"{row['id']}.txt").write_text(row["text"])
    before = {path: path.read_bytes() for path in corpus.rglob("*.*")}

    assert len(search(items, corpus, clean=clean).documents) == 3 * len(FORMATS) + 3
    for name, (write, codec) in FORMATS.items():
        file = stat(clean / "inner" / name)
        with open_decompressed(file) as stream:
            assert (stream.read().decode(), codec_of(file.head(16), name)) == (write(kept), codec)
    texts = {path.name: path.read_text() for path in clean.rglob("*.txt")}
    assert texts == {f"{row['id']}.txt": row["text"] for row in kept}
    assert before == {path: path.read_bytes() for path in corpus.rglob("*.*")}
    again = search(items, clean).summary
    assert (again["contaminated"], again["documents"]) == (0, 3 * len(FORMATS) + 3)


def test_files_without_documents_are_copied_unless_they_would_be_wrong(
    tmp_path, search, jsonl, planted
):
    items, rows, _ = planted
    corpus, clean = jsonl("corpus/a.jsonl", rows).parent, tmp_path / "clean"
    copied = {"README.md": b"# Data", "inner/LICENSE": b"MIT", "inner/empty.jsonl": b""}
    copied |= {"config.json": b'{"version": 2}', "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(99)}
    stale = {"SHA256SUMS": b"00  a.jsonl", ".a.jsonl.crc": b"crc", ".git/HEAD": b"main"}
    for name, content in (copied | stale).items():
        (corpus / name).parent.mkdir(exist_ok=True)
        (corpus / name).write_bytes(content)
    (corpus / "config.json").chmod(0o600)
    (corpus / "link.jsonl").symlink_to("a.jsonl")
    notes = search(items, corpus, clean=clean).summary["notes"]
    written = {str(p.relative_to(clean)): p.read_bytes() for p in clean.rglob("*") if p.is_file()}
    assert written.pop("a.jsonl")
    assert written == copied
    assert not (clean / "config.json").stat().st_mode & 0o077
    for name in "SHA256SUMS", ".a.jsonl.crc", ".git", "link.jsonl":
        assert any(f"clean corpus: {corpus / name}" in note for note in notes)
    assert not search(items, clean).documents


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_any_rows_can_be_left_out_however_the_file_is_read(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(rewriting, "_CHUNK", chunk)
    rows, source, target = (
        [{"text": "],"}, {"text": "],"}, {"b": [{}]}],
        tmp_path / "a",
        tmp_path / "b",
    )

    def copied(copy, text, keep, *options):
        source.write_text(text)
        target.unlink(missing_ok=True)
        copy(stat(source), {n for n in range(3) if not keep[n]}, target, *options)
        return target.read_text()

    for keep in product([False, True], repeat=3):
        kept = list(compress(rows, keep))
        assert json.loads(copied(rewriting.copy_json, json.dumps(rows), keep, None)) == kept
        whole = json.dumps({"a": 1, "rows": rows, "z": [2]}, indent=1)
        assert json.loads(copied(rewriting.copy_json, whole, keep, "rows")) == {
            "a": 1,
            "rows": kept,
            "z": [2],
        }
        for copy, parts, options in [
            (rewriting.copy_lines, ["one\n", "\n", "three"], ()),
            (rewriting.copy_divided, ["one<eos>", "<eo<eos>", "three"], ("<eos>",)),
        ]:
            assert copied(copy, "".join(parts), keep, *options) == "".join(compress(parts, keep))


def test_parquet_keeps_its_schema_and_compression(tmp_path, search, planted):
    items, rows, kept = planted
    table = pyarrow.Table.from_pylist(
        [{**row, "tags": [row["id"]]} for row in rows], metadata={"a": "b"}
    )
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", compression="zstd", row_group_size=5)
    search(items, tmp_path / "a.parquet", clean=tmp_path / "clean")
    written = pyarrow.parquet.ParquetFile(tmp_path / "clean" / "a.parquet")
    assert written.read().equals(table.take([row["id"] for row in kept]))
    assert written.schema_arrow.metadata == {b"a": b"b"}
    assert written.metadata.row_group(0).column(1).compression == "ZSTD"


def test_another_format_is_refused_and_the_list_is_there(tmp_path, search, planted):
    items, rows, _ = planted
    ids = [byte for row in rows for byte in [*row["text"].encode(), 0]]
    np.save(tmp_path / "ids.npy", np.array(ids, np.uint16))
    with pytest.raises(InputError, match=r"ids.npy .*cannot write.*documents.jsonl"):
        search(items, tmp_path / "ids.npy", clean=tmp_path / "clean", tokenizer="bytes", eos=0)
    listed = map(json.loads, (tmp_path / "out" / "documents.jsonl").read_text().splitlines())
    assert [document["row"] for document in listed] == [0, 3, 5]
    assert not (tmp_path / "clean").exists()


def test_no_file_is_written_over_or_into_the_corpus(tmp_path, search, jsonl, planted):
    items, rows, _ = planted
    corpus = jsonl("corpus/a.jsonl", rows).parent
    (tmp_path / "link").symlink_to(corpus)
    other = jsonl("other/b.jsonl", rows)
    for folder in (
        corpus,
        corpus / "clean",
        tmp_path / "link",
        tmp_path / "out",
        other,
        other.parent,
    ):
        with pytest.raises(ArgumentError, match="name a"):
            search(items, corpus, clean=folder)
    assert [path.name for path in corpus.iterdir()] == ["a.jsonl"]


def test_a_failure_leaves_no_half_of_a_corpus(tmp_path, search, jsonl, planted, monkeypatch):
    items, rows, _ = planted
    corpus = jsonl("corpus/a.jsonl", rows)
    monkeypatch.setattr(rewriting, "copy_lines", lambda *_: corpus.write_text("{}"))
    with pytest.raises(InputError, match="changed"):
        search(items, corpus, clean=tmp_path / "clean")
    assert not list(tmp_path.glob("*clean*"))
    assert not (tmp_path / "out" / "summary.json").exists()


def test_remove_takes_the_list(tmp_path, search, jsonl, planted):
    items, rows, kept = planted
    corpus, index = jsonl("a.jsonl", rows), tmp_path / "index"
    memindex.build(corpus, index, tokenizer="bytes").close()
    search(items, corpus)
    memindex.remove(index, documents=tmp_path / "out" / "documents.jsonl")
    again = search(items, index=index).summary
    assert (again["contaminated"], again["documents"]) == (0, len(kept))
