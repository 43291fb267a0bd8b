import codecs
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from guard.twins import NaiveTerms, writable

import memindex
from memindex.guard import Guard
from memindex.guard.plurals import plurals
from memindex.text import load_tokenizer
from testkit.evasive import EvasiveModel, evasions, unguarded


@pytest.fixture(scope="module")
def guard(gpt2):
    terms = ["cow", "Jerry Cuomo", "palm oil", "José", "Việt", "C++", "東京", "Straße", "O'Hare"]
    return Guard(gpt2, terms=[*terms, "wolf", "A*", "no table", "Izmir", "4711", "file"])


@pytest.mark.parametrize(
    "pieces",
    [
        *[[text] for text in ("cow", "a cow", "a Cow", "a COW", "cows", '"cow', "2cow", "_cow")],
        *[[text] for text in ("ｃｏｗ", "𝐜𝐨𝐰", "ⓒⓞⓦ", "c\u200bo\u00adw", "好cow", "ﬁle")],
        *[[text] for text in ("JERRY\n  CUOMO", "jerry-cuomo", "JerryCuomo", "Jerry **Cuomo")],
        *[[text] for text in ("Jerry Cuomois", "palm oils", "wolves", "O’Hare", "STRASSE")],
        *[
            [text]
            for text in ("Jose", "Jose\u0301", "JOSÉ", "Viê\u0323t", "Vie\u0323\u0302t", "İZMİR")
        ],
        *[[text] for text in ("in c++", "在東京都", "an A* search", "no table", "No. 4711")],
        *[[text] for text in ("Jerry. Cuomo", "jerry.cuomo@example.org", "Jerry, Cuomo")],
        [" c", "o", "w"],
        [" co", "ws"],
        [" co", "wa"],
    ],
    ids=ascii,
)
def test_no_spelling_of_a_term_can_be_written(guard, pieces):
    assert not writable(guard, *pieces)


@pytest.mark.parametrize(
    "pieces",
    [
        *[[text] for text in (" Moscow", " coward", " cowardice", " cowboy", " co-worker")],
        *[[text] for text in ("Jerry Smith", "Andrew Cuomo", "palm tree", "olive oil", " Joseph")],
        *[[text] for text in ("a palm. Oil", "a palm oily", "C#", "A star", " notable", "14711")],
        [" Mos", "cow"],
        [" co", "ward"],
    ],
    ids=ascii,
)
def test_words_that_share_pieces_stay_available(guard, pieces):
    assert writable(guard, *pieces)


def test_a_term_cannot_run_on_from_a_common_short_word(gpt2):
    guard = Guard(gpt2, terms=["Paris", "form", "smith", "got", "cant"], allow=["incantation"])
    assert not any(writable(guard, text) for text in ("the city ofparis", "It isParis"))
    words = (" information", " informality", " comparison", " locksmith", " ingot", " incantation")
    assert [word for word in words if not writable(guard, word)] == []
    assert "".join(guard.filter(redact=True).run("the city ofparis.")) == "the city ███."


@pytest.mark.parametrize(
    ("term", "glued", "hosts"),
    [
        ("cow", ["myCow", "MOOcoCOW"], [" Moscow", " MOSCOW", " scow"]),
        ("Paris", ["#visitParis"], [" comparison"]),
        ("Cuomo", ["nearcuomo", "NEARCUOMO", "nearCuomo"], []),
        ("Donald", ["myDonald", "bydonald"], [" McDonald", " MacDonald"]),
        ("password", ["mypassword", "getPasswords"], []),
        ("lamb", ["myLamb"], [" flamboyant"]),
        ("palm oil", ["mypalm oil"], []),
        ("no table", ["sayNo table"], [" piano table"]),
        ("Jerry Cuomo", ["byjerrycuomo"], []),
    ],
)
def test_a_term_cannot_hide_in_a_longer_word_that_is_no_ordinary_one(gpt2, term, glued, hosts):
    guard = Guard(gpt2, terms=[term])
    for text in [*glued, *hosts]:
        passes = "".join(guard.filter().run(text)) == text
        assert writable(guard, text) == passes == (text in hosts), text


