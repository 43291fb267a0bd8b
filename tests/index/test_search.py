"""What the conformance suite leaves out of `search` and `trace`: sources, ranking and mistakes."""

import json
import math
import random
import re
from fnmatch import fnmatchcase

import numpy as np
import pytest

import memindex
from memindex._core import Cancellation
from memindex._core.strings import ShellPattern
from memindex.errors import ArgumentError, CancelledError
from memindex.index.backend import cancelled_by
from memindex.index.tracing import relevance

FILES = {
    "wiki/a.jsonl": ["A mutex can deadlock.", "A mutex can livelock, as a test shows."],
    "wiki/b[1].jsonl": ["The mutex" + " is fine" * 30 + " until a deadlock."],
    "code/wiki.jsonl": ["mutex_lock(); // no Deadlock", "彼は東京タワーに登った。"],
    "code/c.jsonl": [
        "The bank raised its rate, so the quokka juggles marmalade for investors.",
        "At the zoo, the quokka juggles marmalade while children watch the animals.",
    ],
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    for name, texts in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(
            "".join(json.dumps({"text": t, "id": "x"}) + "\n" for t in texts)
        )
    return memindex.build([folder / name for name in FILES], folder / "index")


def texts(index, *terms, **options):
    return {index.document(n).text[:9] for n in index.search(*terms, **options).documents}


def test_and_or_not_and_nearness(index):
    assert index.search(["mutex", ["deadlock", "livelock"]]).total == 3
    assert index.search(["mutex", ["deadlock", "livelock"]], exclude=["test"]).total == 2
    assert index.search(["mutex", "deadlock"], ignore_case=True).total == 3
    assert index.search(["mutex", "deadlock"], ignore_case=True, words=True).total == 2
    assert texts(index, ["deadlock", "mutex"], within=10) == {"A mutex c"}
    ids = index.tokenizer.encode(" deadlock")
    assert index.search(ids) == index.search([ids]) == index.search(" deadlock")
    assert index.search([], exclude="mutex").total == 3


@pytest.mark.parametrize(
    ("source", "total"),
    [("wiki", 3), ("wiki/", 3), ("./wiki/*", 3), ("wiki*", 4), ("*.jsonl", 4), ("a.jsonl", 2),
     ("**/[ab].jsonl", 2), ("b[1].jsonl", 1), ("code/?.jsonl", 0), ("/", 4)],
)  # fmt: skip
def test_a_source_is_a_file_a_folder_or_a_pattern(index, source, total):
    found = index.search("mutex", source=source, by_source=True)
    assert found.total == sum(found.sources.values()) == total
    for whole, count in found.sources.items():
        assert index.search("mutex", source=whole).total == count


@pytest.mark.parametrize(
    ("terms", "options", "cause"),
    [
        ([], {}, "give a term"),
        (["a", ""], {}, "empty"),
        (["a", []], {}, "empty"),
        (["a"] * 5000, {}, "4096 terms"),
        ("a", {"source": "iki"}, "no input file"),
        ("a", {"source": "/wiki"}, "no input file"),
        ("a", {"within": -1}, "within"),
    ],
)
def test_a_mistake_is_no_empty_result(index, terms, options, cause):
    with pytest.raises(ArgumentError, match=cause):
        index.search(terms, **options)


def test_an_id_of_several_documents_is_refused(index):
    with pytest.raises(ArgumentError, match="7 documents have the id 'x'"):
        index.document("x")


def test_snippets_mark_the_string_inside_its_tokens(index):
    (found,) = index.search("EADLO", ignore_case=True, source="code", snippets=5).snippets
    assert (found.before, found.match, found.after) == ("mutex_lock(); // no D", "eadlo", "ck")
    assert index.document(found.document)[found.offset :][: found.length].text == " Deadlock"


def test_a_frequent_term_can_be_cancelled(tmp_path):
    index = memindex.build([np.arange(400_000) % 2], tmp_path / "index")
    assert index.search([[0], [1]], within=0).total == 0
    with cancelled_by(Cancellation(0)), pytest.raises(CancelledError):
        index.search([[0], [1]], within=0)


def test_the_prompt_decides_which_source_comes_first(index):
    answer = "Well, the quokka juggles marmalade daily."
    for prompt, word in ("What do animals do at the zoo?", "zoo"), ("Which bank rate?", "bank"):
        (span,) = index.trace(answer, prompt)
        assert (
            answer[span.char_start : span.char_end] == span.text == " the quokka juggles marmalade"
        )
        assert (span.count, span.documents) == (2, 2)
        assert word in span.sources[0].before
        assert span.sources[0].score > span.sources[1].score > 0


def test_text_without_spaces_is_traced_and_novel_text_is_not(index):
    assert [span.text for span in index.trace("私も東京タワーに行く")] == ["東京タワーに"]
    assert index.trace("") == index.trace("zyx wvu") == []


def test_relevance_is_bm25():
    # Three texts of mean length 2. One holds the word, twice among its three.
    expected = math.log(1 + 2.5 / 1.5) * 2 * 2.5 / (2 + 1.5 * (0.25 + 0.75 * 3 / 2))
    assert relevance("Cow", ["cow, a cow", "b c", "d"]) == pytest.approx([expected, 0, 0])


def test_patterns_mean_what_they_do_to_fnmatch():
    rng = random.Random(0)
    for _ in range(3000):
        pattern = "".join(rng.choices("ab/.*?[[]]!-^é", k=rng.randrange(8)))
        matches = ShellPattern(pattern).matches
        for _ in range(10):
            name = "".join(rng.choices("ab/.[]!-é", k=rng.randrange(4)))
            assert matches(name) == fnmatchcase(name, pattern), (pattern, name)


@pytest.mark.parametrize("wide", [0, 70_000])
def test_threads_share_the_many_places_of_one_shard(tmp_path, wide):
    rng = np.random.default_rng(0)
    # Each document has its own mix of the ids, and may lack some.
    mixes = rng.dirichlet([3, 1, 0.2, 0.2, 0.02, 0.002], 1500)
    documents = [rng.choice(6, rng.integers(1, 1200), p=mix) for mix in mixes]
    ids = np.array([0, 1 + wide, 2, 3, 4 + wide, 5])
    memindex.build([ids[own] for own in documents], tmp_path / "index").close()
    index = memindex.open(tmp_path / "index", threads=3)
    places = [[np.flatnonzero(own == n) for own in documents] for n in range(6)]
    holders = [sum(n in own for own in documents) for n in range(6)]
    assert index.count_documents_batch(ids[:, None]).tolist() == holders
    for first, second in (0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5):
        gaps = np.full(len(documents), np.inf)
        for number, (a, b) in enumerate(zip(places[first], places[second], strict=True)):
            if len(a) and len(b):
                after = b.searchsorted(a)
                gaps[number] = abs(b.take([after - 1, after], mode="clip") - a).min()
        for within in None, 1, 7, 100, 600:
            found = index.search([[ids[first]], [ids[second]]], within=within, limit=None)
            assert found.documents == np.flatnonzero(gaps <= (within or 1200)).tolist()


@pytest.mark.parametrize("words", [False, True])
def test_strings_with_more_places_than_are_listed(tmp_path, words):
    rng = random.Random(0)
    texts = ["".join(rng.choices("eeeab \n\t.", k=rng.randrange(300))) for _ in range(3000)]
    index = memindex.build(texts=texts, index=tmp_path / "i", tokenizer="openai-community/gpt2")
    # So many terms leave each a short list.
    absent = [f"absent{number}" for number in range(600)]
    for text in "e", "ee", "eab", "e e", "b\te":
        pattern = re.compile(rf"(?=\b{text}\b)" if words else f"(?={text})")
        counts = np.array([len(pattern.findall(own)) for own in texts])
        assert index.count(text, words=words) == counts.sum()
        holders = index.count_documents_batch(["absent", text], words=words)
        assert holders.tolist() == [0, np.count_nonzero(counts)]
        for terms in [text], [[text, *absent]]:
            found = index.search(terms, words=words, limit=None)
            assert found.documents == counts.nonzero()[0].tolist()
