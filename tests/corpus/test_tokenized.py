"""Files of ids: every format gives the documents that were written, however it is read."""

import pickle
from functools import partial

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from corpus.reader import (
    BYTES,
    documents,
    documents_of,
    lines,
    prose,
    random_documents,
    sources,
    tokens,
    with_losses,
)

from memindex.corpus import check_tokenizers, discover, split
from memindex.errors import InputError
from testkit import writers
from testkit.writers import EOS

DOCUMENTS = random_documents(0)
FORMATS = writers.TOKEN_FORMATS | {
    "raw u32": partial(writers.raw, dtype="<u4"),
    "raw i64": partial(writers.raw, dtype="<i8"),
    "headerless u16 .npy": partial(writers.raw, name="train.npy"),
    "headerless u32 .npy": partial(writers.raw, dtype="<u4", name="train.npy"),
    "big-endian NumPy": partial(writers.npy, dtype=">i4"),
    "Megatron with no EOD": partial(writers.megatron, dtype="<i4", end=()),
    "fairseq": partial(writers.megatron, fairseq=True),
    "merged GPT-NeoX": partial(writers.megatron, table=[0, 1]),
    "llm.c of tiny shards": partial(writers.llmc, shards=70),
    "infini-gram u32": partial(writers.infinigram, dtype="<u4"),
    "Parquet": partial(writers.parquet, rows=3),
    "Arrow": partial(writers.arrow, rows=3),
    "Arrow file": partial(writers.arrow, rows=3, new_writer=pyarrow.ipc.new_file),
    "MDS": partial(writers.mds, rows=25),
    "LitData": partial(writers.litdata, rows=25),
    "DCLM": partial(writers.webdataset, suffix="json.gz"),
}
every_format = pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)


@every_format
@pytest.mark.parametrize("seed", range(3))
def test_documents_are_the_same_in_any_batches_and_parts(write, seed, tmp_path):
    written = random_documents(seed)
    write(tmp_path, written)
    found = sources(tmp_path, **writers.options_for(tmp_path))
    whole = documents_of(found)
    assert [document.tokens for document in whole] == written
    parts = [part for source in found for part in split(source, 500 + 300 * seed)]
    assert len(parts) > 3
    assert documents_of(pickle.loads(pickle.dumps(parts)), batch_tokens=7 + 50 * seed) == whole
    assert documents_of(found, from_row=11) == [d for d in whole if d.row >= 11]


@pytest.mark.parametrize("write", writers.TOKEN_FORMATS.values(), ids=writers.TOKEN_FORMATS)
def test_empty_documents_keep_their_rows(write, tmp_path):
    written = [DOCUMENTS[0], [], [], *DOCUMENTS[1:]]
    write(tmp_path, written)
    options = writers.options_for(tmp_path)
    assert tokens(tmp_path, **options) == written
    assert documents(tmp_path, **options)[3].row == 3


@pytest.mark.parametrize("write", [writers.megatron, writers.dolma, writers.datatrove])
def test_a_quoted_separator_stays_where_boundaries_are_recorded(write, tmp_path):
    written = [[5, EOS, 6], *DOCUMENTS]
    write(tmp_path, written)
    assert tokens(tmp_path) == written


def test_a_document_runs_on_from_the_validation_shard_of_llm_c(tmp_path):
    writers.llmc(tmp_path, DOCUMENTS)
    (tmp_path / "fineweb_train_000000.bin").rename(tmp_path / "fineweb_val_000000.bin")
    assert sorted(tokens(tmp_path)) == sorted(DOCUMENTS)


