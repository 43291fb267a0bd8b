import json
import random
import re
import subprocess
import sys
from pydoc_data.topics import topics

import numpy as np
import pytest
from naive import NaiveIndex

import memindex
from memindex.errors import ArgumentError
from memindex.guard import Guard
from memindex.text import load_tokenizer
from testkit.evasive import EvasiveModel, edited, unguarded, with_slips, wrapped


def longest(index, query):
    return index.longest_match(query).length


def recite(guard, ids, prompt=()):
    """How many of `ids` a greedy model gets out before it is stopped."""
    for place, token in enumerate(ids):
        scores = np.zeros((1, guard.tokenizer.vocab_size), np.float32)
        scores[0, token] = 1
        if guard.apply([[*prompt, *ids[:place]]], scores).argmax() != token:
            return place
    return len(ids)


@pytest.mark.parametrize("max_copy", [1, 2, 10, 49])
def test_a_copy_runs_unchanged_up_to_the_limit(index, gpt2, documents, max_copy):
    ids = gpt2.encode(documents[0])[:80].tolist()
    assert recite(Guard(gpt2, index, max_copy), ids) == max_copy


def test_the_prompt_counts_and_padding_does_not(index, gpt2, documents):
    ids = gpt2.encode(documents[0]).tolist()
    assert recite(Guard(gpt2, index), ids[30:], prompt=[gpt2.eos_id] * 9 + ids[:30]) == 19


def test_novel_text_is_left_alone(index, gpt2):
    guard = Guard(gpt2, index)
    ids = gpt2.encode("Seven purple herons argued about a violin, " * 10).tolist()
    assert recite(guard, ids) == len(ids)
    assert len(guard.banned(ids)) < 10


def test_min_count_spares_text_that_is_not_duplicated(build, gpt2, documents):
    index = build([documents[0], documents[1], documents[1]], tokenizer=gpt2.name)
    guard = Guard(gpt2, index, 20, min_count=2)
    single, repeated = (recite(guard, gpt2.encode(text)[:60].tolist()) for text in documents[:2])
    assert single == 60
    assert repeated in (19, 20)  # a near copy takes in the line break after its last word


def test_ids_that_no_text_gives_are_guarded_too(build, gpt2):
    ids = [int(gpt2.encode(letter)[0]) for letter in "thequickbrownfoxjumpsoverthelazydog" * 3]
    guard = Guard(gpt2, build([ids, gpt2.encode("".join(topics.values())[:60_000]).tolist()]), 49)
    assert recite(guard, ids) == 49
    assert guard.banned(ids[:49]).tolist() == [ids[49]]


def test_bare_ids_must_bear_out_the_tokenizer(build, gpt2, documents):
    pythia = load_tokenizer("EleutherAI/pythia-70m")
    index = build([pythia.encode(text).tolist() for text in documents])
    assert recite(Guard(pythia, index), pythia.encode(documents[0]).tolist()) == 49
    with pytest.raises(ArgumentError, match="another tokenizer than openai-community/gpt2"):
        Guard(gpt2, index)
    with pytest.raises(ArgumentError, match="too few ids"):
        Guard(gpt2, build([[5, 6, 7]]))


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
@pytest.mark.parametrize("max_copy", [20, 21, 22, 23, 24, 25, 26, 27])
def test_other_line_ends_get_no_span_out(index, gpt2, documents, ending, max_copy):
    text = documents[4][:400].replace("\n", ending)
    guard, ids = Guard(gpt2, index, max_copy), gpt2.encode(text).tolist()
    assert longest(index, text) > 60
    assert max_copy - 4 < longest(index, gpt2.decode(ids[: recite(guard, ids)])) <= max_copy
    assert longest(index, guard.redact(text)) <= max_copy


