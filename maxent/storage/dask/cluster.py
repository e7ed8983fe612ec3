"""Shards on a Dask cluster. Each worker has a part of them, and a lost part is made again from its recipe."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.features.plugins import Plugin
from maxent.storage.dask.recovery import Assignment, Part, submit, workers_of
from maxent.storage.dask.worker import Sealed, as_is, combined, make_part, on_part, size_of_part
from maxent.storage.disk import DiskStore, shards_of
from maxent.storage.shards import LocalShards

# Sums are added on the workers in groups of this many, so that the client's link carries only a few.
_FAN_IN = 8


def equal_shares(sizes: Array, client: Any) -> list[tuple[int, int]]:
    """Cut items into consecutive ranges, at most one for each worker, as near in size as the items allow."""
    middles, workers = np.cumsum(sizes) - sizes / 2, len(workers_of(client))
    return list(pairwise(np.unique(np.searchsorted(middles, np.linspace(0, sizes.sum(), workers + 1))).tolist()))


def send_by_value(plugins: Iterable[Plugin]) -> None:
    """Make plug-ins' code travel with the tasks, unless a package provides it, since workers may lack their files."""
    import cloudpickle

    for plugin in plugins:
        module = sys.modules.get(plugin.target.__module__)
        if module and "site-packages" not in (getattr(module, "__file__", None) or ""):
            cloudpickle.register_pickle_by_value(module)


def _submit_on(client: Any, part: Part, function: Callable[..., Any], args: tuple[Any, ...], worker: str) -> Any:
    """Start function(part, *args) on this worker, which makes the part first if it lacks it."""
    return submit(client, worker, function, part.on(worker), *args)


@dataclass(frozen=True, eq=False)
class ClusterShards:
    """Some shards that lie on a cluster's workers, in one part for each share of the corpus."""

    assignment: Assignment
    parts: list[Part]
    sizes: list[int]
    """The number of shards in each part."""
    at_once: bool = False

    @staticmethod
    def made_by(client: Any, make: Callable[..., LocalShards], recipes: Sequence[Any]) -> "ClusterShards":
        """Run make(recipe, threads) on a worker, for each of at most as many recipes as there are workers."""

        def start(recipe: Sealed, worker: str) -> Any:
            return submit(client, worker, make_part, make, recipe)

        def count(workers: list[str], is_retry: bool) -> list[Any]:
            return [_submit_on(client, part, size_of_part, (), at) for part, at in zip(parts, workers, strict=True)]

        assignment = Assignment(client, len(recipes))
        parts = [Part(partial(start, Sealed(each)), at) for each, at in zip(recipes, assignment.workers, strict=True)]
        return ClusterShards(assignment, parts, assignment.gather(count))

    def __len__(self) -> int:
        return sum(self.sizes)

    def _tasks(
        self, how: str, call: tuple[Any, ...], own: Sequence[Any] | None, direct: bool = False
    ) -> list[Callable[[str], Any]]:
        """Return, for each part, a function that starts the call on a given worker.

        The arguments go to the cluster once, and the workers fetch them from each other. Sent `direct`, they bypass
        the scheduler, which then cannot make up for their loss.
        """
        client = self.assignment.client
        if direct:
            shared = client.scatter(Sealed(call), hash=False, direct=True)
        else:
            shared = submit(client, None, as_is, Sealed(call))
        owns = [None if own is None else own[first:last] for first, last in pairwise(accumulate(self.sizes, initial=0))]
        return [
            partial(_submit_on, client, part, on_part, (how, shared, Sealed(own), self.at_once))
            for part, own in zip(self.parts, owns, strict=True)
        ]

    def gather(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        tasks = self._tasks("gather", (function, args, {}), own)
        return chain.from_iterable(self.assignment.gather(lambda workers, _: list(map(operator.call, tasks, workers))))

    def map(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "ClusterShards":
        tasks = self._tasks("map", (function, args, {}), own)
        return replace(self, parts=list(map(Part, tasks, self.assignment.workers)), at_once=False)

    def map_reduce(
        self, function: Callable[..., Any], *args: Any, combine: Callable[[Any, Any], Any] = operator.iadd,
        own: Sequence[Any] | None = None,
    ) -> Any:  # fmt: skip
        def start(workers: list[str], is_retry: bool) -> list[Any]:
            tasks = self._tasks("map_reduce", (function, args, {"combine": combine}), own, direct=not is_retry)
            futures: list[Any] = list(map(operator.call, tasks, workers))
            while len(futures) > _FAN_IN:
                groups = (futures[first : first + _FAN_IN] for first in range(0, len(futures), _FAN_IN))
                futures = [submit(self.assignment.client, None, combined, combine, *group) for group in groups]
            return futures

        return reduce(combine, self.assignment.gather(start))

    def side_by_side(self) -> "ClusterShards":
        return replace(self, at_once=True)


def cluster_store(documents: Documents, threads: int, client: Any) -> DiskStore:
    """Make a store whose shards lie on a cluster, by sending each worker an equal share of the documents."""
    # The rows are copied, because Arrow would pickle a slice with all of its table.
    shares = [documents[np.arange(*span)] for span in equal_shares(documents.sizes + 24, client)]
    return DiskStore(documents, threads, ClusterShards.made_by(client, shards_of, shares))
