"""A filter sees each document once, under the number that a build gives it."""

import json

import numpy as np
import pytest

import memindex
from memindex.errors import ArgumentError
from memindex.onepass import Corpus, filtering
from memindex.onepass import corpus as corpus_module


class Lengths:
    """Keeps the label and length of every document, and fails after some batches."""

    stamp, size = "lengths", 0

    def __init__(self, batches=10**9):
        self.batches, self.rows = [batches], []

    def collector(self, threads):
        own = Lengths()
        own.batches = self.batches
        return own

    def add(self, batch, first):
        self.batches[0] -= 1
        if self.batches[0] < 0:
            raise RuntimeError("interrupted")
        for n, size in enumerate(np.diff(batch.offsets).tolist()):
            self.rows.append((first + n, batch.source, int(batch.rows[n]), size))

    def take(self):
        rows, self.rows = self.rows, []
        return json.dumps(rows).encode()


def labels(result):
    found = {}
    for first, data in result.steps():
        for number, source, row, size in json.loads(data):
            found[first + number] = (found.get(first + number, [0])[0] + size, source, row)
    return [found[number] for number in range(result.documents)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Short and empty documents in several files, and one that comes in pieces."""
    folder, random = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    for number in range(6):
        sizes = [*random.integers(0, 300, 40), *[2**20 + 77] * (number == 2), 5]
        lines = (json.dumps({"text": "a" * size}) + "\n" for size in sizes)
        (folder / f"{number}.jsonl").write_text("".join(lines))
    index = memindex.build(folder, tmp_path_factory.mktemp("index"), tokenizer="bytes")
    return folder, [label[:3] for label in index.labels(range(index.info.documents))]


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(filtering, "STEP_SECONDS", 0)
    monkeypatch.setattr(corpus_module, "_FEWEST_TOKENS", 1)


def find(folder, **options):
    return Corpus.find(folder, options, text_tokenizer="bytes")


def test_shares_then_a_last_run_that_reads_nothing(files, tmp_path):
    folder, expected = files
    for share in range(3):
        with find(folder, task=f"{share}/3").filtered(Lengths(), tmp_path / "out") as result:
            assert result is None
    with find(folder).filtered(Lengths(batches=0), tmp_path / "out") as result:
        assert labels(result) == expected
        assert result.tokens == sum(label[0] for label in expected)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damage", [b"", b"junk", None])
def test_goes_on_after_a_failure_and_repeats_a_damaged_step(files, tmp_path, damage):
    folder, expected = files
    corpus, whole, rest = find(folder, threads=1), Lengths(100), Lengths(100)
    with pytest.raises(RuntimeError), corpus.filtered(Lengths(batches=6), tmp_path):
        pass
    step = sorted(tmp_path.glob(".*/kept-*"))[1]
    step.unlink() if damage is None else step.write_bytes(damage)
    for counting, out in (rest, tmp_path), (whole, None):
        with corpus.filtered(counting, out) as result:
            assert labels(result) == expected
    assert rest.batches > whole.batches


def test_shares_need_a_folder(files):
    with pytest.raises(ArgumentError, match="--out"):
        find(files[0], task="0/2").filtered(Lengths(), None).__enter__()
