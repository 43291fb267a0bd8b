import multiprocessing
import pickle
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memindex.errors import ArgumentError, ArgumentTypeError
from memindex.text import Tokenizer, load_tokenizer, repair
from memindex.text.stored import unpack


def split(encoded):
    ids, offsets = encoded
    return [part.tolist() for part in np.split(ids, offsets[1:-1])]


def in_pieces(tokenizer, text, size):
    pieces = (text[at : at + size] for at in range(0, len(text), size))
    return np.concatenate(list(tokenizer.encode_pieces(pieces)))


def test_ids_and_decoding_equal_the_reference(tokenizer, reference, prose, nasty_texts):
    texts = [*prose[:50_000].split("\n\n\n"), *nasty_texts]
    found = split(tokenizer.encode_batch(texts, threads=3))
    for text, ids in zip(texts, found, strict=True):
        assert ids == reference.encode(text).ids, ascii(text)
        assert tokenizer.decode(ids) == reference.decode(ids, skip_special_tokens=False)


def test_the_fast_engine_is_used_wherever_it_can_be(name, tokenizer):
    assert tokenizer._header.fast == (name != "refused")


def test_windows_join_into_the_ids_of_the_whole_text(tokenizer, reference, prose, nasty_texts):
    # Runs that straddle the first places where a window could end.
    text = prose[:131_000] + " " * 900 + "\n" + prose[:130_000] + "^" * 3001 + " " + "7" * 2000
    text += "".join(nasty_texts * 4) + prose[:50_000]
    expected = reference.encode_batch_fast([text])[0].ids
    assert split(tokenizer.encode_batch(["", text, "", text], threads=2)) == [[], expected] * 2


@pytest.mark.parametrize(
    ("name", "unit", "count"),
    [
        ("gpt2", "^", 1_000_000),
        ("xlmr", "^", 1_000_000),
        ("gpt2", "-", 1_200_003),
        ("pythia", " ", 1_200_003),
        ("llama3", "0", 1_200_003),
        ("sentencepiece", "^", 1_200_003),
        ("xlmr", "中文的，", 110_000),
        ("bert", "x", 1_200_003),
    ],
)
def test_a_run_with_no_word_break(tokenizer, reference, unit, count):
    text = "It begins: " + unit * count + " and ends."
    assert tokenizer.encode(text).tolist() == reference.encode_batch_fast([text])[0].ids


@pytest.mark.parametrize("name", ["gpt2"])
def test_a_long_word_that_never_repeats(tokenizer, reference):
    text = "".join(random.Random(1).choices("ACGT", k=1_200_000))
    assert tokenizer.encode(text).tolist() == reference.encode_batch_fast([text])[0].ids


@pytest.mark.parametrize("name", ["bert"])
def test_a_huge_text_that_cannot_be_cut_is_refused(tokenizer):
    with pytest.raises(ArgumentError, match=r"over 16 MiB .* no break, starting \"xxx"):
        tokenizer.encode("x" * 18_000_000)


@pytest.mark.parametrize("fold", [False, True])
def test_pieces_give_the_ids_of_the_whole(gpt2, prose, fold, monkeypatch):
    monkeypatch.setattr("memindex.text.tokenizer._PIECE", 70_001)
    tokenizer = load_tokenizer(gpt2, fold=fold)
    text = prose[:300_000] + "E\u0301 \n " * 60_000 + "^" * 2_500_000 + prose[:200_000]
    for size in (999, len(text)):
        assert np.array_equal(in_pieces(tokenizer, text, size), tokenizer.encode(text))
    assert np.concatenate(list(tokenizer.encode_pieces([]))).size == 0


