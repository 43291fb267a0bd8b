import hashlib
import random
import re
import textwrap
import unicodedata

import numpy as np
import pytest

from memindex._core import text as native
from memindex.text import fold_characters, fold_text, load_tokenizer

EVERY_CHARACTER = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
ALPHABET = "aIiİıßẞΣςǅÉe\u0301\u0323\u0307ﬁＡ²…한\u1100\u1161\u11a8"
ALPHABET += " \n\t\xa0\u3000\u2028“”‘'\"`″-–—中。\xad\u200b"


def naive_fold(text):
    """The rules one after another, for the characters of ALPHABET."""
    text = re.sub("[\xad\u200b]", "", text)
    text = unicodedata.normalize("NFKD", text).casefold().replace("ı", "i")
    text = re.sub("i[\u0300-\u036f]+", lambda found: found[0].replace("\u0307", ""), text)
    text = re.sub(r"\s+", " ", unicodedata.normalize("NFC", text))
    text = re.sub("[“”‘'\"`′]+", "'", text)
    text = re.sub(" ?([-–—中。]) ?", r"\1", text)
    return re.sub("[-–—]+", "-", text)


def random_texts():
    rng = random.Random(5)
    return ["".join(rng.choices(ALPHABET, k=rng.randrange(12))) for _ in range(20_000)]


def test_folding_equals_its_naive_twin():
    for text in random_texts():
        assert fold_text(text) == naive_fold(text), ascii(text)


def test_a_text_may_arrive_a_character_at_a_time(monkeypatch):
    monkeypatch.setattr("memindex.text.tokenizer._PIECE", 1)
    tokenizer = load_tokenizer("bytes", fold=True)
    text = "".join(random_texts()[:1000])
    assert tokenizer.decode(np.concatenate(list(tokenizer.encode_pieces(text)))) == fold_text(text)


def test_no_case_or_normal_form_of_a_character_changes_its_folding():
    known = [c for c in EVERY_CHARACTER if unicodedata.category(c) not in ("Cn", "Co")]
    text = "|".join(
        c for c in known if c.upper() != c or c.lower() != c or unicodedata.decomposition(c)
    )
    forms = [unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC", "NFKD")]
    folded = fold_text(text)
    for variant in (text.upper(), text.lower(), text.title(), text.casefold(), *forms, folded):
        assert fold_text(variant).split("|") == folded.split("|")


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("“It’s here,” she said", '"IT\'S HERE," SHE SAID'),
        ("``AS IS''", "«as is»"),
        ("wait—no", "wait -- no"),
        ("well-known", "well-\n    known"),
        ("Straße in İzmir", "STRASSE IN IZMIR"),
        ("ΟΔΟΣ", "οδος"),
        ("oﬃce №５", "office No5"),
        ("hyphen\xadated\ufeff", "hyphenated"),
        ("天地玄黄，宇宙洪荒。", "天地\n玄黄,\n宇宙洪荒。\n"),
    ],
)
def test_copies_that_fold_alike(original, copy):
    assert fold_text(original) == fold_text(copy)


def test_what_stays_apart():
    texts = ["resume", "résumé", "re sume", "re-sume", "re'sume", "resume.", "rеsume"]
    assert len(set(map(fold_text, texts))) == len(texts)


def test_a_rewrapped_upper_cased_copy_gets_the_same_ids(gpt2, prose):
    tokenizer, text = load_tokenizer(gpt2, fold=True), prose[:20_000].strip()
    copy = textwrap.fill(text, 37, break_long_words=False, subsequent_indent="\t").upper()
    assert tokenizer.encode(copy).tolist() == tokenizer.encode(text).tolist()
    assert gpt2.encode(copy).tolist() != gpt2.encode(text).tolist()


def test_folded_text_is_composed():
    assert fold_text("E\u0301 \u1112\u1161\u11ab") == "é 한"


def test_characters_fold_one_by_one():
    assert fold_characters("Éß  “ﬁ”") == "e\u0301ss  “fi”"
    assert fold_characters(ALPHABET) == "".join(map(fold_characters, ALPHABET))


def test_characters_newer_than_the_rules_are_left_alone():
    # A Beria Erfe capital and a modifier letter with a compatibility form, both of Unicode 17.
    assert fold_text("\U00016ea0\ua7f1") == "\U00016ea0\ua7f1"


def test_the_rules_are_those_that_stored_indexes_were_built_with():
    """If this fails, restore the rules or give them a new version; never just update the digest."""
    folded = fold_text("".join(f"a{c}\u0323 {c}{c} " for c in EVERY_CHARACTER))
    assert (native.FOLD_VERSION, hashlib.sha256(folded.encode()).hexdigest()[:16]) == (
        1,
        "cabeec91faaffa78",
    )
