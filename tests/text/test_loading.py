import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import tiktoken
import tokenizers
from tiktoken_ext import openai_public

from memindex.errors import ArgumentError, ArgumentTypeError, DamagedIndexError, Error, InputError
from memindex.text import Tokenizer, load_tokenizer

SMALL = {
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {
        "type": "BPE",
        "vocab": {"a": 0, "b": 1, "é": 2, "ab": 3, "ba": 4, "</s>": 5},
        "merges": ["a b", "b a"],
    },
}


@pytest.fixture
def load(tmp_path):
    def load(definition):
        (tmp_path / "tokenizer.json").write_text(json.dumps(definition))
        return load_tokenizer(tmp_path)

    return load


def with_model(**changes):
    return SMALL | {"model": SMALL["model"] | changes}


@pytest.mark.parametrize(
    ("name", "size", "eos"),
    [("gpt2", 50257, 50256), ("pythia", 50277, 0), ("smollm2", 49152, 2), ("xlmr", 250002, 2)],
)
def test_hub_tokenizers(tokenizer, size, eos):
    assert (tokenizer.vocab_size, tokenizer.eos_id) == (size, eos)
    assert eos in tokenizer.special_ids


@pytest.mark.parametrize("name", ["bert"])
def test_an_object_has_the_fingerprint_of_its_file(tokenizer, reference):
    assert load_tokenizer(reference).fingerprint == tokenizer.fingerprint


def test_unigram_scores_survive_a_trip_through_an_object(load):
    scores = np.random.default_rng(0).uniform(-15, -3, 200).astype(np.float32).tolist()
    vocab = [["." * (size + 1), score] for size, score in enumerate(scores)]
    source = {"model": {"type": "Unigram", "unk_id": 0, "vocab": vocab}}
    reference = tokenizers.Tokenizer.from_str(json.dumps(source))
    assert json.loads(reference.to_str())["model"]["vocab"] != vocab
    for tokenizer in (load(source), load_tokenizer(reference)):
        assert json.loads(tokenizer._definition)["model"]["vocab"] == vocab
        for text in ("." * size for size in range(200, 900, 43)):
            assert tokenizer.encode(text).tolist() == reference.encode(text).ids


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_however_it_was_saved(load, tmp_path, encoding):
    file = tmp_path / "saved again.JSON"
    text = json.dumps(SMALL, indent=2, sort_keys=True, ensure_ascii=False)
    file.write_text(text, encoding, newline="\r\n")
    tokenizer = load_tokenizer(str(file))
    assert tokenizer.encode("aba é").tolist() == [3, 0, 2]
    assert tokenizer.fingerprint == load(SMALL).fingerprint


def test_truncation_padding_dropout_and_templates_are_ignored(load):
    saved = tokenizers.Tokenizer.from_str(json.dumps(with_model(dropout=0.9)))
    saved.enable_truncation(4)
    saved.enable_padding(length=100)
    saved.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", 5)]
    )
    tokenizer = load(json.loads(saved.to_str()))
    assert tokenizer.encode("ab " * 20).tolist() == [3] * 20
    assert tokenizer.fingerprint == load(SMALL).fingerprint


def test_each_rule_changes_the_fingerprint(load):
    variants = [
        SMALL,
        SMALL | {"normalizer": {"type": "Lowercase"}},
        SMALL | {"pre_tokenizer": None},
        with_model(merges=["b a", "a b"]),
        with_model(vocab=SMALL["model"]["vocab"] | {"a": 1, "b": 0}),
        with_model(unk_token="</s>"),
    ]
    loaded = [*map(load, variants), load_tokenizer("bytes")]
    loaded += [load_tokenizer(tokenizer, fold=True) for tokenizer in loaded]
    assert len({tokenizer.fingerprint for tokenizer in loaded}) == len(loaded)


def test_fingerprints_are_those_in_stored_indexes(gpt2):
    assert gpt2.fingerprint == "2c640e1238e7041c7aa96b303403f17d"


def test_the_declared_end_of_text_wins(load, tmp_path):
    assert load(SMALL).eos_id == 5
    for declared in ("ba", {"content": "ba"}):
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"eos_token": declared}))
        assert load(SMALL).eos_id == 4


@pytest.mark.parametrize("name", ["pythia"])
def test_sharing_a_vocabulary(gpt2, gpt2_definition, tokenizer):
    changed = tokenizers.Tokenizer.from_str(json.dumps(gpt2_definition))
    changed.add_special_tokens(["<pad>"])
    changed.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=True)
    changed = load_tokenizer(changed)
    assert changed.fingerprint != gpt2.fingerprint
    assert changed.shares_vocabulary(gpt2)
    assert not gpt2.shares_vocabulary(tokenizer)
    assert not gpt2.shares_vocabulary(load_tokenizer("bytes"))


@pytest.mark.models
@pytest.mark.parametrize("name", ["gpt2", "pythia", "smollm2", "xlmr"])
def test_transformers_objects(name, tokenizer):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(tokenizer.name)
    ours, text = load_tokenizer(theirs), "in   2024"
    assert ours.encode(text).tolist() == theirs.encode(text, add_special_tokens=False)
    assert (ours.name, ours.eos_id) == (tokenizer.name, theirs.eos_token_id)
    assert ours.shares_vocabulary(tokenizer)
    # transformers 5 leaves out SmolLM2's splitting of digits.
    same = ours.encode(text).tolist() == tokenizer.encode(text).tolist()
    assert (ours.fingerprint == tokenizer.fingerprint) == same


