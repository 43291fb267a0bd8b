"""Threads for work that Ctrl-C must not wait for, such as a sort, which cannot be interrupted."""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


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