@pytest.mark.parametrize("unit", ["some words, ", "^"])
def test_memory_does_not_grow_with_a_text_in_pieces(gpt2, unit, tmp_path):
    (tmp_path / "stored").write_bytes(gpt2.to_bytes())
    script = f"""
import pathlib, re
from memindex.text import Tokenizer
tokenizer = Tokenizer.from_bytes(pathlib.Path("stored").read_bytes())
for pieces in 9, 27:
    sum(map(len, tokenizer.encode_pieces([{unit!r} * (2**20 // {len(unit)})] * pieces, 1)))
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    short, long = map(int, output.split())
    assert long - short < 18 << 10


def test_surrogates_are_repaired_in_place(gpt2):
    broken, whole = "a\ud800b \udfff\ud83d\ude00 é\ud7ff", "a\ufffdb \ufffd\ufffd\ufffd é\ud7ff"
    assert repair(broken) == whole
    for tokenizer in (gpt2, load_tokenizer("bytes"), load_tokenizer(gpt2, fold=True)):
        ids = tokenizer.encode(whole).tolist()
        assert tokenizer.encode(broken).tolist() == ids
        assert in_pieces(tokenizer, broken, 2).tolist() == ids
        assert tokenizer.char_ranges(broken, [0], [len(ids)])[1].tolist() == [len(broken)]


def test_a_quoted_end_of_text_is_one_more_token(gpt2):
    assert gpt2.encode("a<|endoftext|>b").tolist() == [64, gpt2.eos_id, 65]
    assert gpt2.decode([64, gpt2.eos_id, 65]) == "a<|endoftext|>b"


def test_bytes():
    tokenizer = load_tokenizer("bytes")
    assert split(tokenizer.encode_batch(["é\0", "", "a"])) == [[0xC3, 0xA9, 0], [], [97]]
    assert [part.tolist() for part in tokenizer.encode_batch([])] == [[], [0]]
    text = "naïve text " * 40_000
    assert tokenizer.encode(text).tolist() == list(text.encode())
    assert (tokenizer.vocab_size, tokenizer.eos_id) == (256, None)


def test_ids_past_the_vocabulary_stay_visible(gpt2):
    assert gpt2.decode([64, 50_257, 65, 2**32 + 64]) == "a\ufffdb\ufffd"
    assert gpt2.decode([]) == ""


def test_wrong_types_are_named(gpt2):
    with pytest.raises(ArgumentTypeError, match="not bytes"):
        gpt2.encode_batch(["a", b"b"])
    with pytest.raises(ArgumentTypeError, match="in a list"):
        gpt2.encode_batch("abc")
    with pytest.raises(ArgumentTypeError, match="integers"):
        gpt2.decode([1.5])


def test_token_bytes_spell_the_text(name, tokenizer):
    text = "the unbelievable tokenizers spell words" + ("" if name == "bert" else " привет 😀")
    table = tokenizer.token_bytes()
    spelled = b"".join(table[number] for number in tokenizer.encode(text)).decode()
    assert spelled.split() == text.split()
    assert len(table) == tokenizer.vocab_size


def test_whether_decoding_drops_the_first_space(tokenizer):
    [token] = tokenizer.encode("of the")[-1:]
    spelled = tokenizer.token_bytes()[token].decode()
    assert spelled == " the"
    assert tokenizer.drops_first_space == (tokenizer.decode([token]) == "the")


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize("name", ["gpt2", "pythia", "xlmr", "bert", "sentencepiece"])
def test_text_as_stored_is_in_the_bytes_of_its_document(tokenizer, fold):
    tokenizer = load_tokenizer(tokenizer, fold=fold)
    table = tokenizer.token_bytes()
    for text in "Call F(x)", "two  spaces\nand a line", "\nends\n", " ﬁne e\u0301 ", "\t":
        pad = "" if text[0].isspace() else " "
        stored = b"".join(table[n] for n in tokenizer.encode(f"so{pad}{text}{pad}on")).decode()
        assert stored.strip() == f"so{pad}{tokenizer.as_stored(text)}{pad}on"


@pytest.mark.parametrize(("name", "unknown"), [("xlmr", "<unk>"), ("bert", "[UNK]")])
def test_text_that_would_be_stored_as_unknown_is_an_error(tokenizer, unknown):
    assert tokenizer.as_stored(f"{unknown} a") == f"{unknown} a"
    for text in "a \U00013000 b", f"{unknown} \U00013000":
        with pytest.raises(ArgumentError, match="cannot store '\U00013000'"):
            tokenizer.as_stored(text)


@pytest.mark.parametrize("name", ["sentencepiece"])
def test_the_mark_for_a_space_is_stored_as_a_space(tokenizer):
    assert tokenizer.as_stored("a▁b") == "a b"


@pytest.mark.parametrize("name", ["gpt2", "pythia", "sentencepiece"])
def test_searching_for_a_string_compiles_nothing(tokenizer):
    fresh = Tokenizer(*unpack(tokenizer.to_bytes()))
    assert fresh.as_stored(" F(x)\n") == " F(x)\n"
    assert fresh.token_bytes() == tokenizer.token_bytes()
    assert fresh.drops_first_space == tokenizer.drops_first_space
    assert fresh._compiled is fresh._abridged is None


def test_one_thread_means_the_calling_thread(gpt2, prose):
    def share_of_other_threads(threads):
        process, thread = time.process_time(), time.thread_time()
        gpt2.encode_batch([prose] * 40, threads=threads)
        return 1 - (time.thread_time() - thread) / (time.process_time() - process)

    gpt2.encode("")
    assert share_of_other_threads(1) < 0.05
    assert share_of_other_threads(4) > 0.2


@pytest.mark.parametrize("name", ["pythia"])
def test_threads_pickles_and_forks_give_the_same_ids(tokenizer, prose):
    texts = [prose[:70_000], "the reference takes this: \u07fd" * 300] * 2
    expected = split(tokenizer.encode_batch(texts, threads=2))
    copy = pickle.loads(pickle.dumps(tokenizer))
    with ThreadPoolExecutor(3) as pool:
        assert all(split(found) == expected for found in pool.map(copy.encode_batch, [texts] * 3))

    def in_child():
        sys.exit(split(tokenizer.encode_batch(texts, threads=2)) != expected)

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("name", ["gpt2", "pythia", "smollm2", "llama3", "sentencepiece"])
def test_a_first_query_gets_the_same_ids_from_an_abridged_vocabulary(
    name, tokenizer, prose, nasty_texts
):
    texts = ["", "a", prose[5000:9000], "x\n   <|endoftext|> 2024 ok\ud800", *nasty_texts[:12]]
    abridged = 0
    for number, text in enumerate(texts):
        whole = load_tokenizer(tokenizer, fold=number % 3 == 2)
        fresh = Tokenizer(*unpack(whole.to_bytes()))
        ids = fresh.encode(text)
        assert ids.tolist() == whole.encode(text).tolist(), ascii(text)
        assert fresh.encode(f" {text}").tolist() == whole.encode(f" {text}").tolist(), ascii(text)
        assert fresh.decode([*ids, 1000, 1400]) == whole.decode([*ids, 1000, 1400])
        ranges = text, [len(ids) // 2], [len(ids)]
        assert np.array_equal(fresh.char_ranges(*ranges), whole.char_ranges(*ranges))
        abridged += fresh._compiled is None
    assert abridged == 0 if name == "sentencepiece" else abridged >= 8
    assert fresh.encode(prose[:3000]).tolist() == whole.encode(prose[:3000]).tolist()