@pytest.mark.parametrize(
    ("family", "size"),
    [
        ("r50k_base", 50256),
        ("cl100k_base", 50256),
        ("cl100k_base", 5000),  # without the token that keeps the usual pattern from serving
        ("o200k_base", 5000),
        ("o200k_harmony", 5000),
    ],
)
def test_tiktoken_encodings(gpt2, family, size, prose, nasty_texts, monkeypatch):
    """Each family's real pattern and special tokens, over GPT-2's ranks in place of a download."""
    ranks = {token: rank for rank, token in enumerate(gpt2.token_bytes()[:size])}
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
    monkeypatch.setattr(tiktoken.registry, "ENCODINGS", {})
    encoding, tokenizer = tiktoken.get_encoding(family), load_tokenizer(family)
    assert tokenizer._header.fast
    assert (tokenizer.eos_id, tokenizer.vocab_size) == (encoding.eot_token, encoding.n_vocab)
    assert (tokenizer.fingerprint == gpt2.fingerprint) == (family == "r50k_base")
    for text in [prose[:60_000], *nasty_texts]:
        assert tokenizer.encode(text).tolist() == encoding.encode(text, allowed_special="all")


def test_an_encoding_that_would_get_other_ids_is_refused(gpt2):
    ranks = {token: rank for rank, token in enumerate(gpt2.token_bytes()[:3000])}
    encoding = tiktoken.Encoding(
        "odd", pat_str=r"\D+|\d{1,3}+", mergeable_ranks=ranks, special_tokens={}
    )
    with pytest.raises(Error, match="cannot reproduce the ids of the encoding odd"):
        load_tokenizer(encoding)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a tokenizer's JSON"),
        (b"\n\x0e\n\x05<unk>\x15\x00\x00\x80\xff", "not a tokenizer's JSON"),
        (b"[" * 100_000, "not a tokenizer's JSON"),
        (b"[1]", "has no model"),
        (b'{"eos_token": "</s>"}', "has no model"),
        (json.dumps(with_model(merges=["a z"])).encode(), "`z` out of vocabulary"),
        (json.dumps(with_model(vocab={"a": 4 * 10**9}, merges=[])).encode(), "the limit is"),
        (json.dumps(with_model(merges=["a"])).encode(), "malformed id or merge"),
        (json.dumps(with_model(continuing_subword_prefix="#")).encode(), "'b' does not start"),
        (json.dumps(SMALL | {"normalizer": {"type": "Precompiled"}}).encode(), "not a usable"),
        (json.dumps(SMALL | {"version": "2.0"}).encode(), "only 1.0 is read"),
    ],
    ids=range(11),
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.json.*{message}"):
        load_tokenizer(tmp_path / "bad.json")


def test_what_is_no_tokenizer(tmp_path):
    for missing in ("missing.json", "./gpt2", tmp_path):
        with pytest.raises(ArgumentError, match="there is no file"):
            load_tokenizer(missing)
    with pytest.raises(ArgumentError, match="cl100k_base"):
        load_tokenizer("not a name")
    with pytest.raises(ArgumentTypeError, match="int"):
        load_tokenizer(7)


@pytest.mark.parametrize("spec", ["gpt2", "cl100k_base"])
def test_with_no_network_the_error_says_how_to_pass_a_file(spec, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        kept = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        caches = dict.fromkeys(("HF_HUB_CACHE", "TIKTOKEN_CACHE_DIR"), str(tmp_path))
        done = subprocess.run(
            [sys.executable, "-c", f"import memindex.text as t; t.load_tokenizer({spec!r})"],
            env=kept | caches | {"https_proxy": proxy, "http_proxy": proxy},
            capture_output=True,
            text=True,
        )
    message = done.stderr.splitlines()[-1]
    assert message.startswith("memindex.errors.Error: cannot download")
    assert "--tokenizer path/to/tokenizer.json" in message


def test_a_stored_tokenizer_needs_no_other_package(gpt2, tmp_path):
    (tmp_path / "stored").write_bytes(load_tokenizer(gpt2, fold=True).to_bytes())
    script = """
import sys
from memindex.text import Tokenizer
tokenizer = Tokenizer.from_bytes(open("stored", "rb").read())
assert tokenizer.decode(tokenizer.encode("Héllo  World")) == "héllo world"
assert tokenizer.char_ranges("Hello  World", [1], [2])[0][0] == 5
assert not {"tokenizers", "huggingface_hub"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_stored_bytes_of_another_version_are_refused():
    stored = load_tokenizer("bytes", fold=True).to_bytes()
    for field in (b'"fold":', b'"format":'):
        with pytest.raises(Error, match="newer memindex"):
            Tokenizer.from_bytes(stored.replace(field + b"1", field + b"2"))
    with pytest.raises(DamagedIndexError):
        Tokenizer.from_bytes(stored[:20])
