"""Files that each format's own writer made."""

import hashlib
import re
import shutil
from dataclasses import replace

import pytest
from corpus.reader import documents, sources, texts, tokens
from corpus.sample_corpus import (
    DOCUMENTS,
    EOS,
    LITDATA_OF_IDS,
    SAMPLES,
    TEXTS,
    WIDE_DOCUMENTS,
    WINDOWS,
)

import memindex
from memindex.corpus import describe, discover
from memindex.errors import InputError
from memindex.indexing import account

EXPECTED = {
    **dict.fromkeys(["datasets-arrow", "datasets-padded", "datatrove", "dolma"], DOCUMENTS),
    **dict.fromkeys(["mds", "mds-br", "mds-bz2", "mds-gz", "mds-snappy", "mds-zstd"], DOCUMENTS),
    "megatron-by-datatrove": DOCUMENTS,
    **{f"litdata-{kind}": DOCUMENTS for kind in LITDATA_OF_IDS},
    **dict.fromkeys(["megatron-multimodal", "olmo-core"], DOCUMENTS),
    **dict.fromkeys(["datatrove-wide", "dolma-wide", "megatron-sentences"], WIDE_DOCUMENTS),
}
OF_TEXT = ["litdata-strings", "litdata-text"]
OF_TEXT += ["datasets-csv", "datasets-json", "datasets-text", "infini-gram", "mds-text", "pile"]


@pytest.mark.parametrize("name", EXPECTED)
def test_ids_are_read_with_no_options(name):
    assert tokens(SAMPLES / name) == EXPECTED[name]


@pytest.mark.parametrize("name", OF_TEXT)
def test_text_is_read_with_no_options(name):
    assert texts(SAMPLES / name) == TEXTS
    assert [document.row for document in documents(SAMPLES / name)] == [0, 1, 2, 3]


@pytest.mark.parametrize("folder", sorted(SAMPLES.iterdir()), ids=lambda folder: folder.name)
def test_companions_are_passed_over_quietly(folder):
    found = discover([folder])
    assert all(entry.is_routine for entry in found.skipped)
    assert found.files == sum(path.is_file() for path in folder.rglob("*"))
    assert found.packed == (folder.name == "mds-packed")


@pytest.mark.parametrize(
    ("name", "file", "id", "metadata"),
    [
        ("datasets-arrow", "data-00000-of-00002.arrow", "doc-2", None),
        ("datasets-csv", "train.csv", "doc-2", {"url": "https://example.org/2"}),
        ("datasets-json", "train.jsonl", "doc-2", {"url": "https://example.org/2"}),
        ("datasets-text", "train.parquet", "doc-2", {"url": "https://example.org/2"}),
        ("dolma", "part-0-00000.npy", 'doc, "2"', {"src": "in/000.json.gz", "loc": 3}),
        ("infini-gram", "tokenized.0", "doc-2", {"id": "doc-2", "path": "in.jsonl", "linenum": 2}),
        ("mds", "shard.00000.mds", "2", None),
        ("mds-text", "shard.00000.mds", None, {"meta": {"n": 2}}),
        ("pile", "00.jsonl.zst", None, {"meta": {"pile_set_name": "Sample"}}),
    ],
)
def test_a_document_is_traced_to_file_row_and_id(name, file, id, metadata):
    assert documents(SAMPLES / name)[2][1:] == (file, 2, id, metadata)


def test_stamps_are_those_in_stored_indexes():
    """If this fails, `build` no longer finds an existing index of such files up to date."""
    stamps = [
        replace(source, files=()).stamp
        for folder in sorted(SAMPLES.iterdir())
        for source in sources(folder)
    ]
    assert hashlib.sha256("".join(stamps).encode()).hexdigest()[:16] == "64ce2464a018bb50"


def test_a_pickled_column_is_never_loaded():
    assert {document.id for document in documents(SAMPLES / "mds-zstd")} == {None}


def test_a_pickled_column_that_may_hold_text_is_left_out_only_on_request(tmp_path):
    folder = shutil.copytree(SAMPLES / "mds-zstd", tmp_path / "mds")
    index = folder / "index.json"
    index.write_text(index.read_text().replace('"id"', '"notes"'))
    with pytest.raises(InputError, match=r"'notes' may hold text.*--field tokens"):
        documents(folder)
    expected = [document.tokens for document in documents(SAMPLES / "mds-zstd")]
    assert [document.tokens for document in documents(folder, field="tokens")] == expected


@pytest.mark.parametrize(
    ("sample", "stored", "media", "other"),
    [("mds-zstd", "pkl", "jpeg", "new"), ("litdata-batch-zstd", "int", "file:png", "file:txt")],
)
def test_a_column_of_images_is_recorded_and_an_unknown_one_refused(
    tmp_path, sample, stored, media, other
):
    folder = shutil.copytree(SAMPLES / sample, tmp_path / "corpus")
    described = re.sub(r'(?<=")id(?=\\*")', "page", (folder / "index.json").read_text())
    (folder / "index.json").write_text(described.replace(f'"{stored}"', f'"{other}"'))
    with pytest.raises(InputError, match=f"'page' may hold text, as '{other}'"):
        documents(folder)
    (folder / "index.json").write_text(described.replace(f'"{stored}"', f'"{media}"'))
    with memindex.build(folder, tmp_path / "index") as index:
        assert (index.info.documents, index.info.incomplete) == (len(DOCUMENTS), False)
    (loss,) = account(tmp_path / "index").lost
    assert (loss.reason, loss.detail) == ("not_text", "its field 'page' is not text")


def test_packed_windows_are_cut_at_separators_and_keep_their_rows():
    expected = [
        (row, [int(token) for token in piece.split()])
        for row, window in enumerate(WINDOWS)
        for piece in " ".join(map(str, window)).split(str(EOS))
        if piece.strip()
    ]
    assert [(d.row, d.tokens) for d in documents(SAMPLES / "mds-packed")] == expected


@pytest.mark.parametrize(
    "name",
    [
        "dolma/part-0-00000.npy",
        "datatrove/000.ds",
        "mds-zstd/index.json",
        "megatron-by-datatrove/corpus",
        "megatron-by-datatrove/corpus.bin",
        "megatron-by-datatrove/corpus.idx",
    ],
)
def test_naming_one_file_finds_its_companions(name):
    assert tokens(SAMPLES / name) == DOCUMENTS


def test_what_map_left_beside_a_saved_dataset_is_not_read_twice(tmp_path):
    train = shutil.copytree(SAMPLES / "datasets-arrow", tmp_path / "saved") / "train"
    shutil.copy(train / "data-00000-of-00002.arrow", train / "cache-1a2b.arrow")
    assert tokens(tmp_path) == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "format", "width", "boundaries"),
    [
        ("dolma-wide", "Dolma", "u32", "from the .csv.gz, trimmed of id 100257"),
        ("megatron-sentences", "Megatron", "i32", "from the .idx"),
        ("mds-packed", "MDS, field tokens", "i64", "packed training windows, not documents"),
        ("datasets-padded", "Parquet, field input_ids", "i32", "dropped by attention_mask"),
        ("pile", "JSON, field text", "text", "a document a line"),
    ],
)
def test_a_description_gives_format_width_and_boundaries(name, format, width, boundaries):
    description = describe(sources(SAMPLES / name)[0])
    assert (description.format, description.width) == (format, width)
    assert boundaries in description.boundaries


def test_a_description_has_a_sample():
    assert describe(sources(SAMPLES / "pile")[0]).sample == TEXTS[0]
    assert describe(sources(SAMPLES / "dolma")[0]).sample == " ".join(map(str, DOCUMENTS[0]))
