import json
import random
from importlib.util import find_spec
from pydoc_data.topics import topics

import pytest
import tokenizers

import memindex
from memindex.text import load_tokenizer

GPT2 = "openai-community/gpt2"

# vLLM has no build for the CPU that pip can install, so CI cannot have it.
collect_ignore = [] if find_spec("vllm") else ["test_vllm.py"]


@pytest.fixture(scope="session")
def gpt2():
    return load_tokenizer(GPT2)


def _train(folder, texts, size):
    engine = tokenizers.Tokenizer(tokenizers.models.BPE())
    engine.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    engine.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size,
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        special_tokens=["<|endoftext|>"],
        show_progress=False,
    )
    engine.train_from_iterator(texts, trainer)
    engine.save(str(folder / "tokenizer.json"))
    return load_tokenizer(folder / "tokenizer.json")


@pytest.fixture(scope="session")
def abc(tmp_path_factory):
    """Over so few letters that random text is full of terms, and of words that begin with one."""
    chance = random.Random(0)
    words = ("".join(chance.choices("aabbcsAａ", k=chance.randint(1, 4))) for _ in range(4000))
    return _train(tmp_path_factory.mktemp("abc"), [" ".join(words)], 380)


@pytest.fixture(scope="session")
def documents():
    names = ("assert", "break", "continue", "del", "global", "lambda", "truth", "while", "with")
    return [topics[name] for name in names]


@pytest.fixture(scope="session")
def small(tmp_path_factory, documents):
    """Few enough tokens to try them all."""
    return _train(tmp_path_factory.mktemp("small"), documents, 500)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    def build(records, **options):
        folder = tmp_path_factory.mktemp("corpus")
        rows = ({"text" if isinstance(r, str) else "tokens": r} for r in records)
        (folder / "corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return memindex.build(folder / "corpus.jsonl", folder / "index", **options)

    return build


@pytest.fixture(scope="session")
def index(build, documents):
    return build(documents, tokenizer=GPT2)
