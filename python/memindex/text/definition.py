"""From a parsed `tokenizer.json` to a `Tokenizer`: checked, stripped to its rules, and tried."""

import hashlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import orjson
import tokenizers

from memindex import _core
from memindex._core import text as native
from memindex.errors import ArgumentError, InputError
from memindex.text.reference import Reference
from memindex.text.stored import TokenizerHeader
from memindex.text.tokenizer import Tokenizer

Json: TypeAlias = dict[str, Any]

TRIAL_TEXTS = (
    "",
    " ",
    "Hello, world! It's 2024; WE'LL pay $1,234,567.89 (or 12345678%).",
    "  two  spaces \n\n\tdef f(x):\r\n        return x_y**2  # camelCase/path\n  ",
    "Straße İzmir e\u0301té ﬁn Ａ５² привет 中文，句子 한국어 مرحبا हिन्दी 😀👩\u200d💻 “so”—…",
    "\0\x1c\x85\xa0\u200b\u3000\ufeff\ufffd▁ ▁▁a",
    "." * 70 + " " * 70 + "a" * 130,
)

_ENDS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")
_TRIED_ADDED_TOKENS = 2000
_STEPS = ("normalizer", "pre_tokenizer", "decoder")
_ADDED_TOKEN_FIELDS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


def compile_definition(name: str, source: Any, eos_token: str | None) -> Tokenizer:
    """The tokenizer that `source` defines. `name` is also what errors call it."""
    model = _model(name, source)
    kept = {part: source[part] for part in ("added_tokens", *_STEPS) if part in source}
    try:
        loaded = tokenizers.Tokenizer.from_buffer(orjson.dumps(kept | {"model": model}))
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # it reports some faults by a panic, which is no Exception
        raise InputError(f"{name} is not a usable tokenizer: {error}") from error

    rules = _rules(loaded, model)
    definition = orjson.dumps(rules, option=orjson.OPT_SORT_KEYS)
    added = rules["added_tokens"]
    size = max([_model_size(model), *(token["id"] + 1 for token in added)])
    reference = Reference(definition, loaded)
    engine = native.Engine(definition, size, True, reference)
    fast = engine.is_fast and _passes_trial(engine, reference, added)
    ends = map(loaded.token_to_id, (eos_token, *_ENDS) if eos_token else _ENDS)
    eos_id = next((number for number in ends if number is not None), None)
    special_ids = tuple(token["id"] for token in added if token["special"])
    header = TokenizerHeader(name, _digest(rules), size, eos_id, special_ids, fast)
    return Tokenizer(header, definition, engine if fast else None)


def _model(name: str, source: Any) -> Json:
    model = source.get("model") if isinstance(source, dict) else None
    if not isinstance(model, dict) or not isinstance(model.get("vocab"), dict | list):
        raise InputError(f"{name} is not a tokenizer.json: it has no model with a vocabulary")
    if (version := source.get("version", "1.0")) != "1.0":
        raise InputError(
            f"{name} is a tokenizer.json of version {version}, and only 1.0 is read: use the "
            "model's own file, or one that transformers saved"
        )
    model = {key: value for key, value in model.items() if key != "dropout"}
    try:
        largest = _model_size(model) - 1
        if "merges" in model:
            model["merges"] = list(_pairs(model["merges"], model.get("continuing_subword_prefix")))
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{name} has a malformed id or merge: {error}") from error
    if largest > _core.MAX_ID:
        raise InputError(f"{name} has the id {largest:,}, and the limit is {_core.MAX_ID:,}")
    return model


def _pairs(merges: list[Any], prefix: str | None) -> Iterator[tuple[str, str]]:
    for merge in merges:
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        # The reference can abort the process on this.
        if prefix and not right.startswith(prefix):
            raise ValueError(f"{right!r} does not start with {prefix!r}")
        yield left, right


def _model_size(model: Json) -> int:
    vocab = model["vocab"]
    return len(vocab) if isinstance(vocab, list) else int(max(vocab.values(), default=-1) + 1)


def _rules(loaded: Any, model: Json) -> Json:
    """The definition in a standard form, with the defaults and ids that the reference gave it.

    The vocabulary is kept as written: a trip through the reference moves the last bit of Unigram
    scores, which breaks ties.
    """
    # Saving `loaded` itself would write out its whole vocabulary.
    shell = tokenizers.Tokenizer(tokenizers.models.BPE())
    for part in _STEPS:
        if (step := getattr(loaded, part)) is not None:
            setattr(shell, part, step)
    saved = orjson.loads(shell.to_str())
    rules: Json = {part: saved[part] for part in _STEPS}
    rules |= {"version": "1.0", "model": model | {"type": type(loaded.model).__name__}}
    rules["added_tokens"] = [
        {"id": number} | {name: getattr(token, name) for name in _ADDED_TOKEN_FIELDS}
        for number, token in sorted(loaded.get_added_tokens_decoder().items())
    ]
    return rules


def _digest(rules: Json) -> str:
    """A hash of all that decides the ids, and of nothing else. Indexes store it."""
    model = _significant(rules["model"] | {"vocab": None, "merges": None})
    vocab = rules["model"]["vocab"]
    if isinstance(vocab, list):
        scores = np.array([score for _, score in vocab], "<f4")
        vocab = [[token for token, _ in vocab], scores.tobytes().hex()]
        model["unk_id"] = rules["model"].get("unk_id")
    added = [token | {"special": None} for token in rules["added_tokens"]]
    if rules["normalizer"] is None and len({token["normalized"] for token in added}) == 1:
        added = [token | {"normalized": None} for token in added]
    steps = _significant([rules["normalizer"], rules["pre_tokenizer"], added])
    everything = [steps, model, vocab, rules["model"].get("merges")]
    return hashlib.sha256(orjson.dumps(everything, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _significant(value: Any) -> Any:
    """`value` without the options that are off, which files of different ages list or omit."""
    if isinstance(value, list):
        return list(map(_significant, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _significant(item)
        for key, item in value.items()
        # BERT's normalizer strips accents unless told not to.
        if (item and key != "trim_offsets") or (item is False and key == "strip_accents")
    }


def _passes_trial(engine: native.Engine, reference: Reference, added: list[Json]) -> bool:
    quoted = (token["content"] for token in added[:_TRIED_ADDED_TOKENS])
    for text in (*TRIAL_TEXTS, *(f"{token}a {token} b\n{token}{token} " for token in quoted)):
        try:
            expected = reference.encode(text)
        except ArgumentError:  # a vocabulary with no token for the unknown
            continue
        ids = engine.encode_batch([text], False, 1)[0]
        if ids.tolist() != expected:
            return False
        if text in TRIAL_TEXTS and engine.decode(ids) != reference.decode(expected):
            return False
    return True
