"""Who runs the tasks of a build: this process, several like it, or a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from memindex.base.arguments import parse_size
from memindex.base.progress import Progress, Stage
from memindex.base.ray_cluster import joined_ray
from memindex.base.wording import format_size
from memindex.errors import Error
from memindex.indexing.execution.merging import Merge, run_merges
from memindex.indexing.execution.plan import Task
from memindex.indexing.execution.tasks import Job
from memindex.indexing.resources.budget import Budget
from memindex.indexing.resources.merge_limit import MergeLimit
from memindex.indexing.storage.folder import LOCK, storage_errors
from memindex.indexing.storage.journal import Journal, Step

_RETRIES = 20
_USUAL_TASK_MEMORY = 2**31
"""On nodes with less than this for each core, some cores go unused, so that shards stay large."""


class Work(Protocol):
    """What to do with tasks. It pickles, so that a Ray node can do it."""

    @property
    def folder(self) -> Path: ...

    @property
    def stage(self) -> Stage:
        """Where the tokens of finished steps are shown."""

    def journal(self) -> Journal: ...

    def run(self, tasks: Sequence[Task], journal: Journal, progress: Progress) -> None:
        """Record steps until the journal has no gap in these tasks."""


_Run: TypeAlias = Callable[[Work, Sequence[Task], Journal, Progress], None]
_Merge: TypeAlias = Callable[[Job, Sequence[Merge], MergeLimit, Journal, Progress], None]


@dataclass(frozen=True)
class Workers:
    budget: Budget
    """Of each process."""
    processes: int
    run: _Run = lambda work, *rest: work.run(*rest)
    merge: _Merge = run_merges
    merge_budget: Budget | None = None
    """Of each merge, if it is not `budget`."""
    merges_at_once: int = 1


@contextmanager
def on_ray(address: str, memory: int | str | None, budget: Budget) -> Iterator[Workers]:
    """Each task takes one core and `memory`, by default a core's share of the smallest node.

    A merge takes `memory` too, but by default all of the smallest node.
    """
    with joined_ray(address) as ray:
        offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [(int(o["CPU"]), int(o.get("memory", 0))) for o in offers if o.get("CPU", 0) >= 1]
        shares = [max(size // cores, min(size, _USUAL_TASK_MEMORY)) for cores, size in nodes]
        each = max(1, min(shares, default=0) if memory is None else parse_size(memory))
        slots = sum(min(cores, size // each) for cores, size in nodes)
        if not slots:
            raise Error(f"no node of the Ray cluster offers a core and {format_size(each)}")
        usable = [(cores, size) for cores, size in nodes if size >= each]
        large = min(size for _, size in usable) if memory is None else each
        threads = min(max(1, cores * large // size) for cores, size in usable)
        yield Workers(
            replace(budget, memory=each, threads=1),
            slots,
            partial(_run, ray, each),
            partial(_merge, ray, large),
            replace(budget, memory=large, threads=threads),
            sum(min(cores, size // large) for cores, size in usable),
        )


def _run(
    ray: Any,
    memory: int,
    work: Work,
    tasks: Sequence[Task],
    journal: Journal,
    progress: Progress,
) -> None:
    def tokens_done() -> int:
        journal.refresh()
        return journal.tokens(task.key for task in tasks)

    done = tokens_done()
    progress.begin(work.stage, sum(task.tokens for task in tasks), done)
    remote = ray.remote(num_cpus=1, memory=memory, max_retries=_RETRIES)(_run_task)
    shared = ray.put(work)
    pending = [remote.remote(shared, task) for task in tasks if journal.gaps(task.key)]
    for finished in _results(ray, pending):
        # Steps come back by value too: a network file system may be slow to show new lines.
        for steps in finished.values():
            journal.take_in(steps)
        progress.advance(work.stage, (now := tokens_done()) - done)
        done = now
    progress.end(work.stage)


def _merge(
    ray: Any,
    memory: int,
    job: Job,
    merges: Sequence[Merge],
    limit: MergeLimit,
    journal: Journal,
    progress: Progress,
) -> None:
    """Runs are deleted here and not on the nodes, so that a merge can always be tried again."""
    progress.begin(Stage.MERGING, sum(merge.size.tokens for merge in merges))
    # It asks for one core, since waiting for all of a node's cores could take for ever.
    remote = ray.remote(num_cpus=1, memory=memory, max_retries=_RETRIES)(_run_merge)
    shared = ray.put(job)
    pending = {remote.remote(shared, merge, limit): merge for merge in merges}
    for finished in _results(ray, list(pending)):
        for reference, step in finished.items():
            pending[reference].finish(job, step, journal)
            progress.advance(Stage.MERGING, pending[reference].size.tokens)
    progress.end(Stage.MERGING)


def _results(ray: Any, pending: list[Any]) -> Iterator[dict[Any, Any]]:
    """Every two seconds, what has finished, by its reference."""
    try:
        while pending:
            finished, pending = ray.wait(pending, num_returns=len(pending), timeout=2)
            yield dict(zip(finished, ray.get(finished), strict=True))
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        raise cause if isinstance(cause, Error) else Error(f"Ray gave up: {error}") from error
    finally:
        for reference in pending:
            ray.cancel(reference, force=True)


def _run_merge(job: Job, merge: Merge, limit: MergeLimit) -> Step:
    with storage_errors(job.folder):
        return merge.run(job, limit.threads, limit.memory, lambda _: None)


def _run_task(work: Work, task: Task) -> list[Step]:
    """On a node. A retry goes on from the last step that the lost attempt finished."""
    if not (work.folder / LOCK).exists():
        raise Error(f"a Ray node cannot see {work.folder}: the nodes must share a file system")
    with storage_errors(work.folder):
        journal = work.journal()
        work.run([task], journal, Progress())
    return journal.steps(task.key)
