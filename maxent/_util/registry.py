"""Things that are found by name among the files of a package, so that one new file adds one."""

import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """The things that a package's files register, by name: solvers, feature functions, formats, losses or stores."""

    def __init__(self, package: str) -> None:
        self._package, self._is_complete = package, False
        self._items: dict[str, T] = {}

    def register(self, item: T) -> T:
        """Add `item` under its `name`. It also serves as a class decorator."""
        self._items[cast(Any, item).name] = item
        return item

    def __getitem__(self, name: str) -> T:
        # A name that is registered already spares importing the other files.
        return self._items[name] if name in self._items else self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))

    def __len__(self) -> int:
        return len(self._all())

    def _all(self) -> dict[str, T]:
        if not self._is_complete:
            for module in pkgutil.iter_modules(import_module(self._package).__path__, f"{self._package}."):
                import_module(module.name)
            self._is_complete = True
        return self._items
