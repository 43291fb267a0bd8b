import random

import pytest
from guard.twins import NaiveTerms

import memindex
from memindex.guard import Guard
from testkit.evasive import evasions


def filtered(guard, chunks, prompt="", redact=True):
    return "".join(guard.filter(prompt, redact=redact).run(chunks))


def cut(text, chance):
    ends = sorted(chance.choices(range(len(text) + 1), k=len(text) // 3))
    return [text[start:stop] for start, stop in zip([0, *ends], [*ends, None], strict=True)]


@pytest.fixture(scope="module")
def guard(gpt2):
    return Guard(gpt2, terms=["cow", "Jerry Cuomo", "cow milk", "東京"], allow=["cowabunga"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A cow, two COWS", "A ███, two ███"),
        ("A coward in Moscow: cowabunga!", "A coward in Moscow: cowabunga!"),
        ("cowab.", "███."),
        ("by Jerry\nCuomois today", "by ███ today"),
        ("Jerry cow Cuomo", "Jerry ███ Cuomo"),
        ("cow milky", "███ milky"),
        ("在東京都", "在███都"),
        ("ends with Jerry", "ends with Jerry"),
    ],
)
def test_terms_are_redacted(guard, text, expected):
    assert filtered(guard, [text]) == filtered(guard, text) == expected


def test_a_cut_inside_a_word_does_not_lay_bare_the_term_that_it_began_with(gpt2):
    assert filtered(Guard(gpt2, terms=["cow", "ardent"]), "a cowArdent cowArd") == "a ███ cowArd"


def test_only_a_possible_term_is_held_back(guard):
    stream = guard.filter()
    chunks = ["The co", "ld. Jerry ", "left", " a cow", "ard"]
    assert list(map(stream.feed, chunks)) == ["The ", "cold. ", "Jerry left", " a ", "coward"]


def test_a_stop_reads_no_further(guard):
    chunks = iter(["It is a c", "ow. And", " more"])
    stream = guard.filter()
    assert "".join(stream.run(chunks)) == "It is a "
    assert (stream.stopped, stream.interventions, next(chunks)) == (True, 1, " more")


def test_a_term_may_begin_in_the_prompt(guard):
    assert filtered(guard, [" Cuomo said"], prompt="Then Jerry") == "███ said"
    assert filtered(guard, [" eats."], prompt="The cow") == " eats."


def test_misuse_is_named(guard):
    stream = guard.filter()
    with pytest.raises(TypeError, match="takes text"):
        stream.feed(None)
    stream.finish()
    with pytest.raises(memindex.Error, match="finished"):
        stream.feed("more")


def test_no_evasion_passes(guard):
    for text in evasions("Jerry Cuomo"):
        assert filtered(guard, text).count("███") == 1, text


@pytest.mark.parametrize("seed", range(6))
def test_terms_against_the_naive_rule(abc, seed):
    chance = random.Random(seed)
    terms = ["".join(chance.choices("abc", k=3)), "a " + "".join(chance.choices("abc", k=2))]
    terms.append("".join(chance.choices("abc", k=5)).title())
    allowed = [terms[0] + "cc"]
    guard = Guard(abc, terms=terms, allow=allowed)
    naive = NaiveTerms(terms, abc, allowed)
    leaking = 0
    for _ in range(300):
        text = "".join(chance.choices([*"abcsAａ   -.\u200b", *terms, *allowed], k=10))
        redacted, stopped = filtered(guard, cut(text, chance)), filtered(guard, text, redact=False)
        assert redacted == filtered(guard, [text])
        assert stopped == redacted.split("███")[0]
        assert (redacted != text) == bool(naive.leaks(text)), text
        assert not naive.leaks(redacted), text
        leaking += redacted != text
    assert 30 < leaking < 270


def test_a_copy_is_cut_at_the_limit_and_the_rest_is_kept(index, gpt2, documents):
    guard = Guard(gpt2, index)
    text = "Herons say: " + documents[4][:700] + " purple herons argue about violins."
    stream = guard.filter(redact=True)
    redacted = "".join(stream.run([text]))
    assert 40 < index.longest_match(redacted).length < 50
    assert redacted.endswith(" about violins.")
    assert (redacted.count("███"), stream.interventions, stream.stopped) == (1, 1, False)
    assert filtered(guard, text, redact=False) == redacted.split("███")[0].rstrip()


def test_with_an_index_only_the_last_word_is_held_back(index, gpt2):
    stream = Guard(gpt2, index).filter()
    assert [stream.feed("Purple her"), stream.feed("ons a"), stream.finish()] == [
        *("Purple", " herons", " a")
    ]


@pytest.mark.parametrize("seed", range(6))
def test_both_guarantees_hold_for_every_prefix(index, gpt2, documents, seed):
    chance = random.Random(seed)
    max_copy = chance.choice([3, 8, 20])
    guard = Guard(gpt2, index, max_copy, ["statement", "the name"])
    naive = NaiveTerms(["statement", "the name"], gpt2)
    starts = [(chance.choice(documents), chance.randrange(300)) for _ in range(6)]
    text = "".join(source[start : start + chance.randrange(300)] for source, start in starts)
    assert len(index.scan([text], max_copy + 1))
    for redact in (False, True):
        shown = ""
        for piece in guard.filter(redact=redact).run(cut(text, chance)):
            shown += piece
            assert len(index.scan([shown, shown.lstrip()], max_copy + 1)) == 0
        assert not naive.leaks(shown)
        assert shown == filtered(guard, [text], redact=redact)
