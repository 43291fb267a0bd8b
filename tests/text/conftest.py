import functools
import json
import random
from pathlib import Path
from pydoc_data.topics import topics

import pytest
import tokenizers
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from memindex.text import load_tokenizer

HUB = {
    "gpt2": "openai-community/gpt2",
    "pythia": "EleutherAI/pythia-70m",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "xlmr": "FacebookAI/xlm-roberta-base",
    "bert": "google-bert/bert-base-uncased",
}
# Kinds that those lack, trained here: Llama 2's, Llama 3's, and one that the fast engine refuses.
TRAINED = ("sentencepiece", "llama3", "refused")

NASTY = [
    *"ab's  \n\r\t1.²é中▁İﬁ😀ᄀ\u1161\u0301\u0323\0\x04\x1c\x85\xa0\u200b\u200d\u3000\ufeff\ufffd",
    *["  ", "\r\n", "'ll", " the", " The", "^^^", "2024", " привет", "，", "…", " e\u0301"],
    *["<|endoftext|>", "<mask>", "<s>", "[MASK]", "\U00100000"],
    # Characters on which old and new Unicode tables disagree.
    *["\u07fd", "\u1df8", "\u2e43", "\u166d", "\u32ff", "\U00011935\U00011930", "\U00012550"],
]


@functools.cache
def _prose():
    return "\n".join(topics.values())


def _train(kind):
    tokenizer = tokenizers.Tokenizer(models.BPE(byte_fallback=kind == "sentencepiece"))
    alphabet, special = pre_tokenizers.ByteLevel.alphabet(), ["<s>", "</s>"]
    tokenizer.decoder = decoders.ByteLevel()
    if kind == "sentencepiece":
        alphabet = []
        special += [f"<0x{byte:02X}>" for byte in range(256)]
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = normalizers.Sequence(steps)
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    else:
        pattern = (
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
            r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        )
        split = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
        to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=kind == "refused", use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    trainer = trainers.BpeTrainer(
        vocab_size=1500, initial_alphabet=alphabet, special_tokens=special, show_progress=False
    )
    tokenizer.train_from_iterator([*_prose()[:60_000].split("\n\n"), "^" * 500, "0" * 99], trainer)
    definition = json.loads(tokenizer.to_str())
    del definition["added_tokens"][2:]
    return json.dumps(definition)


@functools.cache
def _definition(name):
    if name in TRAINED:
        return _train(name)
    file = try_to_load_from_cache(HUB[name], "tokenizer.json")  # asking the Hub takes a while
    return Path(file or hf_hub_download(HUB[name], "tokenizer.json")).read_text(encoding="utf-8")


@functools.cache
def _reference(name):
    reference = tokenizers.Tokenizer.from_str(_definition(name))
    reference.post_processor = None
    return reference


@functools.cache
def _tokenizer(name):
    return load_tokenizer(HUB.get(name) or _reference(name))


@pytest.fixture(params=[*HUB, *TRAINED])
def name(request):
    return request.param


@pytest.fixture
def tokenizer(name):
    return _tokenizer(name)


@pytest.fixture
def reference(name):
    return _reference(name)


@pytest.fixture
def gpt2():
    return _tokenizer("gpt2")


@pytest.fixture
def gpt2_definition():
    return json.loads(_definition("gpt2"))


@pytest.fixture
def prose():
    return _prose()


@pytest.fixture(scope="session")
def nasty_texts():
    rng = random.Random(7)
    return ["".join(rng.choices(NASTY, k=rng.randrange(24))) for _ in range(1500)]
