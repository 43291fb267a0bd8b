"""From files to answers, through a real build."""

import gzip
import json
import shutil
from functools import partial
from pathlib import Path

import pytest
from corpus.reader import lines, prose, random_documents
from corpus.sample_corpus import SAMPLES, TEXTS

import memindex
from memindex.text import DEFAULT_TOKENIZER, load_tokenizer
from testkit import writers


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_format_gives_the_same_index():
    written, fingerprints = random_documents(0), set()
    headerless = [partial(writers.raw, dtype=dtype, name="a.npy") for dtype in ("<u2", "<u4")]
    for number, write in enumerate([*writers.TOKEN_FORMATS.values(), *headerless]):
        (folder := Path(str(number))).mkdir()
        write(folder, written)
        options = writers.options_for(folder)
        with memindex.build(folder, f"{number}.memindex", shard_tokens=4000, **options) as index:
            assert index.longest_match(written[7][-9:] + written[8]).length == len(written[8])
            fingerprints.add(index.info.fingerprint)
    assert len(fingerprints) == 1


def test_a_mixed_folder_needs_no_options_and_every_hit_is_traced(cli):
    for name in ("datasets-text", "pile"):
        shutil.copytree(SAMPLES / name, Path("in", name))
    written, gpt2 = prose(), load_tokenizer(DEFAULT_TOKENIZER)
    for write in (writers.dolma, writers.mds):
        write(Path("in"), list(map(gpt2.encode, written)))
    Path("in/nothing.jsonl").touch()
    assert "nothing.jsonl: it is empty" in cli("build", "in").stderr
    with memindex.open() as index:

        def places(query):
            return {(Path(hit.source).name, hit.row, hit.id) for hit in index.locate(query)}

        assert places(TEXTS[1]) == {("train.parquet", 1, "doc-1"), ("00.jsonl.zst", 1, None)}
        assert places(written[3]) == {("part-0-00000.npy", 3, "d3"), ("shard.00000.mds", 3, None)}


def test_awkward_text_is_found_whole():
    texts = ["a\ud800b and more", "before <|endoftext|> after", "^" * 1_000_000]
    Path("a.jsonl").write_bytes(lines(*({"text": text} for text in texts)))
    with memindex.build("a.jsonl") as index:
        assert index.info.documents == 3
        queries = *texts[:2], index.tokenizer.encode(texts[2])
        assert [[hit.row for hit in index.locate(query)] for query in queries] == [[0], [1], [2]]


def test_a_cut_file_leaves_no_index_or_an_incomplete_one(cli):
    Path("a.json.gz").write_bytes(gzip.compress(lines(*[{"text": "some text"}] * 9))[:-6])
    build = "build", "a.json.gz", "--tokenizer", "bytes"
    assert "a.json.gz" in cli(*build, status=1).stderr
    cli("info", status=1)
    cli(*build, "--skip-bad")
    info = json.loads(cli("info", "--json").stdout)
    assert info["documents"] == 9
    assert "a.json.gz" in info["lost"][0]


def test_info_says_that_rows_are_packed(cli):
    memindex.build(SAMPLES / "mds-packed").close()
    assert "packed" in cli("info").stdout
