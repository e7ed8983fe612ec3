"""Running work on threads, and stopping it early.

Work is cut the same way whatever the thread count, so results never depend on it. Ctrl-C is an ordinary exception
everywhere but in `until_interrupted`.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_callers: ContextVar[tuple[Event, ...]] = ContextVar("callers", default=())


def thread_count(threads: int | None) -> int:
    """Return `threads`, or the number of cores that this process's affinity and its container's quota allow."""
    if threads:
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, math.ceil(_cpu_quota() or cores))


@cache
def _cpu_quota() -> float | None:
    """Return the cores' worth of time that the container may use. Reading it takes longer than a small prediction."""
    import proclimits

    return proclimits.get_cpu_limit()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return one pool for each process, since threads do not survive a fork. It starts threads as needed."""
    return ThreadPoolExecutor(max_workers=4096, thread_name_prefix="maxent")


def stop_if_abandoned() -> None:
    """Raise KeyboardInterrupt if the thread that handed this one its work has left, after an error or Ctrl-C."""
    if any(left.is_set() for left in _callers.get()):
        raise KeyboardInterrupt


def until_interrupted(run: Callable[[], R], best_so_far: Callable[[], R | None]) -> R:
    """Return run() or, after Ctrl-C, best_so_far(). If that is None, the interruption goes on its way."""
    try:
        return run()
    except KeyboardInterrupt:
        if (unfinished := best_so_far()) is None:
            raise
        return unfinished


def parallel_map(function: Callable[[T], R], items: Sequence[T], threads: int | None) -> list[R]:
    """Return [function(item) for item in items], computed on several threads. None stands for every core."""
    threads = min(thread_count(threads), len(items)) if len(items) > 1 else 1
    if threads <= 1:
        return list(map(function, items))
    results: dict[int, R] = {}
    waiting, left, callers = deque(enumerate(items)), Event(), _callers.get()

    def work() -> None:
        while not left.is_set():
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            results[position] = function(item)

    def help_out() -> None:
        _callers.set((*callers, left))
        try:
            work()
        finally:
            waiting.clear()

    others = [_pool(os.getpid()).submit(help_out) for _ in range(threads - 1)]
    try:
        work()
        for other in others:
            other.result()
    finally:
        left.set()
    return [results[position] for position in range(len(items))]


def parallel_imap(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Yield function(item) for each item in order, with threads working a bounded distance ahead of the consumer."""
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


@contextmanager
def repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `action` on another thread, at this interval, until the block ends."""
    ended = Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    Thread(target=repeat, name="maxent", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
