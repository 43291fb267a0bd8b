"""Hashes of erased documents, which keep them out of later builds."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memindex import _core
from memindex.corpus.batch import DocumentBatch, Ids
from memindex.index.manifest import Manifest
from memindex.indexing.documents.stream import Placed
from memindex.indexing.resources.budget import Budget
from memindex.indexing.storage import folder as files
from memindex.text import Tokenizer, fold_text

RECORD = np.dtype(
    [
        ("sketch", "<u4"),  # of the length and a few ids, to spare most documents a hash
        ("tokens", "<u8"),
        ("tokenizer", "<u8"),
        ("text", "<u8"),  # for builds with another tokenizer; 0 if the index had none
        ("label", "<u8"),  # 0 bars any such document; else only the one with this label
    ]
)
Records = NDArray[np.void]

_TEXT_CHARACTERS = 2**16
"""Well within the first piece of a long document, whatever the tokenizer."""


class Tombstones:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._sketches = np.unique(records["sketch"])
        self._by = {
            field: np.sort(records[field] ^ records["label"]) for field in ("tokens", "text")
        }

    def __len__(self) -> int:
        return len(self.records)

    @property
    def stamp(self) -> str:
        return hashlib.sha256(self.records.data).hexdigest()

    def mark(self, stream: Iterable[Placed], tokenizer: Tokenizer | None) -> Iterator[Placed]:
        """The same documents, with the erased ones marked, in batches of their own."""
        foreign = (self.records["tokenizer"] != _identity(tokenizer)) & (self.records["text"] != 0)
        decoder = tokenizer if foreign.any() else None
        barred = np.zeros(1, bool)
        for placed in stream:
            if not placed.start.offset:  # the first piece of a long document decides for the rest
                barred = self.barred(placed.batch, decoder)
            edges = [0, *(np.flatnonzero(np.diff(barred)) + 1).tolist(), len(barred)]
            for start, stop in pairwise(edges):
                yield replace(placed[start:stop], erased=bool(barred[start]))

    def barred(self, batch: DocumentBatch, decoder: Tokenizer | None = None) -> NDArray[np.bool_]:
        """Which of these documents were erased. With a `decoder`, their text is compared too."""
        barred = np.zeros(len(batch.rows), bool)
        suspects = _among(self._sketches, _sketches(batch))
        for number in np.flatnonzero(suspects | (decoder is not None)).tolist():
            tokens, label = batch.document(number), _label_hash(batch, number)
            hashes = {"tokens": _tokens_hash(tokens)}
            if decoder:
                hashes["text"] = _text_hash(tokens, decoder)
            barred[number] = any(
                value and _among(self._by[field], np.array([value, value ^ label], "u8")).any()
                for field, value in hashes.items()
            )
        return barred


def read_records(folder: Path, manifest: Manifest | None, budget: Budget) -> Records:
    """Without a manifest, as when it is damaged, those of every file in the folder."""
    if manifest is None:
        paths = [path for path in folder.glob("tombstones-*") if not path.suffix]
    else:
        name = manifest.records.get("tombstones")
        paths = [folder / name] if name else []
    if size := sum(path.stat().st_size for path in paths if path.exists()):
        budget.require(2 * size, "remembering the erased documents")
    return np.frombuffer(b"".join(files.load(folder, path.name) for path in paths), RECORD)


def records_of(
    batch: DocumentBatch, numbers: list[int], tokenizer: Tokenizer | None, remaining: _core.Searcher
) -> tuple[Records, int]:
    """Tombstones for some documents, and how many of their texts also occur in `remaining`.

    A tombstone for such a text names its label too, or a rebuild would lose the other documents.
    """
    offsets = batch.offsets.tolist()
    documents = [batch.tokens[offsets[number] : offsets[number + 1]] for number in numbers]
    records = np.zeros(len(numbers), RECORD)
    records["sketch"], records["tokenizer"] = _sketches(batch)[numbers], _identity(tokenizer)
    records["tokens"] = np.fromiter(map(_tokens_hash, documents), "u8")
    if tokenizer:
        records["text"] = np.fromiter((_text_hash(ids, tokenizer) for ids in documents), "u8")
    present = remaining.count(_core.Batch(documents)) > 0
    empty = np.diff(batch.offsets)[numbers] == 0
    for at in np.flatnonzero(present | empty).tolist():
        records["label"][at] = _label_hash(batch, numbers[at])
    return records, int(np.count_nonzero(present & ~empty))


def _tokens_hash(tokens: Ids) -> int:
    return _hash(tokens.astype("<u4", copy=False).tobytes())


def _label_hash(batch: DocumentBatch, number: int) -> int:
    """Without the row, which changes when a file is edited."""
    labels = (
        batch.source,
        batch.ids and batch.ids[number],
        batch.metadata and batch.metadata[number],
    )
    return _hash(repr([label or None for label in labels]).encode())


def _text_hash(tokens: Ids, tokenizer: Tokenizer) -> int:
    """Tokenizers and folding change case and spacing, so neither counts."""
    text = fold_text(tokenizer.decode(tokens)).replace(" ", "")[:_TEXT_CHARACTERS]
    return _hash(text.encode()) if text else 0


def _identity(tokenizer: Tokenizer | None) -> int:
    return _hash(tokenizer.fingerprint.encode()) if tokenizer else 0


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little")


def _sketches(batch: DocumentBatch) -> NDArray[np.uint32]:
    lengths = np.diff(batch.offsets)
    filled = lengths > 0
    starts, last = batch.offsets[:-1][filled], lengths[filled] - 1
    mixed = lengths.astype(np.uint32)
    for third in range(4):
        sample = batch.tokens[starts + last * third // 3].astype(np.uint32)
        mixed[filled] = mixed[filled] * np.uint32(0x9E3779B1) + sample
    return mixed


def _among(
    ordered: NDArray[np.unsignedinteger], values: NDArray[np.unsignedinteger]
) -> NDArray[np.bool_]:
    return np.searchsorted(ordered, values, "left") < np.searchsorted(ordered, values, "right")
