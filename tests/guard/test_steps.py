"""How a step finds each sequence's state, and what it does to the scores."""

import numpy as np
import pytest

import memindex
from memindex.guard import Guard
from memindex.guard.tensors import Contexts


@pytest.fixture(scope="module")
def guard(gpt2, index):
    return Guard(gpt2, index, terms=["cow", "Jerry Cuomo"])


def test_given_prompt_lengths_are_not_guessed(guard, gpt2):
    [cow], ids = gpt2.encode("cow"), gpt2.encode("We flew to Mos").tolist()
    scores = np.zeros((2, gpt2.vocab_size))
    guard.apply([ids[:-1]] * 2, scores, [len(ids) - 1] * 2)
    masked = guard.apply([ids, ids], scores, prompt_lengths=[len(ids), len(ids) - 1])
    assert np.isinf(masked[:, cow]).tolist() == [True, False]


@pytest.mark.parametrize("lengths", [[1], [1, 3], [1, -1], [1.0, 1.0], 1])
def test_bad_prompt_lengths_are_refused(guard, lengths):
    with pytest.raises(memindex.Error, match="prompt_lengths"):
        guard.apply([[1, 2], [1, 2]], np.zeros((2, 9)), lengths)


def test_in_place(guard, gpt2):
    scores = np.zeros((1, gpt2.vocab_size), np.float32)
    assert guard.apply([[13]], scores, in_place=True) is scores
    assert np.isinf(scores[0, gpt2.encode(" cow")]).all()
    with pytest.raises(memindex.Error, match="in_place"):
        guard.apply([[13]], [scores[0]], in_place=True)


def test_a_step_reads_only_the_end_of_a_long_context(guard, gpt2):
    ids = np.tile(gpt2.encode("Seven purple herons argued with Jerry"), (3, 2000))
    scores, read = np.zeros((3, gpt2.vocab_size), np.float32), []
    for stop in range(ids.shape[1] - 40, ids.shape[1] + 1):
        lengths, ends = Contexts.of(ids[:, :stop])
        contexts = Contexts(lengths, lambda n, rows, e=ends: read.append(n) or e(n, rows))
        masked = guard.apply(contexts, scores)
    assert np.isinf(masked[:, gpt2.encode(" Cuomo")]).all()
    assert max(read) < 200


def test_sequences_that_differ_only_far_back_are_told_apart(guard, gpt2):
    filler = [gpt2.eos_id, *gpt2.encode(" ")] * 200
    ids = np.array([[*gpt2.encode(name), *filler] for name in (" Jerry", " Andrew")])
    for stop in (-2, -1, None):
        masked = guard.apply(ids[:, :stop], np.zeros((2, gpt2.vocab_size)))
        assert np.isinf(masked[:, gpt2.encode(" Cuomo")[0]]).tolist() == [True, False]


def test_a_batch_gets_what_each_row_would_get_alone(index, gpt2, documents):
    """Its rows change places at each step, as beams do, and share long lists of banned ids."""
    random = np.random.default_rng(0)
    terms = [token.decode() for token in gpt2.token_bytes()[20000:21000] if token[1:].isalpha()]
    together, alone = (Guard(gpt2, index, 20, terms) for _ in range(2))
    ids = np.array([gpt2.encode(text)[:26] for text in documents[:6]])
    for stop in range(10, 26):
        ids, scores = random.permutation(ids), random.random((6, gpt2.vocab_size), np.float32)
        rows = [alone.apply(ids[[n], :stop], scores[[n]], [10])[0] for n in range(6)]
        assert np.array_equal(together.apply(ids[:, :stop], scores, [10] * 6), rows)


def test_a_failure_leaves_nothing_to_write(build, gpt2, documents):
    index = build(documents, tokenizer=gpt2.name)
    guard, scores = Guard(gpt2, index), np.zeros((1, gpt2.vocab_size))
    index.close()
    with pytest.raises(memindex.Error, match="closed"):
        guard.apply([gpt2.encode(documents[0])[:60]], scores, in_place=True)
    assert np.flatnonzero(scores > -np.inf).tolist() == [gpt2.eos_id]
