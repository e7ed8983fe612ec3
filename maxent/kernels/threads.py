"""Kernels on threads. Work is cut the same way whatever the thread count, so results never depend on it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def thread_count(threads: int | None) -> int:
    """`threads`, or the number of cores that this process may use."""
    if threads:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork. It starts threads only as they are needed."""
    return ThreadPoolExecutor(max_workers=4096, thread_name_prefix="maxent")


def spread(function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """[function(item) for item in items], shared between this thread and others."""
    results: dict[int, R] = {}
    waiting = deque(enumerate(items))

    def work() -> None:
        try:
            while waiting:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    return
                results[position] = function(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads take nothing new.

    others = [_pool(os.getpid()).submit(work) for _ in range(min(threads, len(items)) - 1)]
    work()
    for other in others:
        other.result()
    return [results[position] for position in range(len(items))]


def stream(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """map(function, items) in order, with threads working a bounded distance ahead of the consumer."""
    if threads <= 1:
        yield from map(function, items)
        return
    ahead: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads, thread_name_prefix="maxent")
    try:
        for item in items:
            ahead.append(pool.submit(function, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
