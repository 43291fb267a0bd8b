"""Reading inputs whole, as plain lists that a test can compare."""

import json
from itertools import islice, pairwise
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

import numpy as np

from memindex.corpus import ReadOptions, discover, read
from memindex.text import load_tokenizer

BYTES = load_tokenizer("bytes")


class Document(NamedTuple):
    tokens: list[int]
    file: str
    row: int
    id: str | None
    metadata: dict | None

    @property
    def text(self):
        return bytes(self.tokens).decode()


def documents_of(sources, **options):
    found = []
    for source in sources:
        continues = False
        for batch in read(source, BYTES, **options):
            assert (batch.offsets[0], batch.offsets[-1]) == (0, len(batch.tokens))
            assert len(batch.tokens) <= options.get("batch_tokens", 1 << 20)
            for n, (start, stop) in enumerate(pairwise(batch.offsets)):
                tokens = batch.tokens[start:stop].tolist()
                if n == 0 and continues:
                    assert batch.rows[0] == found[-1].row
                    found[-1].tokens.extend(tokens)
                    continue
                metadata = batch.metadata and batch.metadata[n]
                label = int(batch.rows[n]), batch.ids and batch.ids[n]
                name = Path(batch.source).name
                found.append(Document(tokens, name, *label, metadata and json.loads(metadata)))
            continues = batch.unfinished
    return found


def found_in(*inputs, tokenizer=None, field=(), **options):
    fields = (field,) if isinstance(field, str) else field or ()
    return discover(inputs, ReadOptions(fields=fields, **options), tokenizer=tokenizer)


def sources(*inputs, **options):
    return found_in(*inputs, **options).sources


def documents(*inputs, **options):
    return documents_of(sources(*inputs, **options))


def tokens(*inputs, **options):
    return [document.tokens for document in documents(*inputs, **options)]


def texts(*inputs, **options):
    return [document.text for document in documents(*inputs, **options)]


def with_losses(*inputs):
    """What `--skip-bad` reads, and what it says was lost."""
    found = discover(inputs, ReadOptions(skip_bad=True))
    lost = list(found.lost)
    read_whole = documents_of(found.sources, skip_bad=True, on_loss=lost.append)
    return read_whole, list(map(str, lost))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def prose(count=40):
    """Real English of varied length, from Python's own documentation."""
    paragraphs = (p for _, topic in sorted(topics.items()) for p in topic.split("\n\n"))
    return list(islice(dict.fromkeys(p for p in paragraphs if len(p) > 250), count))


def random_documents(seed, count=40, longest=300, shortest=1):
    """Small ids are the commonest, as in a real vocabulary."""
    random = np.random.default_rng(seed)
    lengths = random.integers(shortest, longest, count)
    return [(3 + 50000 * random.random(length) ** 3).astype(int).tolist() for length in lengths]
