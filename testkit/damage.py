"""Damage one file of an index at random, and run every query. Each must be right or an error.

The files are many pages long and each query is small, so most queries do not meet the damage. An
index that saw a file change is opened again, so that its errors cannot hide a wrong answer.
"""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import memindex
from memindex import Index
from memindex.errors import DamagedIndexError, Error

PAGE = 4096
Question = Callable[[Index], Any]


def _flip_bits(data: bytes, rng: random.Random) -> bytes:
    changed = bytearray(data)
    for at in rng.sample(range(len(data)), min(rng.choice([1, 1, 5, 30]), len(data))):
        changed[at] ^= 1 << rng.randrange(8)
    return bytes(changed)


def _replace_page(data: bytes, rng: random.Random, page: bytes) -> bytes:
    at = rng.randrange(0, len(data), PAGE)
    return (data[:at] + page.ljust(PAGE, b"\0") + data[at + PAGE :])[: len(data)]


DAMAGES: dict[str, Callable[[bytes, random.Random], bytes | None]] = {
    "flipped bits": _flip_bits,
    "zeroed page": partial(_replace_page, page=b""),
    "random page": lambda data, rng: _replace_page(data, rng, rng.randbytes(PAGE)),
    "misplaced page": lambda data, rng: _replace_page(
        data, rng, data[rng.randrange(0, len(data), PAGE) :][:PAGE]
    ),
    "truncated": lambda data, rng: data[: rng.randrange(len(data))],
    "deleted": lambda data, rng: None,
}
"""Each gives a file's new bytes, or None to delete it."""
_DAMAGE_WEIGHTS = [5, 5, 2, 2, 1, 0.5]


@dataclass(frozen=True)
class Sample:
    folder: Path
    documents: list[Any]
    """Text, or arrays of ids."""

    def questions(self, rng: random.Random) -> list[Question]:
        """One of each kind, about passages of the documents. Answers are plain values."""

        def passages(count: int, length: int) -> list[Any]:
            chosen = rng.choices(self.documents, k=count)
            return [d[(at := rng.randrange(len(d) - length)) : at + length] for d in chosen]

        join = "".join if isinstance(self.documents[0], str) else np.concatenate
        spliced = [join(passages(2, 60)) for _ in range(3)]
        rare, common, long = passages(3, 14), passages(2, 3), passages(3, 55)
        numbers = rng.choices(range(len(self.documents)), k=4)

        def as_ids(index: Index, queries: list[Any]) -> Any:
            return index.encode(queries).batch

        def documents(index: Index) -> Any:
            found = map(index.document, numbers)
            return [(d.tokens.tolist(), d.source, d.row, d.id, d.metadata) for d in found]

        questions: list[Question] = [
            lambda index: list(index.scan(spliced)),
            lambda index: list(index.scan(spliced, 16)),
            lambda index: index.longest_match_batch(spliced),
            lambda index: index.match_lengths(spliced[0]).tolist(),
            lambda index: [[c.tolist() for c in r] for r in index.next_tokens_batch(common)],
            lambda index: index.labels(numbers),
            lambda index: index.read(numbers, [5] * 4, [50] * 4).tokens.tolist(),
            lambda index: [c.tolist() for c in vars(index.infinigram(spliced[0])).values()],
            lambda index: index.context_lengths(spliced).tolist(),
            lambda index: index.search([rare, common], long[:1], snippets=2, by_source=True),
            lambda index: index.search([rare, common], within=40, source="<memory>"),
            lambda index: index.search(index.encode(common).tokens([0, 1]), snippets=1),
            lambda index: index.document(f"document-{numbers[0]}").number,
            lambda index: index.info.tokenizer and index.trace(spliced[0], sources=2),
            documents,
            lambda index: index.info,
        ]
        # Text is searched as strings, and its ids as ids.
        for form in (as_ids, lambda _, queries: queries):
            questions += [
                lambda index, f=form: index.count_batch(f(index, rare + common + long)).tolist(),
                lambda index, f=form: index.count_documents_batch(f(index, common)).tolist(),
                lambda index, f=form: index.locate_batch(f(index, rare), None),
                lambda index, f=form: [c.tolist() for c in index.places(f(index, common), None)],
            ]
        return questions


def build_samples(folder: Path) -> list[Sample]:
    """Text in two shards; and ids, some wide, in enough shards to have a short router."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshré", k=rng.randint(2, 7))) for _ in range(400)]
    texts = [" ".join(rng.choices(words, k=rng.randint(25, 40))) for _ in range(1500)]
    phrases = np.random.default_rng(0).integers(70_000, size=(600, 6))
    ids = [np.concatenate(rng.choices(phrases, k=rng.randint(11, 30))) for _ in range(1500)]
    options: dict[str, Any] = {
        "threads": 1,
        "ids": [f"document-{n}" for n in range(1500)],
        "metadata": [{"n": n} for n in range(1500)],
    }
    memindex.build(
        texts=texts, index=folder / "text", tokenizer="bytes", shard_tokens=200_000, **options
    )
    memindex.build(ids, folder / "ids", shard_tokens=5_500, **options)
    return [Sample(folder / "text", texts), Sample(folder / "ids", ids)]


def overwrite(path: Path, data: bytes | None) -> None:
    """In place, so that an open index sees it. None deletes the file."""
    if data is None:
        path.unlink()
        return
    with path.open("r+b" if path.exists() else "wb") as file:
        file.write(data)
        file.truncate()


def _kind(path: Path) -> str:
    return path.suffix[1:] or path.name.partition("-")[0]


def trial(sample: Sample, rng: random.Random) -> list[tuple[str, str, str]]:
    """For each query: the kind of file, the damage, and "right", "error" or "wrong"."""
    paths = list(sample.folder.iterdir())
    kinds = sorted({_kind(path) for path in paths} - {"lock"})
    (kind,) = rng.choices(kinds, [4 if kind in ("text", "suffixes") else 1 for kind in kinds])
    (damage,) = rng.choices(list(DAMAGES), _DAMAGE_WEIGHTS)
    # Names are random, so a seed chooses among the files in the order of their bytes.
    path = rng.choice(sorted((p for p in paths if _kind(p) == kind), key=Path.read_bytes))
    questions = sample.questions(rng)
    sound = path.read_bytes()

    index: Index | None = memindex.open(sample.folder, threads=1)
    expected = [question(index) for question in questions]
    # Otherwise it stays open, with the pages that these queries need already checked.
    if rng.random() < 0.7:
        index = None
    outcomes = []
    try:
        overwrite(path, DAMAGES[damage](sound, rng))
        for question, answer in zip(questions, expected, strict=True):
            try:
                index = index or memindex.open(sample.folder, threads=1)
                outcomes.append("right" if question(index) == answer else "wrong")
            except Error as error:
                # A flipped bit in the manifest can make its format a newer one.
                if not isinstance(error, DamagedIndexError) and "upgrade" not in str(error):
                    raise
                if "while it was open" in str(error):
                    index = None
                outcomes.append("error")
    finally:
        overwrite(path, sound)
    return [(kind, damage, outcome) for outcome in outcomes]


def run_trials(samples: list[Sample], seeds: range) -> Counter[tuple[str, str, str]]:
    """How often each outcome came. It fails at the first wrong answer."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for seed in seeds:
        outcomes = trial(samples[seed % len(samples)], random.Random(seed))
        for number, (kind, damage, outcome) in enumerate(outcomes):
            assert outcome != "wrong", f"seed {seed}: {damage} in {kind} misled query {number}"
        counts.update(outcomes)
    return counts
