"""Ids are read as ids only on evidence, with the separator and tokenizer that they show."""

from functools import partial

import numpy as np
import pytest
import tokenizers
from corpus.reader import documents_of, found_in, prose, random_documents, sources, tokens

from memindex.corpus import check_tokenizers
from memindex.errors import InputError
from memindex.text import DEFAULT_TOKENIZER, load_tokenizer
from testkit import writers
from testkit.writers import EOS

DOCUMENTS = [[token + 1 for token in document] for document in random_documents(0)]
STREAM = np.concatenate(DOCUMENTS).astype("<u2")
RANDOM = np.random.default_rng(0)
SPECIAL = ["<|endoftext|>", "<s>", "<|im_start|>", "<|im_end|>"]


@pytest.fixture(scope="module")
def gpt2():
    return load_tokenizer(DEFAULT_TOKENIZER)


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    """A small vocabulary of its own, whose settings name the end of a turn as `eos_token`."""
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(prose(200), 1500, show_progress=False, special_tokens=SPECIAL)
    trained.save(str((folder := tmp_path_factory.mktemp("chat")) / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<|im_end|>"}')
    return load_tokenizer(folder)


def encoded(tokenizer):
    return [tokenizer.encode(text).tolist() for text in prose()]


def write_stream(folder, documents, before=(), after=(), dtype="<u2"):
    np.concatenate([[*before, *d, *after] for d in documents]).astype(dtype).tofile(
        folder / "a.bin"
    )


class TestBareIds:
    @pytest.mark.parametrize(
        ("data", "seen"),
        [
            (RANDOM.bytes(9000), "evenly spread"),
            (RANDOM.permutation(9000).astype("<u4").tobytes(), "evenly spread"),
            (RANDOM.normal(0, 0.1, 9000).astype("<f2").tobytes(), "hardly any small values"),
            (RANDOM.normal(0, 0.1, 9000).astype("<f4").tobytes(), "may not be bare token ids"),
            (np.cumsum(STREAM[:999] % 99, dtype="<u4").tobytes(), "ascend"),
            ((RANDOM.random(9001) < 0.7).astype("u2").tobytes(), "as in a mask"),
            (b"LITPKDS\1" + STREAM.tobytes(), "header"),
            (
                np.array([20250101, 2, len(STREAM), *[0] * 253], "<i4").tobytes()
                + STREAM.tobytes(),
                "header",
            ),
            (np.array([len(STREAM)], "<u8").tobytes() + STREAM.tobytes(), "header"),
            (np.array([2, 16, 40, 80, *STREAM], "<u4").tobytes(), "header"),
        ],
        ids=range(10),
    )
    def test_other_data_is_refused(self, data, seen, tmp_path):
        (tmp_path / "a.bin").write_bytes(data)
        with pytest.raises(InputError, match=f"{seen}.*--dtype"):
            sources(tmp_path)

    @pytest.mark.parametrize("name", ["train.offsets", "train.json", "train.txt", "index.json"])
    def test_an_unknown_companion_is_named(self, name, tmp_path):
        writers.raw(tmp_path, DOCUMENTS)
        (tmp_path / name).write_text("{}")
        for given in (tmp_path, tmp_path / "train.bin"):
            with pytest.raises(InputError, match=f"{name} lies beside it.*--dtype u16"):
                sources(given)

    def test_a_chunk_of_litdata_needs_its_index(self, tmp_path):
        writers.litdata(tmp_path, DOCUMENTS)
        (tmp_path / "index.json").unlink()
        with pytest.raises(InputError, match=r"LitData.*index\.json"):
            sources(tmp_path)

    @pytest.mark.parametrize(
        ("name", "values"),
        [
            ("doc_lengths", [9, 3, 7]),
            ("a", [0, 9, 12]),
            ("a", [[1, 0]]),
            ("a", [2.0]),
            ("a", ["b"]),
        ],
    )
    def test_arrays_that_may_not_be_ids_are_refused(self, name, values, tmp_path):
        writers.npy(tmp_path, DOCUMENTS)
        np.save(tmp_path / name, values)
        with pytest.raises(InputError, match=f"{name}.npy"):
            sources(tmp_path)

    def test_the_labels_of_gpt_neox_are_not_read_as_a_second_copy(self, tmp_path):
        for key, end in [("label", -100), ("text", EOS)]:
            writers.megatron(tmp_path, DOCUMENTS, "<i4", end=[end])
            for path in list(tmp_path.glob("document.*")):
                path.rename(tmp_path / f"chat_{key}_{path.name}")
        assert tokens(tmp_path) == DOCUMENTS


class TestSeparators:
    @pytest.mark.parametrize(
        ("before", "after"),
        [([1], [2]), ([], [3]), ([], [60001]), ([128000], [128001]), ([], [248044])],
    )
    @pytest.mark.parametrize(
        "write", [partial(writers.megatron, dtype="<i4", end=()), writers.parquet]
    )
    def test_those_around_rows_are_dropped(self, before, after, write, tmp_path):
        write(tmp_path, [[*before, *document, *after] for document in DOCUMENTS])
        assert tokens(tmp_path) == DOCUMENTS

    def test_one_in_the_middle_of_a_vocabulary_ends_megatron_documents(self, tmp_path):
        writers.megatron(
            tmp_path, DOCUMENTS, end=[next(t for t in range(30000, EOS) if t not in STREAM)]
        )
        assert tokens(tmp_path) == DOCUMENTS

    @pytest.mark.parametrize("form", ["{}.", "{}\n", "Question: {}", "# {}"])
    @pytest.mark.parametrize("write", [partial(writers.megatron, end=()), writers.parquet])
    def test_text_that_every_row_shares_is_kept(self, form, write, gpt2, tmp_path):
        plain = (" ".join(filter(str.isalpha, text.split())) for text in prose())
        write(tmp_path, written := [gpt2.encode(form.format(text)).tolist() for text in plain])
        assert tokens(tmp_path, tokenizer=gpt2) == written
        assert tokens(tmp_path) == written

    @pytest.mark.parametrize(
        ("before", "after"), [([], [60001]), ([60001], []), ([128000], [128001])]
    )
    def test_those_of_a_stream(self, before, after, tmp_path):
        write_stream(tmp_path, DOCUMENTS, before, after, "<u4")
        assert tokens(tmp_path) == DOCUMENTS

    @pytest.mark.parametrize(("before", "after"), [([], [0]), ([1], [0]), ([1], [])])
    def test_the_end_of_a_turn_does_not_divide_a_corpus(self, before, after, chat_model, tmp_path):
        written = encoded(chat_model)
        written[7] += [3, *written[8], 3]
        write_stream(tmp_path, written, before, after)
        assert chat_model.eos_id == 3
        found = sources(tmp_path, tokenizer=chat_model)
        assert [d.tokens for d in documents_of(found, batch_tokens=50)] == written

    def test_the_marks_of_a_conversation_stay_in_its_row(self, chat_model, tmp_path):
        writers.parquet(tmp_path, written := [[2, *ids, 3] for ids in encoded(chat_model)])
        assert tokens(tmp_path, tokenizer=chat_model) == written

    def test_the_header_of_llm_c_gives_only_the_width(self, chat_model, tmp_path):
        writers.llmc(tmp_path, written := encoded(chat_model), separator=1)
        assert tokens(tmp_path) == written
        check_tokenizers(sources(tmp_path, tokenizer=chat_model), chat_model)


class TestTokenizers:
    @pytest.mark.parametrize(
        "write", [write_stream, partial(writers.megatron, end=()), writers.jsonl]
    )
    @pytest.mark.parametrize("chosen", [True, False])
    def test_only_the_one_that_made_the_ids_is_accepted(
        self, write, chosen, gpt2, chat_model, tmp_path
    ):
        for name, tokenizer in [("a", gpt2), ("b", chat_model)]:
            (tmp_path / name).mkdir()
            write(tmp_path / name, encoded(tokenizer))
            check_tokenizers(sources(tmp_path / name), tokenizer, chosen=chosen)
        with pytest.raises(InputError, match=r"did not make the ids of \S*/b/.*--tokenizer"):
            check_tokenizers(sources(tmp_path), gpt2, chosen=chosen)

    @pytest.mark.parametrize("dtype", ["<u2", "u1"])
    def test_infinigram_stored_backwards_is_refused(self, dtype, gpt2, tmp_path):
        tokenizer = gpt2 if dtype == "<u2" else load_tokenizer("bytes")
        writers.infinigram(tmp_path, encoded(tokenizer), dtype)
        assert not found_in(tmp_path, tokenizer=tokenizer).notes
        writers.infinigram(tmp_path, [ids[::-1] for ids in encoded(tokenizer)], dtype)
        with pytest.raises(InputError, match="stored backwards"):
            sources(tmp_path, tokenizer=tokenizer)

    def test_infinigram_of_unknown_order_is_refused(self, gpt2, chat_model, tmp_path):
        writers.infinigram(tmp_path, [ids[::-1] for ids in encoded(gpt2)])
        for tokenizer in None, chat_model:
            with pytest.raises(InputError, match=r"backwards in 5.*--tokenizer.*--dtype u16"):
                sources(tmp_path, tokenizer=tokenizer)
        with pytest.raises(InputError, match="stored backwards"):
            sources(tmp_path, tokenizer=gpt2, dtype="u16")
        assert "forwards because of --dtype" in found_in(tmp_path, dtype="u16").notes[0]

    def test_a_default_needs_proof(self, gpt2, tmp_path):
        writers.jsonl(tmp_path, [[5, 6, 7]])
        check_tokenizers(sources(tmp_path), gpt2)
        with pytest.raises(InputError, match="too few ids"):
            check_tokenizers(sources(tmp_path), gpt2, chosen=False)

    def test_the_dictionary_of_fairseq_brings_in_no_tokenizer(self, tmp_path):
        writers.megatron(tmp_path, DOCUMENTS, end=[2], fairseq=True)
        (tmp_path / "dict.txt").write_text("the 9\n")
        assert not found_in(tmp_path).has_text
        assert tokens(tmp_path) == DOCUMENTS

    @pytest.mark.parametrize("name", ["Qwen/Qwen3.5-4B", "Qwen/Qwen3-Later", "acme/other"])
    def test_a_name_does_not_limit_the_ids_of_its_own_file(self, name, tmp_path):
        np.array([*STREAM, 248000], "<u4").tofile(tmp_path / "0.ds")
        (tmp_path / "0.ds.metadata").write_text(f"{name}|4\n{len(STREAM) + 1}\n1 kT")
        check_tokenizers(sources(tmp_path), None)
