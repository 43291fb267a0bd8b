"""Dividing inputs into tasks, once, so that every process and every rerun sees the same ones."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from memindex._core import write_atomically
from memindex.indexing.documents.inputs import Bounds, Input, digest
from memindex.indexing.execution.parallel import in_parallel
from memindex.indexing.resources.budget import Sizing, count_runs
from memindex.indexing.storage.folder import planning

_VERSION = 3
"""Raise it when a stored plan or a cursor changes its meaning, so that older ones are not used."""
_RUNS_PER_TASK = 8
"""Each task may end with a small run, but a few large tasks are hard to share evenly."""
_PARTS_PER_TASK = 16


class Part(NamedTuple):
    input: Input
    bounds: Bounds
    tokens: int


@dataclass(frozen=True)
class Task:
    """Consecutive documents, which become one or more sorted runs."""

    settings: str
    """Whatever else decides the result, such as the tokenizer."""
    parts: list[Part]
    runs: int = 1
    """How many to aim for. Memory may force more."""

    @cached_property
    def key(self) -> str:
        return digest(
            _VERSION, self.settings, [(part.input.stamp, part.bounds) for part in self.parts]
        )

    @cached_property
    def tokens(self) -> int:
        return sum(part.tokens for part in self.parts)


def divide(inputs: Sequence[Input], settings: str, sizing: Sizing, processes: int) -> list[Task]:
    total = sum(given.tokens for given in inputs)
    runs, at_once = count_runs(total, sizing, processes)
    run_size = sizing.largest_run if sizing.run_tokens else -(-total // runs)
    rounds = 1 if processes == 1 and sizing.run_tokens else -(-runs // at_once // _RUNS_PER_TASK)
    size = run_size * -(-runs // (at_once * rounds))
    tasks = []
    for parts in cut(inputs, size, sizing.sorts):
        tokens = sum(part.tokens for part in parts)
        count = max(1, round(tokens / run_size), -(-tokens // sizing.largest_run))
        tasks.append(Task(settings, parts, count))
    return tasks


def cut(inputs: Sequence[Input], size: int, threads: int, whole: int = 0) -> list[list[Part]]:
    """Groups of consecutive parts, with about `size` tokens in each.

    An input of up to `whole` tokens is never cut.
    """
    total = sum(given.tokens for given in inputs)
    part_size = size if len(inputs) == 1 else max(size // _PARTS_PER_TASK, 2**10)
    ends = accumulate(given.tokens for given in inputs)
    in_two_tasks = [
        given
        for given, end in zip(inputs, ends, strict=True)
        if given.tokens > whole and (end - given.tokens) // size != (end - 1) // size
    ]
    # Finding where to cut may read a whole file, to count its rows.
    found = in_parallel(lambda given: given.cuts(part_size), in_two_tasks, threads)
    cuts = dict(zip(map(id, in_two_tasks), found, strict=True))
    groups: dict[int, list[Part]] = {}
    before = 0
    for given in inputs:
        for bounds, tokens in cuts.get(id(given), [({}, given.tokens)]):
            number = min(before + tokens // 2, total - 1) // size
            groups.setdefault(number, []).append(Part(given, bounds, tokens))
            before += tokens
    return list(groups.values())


def plan_name(inputs: Sequence[Input], settings: str) -> str:
    return "plan-" + digest(_VERSION, settings, [given.stamp for given in inputs])


def load_or_divide(
    folder: Path, inputs: Sequence[Input], settings: str, make: Callable[[], list[Task]]
) -> list[Task]:
    """The tasks that an earlier process chose for these inputs, or else new ones, saved."""
    path = folder / plan_name(inputs, settings)
    with planning(folder):
        with suppress(FileNotFoundError, ValueError, IndexError, TypeError):
            return [
                Task(
                    settings,
                    [Part(inputs[n], bounds, tokens) for n, bounds, tokens in parts],
                    runs,
                )
                for parts, runs in _checked(*json.loads(path.read_bytes()))
            ]
        tasks = make()
        numbers = {id(given): number for number, given in enumerate(inputs)}
        stored = [
            (
                [(numbers[id(part.input)], part.bounds, part.tokens) for part in task.parts],
                task.runs,
            )
            for task in tasks
        ]
        write_atomically(path, json.dumps([digest(stored), stored]).encode())
        return tasks


_Stored = list[tuple[list[tuple[int, Bounds, int]], int]]


def _checked(checksum: str, stored: _Stored) -> _Stored:
    if checksum != digest(stored):
        raise ValueError("a damaged plan could leave documents out")
    return stored
