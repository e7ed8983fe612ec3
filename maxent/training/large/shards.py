"""Things that exist once for each shard, and the three ways of working on them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

from maxent._util.memory import release_freed_memory
from maxent._util.threads import abandoned, parallel_imap


class Shards(Protocol):
    """`function` is called as function(item, *args), or as function(item, own[i], *args) when `own` is given."""

    def __len__(self) -> int: ...

    def gather(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        """The results, brought here in order."""

    def map(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "Shards":
        """The results, left where they were made."""

    def map_reduce(
        self, function: Callable[..., Any], *args: Any, combine: Callable[[Any, Any], Any] = operator.iadd,
        own: Sequence[Any] | None = None,
    ) -> Any:  # fmt: skip
        """The results, combined in a fixed order."""

    def side_by_side(self) -> "Shards":
        """The same items, for work that is light enough on memory to run on several shards at once."""


@dataclass(frozen=True, eq=False)
class LocalShards:
    items: list[Any]
    threads: int
    at_once: int = 1

    def __len__(self) -> int:
        return len(self.items)

    def gather(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        def call(i: int) -> Any:
            return function(self.items[i], *args) if own is None else function(self.items[i], own[i], *args)

        for result in parallel_imap(call, range(len(self.items)), min(self.at_once, len(self.items))):
            if abandoned():
                raise KeyboardInterrupt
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