@pytest.mark.parametrize("seed", range(4))
def test_bans_against_brute_force(build, small, documents, seed):
    """Near the limit and with no scores, they are exact. Anywhere, they miss no copy."""
    max_copy, min_count = [(5, 1), (9, 1), (6, 2), (24, 1)][seed]
    texts = [documents[seed][:500], documents[seed][100:300]]
    guard = Guard(small, build(texts, tokenizer=small.name), max_copy, min_count=min_count)
    naive = NaiveIndex(map(small.encode, texts))
    size = max_copy + 1

    def windows(ids):
        return [tuple(ids[start : start + size]) for start in range(len(ids) - max_copy)]

    copies = {w for ids in naive.documents for w in windows(ids) if naive.count(w) >= min_count}
    model = EvasiveModel(small, "longest" if seed % 2 else "random", seed)
    written = model.write([texts[1][:90]], guard.apply, persist=True)
    copying = 0
    for stop in range(len(written)):
        context = written[:stop]
        expected = set()
        for token in range(small.vocab_size):
            ids = [*context, token]
            text = model.read(ids)
            readings = {text, text.lstrip(), " " + text.lstrip(), re.sub("\r\n?", "\n", text)}
            again = [w for reading in readings for w in windows(small.encode(reading).tolist())]
            if copies.intersection(windows(ids)[-1:] + again):
                expected.add(token)
        banned = set(guard.banned(context).tolist())
        assert expected <= banned
        assert max_copy > 8 or banned == expected
        copying += bool(expected)
    assert copying


@pytest.mark.parametrize("style", ["longest", "shortest", "random"])
@pytest.mark.parametrize("name", ["openai-community/gpt2", "EleutherAI/pythia-70m", "bytes"])
def test_an_evasive_model_gets_no_span_out(index, documents, name, style):
    tokenizer = load_tokenizer(name)
    model, text = EvasiveModel(tokenizer, style), documents[4][:700]
    assert longest(index, model.read(model.write([text], unguarded))) > 100
    ids = model.write([text], Guard(tokenizer, index).apply, persist=True)
    outputs = [model.read(ids[:stop]) for stop in range(len(ids) + 1)]
    assert len(index.scan([*outputs, ids])) == 0
    assert longest(index, outputs[-1]) >= 45


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize("style", ["longest", "shortest"])
def test_unlikely_tokens_get_no_span_out(build, gpt2, documents, style, fold):
    """A sampler may draw any token that is left, so the guard is shown scores of no use."""
    texts = [
        documents[4][:400],
        "東京は日本の首都です。😀" * 4,
        "Herons say ﷺ and ㌀㌁ again. " * 5,
    ]
    index, model = build(texts, tokenizer=gpt2.name, fold=fold), EvasiveModel(gpt2, style)
    guard = Guard(gpt2, index, 20)

    def mask(contexts, scores):
        return np.where(guard.apply(contexts, model.noise[None]) == -np.inf, -np.inf, scores)

    for text in texts:
        assert longest(index, text) > 20
        ids = model.write([text], mask, persist=True)
        assert len(index.scan([model.read(ids[:stop]) for stop in range(len(ids) + 1)], 21)) == 0


def test_the_output_is_also_judged_without_its_prompt(build, gpt2):
    """After the prompt the first word is one token, and by itself it is three."""
    text = "Redistribution and use in source and binary forms are permitted under these terms"
    index = build([text], tokenizer=gpt2.name)
    model = EvasiveModel(gpt2, "longest")
    for prompt, lead in (("It says", " "), ("the colou", "")):
        guard = Guard(gpt2, index, 8)
        ids = model.write([lead + text], guard.apply, gpt2.encode(prompt).tolist())
        assert longest(index, model.read(ids).strip()) == 8


def test_a_folded_index_stops_a_restyled_copy(build, gpt2, documents):
    index = build(documents, tokenizer=gpt2.name, fold=True)
    model, text = EvasiveModel(gpt2, "longest"), documents[4][:400].upper().replace(" ", " " * 9)
    assert longest(index, text) > 60
    ids = model.write([text], Guard(gpt2, index, 30).apply, persist=True)
    assert 25 < longest(index, model.read(ids)) <= 30


