"""Running work on threads, and stopping it early.

Work is cut the same way whatever the thread count, so results never depend on it. Ctrl-C is an ordinary exception
everywhere but in `until_interrupted`.
"""

import math
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Condition, Event, Thread
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_callers: ContextVar[tuple[Event, ...]] = ContextVar("callers", default=())
_cores: ContextVar["_Cores | None"] = ContextVar("cores", default=None)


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


class _Cores:
    """The threads that one call of `parallel_map`, and all the calls inside it, may have at work together."""

    def __init__(self, threads: int) -> None:
        self._free, self._changed = threads - 1, Condition()

    def take(self, waiting: Sized) -> bool:
        """Wait for a free core, and take it. Give up, and return False, once no work is `waiting`."""
        with self._changed:
            self._changed.wait_for(lambda: self._free > 0 or not waiting)
            is_needed = bool(waiting)
            self._free -= is_needed
            return is_needed

    def add(self, count: int) -> None:
        """Free this many cores or, below 0, take them without waiting."""
        with self._changed:
            self._free += count
            self._changed.notify_all()


def parallel_map(function: Callable[[T], R], items: Sequence[T], threads: int | None) -> list[R]:
    """Return [function(item) for item in items], computed on several threads. None stands for every core.

    The caller's own thread takes the first item. Calls inside `function` share the outermost call's threads, so one
    that runs out of items helps with those of another.
    """
    threads = thread_count(threads) if len(items) > 1 else 1
    if threads <= 1:
        return list(map(function, items))
    results: dict[int, R] = {}
    waiting, left, callers = deque(enumerate(items[1:], 1)), Event(), _callers.get()
    cores, helping = _cores.get() or _Cores(threads), list[Future[None]]()

    def work() -> None:
        while not left.is_set():
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            results[position] = function(item)

    def help_out() -> None:
        if not cores.take(waiting):
            return
        helping.append(done := Future[None]())
        _callers.set((*callers, left))
        _cores.set(cores)
        try:
            work()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)
        finally:
            waiting.clear()
            cores.add(1)

    for _ in range(min(threads, len(items)) - 1):
        _pool(os.getpid()).submit(help_out)
    token, lent = _cores.set(cores), 0
    try:
        results[0] = function(items[0])
        work()
        cores.add(lent := int(not all(done.done() for done in helping)))
        for done in helping:
            done.result()
    finally:
        left.set()
        waiting.clear()
        cores.add(-lent)
        _cores.reset(token)
    return [results[position] for position in range(len(items))]


def both(first: Callable[[], T], second: Callable[[], R], threads: int) -> tuple[T, R]:
    """Return the results of two calls, made side by side if there are threads for that."""
    calls: list[Callable[[], Any]] = [first, second]
    left, right = parallel_map(operator.call, calls, threads)
    return left, right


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
