"""Users' own functions: marking them, finding them, and calling them. Importing this loads no heavy library."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
import traceback
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias, TypeVar, cast, overload

from maxent.errors import MaxentError

Role: TypeAlias = Literal["feature", "joint_feature", "candidates", "tokeniser"]
ENTRY_POINTS = "maxent.plugins"
T = TypeVar("T", bound=Callable[..., Any])


@dataclass(frozen=True)
class Mark:
    """What one of maxent's decorators records on a user's function."""

    role: Role
    name: str
    version: str
    token: str = field(default_factory=lambda: os.urandom(8).hex(), repr=False)
    """Tells definitions apart, and stays the same in the copies that a cluster's workers get."""


imported: dict[str, Callable[..., Any]] = {}
"""Everything marked so far in this process, by name. The latest definition wins, as in a notebook."""


@dataclass(frozen=True)
class _Decorator:
    """Marks a function, or a dataclass with `__call__`, as a plug-in. Its other parameters are its options.

    Give a new `version` when its behaviour changes, so that models trained on the old one refuse it.
    """

    role: Role

    @overload
    def __call__(self, target: T, /) -> T: ...
    @overload
    def __call__(self, /, *, name: str | None = None, version: str | int = "") -> Callable[[T], T]: ...
    def __call__(self, target: Any = None, /, *, name: str | None = None, version: str | int = "") -> Any:
        if target is None:
            return partial(self, name=name, version=version)
        if not (inspect.isfunction(target) or inspect.isclass(target)):
            raise MaxentError(f"@maxent.{self.role} goes on a function that you define with def, or on a class.")
        own = (
            re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", target.__name__).lower()
            if inspect.isclass(target)
            else target.__name__
        )
        target._maxent = Mark(self.role, name or own, str(version))  # type: ignore[union-attr]
        imported[name or own] = target
        return target


feature = _Decorator("feature")
joint_feature = _Decorator("joint_feature")
candidates = _Decorator("candidates")
tokeniser = _Decorator("tokeniser")


def mark_of(target: object) -> Mark | None:
    """Return a function's mark, if any. A subclass has none of its own until it is decorated too."""
    owner = target if inspect.isclass(target) else type(target)
    mark = vars(owner).get("_maxent") if hasattr(owner, "_maxent") else getattr(target, "_maxent", None)
    return mark if isinstance(mark, Mark) else None


@dataclass(frozen=True)
class Plugin:
    """A marked function with its options."""

    target: Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def mark(self) -> Mark:
        """What the decorator recorded about the plug-in."""
        mark: Mark = self.target._maxent  # type: ignore[attr-defined]
        return mark

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plugin) and (self.mark, self.options) == (other.mark, other.options)

    @cached_property
    def call(self) -> Callable[..., Any]:
        """The callable to run, with its options bound."""
        if not inspect.isclass(self.target):
            return partial(self.target, **self.options) if self.options else self.target
        try:
            return cast(Callable[..., Any], self.target(**self.options))
        except Exception as error:
            raise self.failure(error, None) from error

    def plugins(self) -> Iterator["Plugin"]:
        """Yield the users' code that it runs, which is itself."""
        yield self

    def spec(self) -> Any:
        """Return the plug-in as it is written in YAML."""
        return {self.mark.name: plain_data(self.options)}

    def failure(self, error: Exception, row: int | None) -> MaxentError:
        """Make the error for an exception that the plug-in raised on a row."""
        where = "" if row is None else f" on row {row}"
        return MaxentError(f"Plug-in '{self.mark.name}' failed{where}: {describe_error(error)}")

    def split(self, texts: Sequence[str], rows: Sequence[int] | None) -> list[list[str]]:
        """Run it as a tokeniser."""
        results: list[list[str]] = []
        try:
            for text in texts:
                tokens = self.call(text)
                results.append([tokens] if isinstance(tokens, str) else list(tokens))
                if isinstance(tokens, str) or not all(isinstance(token, str) for token in results[-1]):
                    results.pop()
                    raise MaxentError("a tokeniser must give a list of strings.")
        except Exception as error:
            raise self.failure(error, None if rows is None else rows[len(results)]) from error
        return results


def describe_error(error: Exception) -> str:
    """Return an exception from users' code, with the line that raised it."""
    if isinstance(error, MaxentError):
        return str(error)
    package = str(Path(__file__).parents[1])
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(package)]
    theirs = [frame for frame in frames if not frame.filename.startswith("<frozen")]
    where = f" ({Path(theirs[0].filename).name}, line {theirs[0].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"


def supplied(sources: Iterable[Any]) -> dict[str, Callable[..., Any]]:
    """Return the plug-ins in a list of marked functions, modules, Python files and module names."""
    found: dict[str, Callable[..., Any]] = {}
    for source in sources:
        if isinstance(source, str | os.PathLike):
            source = _import(source)
        members = vars(source).values() if isinstance(source, ModuleType) else [source]
        marked = {mark.name: each if inspect.isroutine(each) or inspect.isclass(each) else type(each)
                  for each in members if (mark := mark_of(each))}  # fmt: skip
        if not marked:
            name = getattr(source, "__file__", None) or getattr(source, "__name__", source)
            raise MaxentError(f"'{name}' has no plug-in. Put @maxent.feature or another of maxent's decorators on one.")
        found |= marked
    return found


def is_file(source: "str | os.PathLike[str]") -> bool:
    """Return whether a source of plug-ins names a file, and not a module."""
    return not isinstance(source, str) or not re.fullmatch(r"\w+(\.\w+)*", source) or source.endswith(".py")


def _import(source: "str | os.PathLike[str]") -> ModuleType:
    path = Path(source).resolve()
    if is_file(source) and not (path.is_file() and path.suffix == ".py"):
        raise MaxentError(f"There is no Python file '{source}' to load plug-ins from.")
    try:
        return _run_file(path) if is_file(source) else importlib.import_module(str(source))
    except Exception as error:
        raise MaxentError(f"Cannot load plug-ins from '{source}': {describe_error(error)}") from error


def _run_file(path: Path) -> ModuleType:
    """Run a file once for each content. Bytecode is not cached, as it can hide an edit made within the same second."""
    code = path.read_bytes()
    name = f"maxent_plugin_{zlib.crc32(os.fsencode(path) + code):08x}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def installed() -> dict[str, Any]:
    """Return the entry points of installed packages, by the plug-in's name. None is loaded here."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def load_installed(name: str) -> Callable[..., Any] | None:
    """Import the installed plug-in of this name, if there is one."""
    if (point := installed().get(name)) is None:
        return None
    try:
        return supplied([point.load()]).get(name)
    except Exception as error:
        raise MaxentError(f"Cannot load the installed plug-in '{name}': {describe_error(error)}") from error


def plain_data(value: Any) -> Any:
    """Return an option's value, as JSON and YAML can hold it."""
    if hasattr(value, "spec"):
        return value.spec()
    if isinstance(value, dict):
        return {str(key): plain_data(each) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain_data, value), key=repr)
    if isinstance(value, list | tuple):
        return [plain_data(each) for each in value]
    return str(value) if isinstance(value, Path | str) else value
