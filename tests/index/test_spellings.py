"""The rules in `Index` against a false "not found" for text, and for ids that are not its own."""

import random
import textwrap
from pathlib import Path

import numpy as np
import pytest

import memindex
from memindex.errors import ArgumentError
from memindex.index.results import covered_tokens
from memindex.index.spellings import _ids_after_a_space
from memindex.text import load_tokenizer

GPT2 = "openai-community/gpt2"
UNIX = "\n".join(f"Line {n} of the première text has {n * 7} words." for n in range(12))
DOS = "\r\n".join(f"Row {n} in another file 世 holds {n * 3} cells" for n in range(12))
SAID = "She said Memorization is a property of models and of their data"


@pytest.fixture(scope="module", params=[GPT2, "bytes"])
def index(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spellings") / "index"
    return memindex.build(texts=[UNIX, DOS, SAID], index=folder, tokenizer=request.param)


def matched(text, found):
    return text[found.char_start : found.char_end]


@pytest.mark.parametrize("copy", [UNIX, UNIX.replace("\n", "\r\n"), UNIX.replace("\n", "\r"), DOS])
def test_the_corpus_decides_what_carriage_returns_mean(index, copy):
    text = f"☃\r\n☃|{copy}"
    assert matched(text, index.longest_match(text)) == copy
    spans = index.scan([[1], "novel\r\n", text, UNIX])
    assert [span.query for span in spans] == [2, 3]
    assert spans.queries.tokens([1])[0].tolist() == index.tokenizer.encode("novel\n").tolist()
    assert matched(text, spans[0]) == copy
    assert matched(UNIX, spans[1]) == UNIX
    assert [own.total for own in index.span_sources(spans)] == [1, 1]


def test_a_first_word_is_tried_after_a_space(index):
    for text in (SAID[9:], "Memorization", "property of models"):
        assert matched(text, index.longest_match(text)) == text
    whole = index.longest_match(SAID[9:]).length
    (span,) = index.scan([SAID[9:]], whole)
    assert matched(SAID[9:], span) == SAID[9:]


def test_the_space_that_is_tried_makes_no_match_longer(index):
    text = "property of models"
    assert not len(index.scan([text], len(index.tokenizer.encode(text)) + 1))


def test_a_string_that_occurs_nowhere_is_tried_with_plain_line_ends(index):
    unix, dos = "words.\nLine 3", "cells\r\nRow 3"
    texts = [unix, unix.replace("\n", "\r\n"), dos, dos.replace("\r", ""), "\r\n", "\r\n\r\n"]
    assert index.count_batch(texts).tolist() == [1, 1, 1, 0, 11, 0]
    assert index.count_batch(texts, as_given=True).tolist() == [1, 0, 1, 0, 11, 0]
    with pytest.raises(TypeError, match="unknown option: word"):
        index.count_batch(texts, word=True)


@pytest.mark.parametrize(
    ("tokenizer", "fold"), [(GPT2, True), ("FacebookAI/xlm-roberta-base", False)]
)
def test_a_string_is_found_though_the_index_stores_it_changed(tmp_path, tokenizer, fold):
    text = "The “\ufb01rst” Line\nand   the Cafe\u0301 after it"
    index = memindex.build(texts=[text], index=tmp_path / "index", tokenizer=tokenizer, fold=fold)
    assert index.document(0).text != text
    pieces = [text, "The “\ufb01r", "ine\nand", "d   the C", "Cafe\u0301 af", "ine\nor"]
    assert index.count_batch(pieces).tolist() == [1, 1, 1, 1, 1, 0]


def test_covered_tokens_against_a_set():
    rng = random.Random(0)
    for _ in range(200):
        rows = sorted([rng.randrange(n) for n in (4, 30, 15)] for _ in range(rng.randrange(9)))
        sets = [{t for q, a, n in rows if q == own for t in range(a, a + n)} for own in range(4)]
        columns = np.array(rows, np.int64).reshape(-1, 3).T
        assert covered_tokens(*columns, 4).tolist() == list(map(len, sets))


def test_a_folded_index_refuses_ids_that_were_not_folded(tmp_path):
    index = memindex.build(texts=[UNIX], index=tmp_path / "index", tokenizer=GPT2, fold=True)
    plain, folded = load_tokenizer(GPT2), index.tokenizer.encode(UNIX)
    assert index.longest_match(folded).length == len(folded)
    with pytest.raises(ArgumentError, match=r"query 1 .*'Line'.* send text"):
        index.scan([folded, plain.encode(UNIX)])
    with pytest.raises(ArgumentError, match="folded"):
        index.count(plain.encode(UNIX))
    assert index.shares_ids(index.tokenizer)
    assert index.shares_ids(plain, folded_ok=True)
    assert index.shares_ids(plain) is False


def test_an_index_of_bare_ids_is_judged_by_a_sample(tmp_path):
    with open(random.__file__) as source:
        ids = load_tokenizer(GPT2).encode(source.read())
    index = memindex.build(np.array_split(ids, 5), tmp_path / "index")
    index.require_ids_of(GPT2)
    with pytest.raises(ArgumentError, match="another tokenizer"):
        index.require_ids_of("bytes")


def test_only_the_head_of_a_long_text_is_tokenized_after_a_space(tmp_path):
    prose = Path(textwrap.__file__).read_text()
    texts = [prose[start:][:3000].lstrip() for start in range(0, 12000, 97)]
    texts += ["a" * 3000, "7" * 3000, "=-" * 999, "世界" * 999]
    index = memindex.build(texts=["a"], index=tmp_path / "index", tokenizer="openai-community/gpt2")
    asked = []

    def encode(given):
        asked.extend(given)
        return index.encode(given)

    spaced, plain = [f" {text}" for text in texts], list(map(index.tokenizer.encode, texts))
    for ids, text in zip(_ids_after_a_space(encode, spaced, plain), spaced, strict=True):
        assert ids.tolist() == index.tokenizer.encode(text).tolist()
    assert sum(map(len, asked)) < sum(map(len, texts)) / 4