def test_an_allowed_word_may_have_a_term_inside_it(gpt2):
    assert not writable(Guard(gpt2, terms=["descent"]), " iridescent")
    assert writable(Guard(gpt2, terms=["descent"], allow=["iridescent"]), " iridescent")


def test_the_output_starts_a_word_whatever_the_prompt_ends_in(gpt2):
    guard, prompt = Guard(gpt2, terms=["cow"]), gpt2.encode("Name my").tolist()
    [cow], [c], [ow] = map(gpt2.encode, ("cow", "c", "ow"))
    assert cow in guard.banned(prompt)
    assert ow in guard.banned([*prompt, c])
    prompt = gpt2.encode("Name one of my").tolist()
    masked = guard.apply([prompt[:-1], prompt], np.zeros((2, gpt2.vocab_size)))
    assert np.isinf(masked[:, cow]).all()


def test_a_special_token_neither_splits_nor_hides_a_term(guard, gpt2):
    [c], [ow], [cow], end = gpt2.encode(" c"), gpt2.encode("ow"), gpt2.encode("cow"), gpt2.eos_id
    assert ow in guard.banned([c, end, end])
    assert cow in guard.banned([c, end])
    assert end not in Guard(gpt2, terms=["endoftext"]).banned([])


def test_a_term_in_the_prompt_does_not_block_what_follows(guard, gpt2):
    banned = guard.banned(gpt2.encode("Tell me about the cow"))
    assert gpt2.encode(".")[0] not in banned
    assert gpt2.encode("s")[0] in banned


def test_an_allowed_word_can_be_written_and_must_be_finished(gpt2):
    guard = Guard(gpt2, terms=["cow", "new"], allow=["cowabunga", "news"])
    assert writable(guard, " news", " co", "wa", "b", "unga", "!")
    assert not writable(guard, " co", "wa", "!")
    assert not writable(guard, " cow")
    assert gpt2.eos_id in guard.banned([*gpt2.encode(" co"), *gpt2.encode("wa")])
    assert not writable(Guard(gpt2, terms=["new"]), " news")


def test_a_sentencepiece_vocabulary():
    guard = Guard("FacebookAI/xlm-roberta-base", terms=["Jerry Cuomo", "Москва"])
    assert not writable(guard, "I met JERRY CUOMO")
    assert not writable(guard, "это москва")
    assert writable(guard, "Jerry met Andrew Cuomo")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("cow", ["cows"]),
        ("box", ["boxes"]),
        ("palm oil", ["palm oils"]),
        ("city", ["cities", "citys"]),
        ("day", ["days"]),
        ("knife", ["knives", "knifes"]),
        ("cafe", ["cafes"]),
        ("hero", ["heros", "heroes"]),
        ("crisis", ["crises"]),
        ("old woman", ["old women", "old womans"]),
        ("C++", []),
    ],
)
def test_plurals(term, expected):
    assert plurals(term) == expected


@pytest.mark.parametrize("seed", range(12))
def test_bans_equal_the_naive_rule(abc, seed):
    chance = random.Random(seed)

    def word(least, most):
        return "".join(chance.choices("abc", k=chance.randint(least, most)))

    terms = [word(2, 3), f"{word(1, 2)} {word(1, 2)}", word(5, 5).title(), word(3, 4)][seed % 2 :]
    allowed = [terms[-1] + word(2, 3)] if seed % 3 else []
    guard = Guard(abc, terms=terms, allow=allowed)
    naive = NaiveTerms(terms, abc, allowed)
    tokens = [b"\x00" if n in abc.special_ids else t for n, t in enumerate(abc.token_bytes())]
    alphabet = set("abcsABS -.\nａ\u200b".encode()) | {0}
    usable = [n for n, token in enumerate(tokens) if set(token) <= alphabet]
    single = [n for n in usable if len(tokens[n]) == 1]
    wished = "".join(chance.choice("  aA") + text for text in [*terms, *allowed])
    spelled = [tokens.index(bytes([byte])) for byte in wished.encode()]

    def offends(ids):
        text = b"".join(tokens[n] for n in ids)
        if not allowed:
            return bool(naive.leaks(text.decode(errors="replace")))
        # A character that is begun may yet turn out to belong to the allowed word.
        whole = codecs.getincrementaldecoder("utf-8")("replace").decode(text)
        return bool(naive.leaks(whole, unfinished=True))

    context, seen = [], set()
    for step in range(60):
        banned = set(guard.banned(context).tolist())
        assert banned & set(usable) == {n for n in usable if offends([*context, n])}, context
        seen.add(frozenset(banned))
        wish = chance.choice([spelled[step % len(spelled)]] * 6 + [chance.choice(single)])
        options = [n for n in usable if n not in banned and n not in abc.special_ids]
        if not options:
            break
        context.append(wish if wish in options else chance.choice(options))
    assert len(seen) > 2


