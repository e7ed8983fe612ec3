"""Things that exist once for each shard, and the three ways of working on them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

from maxent.kernels.threads import abandoned, stream
from maxent.memory import release_freed_memory


class Shards(Protocol):
    """`function` is called as function(item, *args), or as function(item, own[i], *args) when `own` is given."""

    def __len__(self) -> int: ...

    def each(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        """The results, brought here in order."""

    def derive(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "Shards":
        """The results, left where they were made."""

    def total(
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

    def each(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> Iterator[Any]:
        def call(i: int) -> Any:
            return function(self.items[i], *args) if own is None else function(self.items[i], own[i], *args)

        for result in stream(call, range(len(self.items)), min(self.at_once, len(self.items))):
            if abandoned():
                raise KeyboardInterrupt
            if own is not None:  # Building shards leaves much behind. A solver's passes reuse what they free.
                release_freed_memory()
            yield result

    def derive(self, function: Callable[..., Any], *args: Any, own: Sequence[Any] | None = None) -> "LocalShards":
        return LocalShards(list(self.each(function, *args, own=own)), self.threads)

    def total(
        self, function: Callable[..., Any], *args: Any, combine: Callable[[Any, Any], Any] = operator.iadd,
        own: Sequence[Any] | None = None,
    ) -> Any:  # fmt: skip
        return reduce(combine, self.each(function, *args, own=own))

    def side_by_side(self) -> "LocalShards":
        # Each shard in flight holds a gradient of its own, so their number is bounded whatever the cores.
        return LocalShards(self.items, self.threads, min(self.threads, 8))
