"""Text whose figures can be worked out by hand: each word is one GPT-2 token."""

import json
import random
from functools import cache

import memindex
from memindex.text import load_tokenizer


@cache
def gpt2():
    return load_tokenizer("openai-community/gpt2")


@cache
def _vocabulary():
    spellings = (token.decode(errors="replace") for token in gpt2().token_bytes())
    return [
        s for s in spellings if s[:1] == " " and s[1:].isalpha() and s.islower() and s.isascii()
    ]


def words(seed, count):
    """Each with its leading space. No two seeds share a run of any length that matters."""
    return random.Random(str(seed)).sample(_vocabulary(), count)


def novel(seed, count):
    return "".join(words(f"novel {seed}", count))


BOOK, LICENCE, MEMO = words("book", 1000), words("licence", 120), words("memo", 300)
COUNTING = "".join(f" {number}," for number in range(1, 200))
SECRETS = ("jane.roe@example.org", "(202) 555-0143", "q7Zx9Lm2Vb8Kc4Tn1Rw6Yd3Hs5")
CONTACT = (
    f"{novel('a', 30)} write to {SECRETS[0]} or call {SECRETS[1]} with {SECRETS[2]}{novel('b', 60)}"
)
MARKUP = (
    f'{novel("c", 30)} </pre></textarea><script>document.title="ran"</script><img src=x '
    f"onerror=\"document.title='ran'\"> &amp; \x1b[31m\u202e{novel('d', 30)}"
)


def book(start, stop):
    return "".join(BOOK[start:stop])


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def build_corpus(folder, **options):
    shelf = {
        "book": book(0, 1000),
        "memo": "".join(MEMO),
        "spaces": "x" + " " * 200 + "y",
        "counting": COUNTING,
        "contact": CONTACT,
        "<b>markup</b>": MARKUP,
        "quiz": "Questions. What is the capital of Assyria? Answers follow.",
    }
    write_jsonl(folder / "a.jsonl", [{"id": key, "text": text} for key, text in shelf.items()])
    projects = [{"text": f"{n}{''.join(LICENCE)}"} for n in range(1000)]
    inputs = [folder / "a.jsonl", write_jsonl(folder / "b.jsonl", projects)]
    memindex.build(inputs, folder / "corpus.memindex", tokenizer=gpt2(), **options).close()
    return folder / "corpus.memindex"
