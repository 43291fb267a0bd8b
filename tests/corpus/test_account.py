"""In random folders, every file has one outcome, and no text goes missing without a record."""

import gzip
import io
import json
import pickle
import random
import zipfile
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest
from corpus.reader import documents_of, found_in, lines, sources

from memindex.corpus import Skip
from memindex.errors import InputError
from testkit import writers


def _parquet(*records):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), data := io.BytesIO())
    return data.getvalue()


def _zip(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", text)
    return data.getvalue()


def _tar(name, content):
    writers.tar(None, [(name, content)], fileobj=(data := io.BytesIO()))
    return data.getvalue()


ROWS = [{"text": "a row", "content": None}] * 70
# Each hides a text in a file with that suffix, where it can be read or not.
WITH_TEXT = [
    (".txt", str.encode),
    (".py", str.encode),
    ("", lambda text: text.encode("utf-16")),
    (".txt", lambda text: text.encode() + b"\xe9"),
    (".pdf", lambda text: b"%PDF-1.4 " + text.encode()),
    (".jsonl", lambda text: lines({"text": text})),
    (".jsonl", lambda text: lines({"story": text})),
    (".jsonl", lambda text: lines({"id": 1, "attributes": {}, "story": text})),
    (".jsonl", lambda text: lines({"text": "a", "summary": text})),
    (".jsonl", lambda text: lines(*ROWS, {"text": None, "content": text})),
    (".jsonl", lambda text: lines(*ROWS, {"text": "a", "extra": {"notes": [text]}})),
    (".jsonl", lambda text: lines(*ROWS, {"text": text})[:-2]),
    (".jsonl", lambda text: lines({"messages": [{"role": "user", "content": text}]})),
    (".jsonl.gz", lambda text: gzip.compress(lines(*ROWS, {"text": text}))[:-12]),
    (".jsonl.part", lambda text: lines({"text": text})),
    (".json", lambda text: json.dumps({"data": [{"text": text}]}).encode()),
    (".json", lambda text: json.dumps({"data": [{"text": "a"}], "z": text}).encode()),
    (".json", lambda text: json.dumps({"story": text}).encode()),
    (".json", lambda text: json.dumps([text]).encode()),
    (".csv", lambda text: f"id,text\n1,{text}\n".encode()),
    (".csv", lambda text: f"id,story\n1,{text}\n".encode()),
    (".parquet", lambda text: _parquet({"text": text})),
    (".parquet", lambda text: _parquet(*ROWS * 20, {"text": None, "content": text})),
    (".parquet", lambda text: _parquet({"text": text})[:-9]),
    (".zip", _zip),
    (".pkl", pickle.dumps),
    (".bin", pickle.dumps),
    (".tar", lambda text: _tar("a.txt", text.encode())),
    (".tar.gz", lambda text: gzip.compress(_tar("a.zip", _zip(text)))),
    (
        ".wet",
        lambda text: f"WARC/1.0\r\nContent-Length: {len(text)}\r\n\r\n{text}\r\n\r\n".encode(),
    ),
    (".arc", lambda text: f"filedesc://a.arc\n{text}".encode()),
]
WITHOUT_TEXT = {
    "README.md": b"About",
    "config.json": b'{"seed": 1}',
    "empty.jsonl": b"",
    "logo.png": b"\x89PNG\r\n\x1a\n\0\0",
    "_SUCCESS": b"",
    ".env": b"A=1",
    "run.log": b"done",
}


def random_folder(root, choose):
    """Returns the text that is hidden in each file."""
    hidden = {}
    (root / "always.jsonl").write_bytes(lines({"text": "a"}))
    for number in range(choose.randrange(1, 9)):
        (folder := root / choose.choice(["", "a", "a/b"])).mkdir(parents=True, exist_ok=True)
        suffix, encoded = choose.choice(WITH_TEXT)
        path = (
            folder
            / f"{choose.choice(['', '', '', '.']) if suffix == '.jsonl' else ''}f{number}{suffix}"
        )
        hidden[str(path)] = f"Secret number {number} is in these words and in no others at all"
        path.write_bytes(encoded(hidden[str(path)]))
        name = choose.choice(list(WITHOUT_TEXT))
        (folder / name).write_bytes(WITHOUT_TEXT[name])
    if choose.random() < 0.5:
        (root / "ids").mkdir()
        choose.choice(list(writers.TOKEN_FORMATS.values()))(
            root / "ids", [list(b"some ids") * 9] * 3
        )
        if choose.random() < 0.5:
            choose.choice(sorted((root / "ids").iterdir())).unlink()
    return hidden


@pytest.mark.parametrize("seed", range(80))
def test_nothing_is_unaccounted_for(seed, tmp_path):
    choose = random.Random(seed)
    hidden = random_folder(tmp_path, choose)
    files = {str(path) for path in tmp_path.rglob("*") if path.is_file()}
    exclude = tuple(
        choose.sample(sorted(files - {f"{tmp_path}/always.jsonl"}), choose.randrange(2))
    )
    found = found_in(tmp_path, skip_bad=True, exclude=exclude)
    read = {file.name for source in found.sources for file in source.files}
    outcomes = [
        *read,
        *(entry.name for entry in found.skipped),
        *(loss.source for loss in found.lost),
    ]
    assert len(outcomes) == len(set(outcomes)) == found.files
    assert files <= set(outcomes)

    losses = list(found.lost)
    indexed = documents_of(found.sources, skip_bad=True, on_loss=losses.append)
    text = b"\0".join(bytes(d.tokens) for d in indexed if max(d.tokens, default=0) < 256)
    on_record = {loss.source for loss in losses} | set(exclude)
    assert [
        n for n, secret in hidden.items() if secret.encode() not in text and n not in on_record
    ] == []
    assert {e.name for e in found.skipped if e.reason is Skip.EXCLUDED} == set(exclude)
    assert "Secret" not in repr([losses, found.skipped])

    # Exactly when something is lost, it stops a build that does not allow that.
    if losses:
        with pytest.raises(InputError):
            documents_of(sources(tmp_path, exclude=exclude))
    else:
        assert documents_of(sources(tmp_path, exclude=exclude)) == indexed


def test_a_row_that_a_reader_drops_is_noticed(tmp_path):
    writers.parquet(tmp_path, [[1], [2]])
    (source,) = sources(tmp_path)
    with pytest.raises(InputError, match="gave 2 rows where it describes 3"):
        documents_of([replace(source, rows=3)])