@pytest.mark.parametrize("write", [FORMATS["Parquet"], FORMATS["Arrow"], writers.mds])
def test_parts_are_equal_in_tokens_when_rows_are_not(write, tmp_path):
    write(tmp_path, random_documents(0, 90, 30) + random_documents(1, 90, 900, 800))
    (source,) = sources(tmp_path)
    parts = split(source, source.tokens // 2 + 1)
    first, second = (sum(len(d.tokens) for d in documents_of([part])) for part in parts)
    assert first == pytest.approx(second, rel=0.2)


def test_an_mds_shard_is_not_sized_by_its_first_rows(tmp_path):
    writers.mds(tmp_path, written := random_documents(0, 90, 99) + random_documents(1, 90, 900))
    assert sources(tmp_path)[0].tokens == pytest.approx(sum(map(len, written)), rel=0.1)


@pytest.mark.parametrize("write", [writers.raw, writers.megatron, writers.infinigram])
def test_documents_with_few_separators_among_their_ids(write, tmp_path):
    write(tmp_path, written := random_documents(0, 20, 3000, 1000))
    assert tokens(tmp_path, **writers.options_for(tmp_path)) == written


def test_no_id_is_reserved(tmp_path):
    written = [[0, 65535, 65536, 0], [65535], [2_000_000, 0]]
    writers.megatron(tmp_path, written, "<i4", end=())
    assert tokens(tmp_path) == written


class TestHeaderless:
    @pytest.mark.parametrize("ids", [[1, 2, 3, 4], [7, 0] * 500, [0] * 64])
    def test_a_width_in_doubt_is_asked_for(self, ids, tmp_path):
        np.array(ids, "<u2").tofile(tmp_path / "a.bin")
        with pytest.raises(InputError, match=r"a\.bin.*--dtype"):
            tokens(tmp_path)
        assert tokens(tmp_path, dtype="u16") == [ids]

    def test_a_width_that_the_values_contradict_is_refused(self, tmp_path):
        writers.raw(tmp_path, DOCUMENTS, "<u4")
        with pytest.raises(InputError, match="plainly holds u32 ids, but --dtype says u16"):
            tokens(tmp_path, dtype="u16")

    def test_u16_read_as_u32_is_refused(self, tmp_path):
        np.array(DOCUMENTS[0][:100], "<u2").tofile(tmp_path / "a.bin")
        with pytest.raises(InputError, match=r"a\.bin.*--dtype"):
            tokens(tmp_path, dtype="u32")

    def test_half_an_id_is_truncation(self, tmp_path):
        writers.raw(tmp_path, DOCUMENTS, "<u4")
        (tmp_path / "train.bin").write_bytes((tmp_path / "train.bin").read_bytes()[:-2])
        with pytest.raises(InputError, match="truncated"):
            tokens(tmp_path)

    def test_with_no_separator_it_is_one_document_and_says_so(self, tmp_path):
        stream = [token for document in DOCUMENTS for token in [*document, 1]]
        np.array(stream, "<u2").tofile(tmp_path / "a.bin")
        assert tokens(tmp_path) == [stream]
        assert "--eos" in discover([tmp_path]).notes[0]
        assert tokens(tmp_path, eos=1) == DOCUMENTS

    def test_nanogpt_characters_leave_the_pickle_and_the_text_alone(self, tmp_path):
        text = "".join(prose(4))
        ids = np.unique(list(text), return_inverse=True)[1].astype("<u2")
        ids.tofile(tmp_path / "train.bin")
        for name in ("meta.pkl", "input.txt", "prepare.py", "readme.md"):
            (tmp_path / name).write_text(text)
        assert tokens(tmp_path) == [ids.tolist()]
        told = [entry.name for entry in discover([tmp_path]).skipped if not entry.is_routine]
        assert told == [f"{tmp_path}/input.txt", f"{tmp_path}/prepare.py"]


class TestRows:
    PADDED = np.array([d + [EOS] * (300 - len(d)) for d in DOCUMENTS])

    @pytest.mark.parametrize("order", "CF")
    @pytest.mark.parametrize("padding", [EOS, 0, -100])
    def test_padding_with_no_mask_is_dropped(self, order, padding, tmp_path):
        rows = np.where(self.PADDED == EOS, padding, self.PADDED)
        np.save(tmp_path / "a.npy", np.asarray(rows, order=order))
        assert tokens(tmp_path) == DOCUMENTS
        assert not discover([tmp_path]).packed

    def test_a_mask_drops_padding_in_json_lines(self, tmp_path):
        rows = [{"input_ids": [0, 0, 7, 0], "attention_mask": [0, 1, 1, 1]}]
        (tmp_path / "a.jsonl").write_bytes(lines(*rows))
        assert tokens(tmp_path) == [[0, 7, 0]]

    @pytest.mark.parametrize("masks", [[None, None], ["11", "1"], [None, [1]]])
    def test_a_table_whose_mask_is_null_or_no_list(self, masks, tmp_path):
        table = pyarrow.table({"input_ids": [[5, 6], [7]], "attention_mask": masks})
        pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
        assert tokens(tmp_path) == [[5, 6], [7]]

    @pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
    def test_a_row_that_was_never_tokenized_is_not_taken_for_empty(self, name, tmp_path):
        rows = [{"input_ids": [5], "text": "a"}, {"input_ids": None, "text": "b"}]
        if name == "a.jsonl":
            (tmp_path / name).write_bytes(lines(*rows))
        else:
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / name)
        with pytest.raises(InputError, match=r"row 1.*input_ids is null.*--field"):
            tokens(tmp_path)

    @pytest.mark.parametrize("ids", [[1.0, 2.0], ["1", "2"]])
    def test_ids_that_are_not_whole_numbers_are_named_as_the_cause(self, ids, tmp_path):
        (tmp_path / "a.jsonl").write_bytes(lines({"input_ids": ids}, {"input_ids": ids}))
        with pytest.raises(InputError, match="'input_ids' is not a list of whole numbers"):
            tokens(tmp_path)

    def test_a_mask_of_another_length_loses_only_its_row(self, tmp_path):
        table = pyarrow.table({"input_ids": [[5, 6], [7, 8]], "attention_mask": [[1], [1, 0]]})
        pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
        (found,), (loss,) = with_losses(tmp_path)
        assert (found.row, found.tokens) == (1, [7])
        assert "row 0: its attention_mask and its input_ids differ" in loss

    @pytest.mark.parametrize("write", [partial(writers.megatron, end=()), writers.parquet])
    def test_training_windows_are_reported(self, write, tmp_path):
        windows = random_documents(0, 5, 2050, 2049)
        write(tmp_path, windows)
        assert discover([tmp_path]).packed
        assert tokens(tmp_path) == windows

    @pytest.mark.parametrize(
        "kind", [pyarrow.large_list(pyarrow.int64()), pyarrow.list_(pyarrow.uint16(), 2)]
    )
    def test_any_list_type_under_any_name(self, kind, tmp_path):
        table = pyarrow.table({"mine": pyarrow.array([[1, 2], [3, 4]], kind)})
        pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
        assert tokens(tmp_path, field="mine") == [[1, 2], [3, 4]]

    @pytest.mark.parametrize("bad", [-1, 2**40, 1.5, None, "7"])
    def test_a_value_that_is_no_id_names_its_row(self, bad, tmp_path):
        rows = [[1, 2, 3], [4, bad, 5], [6]]
        (tmp_path / "a.jsonl").write_bytes(lines(*({"input_ids": row} for row in rows)))
        with pytest.raises(InputError, match=r"a\.jsonl, row 1"):
            tokens(tmp_path)
        found, (loss,) = with_losses(tmp_path)
        assert "row 1" in loss
        assert [d.tokens for d in found] in ([[1, 2, 3], [6]], [[1, 2, 3], [4], [5], [6]])

    def test_an_object_array_is_never_unpickled(self, tmp_path):
        np.save(tmp_path / "a.npy", np.array([[1], [2, 3]], object))
        with pytest.raises(InputError, match="pickled"):
            tokens(tmp_path)


