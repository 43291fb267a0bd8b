"""Every file under the inputs is read, listed, or a known companion."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from corpus.reader import documents_of, lines, random_documents, sources, texts, with_losses

from memindex.corpus import Skip, discover
from memindex.errors import InputError
from testkit import writers

ROWS = lines({"text": "a"}, {"text": "b"})


@pytest.fixture
def tree(tmp_path):
    def write(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path

    return write


def names(entries):
    return [Path(entry.name).name for entry in entries]


def test_a_mixed_folder(tree):
    attributes = lines({"id": "1", "attributes": {"pii": []}})
    root = tree(
        {
            "documents/part-10.json.gz": gzip.compress(ROWS),
            "documents/part-2.json.gz": gzip.compress(ROWS),
            "attributes/part-2.json.gz": gzip.compress(attributes),
            **dict.fromkeys(["README.md", "_SUCCESS", ".gitattributes", ".git/config"], "x"),
            **dict.fromkeys(["run.log", ".env"], "x"),
            "config.json": '{"seed": 1}',
            "empty.jsonl": "",
            "logo.png": b"\x89PNG\r\n\x1a\n\0\0",
            "ids/document_train_indexmap_doc_idx.npy": "x",
        }
    )
    writers.megatron(root / "ids", random_documents(0))
    np.save(root / "ids" / "embeddings.npy", np.ones((2, 2)))
    os.mkfifo(root / "pipe")
    found = discover([root])
    assert names(found.sources) == ["part-2.json.gz", "part-10.json.gz", "document.bin"]
    assert {Path(entry.name).name: entry.reason for entry in found.skipped} == {
        **dict.fromkeys(["_SUCCESS", ".gitattributes", "part-2.json.gz"], Skip.COMPANION),
        "document_train_indexmap_doc_idx.npy": Skip.COMPANION,
        **dict.fromkeys(["embeddings.npy", "logo.png", "pipe"], Skip.NOT_TEXT),
        **dict.fromkeys(["config.json", "run.log"], Skip.SETTINGS),
        "README.md": Skip.DOCUMENTATION,
        ".env": Skip.HIDDEN,
        ".git": Skip.NOT_LISTED,
        "empty.jsonl": Skip.EMPTY,
    }


def test_in_a_source_tree_every_text_file_is_a_document(tree):
    files = {"README.md": "a", "package.json": '{"name": 1}', "t.csv": "x,y\n1,2"}
    files |= {"z/m.c": "int main;", "z/m.py": "pass"}
    assert texts(tree(files)) == list(files.values())
    (note,) = discover([tree(files)]).notes
    assert "t.csv: read as one text" in note


def test_a_named_file_is_never_taken_for_documentation(tree):
    root = tree({"a.jsonl": ROWS, "LICENSE": "terms"})
    assert texts(root) == ["a", "b"]
    assert texts(root / "LICENSE", root / "a.jsonl") == ["terms", "a", "b"]


def test_a_table_with_no_usual_field_beside_a_dataset_is_an_error(tree):
    with pytest.raises(InputError, match=r"b\.csv.*--field"):
        texts(tree({"a.jsonl": ROWS, "b.csv": "x,y\n1,2\n"}))


def test_the_field_option_settles_only_the_files_that_have_it(tree):
    root = tree({"a.jsonl": ROWS, "b.jsonl": lines({"story": "c"})})
    assert texts(root, field="story") == ["a", "b", "c"]


def test_a_table_is_not_taken_for_a_cache_by_the_start_of_its_name(tmp_path):
    for name in ("cache-hits.parquet", "other.parquet"):
        writers.parquet(tmp_path, [[1]])
        (tmp_path / "train.parquet").rename(tmp_path / name)
    assert names(sources(tmp_path)) == ["cache-hits.parquet", "other.parquet"]


def test_a_compressed_table_is_an_error(tree):
    with pytest.raises(InputError, match=r"b\.parquet\.gz.*decompress it"):
        texts(tree({"a.jsonl": ROWS, "b.parquet.gz": gzip.compress(b"PAR1\x15\0")}))


def test_only_empty_files_are_an_error(tree):
    with pytest.raises(InputError, match=r"no documents.*a\.jsonl: it is empty"):
        texts(tree({"a.jsonl": "", "b.bin": "", "c.txt": "", "d.json.gz": gzip.compress(b"")}))


def test_a_missing_input_is_an_error_even_when_skipping(tree):
    root = tree({"a.jsonl": ROWS})
    with pytest.raises(InputError, match="nothing: no such file"):
        with_losses(root, root / "nothing")


def test_patterns_and_odd_names(tree):
    root = tree({"x/a.txt": "a", "x/b.md": "b", "[c] *.txt": "c", os.fsdecode(b"\xff.md"): "d"})
    assert texts(root / "**" / "a.*") == ["a"]
    assert texts(root / "[c] *.txt") == ["c"]
    assert "\\xff.md" in names(sources(root))


def test_links_are_followed_and_nothing_is_read_twice(tree):
    root = tree({"data/a.jsonl": ROWS})
    (root / "data" / "loop").symlink_to(root)
    (root / "data" / "b.jsonl").symlink_to("a.jsonl")
    assert texts(root, root / "data" / "a.jsonl") == ["a", "b"]
    assert names(discover([root]).skipped) == ["b.jsonl", "loop"]


@pytest.mark.parametrize("name", ["b.jsonl", "b.parquet", "b.bin", "b.txt"])
def test_a_broken_link_or_an_lfs_pointer_is_a_loss(name, tree):
    root = tree({"a.jsonl": ROWS, name: "version https://git-lfs.github.com/spec/v1\noid sha256:0"})
    with pytest.raises(InputError, match="git lfs pull"):
        texts(root)
    (root / name).unlink()
    (root / name).symlink_to("gone")
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        texts(root)
    found, (loss,) = with_losses(root)
    assert len(found) == 2
    assert name in loss


def test_the_output_folder_is_left_out(tree):
    root = tree({"a.txt": "a", "out/b.txt": "b", "old.memindex/c.txt": "c"})
    assert names(discover([root], outputs=[root / "out"]).sources) == ["a.txt"]


def test_a_changed_file_is_noticed(tree):
    (before,) = sources(tree({"a.jsonl": ROWS}))
    (after,) = sources(tree({"a.jsonl": ROWS * 2}))
    assert before.stamp != after.stamp
    with pytest.raises(InputError, match="changed"):
        documents_of([before])
