"""Threads for work that Ctrl-C must not wait for, such as a sort, which cannot be interrupted."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def by_size(
    work: Callable[[_Item, int], object],
    items: Sequence[_Item],
    is_small: Callable[[_Item], bool],
    threads: int,
) -> None:
    """`work(item, threads)`: on small items side by side, on others in turn with all threads."""
    small: list[_Item] = []
    large: list[_Item] = []
    for item in items:
        (small if is_small(item) else large).append(item)
    in_parallel(lambda item: work(item, 1), small, threads)
    in_parallel(lambda item: work(item, threads), large, 1)


def in_parallel(
    work: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    """The results, in order. After a failure no more work starts, and the first is raised."""
    waiting = list(enumerate(items))[::-1]
    results: dict[int, _Result] = {}
    failures: list[BaseException] = []
    lock = threading.Lock()

    def run() -> None:
        while True:
            with lock:
                if failures or not waiting:
                    return
                number, item = waiting.pop()
            try:
                results[number] = work(item)
            except BaseException as error:
                failures.append(error)

    workers = [threading.Thread(target=run, daemon=True) for _ in range(min(threads, len(items)))]
    try:
        for thread in workers:
            thread.start()
        for thread in workers:
            thread.join()
    except BaseException as error:
        failures.append(error)
        raise
    if failures:
        raise failures[0]
    return [results[number] for number in range(len(items))]
