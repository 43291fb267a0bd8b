"""Who runs the tasks of a build: this process, several like it, or a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from memindex.base.arguments import parse_size
from memindex.base.progress import Progress, Stage
from memindex.base.ray_cluster import joined_ray
from memindex.base.wording import format_size
from memindex.errors import Error
from memindex.indexing.execution.plan import Task
from memindex.indexing.execution.tasks import Job, run_tasks
from memindex.indexing.resources.budget import Budget, Sizing
from memindex.indexing.storage.folder import LOCK, storage_errors
from memindex.indexing.storage.journal import Journal, Step

_RETRIES = 20
_USUAL_TASK_MEMORY = 2**31
"""On nodes with less than this for each core, some cores go unused, so that shards stay large."""


@dataclass(frozen=True)
class Workers:
    budget: Budget
    """Of each process."""
    processes: int
    run: Callable[[Job, Sequence[Task], Sizing, Journal, Progress], None] = run_tasks


@contextmanager
def on_ray(address: str, memory: int | str | None, budget: Budget) -> Iterator[Workers]:
    """Each task takes one core and `memory`, by default a core's share of the smallest node."""
    with joined_ray(address) as ray:
        offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [(int(o["CPU"]), int(o.get("memory", 0))) for o in offers if o.get("CPU", 0) >= 1]
        shares = [max(size // cores, min(size, _USUAL_TASK_MEMORY)) for cores, size in nodes]
        each = max(1, min(shares, default=0) if memory is None else parse_size(memory))
        slots = sum(min(cores, size // each) for cores, size in nodes)
        if not slots:
            raise Error(f"no node of the Ray cluster offers a core and {format_size(each)}")
        yield Workers(replace(budget, memory=each, threads=1), slots, partial(_run, ray, each))


def _run(
    ray: Any,
    memory: int,
    job: Job,
    tasks: Sequence[Task],
    sizing: Sizing,
    journal: Journal,
    progress: Progress,
) -> None:
    def tokens_done() -> int:
        journal.refresh()
        return sum(shard.tokens for shard in journal.shards(task.key for task in tasks))

    done = tokens_done()
    progress.begin(Stage.SORTING, sum(task.tokens for task in tasks), done)
    remote = ray.remote(num_cpus=1, memory=memory, max_retries=_RETRIES)(_run_task)
    shared = ray.put(job)
    pending = [remote.remote(shared, task, sizing) for task in tasks if journal.gaps(task.key)]
    try:
        while pending:
            finished, pending = ray.wait(pending, num_returns=len(pending), timeout=2)
            # Steps come back by value too: a network file system may be slow to show new lines.
            for steps in ray.get(finished):
                journal.take_in(steps)
            progress.advance(Stage.SORTING, (now := tokens_done()) - done)
            done = now
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        raise cause if isinstance(cause, Error) else Error(f"Ray gave up: {error}") from error
    finally:
        for reference in pending:
            ray.cancel(reference, force=True)
    progress.end(Stage.SORTING)


def _run_task(job: Job, task: Task, sizing: Sizing) -> list[Step]:
    """On a node. A retry goes on from the last shard that the lost attempt finished."""
    if not (job.folder / LOCK).exists():
        raise Error(f"a Ray node cannot see {job.folder}: the nodes must share a file system")
    with storage_errors(job.folder):
        journal = Journal(job.folder)
        run_tasks(job, [task], sizing, journal, Progress())
    return journal.steps(task.key)
