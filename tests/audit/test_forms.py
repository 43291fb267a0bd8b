"""A copy is found in whatever form a record, a server or the corpus spells it."""

import numpy as np
import pytest
from audit.planting import BOOK, book, gpt2, novel, write_jsonl

import memindex


def ids_of(text):
    return gpt2().encode(text).tolist()


def respelled(words, every):
    """Ids for the same text, in which some words are cut in two."""
    halves = ((w[:2], w[2:]) if n % every == 0 else (w,) for n, w in enumerate(words, 1))
    return [token for own in halves for half in own for token in ids_of(half)]


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("record", "tokens"),
    [
        ({"text": book(0, 50).lstrip()}, 50),
        ({"token_ids": respelled(BOOK[:70], 20), "tokenizer": "openai-community/gpt2"}, 70),
        ({"text": book(0, 70).replace(" ", "Ġ")}, 70),
        ({"text": book(0, 70).replace(" ", "▁")}, 70),
    ],
    ids=["stripped space", "respelled ids", "byte markers", "piece markers"],
)
def test_an_exact_copy_in_another_form(check, record, tokens, exact):
    [item] = check([record], exact=exact).items
    assert (item["verdict"], item["tokens"], item["filtered_tokens"]) == (
        "memorized",
        *[tokens] * 2,
    )


def test_ids_are_scored_beside_a_text_that_a_decoder_has_tidied(index):
    tidied = "".join(BOOK[:70]).replace(" ", "")
    generation = memindex.audit.Generation(tidied, ids=ids_of(book(0, 70)))
    other = memindex.audit.Generation(book(0, 70), ids=ids_of(novel(1, 70)))
    assert memindex.audit.score(index, [generation, other]).filtered.tolist() == [70, 70]


def test_a_models_own_ids_are_found_in_a_folded_index(check, folded):
    record = {"token_ids": ids_of(book(0, 70).upper())}
    [item] = check([record], index=folded, tokenizer="index").items
    assert item["filtered_tokens"] >= 69


@pytest.mark.parametrize("stored", ["\n", "\r\n"])
def test_line_ends(check, tmp_path, stored):
    lines = [book(at, at + 8) for at in range(0, 200, 8)]
    corpus = write_jsonl(tmp_path / "lines.jsonl", [{"text": stored.join(lines)}])
    with memindex.build(corpus, tmp_path / "lines", tokenizer=gpt2()) as index:
        items = check([end.join(lines) for end in ("\r\n", "\n")], index=index).items
    assert [item["copied_tokens"] for item in items] == [item["tokens"] for item in items]
    expected = ["memorized", "memorized" if stored == "\n" else "near_copy"]
    assert [item["verdict"] for item in items] == expected


@pytest.mark.parametrize(("before", "after"), [("", ""), (novel(1, 30), novel(2, 30))])
def test_a_corpus_that_spells_a_text_in_unusual_tokens(check, tmp_path, before, after):
    documents = [ids_of(book(200, 1000)), respelled(BOOK[:100], 30)]
    corpus = write_jsonl(tmp_path / "ids.jsonl", [{"input_ids": ids} for ids in documents])
    with memindex.build(corpus, tmp_path / "ids", tokenizer=gpt2()) as index:
        result = check([before + book(0, 100) + after], index=index)
        assert not result.near
        assert [(span["length"], span["occurrences"]) for span in result.spans] == [(100, 1)]
        once = check([before + book(0, 100) + after], index=None, corpus=corpus, tokenizer=gpt2())
        assert once.spans == result.spans
    assert (result.items[0]["verdict"], result.items[0]["filtered_tokens"]) == ("memorized", 100)
    assert [(row["document"], row["ranges"][0][0]) for row in result.documents] == [(1, 0)]


def test_near_copies_in_an_index_of_bare_ids(check, tmp_path):
    draw = np.random.default_rng(0)
    document = draw.integers(70_000, size=500).tolist()
    copy = [7 if n % 20 == 10 else token for n, token in enumerate(document[100:300])]
    corpus = write_jsonl(tmp_path / "ids.jsonl", [{"input_ids": document}])
    with memindex.build(corpus, tmp_path / "bare") as index:
        [found] = check([{"token_ids": copy}], index=index, tokenizer="index").near
    assert (found["length"], found["matched_tokens"], found["source"]["offset"]) == (200, 190, 100)