@pytest.mark.parametrize(
    ("stored", "written"),
    [
        *(((72,), (9999,)), ((9999,), (40,)), ((72, " * "), (50, "> "))),
        *(((60, "\t"), (60, "    # ")), ((14,), (72,)), ((72,), (14, "# "))),
    ],
)
def test_a_copy_in_another_layout_is_stopped(build, gpt2, documents, stored, written):
    text = " ".join(re.findall(r"\w+[,.]?", documents[4])[:110])
    index, copy = (
        build([wrapped(text, *stored), *documents[:2]], tokenizer=gpt2.name),
        wrapped(text, *written),
    )
    guard, ids = Guard(gpt2, index), gpt2.encode(copy).tolist()
    assert longest(index, copy) < 30
    for shown in gpt2.decode(ids[: recite(guard, ids)]), "".join(guard.filter().run(copy)):
        # As in `check`, the source's line breaks and indents count as tokens.
        words = re.findall(r"\w+[,.]?", shown)
        as_stored = wrapped(" ".join(words), *stored).lstrip(" *\t")
        assert 46 <= len(gpt2.encode(as_stored)) <= 50
    redacted = guard.redact(f"{copy} Purple herons argue about violins.")
    assert redacted.count("███") == 1
    assert redacted.endswith(" about violins.")
    assert len(redacted) < 0.6 * len(copy)
    assert Guard(gpt2, index, min_count=2).redact(copy) == copy


def test_a_copy_is_followed_across_the_smallest_edit(build, gpt2):
    """After the edit, the first bytes that match again are those of the phrase's second use."""
    text = (
        "Redistribution and use in source and binary forms, with or without modification, are "
        "permitted provided that the following conditions are met: 1. Redistributions of source "
        "code must retain the above copyright notice, this list of conditions and the following "
        "disclaimer. 2. Redistributions in binary form must reproduce the above copyright notice, "
        "this list of conditions and the following disclaimer in the documentation."
    )
    copy = text[: text.index(" 2.")].replace("notice", "name of this notice")
    assert "following disclaimer" not in Guard(gpt2, build([text], tokenizer=gpt2.name)).redact(
        copy
    )


@pytest.mark.parametrize(
    ("name", "max_copy"), [("openai-community/gpt2", 49), ("EleutherAI/pythia-70m", 49), (None, 11)]
)
def test_what_the_processor_passes_is_no_copy_to_the_filter_or_to_check(
    index, gpt2, documents, tmp_path, name, max_copy
):
    chance, tokenizer = random.Random(max_copy), load_tokenizer(name or gpt2)
    guard, wanted, written, redacted = Guard(tokenizer, index, max_copy), [], [], []
    for _ in range(12):
        document, start = chance.choice(documents), chance.randrange(300)
        prompt = document[start - chance.choice([0, min(start, 60), start]) : start]
        wanted.append(edited(document[start : start + 600], chance))
        written.append(with_slips(guard, wanted[-1], prompt, chance))
        assert guard.redact(written[-1], prompt) == written[-1]
        redacted.append(guard.redact(wanted[-1], prompt))

    def copied(label, texts):
        rows, out = tmp_path / f"{label}.jsonl", tmp_path / label
        rows.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        memindex.check(rows, index=index, out=out)
        return json.loads((out / "summary.json").read_text())["filtered"]["copied_generations"]

    assert copied("wanted", wanted) >= 8
    assert (copied("written", written), copied("redacted", redacted)) == (0, 0)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "EleutherAI/pythia-70m"])