@pytest.mark.parametrize(
    ("write", "missing", "cause"),
    [
        (writers.megatron, "document.bin", r"document\.bin is missing"),
        (writers.pythia, "document-00000-of-00002.bin", r"00000-of-00002\.bin is missing"),
        (writers.pythia, "document-00001-of-00002.bin", r"00001-of-00002\.bin is missing"),
        (writers.pythia, "document-00002-of-00002.bin", r"00002-of-00002\.bin is missing"),
        (writers.dolma, "part-0-00000.npy", r"00000\.npy is missing"),
        (writers.datatrove, "000.ds", r"000\.ds cannot be read"),
        (writers.infinigram, "offset.0", r"offset\.0 cannot be read"),
        (FORMATS["MDS"], "shard.00001.mds", r"00001\.mds is missing"),
        (FORMATS["MDS"], "index.json", r"needs a sound index\.json"),
    ],
)
def test_a_missing_file_is_named(write, missing, cause, tmp_path):
    write(tmp_path, DOCUMENTS)
    (tmp_path / missing).unlink()
    with pytest.raises(InputError, match=cause):
        tokens(tmp_path)


def test_a_megatron_index_of_another_file_is_refused(tmp_path):
    writers.megatron(tmp_path, DOCUMENTS)
    writers.raw(tmp_path, DOCUMENTS[1:], name="document.bin")
    with pytest.raises(InputError, match=r"document\.bin has .* but document\.idx describes"):
        tokens(tmp_path)


def test_an_interrupted_dolma_writer_is_noticed(tmp_path):
    writers.dolma(tmp_path, DOCUMENTS)
    path = tmp_path / "part-0-00000.npy"
    path.write_bytes(path.read_bytes().ljust(2 * path.stat().st_size, b"\0"))
    with pytest.raises(InputError, match="interrupted"):
        tokens(tmp_path)


class TestTokenizerEvidence:
    @pytest.fixture
    def folders(self, tmp_path):
        for name in "ab":
            (tmp_path / name).mkdir()
        return tmp_path / "a", tmp_path / "b"

    def test_one_tokenizer_under_two_names_is_accepted(self, folders):
        writers.datatrove(folders[0], DOCUMENTS, "openai-community/gpt2")
        writers.llmc(folders[1], DOCUMENTS)
        check_tokenizers(found := sources(*folders), None)
        assert {source.evidence.name for source in found} == {"openai-community/gpt2", "GPT-2"}

    def test_companions_that_name_different_tokenizers_are_refused(self, folders):
        writers.datatrove(folders[0], DOCUMENTS, "acme/first")
        writers.datatrove(folders[1], DOCUMENTS, "acme/second")
        with pytest.raises(InputError, match=r"acme/first.*acme/second"):
            check_tokenizers(sources(*folders), None)

    @pytest.mark.parametrize(
        ("end", "cause"), [([100257], "cl100k"), ([90000, 90000, 7], "90000, which it lacks")]
    )
    def test_ids_of_different_vocabularies_are_refused(self, end, cause, folders):
        writers.raw(folders[0], DOCUMENTS)
        writers.megatron(folders[1], DOCUMENTS, "<i4", end=end)
        with pytest.raises(InputError, match=f"GPT-2.*{cause}"):
            check_tokenizers(sources(*folders), None)

    def test_a_tokenizer_that_is_too_small_is_refused(self, tmp_path):
        writers.raw(tmp_path, DOCUMENTS)
        with pytest.raises(InputError, match="only 256 ids"):
            check_tokenizers(sources(tmp_path), BYTES)
