"""Progress of long work, reported to whoever listens. Only the command line does."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol


class Advance(Protocol):
    """The call that reports that some units of a task have finished."""

    def __call__(self, amount: int = 1, note: str = "") -> None: ...


Listener = Callable[[str, int | None], AbstractContextManager[Advance]]
_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def _unheard(amount: int = 1, note: str = "") -> None:
    pass


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Begin a piece of work of `total` units, if that is known. Call what it yields as units finish."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(_unheard)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's tasks to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
