"""Shards on a Dask cluster. Each worker has a part of them, and Dask makes a lost part again from its recipe."""

import operator
import pickle
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from maxent.errors import MaxentError, SettingError
from maxent.extras import require
from maxent.features.plugins import Plugin
from maxent.kernels.jit import Array
from maxent.training.large.shards import LocalShards

# Sums are added on the workers in groups of this many, so that the client's link carries only a few.
_FAN_IN = 8
_SECONDS_TO_CONNECT = 10


def client_for(scheduler: Any) -> Any:
    """`scheduler` is an address, or a client already."""
    if isinstance(scheduler, str):
        return _connect(scheduler)
    if not isinstance(scheduler, require("distributed", "dask").Client):
        raise SettingError("scheduler must be an address such as tcp://host:8786, or a Dask client.", ("scheduler",))
    return scheduler


@cache
def _connect(address: str) -> Any:
    try:
        return require("distributed", "dask").Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingError(f"cannot reach a Dask scheduler at {address}: {error}", ("scheduler",)) from None


def workers_of(client: Any) -> dict[str, int]:
    """Each worker's address and threads."""
    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
    except TimeoutError:
        raise MaxentError("The Dask cluster has no workers. Start some, with: dask worker ADDRESS") from None
    return dict(sorted(client.nthreads().items()))


def equal_shares(sizes: Array, client: Any) -> list[tuple[int, int]]:
    """Consecutive ranges of items, at most one for each worker, as near in size as the items allow."""
    middles, workers = np.cumsum(sizes) - sizes / 2, len(workers_of(client))
    return list(pairwise(np.unique(np.searchsorted(middles, np.linspace(0, sizes.sum(), workers + 1))).tolist()))


def send_by_value(plugins: Iterable[Plugin]) -> None:
    """Workers may not have a plug-in's file, so its code travels with the tasks, unless a package provides it."""
    import cloudpickle

    for plugin in plugins:
        module = sys.modules.get(plugin.target.__module__)
        if module and "site-packages" not in (getattr(module, "__file__", None) or ""):
            cloudpickle.register_pickle_by_value(module)


def _submit(client: Any, worker: str | None, function: Callable[..., Any], *args: Any) -> Any:
    """On `worker` for as long as it lives."""
    place = {"workers": [worker], "allow_other_workers": True} if worker else {}
    # Documents and weights travel in the tasks, and not by scatter, so that Dask can redo a lost worker's share.
    with require("dask", "dask").config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.submit(function, *args, key=f"maxent-{uuid.uuid4().hex}", **place)


def _made(make: Callable[..., LocalShards], recipe: "_Sealed", threads: int) -> LocalShards:
    return make(recipe.value, threads)


def _on_part(part: LocalShards, how: str, call: "_Sealed", own: "_Sealed", at_once: bool) -> Any:
    function, args, options = call.value
    result = getattr(part.side_by_side() if at_once else part, how)(function, *args, own=own.value, **options)
    return list(result) if how == "each" else result


def _combined(combine: Callable[[Any, Any], Any], *parts: Any) -> Any:
    # Combining works in place, and Dask may need the first part again if this task is retried.
    return reduce(combine, parts[1:], deepcopy(parts[0]))


class _Sealed:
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
        return pickle.loads(self._pickled, buffers=[np.require(array, requirements="W") for array in self._arrays])


def _as_is(sealed: _Sealed) -> _Sealed:
    return sealed


@dataclass(frozen=True, eq=False)
class ClusterShards:
    client: Any
    parts: list[Any]
    """A future of LocalShards for each worker."""
    workers: list[str]
    sizes: list[int]
    at_once: bool = False

    @staticmethod
    def made_by(client: Any, make: Callable[..., LocalShards], recipes: Sequence[Any]) -> "ClusterShards":
        """make(recipe, threads) on a worker, for each of at most as many recipes as there are workers."""
        threads = workers_of(client)
        workers = [list(threads)[position % len(threads)] for position in range(len(recipes))]
        parts = [
            _submit(client, worker, _made, make, _Sealed(recipe), threads[worker])
            for worker, recipe in zip(workers, recipes, strict=True)
        ]
        sizes = client.gather([_submit(client, at, len, part) for at, part in zip(workers, parts, strict=True)])
        return ClusterShards(client, parts, workers, sizes)

    def __len__(self) -> int:
        return sum(self.sizes)

    def _start(self, how: str, call: tuple[Any, ...], own: Sequence[Any] | None, direct: bool = False) -> list[Any]:
        """The arguments go to the cluster once, and the workers fetch them from each other. Sent `direct`, they
        bypass the scheduler, which then cannot make up for their loss."""
        if direct:
            shared = self.client.scatter(_Sealed(call), hash=False, direct=True)
        else:
            shared = _submit(self.client, None, _as_is, _Sealed(call))
        owns = [None if own is None else own[first:last] for first, last in pairwise(accumulate(self.sizes, initial=0))]
        return [
            _submit(self.client, worker, _on_part, part, how, shared, _Sealed(own), self.at_once)
            for worker, part, own in zip(self.workers, self.parts, owns, strict=True)
        ]

    def each(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        futures = self._start("each", (function, args, {}), own)
        while futures:
            yield from futures.pop(0).result()

    def derive(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "ClusterShards":
        return replace(self, parts=self._start("derive", (function, args, {}), own), at_once=False)

    def total(
        self, function: Callable[..., Any], *args: Any, combine: Callable[[Any, Any], Any] = operator.iadd,
        own: Sequence[Any] | None = None,
    ) -> Any:  # fmt: skip
        call = (function, args, {"combine": combine})
        try:
            return self._sum(self._start("total", call, own, direct=True), combine)
        except (CancelledError, OSError):  # A worker died with the only copy of the arguments.
            return self._sum(self._start("total", call, own), combine)

    def _sum(self, futures: list[Any], combine: Callable[[Any, Any], Any]) -> Any:
        while len(futures) > _FAN_IN:
            groups = (futures[first : first + _FAN_IN] for first in range(0, len(futures), _FAN_IN))
            futures = [_submit(self.client, None, _combined, combine, *group) for group in groups]
        return reduce(combine, self.client.gather(futures, direct=True))

    def side_by_side(self) -> "ClusterShards":
        return replace(self, at_once=True)
