"""The tasks that run on a Dask worker, and how it keeps its part of the shards."""

import pickle
from collections.abc import Callable
from copy import deepcopy
from functools import partial, reduce
from typing import Any

import numpy as np

from maxent._util.extras import require
from maxent._util.spill import release_pages_above
from maxent._util.threads import repeating
from maxent.storage.shards import LocalShards

# By default, Dask starts spilling at 70% of a worker's limit, pauses it at 80% and kills it at 95%.
_RESIDENT_SHARE = 0.5
_SECONDS_BETWEEN_CHECKS = 0.01


class Sealed:
    """A value that is unpickled only inside the task that needs it.

    Dask looks inside lists and dicts for tasks, pickles plug-ins by a name that workers lack, and drops a worker's
    connection, so that the job waits for ever, when a message cannot be unpickled.
    """

    def __init__(self, value: Any) -> None:
        import cloudpickle

        buffers: list[pickle.PickleBuffer] = []
        self._pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self._arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    @property
    def value(self) -> Any:
        """The object, unpickled on first use."""
        return pickle.loads(self._pickled, buffers=[np.require(array, requirements="W") for array in self._arrays])


class _Parts(dict[str, LocalShards]):
    """A worker plug-in that holds each part for as long as Dask keeps the task that made it.

    As a task's result, a part could be spilled or moved. Either would read its files back into memory for good.
    """

    def transition(self, key: str, start: str, finish: str, **_: Any) -> None:
        if finish in ("released", "forgotten"):
            self.pop(key, None)


def _worker() -> Any:
    return require("distributed", "dask").get_worker()


def _parts() -> _Parts:
    parts: _Parts = _worker().plugins.setdefault("maxent", _Parts())
    return parts


def _kept(part: LocalShards) -> str:
    """Keep the part on this worker, and return the key by which later tasks find it."""
    key: str = _worker().get_current_task()
    _parts()[key] = part
    return key


def _page_releaser() -> Callable[[], None]:
    """Return a call that releases mapped pages. Dask counts them as a worker's memory, though they can be dropped."""
    limit = _worker().memory_manager.memory_limit
    return partial(release_pages_above, _RESIDENT_SHARE * limit) if limit else lambda: None


def make_part(make: Callable[..., LocalShards], recipe: Sealed) -> str:
    """Keep make(recipe, threads), and return its key."""
    with repeating(_page_releaser(), _SECONDS_BETWEEN_CHECKS):
        return _kept(make(recipe.value, _worker().state.nthreads))


def size_of_part(key: str) -> int:
    """Return the number of shards in a part."""
    return len(_parts()[key])


def on_part(key: str, how: str, call: Sealed, own: Sealed, at_once: bool) -> Any:
    """Call the part's method `how`: gather, map or map_reduce. What map makes is kept, and its key returned."""
    (function, args, options), part, release = call.value, _parts()[key], _page_releaser()

    def on_shard(*arguments: Any) -> Any:
        release()  # Shards in the system's cache can be read faster than the other thread checks.
        return function(*arguments)

    with repeating(release, _SECONDS_BETWEEN_CHECKS):
        result = getattr(part.side_by_side() if at_once else part, how)(on_shard, *args, own=own.value, **options)
        return list(result) if how == "gather" else _kept(result) if how == "map" else result


def combined(combine: Callable[[Any, Any], Any], *sums: Any) -> Any:
    """Combine partial sums. That works in place, and Dask may need the first again if this task is retried."""
    return reduce(combine, sums[1:], deepcopy(sums[0]))


def as_is(sealed: Sealed) -> Sealed:
    """Return the argument, so that it becomes a result that workers can fetch from each other."""
    return sealed
