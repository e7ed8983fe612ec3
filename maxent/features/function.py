"""What a feature function is, and the built-in ones by name."""

import importlib
import pkgutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from enum import Enum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from maxent.errors import SettingError
from maxent.features import builtin, tokeniser
from maxent.features.batch import Batch
from maxent.features.characters import Case
from maxent.features.documents import Documents
from maxent.features.terms import Terms
from maxent.kernels.jit import Array

if TYPE_CHECKING:
    from maxent.features.plugins import Plugin
    from maxent.features.specs import Resolver


class Kind(Enum):
    """How a block of terms is weighted."""

    TEXT = "text"  # Follows `weighting` in full.
    FRAGMENTS = "fragments"  # The same, for parts of words, which are weaker evidence that a text is understood.
    HITS = "hits"  # Counts are clipped or logged as `weighting` says, but not scaled by the row.
    MEASURED = "measured"  # Values stay as they are.


@dataclass(frozen=True, kw_only=True)
class Function:
    """A frozen dataclass whose fields are its YAML options, and whose docstring's first line describes it."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]] = (Kind.TEXT,)
    """One for each block of terms that it gives."""
    quotes_text: ClassVar[bool] = False
    """Whether its predicates are pieces of the training text, so that one-off ones are left out by default."""
    opaque: ClassVar[bool] = False
    """Whether its predicates mean nothing one by one, so that they are explained as a sum and never listed."""
    not_options: ClassVar[tuple[str, ...]] = ("tokeniser_version",)
    """The fields that users neither set nor see."""

    min_count: int | None = None
    tokeniser_version: int = tokeniser.VERSION

    def __post_init__(self) -> None:
        if self.min_count is not None:
            within(self.min_count, "min_count", 1, 2**31)

    @property
    def guards_text(self) -> bool:
        """Whether it quotes the text and has no `min_count` of the user's, so that one-off pieces are left out."""
        return self.quotes_text and not self.min_count

    def terms(self, batch: Batch) -> Sequence[Terms]:
        raise NotImplementedError

    def fitted(self, documents: Documents, rows: Array) -> Self:
        """With everything that depends on the training rows or on files filled in as options."""
        return self

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: "Resolver") -> dict[str, Any]:
        """`options`, with those that name other functions or plug-ins resolved."""
        return options

    @property
    def reads(self) -> tuple[str | None, ...]:
        """The columns that it is known to read, where None is the text."""
        return (getattr(self, "column", None),)

    @property
    def folding(self) -> Case:
        """How it folds case, where it does."""
        return tokeniser.FOLDINGS[self.tokeniser_version]

    @property
    def title(self) -> str:
        """What stands before "=" in the names of its predicates."""
        return self.name if self.reads == (None,) else f"{self.name}[{' & '.join(filter(None, self.reads))}]"

    def plugins(self) -> Iterator["Plugin"]:
        """The users' code that it runs."""
        for field in fields(self):
            value = getattr(self, field.name)
            for part in value if isinstance(value, list | tuple) else [value]:
                if hasattr(part, "plugins"):
                    yield from part.plugins()

    def spec(self) -> Any:
        """As it is written in YAML, with its defaults filled in."""
        options = [field for field in fields(self) if field.name not in self.not_options]
        given = [field for field in options if getattr(self, field.name) is not None or field.default is not None]
        return {self.name: {field.name: plain(getattr(self, field.name)) for field in given}}


def plain(value: Any) -> Any:
    """An option's value, as JSON and YAML can hold it."""
    if hasattr(value, "spec"):
        return value.spec()
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return str(value) if isinstance(value, Path | str) else value


def within(value: object, option: str, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise SettingError(f"{option} is {value!r}, but must be a whole number from {least} to {most:,}.", (option,))


def check_range(pair: Sequence[int], option: str, most: int) -> None:
    if len(pair) != 2 or pair[0] > pair[1]:
        raise SettingError(f"{option} is {list(pair)}. Give the shortest and the longest, such as [1, 2].", (option,))
    for value in pair:
        within(value, option, 1, most)


F = TypeVar("F", bound=type[Function])
_registered: dict[str, type[Function]] = {}


def register(function: F) -> F:
    _registered[function.name] = function
    return function


def builtin_named(name: str) -> type[Function] | None:
    """A model of the default functions has imported them already, and need not import the rest."""
    return _registered.get(name) or builtins().get(name)


@cache
def builtins() -> dict[str, type[Function]]:
    """Every function that a file in `builtin` registers."""
    for module in pkgutil.iter_modules(builtin.__path__, f"{builtin.__name__}."):
        importlib.import_module(module.name)
    return dict(sorted(_registered.items()))
