"""Kill build, add, remove and compact at random moments, and check what each kill leaves.

After every SIGKILL the index must be sound, and hold exactly the old documents or the new ones.
The same command must then finish, redo no finished sort or merge, and leave no debris.
"""

import json
import multiprocessing
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import memindex
from memindex.errors import IndexNotFoundError
from memindex.indexing.resources import budget
from memindex.indexing.storage.journal import Journal, Step

Documents = dict[str, str]
"""Texts by id, in order."""

_RUN_TOKENS = 20_000


def write_file(path: Path, rng: np.random.Generator, secret: str) -> Documents:
    documents = {}
    for row in range(30):
        text = rng.integers(97, 101, rng.integers(4000), np.uint8).tobytes().decode()
        documents[f"{path.stem}-{row}"] = text + secret * (rng.random() < 0.15)
    path.write_text("".join(json.dumps({"id": i, "text": t}) + "\n" for i, t in documents.items()))
    return documents


def changes(
    folder: Path, rng: np.random.Generator
) -> Iterator[tuple[str, Callable[[], object], Documents]]:
    """The life of one index: each command, and the documents that it should leave."""
    index, secret = folder / "index", " Jane Doe "
    paths = [folder / f"part-{number}.jsonl" for number in range(5)]
    parts = [write_file(path, rng, secret) for path in paths]
    options: dict[str, Any] = {"tokenizer": "bytes", "shard_tokens": 3 * _RUN_TOKENS, "threads": 8}
    held = parts[0] | parts[1] | parts[2]
    yield "build", partial(memindex.build, paths[:3], index, **options), held
    held = held | parts[3] | parts[4]
    yield "add", partial(memindex.add, paths, index, **options), held
    held = {name: text for name, text in held.items() if secret not in text}
    yield "remove", partial(memindex.remove, index, containing="JANE DOE"), held
    stored = secret.encode("utf-16-le")
    assert not any(stored in file.read_bytes() for file in index.iterdir()), "erased text remains"
    yield "compact", partial(memindex.compact, index, shard_tokens=7 * _RUN_TOKENS), held
    held = {name: text for name, text in held.items() if name not in parts[0]}
    yield "build", partial(memindex.build, paths[1:], index, overwrite=True, **options), held


def contents(index: Path) -> list[tuple[str | None, str | None]] | None:
    try:
        found = memindex.verify(index)
    except IndexNotFoundError:
        return None
    assert found, found.problems
    with memindex.open(index) as opened:
        documents = map(opened.document, range(opened.info.documents))
        return [(document.id, document.text) for document in documents]


def run_for(command: Callable[[], object], seconds: float | None) -> bool:
    """Whether it had to be killed. A fork, so that no kill is wasted on Python's start."""
    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9), "the command failed"
    return process.exitcode == -9


def stretch(step: Step) -> object:
    return step.task, step.start, step.reach()


def without_redoing(command: Callable[[], object], finished: set[object]) -> None:
    record = Journal.record

    def checked(journal: Journal, step: Step, **options: Any) -> None:
        assert stretch(step) not in finished, "a finished shard was made again"
        record(journal, step, **options)

    with patch.object(Journal, "record", checked):
        command()


@patch.object(budget, "_MIN_TOKENS_PER_SORT", _RUN_TOKENS // 4)
def soak(kills: int, seed: int) -> Counter[str]:
    """How often each command was killed, and what came of it."""
    rng, tally = np.random.default_rng(seed), Counter[str]()
    durations: dict[int, float] = {}
    while tally["kills"] < kills:
        with tempfile.TemporaryDirectory() as folder:
            index = Path(folder, "index")
            for step, (name, command, documents) in enumerate(changes(Path(folder), rng)):
                before, after = contents(index), list(documents.items())
                finished: set[object] = set()
                # The first life is only timed.
                while step in durations and run_for(command, rng.uniform(0, durations[step])):
                    tally.update(["kills", name])
                    now = contents(index)
                    assert now in (before, after), f"{name} left a mixture"
                    if now == after and index.exists() and name != "compact":
                        tally["kills after the commit"] += 1
                        finished = set()
                        break
                    finished = set(map(stretch, Journal(index).all_steps()))
                    if rng.random() < 0.5:
                        break
                else:
                    finished = set()  # a rerun with --overwrite would rightly start again
                start = time.perf_counter()
                run_for(partial(without_redoing, command, finished), None)
                durations.setdefault(step, time.perf_counter() - start)
                assert contents(index) == after, f"{name} did not finish"
                assert not memindex.verify(index).leftovers, f"{name} left debris"
                tally["shards reused"] += len(finished)
    return tally
