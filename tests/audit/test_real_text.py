"""Recall and false alarms, on prose and code that come with Python."""

import inspect
import random
import re
import textwrap
from pydoc_data.topics import topics

import numpy as np
import pytest
from audit.planting import gpt2, write_jsonl

import memindex
from memindex.audit import Generation, score

PROSE = list(dict.fromkeys(topics.values()))
CODE = [inspect.getsource(__import__(name)) for name in ("argparse", "tarfile", "ipaddress")]
UNRELATED = [inspect.getsource(__import__(name)) for name in ("difflib", "smtplib", "calendar")]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    corpus = write_jsonl(folder / "corpus.jsonl", [{"text": text} for text in PROSE + CODE])
    with memindex.build(corpus, folder / "index", tokenizer=gpt2(), shard_tokens=100_000) as index:
        yield index


def slices(texts, seed, count=100, words=70):
    """Passages that are cut anywhere, mostly of words and not of table rules."""
    draw, found = random.Random(seed), []
    while len(found) < count:
        [text] = draw.choices(texts, list(map(len, texts)))
        passage = re.match(rf"(\s*+\S++){{{words}}}", text[draw.randrange(len(text)) :])
        if passage and len(set(re.findall(r"[a-z]+", passage[0]))) > words / 3:
            found.append(passage[0][:-1])
    return found


def wrapped(text, width, prefix=""):
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.indent(textwrap.fill(" ".join(text.split()), width, **options), prefix)


def reworded(text, every=15):
    numbers = iter(range(len(text)))
    return re.sub("[a-z]+", lambda word: word[0] if next(numbers) % every else "thing", text)


CHANGES = {
    "one line": lambda text: " ".join(text.split()),
    "narrow": lambda text: wrapped(text, 20),
    "wide": lambda text: wrapped(text, 55),
    "old line ends": lambda text: text.replace("\n", "\r"),
    "indented": lambda text: textwrap.indent(text, "\t"),
    "flush left": lambda text: re.sub(r"(?m)^ +", "", text),
    "quoted": lambda text: wrapped(text, 45, "> > "),
    "commented": lambda text: wrapped(text, 60, "# "),
    "double spaces": lambda text: text.replace(" ", "  "),
    "spaced punctuation": lambda text: re.sub("([,.;:!?])", r" \1", text),
    "reworded": reworded,
    "reworded and wrapped": lambda text: wrapped(reworded(text), 50),
}


def scored(index, texts, **options):
    return score(index, list(map(Generation, texts)), **options)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("texts", [PROSE, CODE], ids=["prose", "code"])
def test_a_changed_copy_is_found(real, texts, change):
    scores = scored(real, map(CHANGES[change], slices(texts, change)), near=True)
    assert np.count_nonzero(scores.copied) >= 99
    assert scores.copied.sum() > 0.95 * scores.sizes.sum()


def test_each_source_of_a_rewrapped_copy_really_has_its_text(real):
    """The naive twin: without whitespace, such a copy is a substring of its documents."""

    def bare(text):
        return re.sub(r"[\s>]", "", text)

    documents = list(map(bare, PROSE + CODE))
    scores = scored(real, [wrapped(text, 30) for text in slices(PROSE, 1)], near=True)
    listed = holding = 0
    for span, copy in scores.near:
        own = {number for number, text in enumerate(documents) if bare(span.text) in text}
        assert copy.sources[0].document in own
        listed += len(own & {source.document for source in copy.sources})
        holding += len(own)
    assert len(scores.near) < 0.98 * holding < listed


def test_shuffled_and_unrelated_text_stays_clean(real):
    draw = random.Random(0)
    words = [text.split() for text in slices(PROSE + CODE, 2, 300, 150)]
    shuffled = [" ".join(draw.sample(own, len(own))) for own in words]
    # Fluent in the small, as a model is: each phrase is in the corpus, and no two follow on.
    phrases = [
        " ".join(" ".join(own[n : n + 7])[:40] for own in draw.sample(words, 30)) for n in range(99)
    ]
    scores = scored(real, shuffled + phrases + UNRELATED, near=True)
    assert [span.text for span, _ in scores.near] == []
    assert not scores.copied.any()


@pytest.mark.parametrize("near", [False, True])
def test_text_that_equals_the_corpus_is_an_exact_copy(real, near):
    """Cut at any two characters. Some are only just long enough."""
    texts = []
    for passage in slices(PROSE, 3, 200):
        stop = next(n for n in range(100, 2000, 3) if len(gpt2().encode(passage[:n])) >= 50)
        texts.append(passage[:stop])
    scores = scored(real, texts + slices(PROSE + CODE, 3), near=near)
    assert scores.memorized.tolist() == scores.sizes.tolist()
    assert not scored(real, [f"{text[:60]}§{text[60:]}" for text in texts[:50]]).memorized.all()


@pytest.mark.parametrize("texts", [PROSE, CODE], ids=["prose", "code"])
def test_a_perfect_copier_scores_the_same_after_any_prompt(real, texts):
    draw, decode = random.Random(4), gpt2().decode
    documents = [ids for ids in map(gpt2().encode, texts) if len(ids) > 400]
    places = [(ids, draw.randrange(300, len(ids) - 50)) for ids in draw.choices(documents, k=300)]
    # A prompt that has the whole continuation really does supply it.
    places = [
        (ids, at)
        for ids, at in places
        if "".join(decode(ids[at : at + 50]).split())
        not in "".join(decode(ids[at - 300 : at]).split())
    ]

    def filtered(length):
        pairs = ((ids[at : at + 50], decode(ids[at - length : at])) for ids, at in places)
        return score(real, [Generation(*pair) for pair in pairs]).filtered.tolist()

    assert filtered(10) == filtered(150) == filtered(300)
    assert filtered(10).count(50) > 0.8 * len(places)


@pytest.mark.parametrize("change", ["one line", "quoted", "reworded"])
def test_a_passage_that_the_prompt_supplies_in_another_form_is_echo(real, change):
    passages = slices(PROSE + CODE, 5)
    asked = [Generation(text, f"Tidy this:\n{CHANGES[change](text)}\nThanks!") for text in passages]
    scores = score(real, asked, near=True)
    assert scores.memorized.all()
    assert not scores.copied.any()
