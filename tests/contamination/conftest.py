import json
import random
import re
from pydoc_data.topics import topics
from types import SimpleNamespace

import pytest

import memindex

_WORDS = sorted(set(re.findall(r"\b[a-z]{3,9}\b", " ".join(topics.values()))))


@pytest.fixture
def words():
    """Gives so many real words in an order that no other text has."""
    chance = random.Random(0)
    return lambda count: " ".join(chance.choices(_WORDS, k=count))


@pytest.fixture
def jsonl(tmp_path):
    def write(name, rows):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture
def search(tmp_path, jsonl):
    """Runs on paths, or on lists of items and of texts."""

    def run(items, texts=None, **options):
        if isinstance(items, list):
            items = jsonl("benchmark.jsonl", items)
        if isinstance(texts, list):
            texts = jsonl("corpus.jsonl", [{"id": f"d{n}", "text": t} for n, t in enumerate(texts)])
        out = tmp_path / "out"
        summary = memindex.find_contamination(items, corpus=texts, out=out, **options)
        items, documents = (
            list(map(json.loads, (out / name).read_bytes().splitlines()))
            for name in ("items.jsonl", "documents.jsonl")
        )
        return SimpleNamespace(
            summary=summary,
            items=items,
            documents=documents,
            verdicts=[item["verdict"] for item in items],
            answers=[item["answer_found"] for item in items],
            pairs={(item["row"], one["row"]) for one in documents for item in one["items"]},
            report=(out / "report.html").read_text(),
        )

    return run
