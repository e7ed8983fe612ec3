"""Things that exist once for each shard, and the three ways of working on them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

from maxent._util.memory import release_freed_memory
from maxent._util.threads import parallel_imap, stop_if_abandoned


class Shards(Protocol):
    """One item for each shard of a corpus. Each method calls function(item, *args), or function(item, own[i],
    *args)."""

    def __len__(self) -> int: ...

    def gather(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        """Bring the results here, in order."""

    def map(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "Shards":
        """Leave the results where they were made."""

    def map_reduce(
        self, function: Callable[..., Any], *args: Any, combine: Callable[[Any, Any], Any] = operator.iadd,
        own: Sequence[Any] | None = None,
    ) -> Any:  # fmt: skip
        """Combine the results in a fixed order."""

    def side_by_side(self) -> "Shards":
        """Return the same items, for work that is light enough on memory to run on several shards at once."""


@dataclass(frozen=True, eq=False)
class LocalShards:
    """Some shards in this process."""

    items: list[Any]
    threads: int
    at_once: int = 1

    def __len__(self) -> int:
        return len(self.items)

    def gather(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        def call(i: int) -> Any:
            return function(self.items[i], *args) if own is None else function(self.items[i], own[i], *args)

        for result in parallel_imap(call, range(len(self.items)), min(self.at_once, len(self.items))):
            stop_if_abandoned()
            if own is not None:  # Building shards leaves much behind. A solver's passes reuse what they free.
                release_freed_memory()
            yield result

    def map(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "LocalShards":
        return LocalShards(list(self.gather(function, *args, own=own)), self.threads)

    def map_reduce(
        self, function: Callable[..., Any], *args: Any, combine: Callable[[Any, Any], Any] = operator.iadd,
        own: Sequence[Any] | None = None,
    ) -> Any:  # fmt: skip
        return reduce(combine, self.gather(function, *args, own=own))

    def side_by_side(self) -> "LocalShards":
        # Each shard in flight holds a gradient of its own, so their number is bounded whatever the cores.
        return LocalShards(self.items, self.threads, min(self.threads, 8))