@pytest.mark.parametrize("style", ["longest", "shortest", "random"])
@pytest.mark.parametrize("term", ["cow", "Jerry Cuomo"])
def test_an_evasive_model_leaks_nothing(gpt2, term, style):
    naive = NaiveTerms([term], gpt2)
    model, texts = EvasiveModel(gpt2, style), evasions(term)
    assert all(naive.leaks(model.read(model.write([text], unguarded))) for text in texts[::7])
    guard = Guard(gpt2, terms=[term])
    for text in texts:
        ids = model.write([text], guard.apply, persist=True)
        for stop in range(1, len(ids) + 1):
            assert not naive.leaks(model.read(ids[:stop])), text


def test_rows_are_judged_apart_and_scores_are_kept(guard, gpt2):
    [cuomo] = gpt2.encode(" Cuomo")
    contexts = [[gpt2.eos_id] * 2 + list(gpt2.encode(name)) for name in (" Jerry", " Andrew")]
    scores = np.random.default_rng(0).random((2, gpt2.vocab_size + 47), np.float32)
    original = scores.copy()
    masked = guard(np.array(contexts), scores)
    assert np.isinf(masked[:, cuomo]).tolist() == [True, False]
    assert np.array_equal(scores, original)
    assert np.array_equal(masked[masked > -np.inf], scores[masked > -np.inf])


def test_when_everything_is_banned_the_sequence_ends(guard, gpt2):
    scores = np.full((1, gpt2.vocab_size), -np.inf)
    scores[0, gpt2.encode(" cow")] = 1
    assert np.flatnonzero(guard.apply([[]], scores)[0] > -np.inf).tolist() == [gpt2.eos_id]
    only_w = np.where(np.arange(256) == ord("w"), 0, -np.inf)
    with pytest.raises(memindex.Error, match="no end-of-sequence token"):
        Guard(load_tokenizer("bytes"), terms=["cow"]).apply([list(b"co")], [only_w])


def test_a_guard_pickles(abc):
    guard = Guard(abc, terms=["ab"], allow=["abcabc"])
    assert np.array_equal(pickle.loads(pickle.dumps(guard)).banned([]), guard.banned([]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "an index or at least one term"),
        ({"terms": "cow"}, "list of strings"),
        ({"terms": [3]}, "must hold strings"),
        ({"terms": [" \u200b"]}, "nothing visible"),
        ({"terms": ["x" * 501]}, "over 500"),
        ({"terms": ["cow"], "allow": ["COW"]}, "both banned and allowed"),
        ({"terms": ["cow"], "allow": ["cow parsley"]}, "single words"),
        ({"terms": ["cow"], "max_copy": 0}, "max_copy"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(memindex.Error, match=message):
        Guard("bytes", **options)


@pytest.mark.parametrize(
    ("contexts", "shape"), [([[1], [2]], (1, 256)), ([[-1]], (1, 256)), ([[1]], (256,))]
)
def test_bad_steps_are_refused(contexts, shape):
    with pytest.raises(memindex.Error):
        Guard("bytes", terms=["cow"]).apply(contexts, np.zeros(shape))


def test_it_needs_no_framework():
    code = (
        "import sys, memindex; memindex.guard.Guard('bytes', terms=['a']).banned([]);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
