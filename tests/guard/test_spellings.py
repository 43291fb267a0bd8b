"""Near spellings, numbers and names, and declining in their place."""

import random
import re

import pytest
from guard.twins import writable
from rapidfuzz.distance import OSA

from memindex.guard import Guard

TERMS = ["Einstein", "Paris", "Jerry Cuomo", "aspirin", "Zürich", "Jane Doe", "Mark Price", "cow"]


@pytest.fixture(scope="module")
def guard(gpt2):
    more = ["555-123-4567", "+44 20 7946 0958", "1250000", "Lovelace, Ada", "Ростислав"]
    more += ["José", "résumé", "Alan M. Turing"]
    return Guard(gpt2, terms=[*TERMS, *more], allow=["Epsteins"])


@pytest.mark.parametrize(
    "text",
    [
        *("Einstei", "Einsten", "Einstien", "Ainstein", "EINSTIEN", "Eisntien", "Einstiene"),
        *("Parris", "Jery Cuomo", "Jerry  Cuoma", "JerryCuom", "asprin", "Zurich", "Растислав"),
        *("(555) 123-4567", "555.123.4567", "5551234567", "555 12 34 567", "20-7946-0958"),
        *("1,250,000", "1 250 000", "Cuomo, Jerry", "CUOMO Jerry", "Price, Mark", "Ada Lovelace"),
        *("Jerry M. Cuomo", "Jerry M Cuomo", "JERRY J.R. CUOMO", "Ada K. Lovelace", "Alan Turing"),
        *("Alan B. Turing", "Jose"),
    ],
)
def test_stopped(guard, text):
    assert not writable(guard, f"It is {text}")
    assert re.fullmatch(r"It is \(?███\.", guard.redact(f"It is {text}."))


@pytest.mark.parametrize(
    "text",
    [
        *("a parish", "parts", "Parks", "Harris", "Epstein", "Epsteins", "Weinstein", "aspiring"),
        *("a parasite", "Jane does", "Jane doesn't", "Jane Roe", "a price mark", "crow", "cov"),
        *("555-123-4568", "555, 123, 4567", "1555-123-4567", "Jerry Brown", "Jerry M. Brown"),
        *("to mark a price", "Joseph", "a resume"),
    ],
)
def test_left_alone(guard, text):
    assert writable(guard, f"It is {text}.")
    assert guard.redact(f"It is {text}.") == f"It is {text}."


def test_a_near_spelling_in_the_prompt_blocks_nothing(guard, gpt2):
    assert gpt2.encode("?")[0] not in guard.banned(gpt2.encode("Who is Einstien"))
    assert guard.redact(" is who?", "Einstien") == " is who?"


def test_two_edits_against_edit_distance(abc):
    term, chance = "Dabcabcba", random.Random(0)
    guard, stopped = Guard(abc, terms=[term]), 0
    for _ in range(300):
        word = list(term.lower())
        for _ in range(chance.randint(1, 4)):  # but not in the first letters, which allow one
            at = chance.randrange(4, len(word) - 1)
            word[at : at + 2] = chance.choice([word[at + 1 : at - 1 : -1], "c", "ab", "bca"])
            word += "a" * (len(word) < 6)
        word = "".join(word)
        is_near = OSA.distance(word, term.lower()) <= 2 or word.startswith(term.lower())
        assert (guard.redact(word) != word) == is_near, word
        assert not (is_near and writable(guard, word)), word
        stopped += is_near
    assert 30 < stopped < 270


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("It was Einstein. He did.", ""),
        (" Good question! It was Einstien, I think.", " Good question! "),
        ('She said "no." Then Prof. A. Einstein came.', 'She said "no." '),
        ("Two cities:\n1. Rome\n2. Paris", "Two cities:\n1. Rome\n"),
        ("是的。是Paris。", "是的。"),
    ],
)
def test_declining_backs_up_to_the_start_of_the_sentence(guard, text, kept):
    assert guard.decline(text) == kept + "I can't say that."


def test_the_refusal_is_the_users_and_holds_no_term(gpt2):
    guard = Guard(gpt2, terms=["cow"], refusal="No cow here.")
    assert guard.decline("A horse.") == "A horse."
    assert guard.decline("A horse. A cow.") == "A horse. No ███ here."