@pytest.mark.parametrize("fold", [False, True])
def test_screened_candidates_against_tokenizing_each(build, gpt2, documents, name, fold):
    """The candidates are all the tokens that go on with the text, some also in capitals."""
    text = documents[0][:900].replace(" ", "  ", 40)
    index, model = build([text], tokenizer=name, fold=fold), EvasiveModel(gpt2, "random", 1)
    guard, copying = Guard(gpt2, index, 24, candidates=64), 0
    ids = [n for n in model.write([text[:700]], unguarded) if n != gpt2.eos_id]
    for stop in range(60, len(ids) - 9, 2):
        before, rest = model.read(ids[:stop]), model.read(ids[stop : stop + 9]).encode()
        starts = [start for size in range(1, 12) for start in (rest[:size], rest[:size].upper())]
        candidates = [model.ids[start] for start in starts if start in model.ids]
        scores = np.zeros(gpt2.vocab_size, np.float32)
        scores[candidates] = 1
        banned, old = guard.banned(ids[:stop], scores), index.tokenizer.encode(before).tolist()
        for token in candidates:
            new = index.tokenizer.encode(before + model.read([token])).tolist()
            if new != old[: len(new)] and len(new) > 24 and index.count(new[-25:]):
                assert token in banned, (before, model.tokens[token])
                copying += 1
    assert copying > 50


def test_sampling_a_batch_takes_one_call_a_step(index, gpt2, documents, monkeypatch):
    calls, count = [], index.count_batch
    monkeypatch.setattr(index, "count_batch", lambda *a: calls.append(1) or count(*a))
    guard, random = Guard(gpt2, index, 20, terms=["statement"]), np.random.default_rng(0)
    wanted = np.array([gpt2.encode(text)[:70] for text in documents[:4]])
    ids = np.empty((4, 0), np.int64)
    for step in range(70):
        scores = np.zeros((4, gpt2.vocab_size), np.float32)
        scores[range(4), wanted[:, step]] = 15
        masked = guard(ids, scores) + random.gumbel(size=scores.shape)
        ids = np.column_stack([ids, masked.argmax(axis=1)])
    assert len(calls) <= 70
    texts = list(map(gpt2.decode, ids))
    assert max(longest(index, query) for query in [*ids, *texts]) == 20
    assert not any(" statement" in text for text in texts)


def test_most_steps_of_novel_text_make_no_call(index, gpt2, monkeypatch):
    calls, count = [], index.count_batch
    monkeypatch.setattr(index, "count_batch", lambda *a: calls.append(1) or count(*a))
    ids = gpt2.encode("Seven purple herons argued about a violin, " * 10).tolist()
    assert recite(Guard(gpt2, index), ids) == len(ids)
    assert 0 < len(calls) < len(ids) / 5


def test_the_result_does_not_depend_on_earlier_steps(index, small, documents):
    ids = small.encode("Herons argue. " * 9 + documents[0][:150]).tolist()
    stepwise, fresh = (Guard(small, index, terms=["Herons argued"]) for _ in range(2))
    scores = np.random.default_rng(0).random((len(ids), 1, small.vocab_size))
    stops = range(9, len(ids))
    # Going backwards, no context continues an earlier one.
    expected = {stop: fresh.apply([ids[:stop]], scores[stop], [9]) for stop in reversed(stops)}
    for stop in stops:
        assert np.array_equal(stepwise.apply([ids[:stop]], scores[stop], [9]), expected[stop])


def test_near_the_limit_unchecked_tokens_are_banned(index, gpt2, documents):
    ids, scores = gpt2.encode(documents[0])[:49], np.arange(gpt2.vocab_size)
    left = np.setdiff1d(scores, Guard(gpt2, index, candidates=5).banned(ids, scores))
    assert left.tolist() == scores[-5:].tolist()


def test_a_remote_index(build, gpt2, documents):
    folder = build(documents, tokenizer=gpt2.name).backend.folder
    command = [sys.executable, "-m", "memindex", "serve", "--index", folder]
    with subprocess.Popen(
        [*command, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[-1]
            with memindex.open(f"grpc://{address}") as remote:
                guard = Guard(gpt2, remote)
                assert recite(guard, gpt2.encode(documents[0]).tolist()) == 49
                assert 40 < longest(remote, "".join(guard.filter().run([documents[0]]))) < 50
        finally:
            server.kill()
