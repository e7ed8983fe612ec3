"""`maxent list`."""

import inspect
import json
import textwrap
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Annotated, Any

import typer

from maxent.cli.console import say
from maxent.cli.options import Plugins
from maxent.errors import MaxentError

Entries = Iterator[tuple[str, ...]]
"""Each a name, and paragraphs about it."""


class Subject(StrEnum):
    """What `maxent list` can describe."""

    FEATURES = "features"
    SOLVERS = "solvers"
    CORPORA = "corpora"


def command(
    kind: Annotated[
        Subject, typer.Argument(metavar="KIND", help="features, solvers or corpora.", case_sensitive=False)
    ],
    plugins: Plugins = None,
) -> None:
    """Describe the feature functions, solvers or public corpora."""
    if plugins and kind != Subject.FEATURES:
        raise MaxentError(f"--plugin adds feature functions, not {kind}. Leave it out.")
    entries = list(
        {Subject.FEATURES: _features(plugins or []), Subject.SOLVERS: _solvers(), Subject.CORPORA: _corpora()}[kind]
    )
    indent = max(len(name) for name, *_ in entries) + 2
    for name, *paragraphs in entries:
        lines = [line for each in paragraphs for line in textwrap.wrap(each, 100, break_on_hyphens=False)]
        say(name.ljust(indent) + f"\n{' ' * indent}".join(lines))


def _features(sources: list[str]) -> Entries:
    from maxent.features import plugins
    from maxent.features.function import FUNCTIONS

    for name, function in FUNCTIONS.items():
        yield name, _summary(function), _options(function, 0)
    installed = {name: plugins.load_installed(name) for name in plugins.installed()}
    for name, target in (installed | plugins.supplied(sources)).items():
        if target and (mark := plugins.mark_of(target)):
            arguments = 0 if inspect.isclass(target) else 2 if mark.role == "joint_feature" else 1
            yield name, f"Plug-in ({mark.role}). {_summary(target)}", _options(target, arguments)


def _solvers() -> Entries:

    from maxent.solvers.solver import SOLVERS

    yield "auto", "Chooses by the problem's shape, and reports its choice."
    yield from ((name, _summary(solver)) for name, solver in SOLVERS.items())


def _corpora() -> Entries:
    from maxent.corpus.catalogue.download import catalogue

    for entry in catalogue():
        supply = (
            f"Downloaded on first use: {', '.join(entry.splits)}."
            if entry.files
            else "Not downloaded: see docs/data.md."
        )
        yield entry.name, entry.description, f"Credit: {entry.credit}", supply


def _summary(target: object) -> str:
    return " ".join((target.__doc__ or "").strip().split("\n\n")[0].split())


def _options(target: Callable[..., Any], arguments: int) -> str:
    """Return each option, with its default where it has a plain one."""
    from maxent.features.plugins import plain_data

    def described(option: inspect.Parameter) -> str:
        if option.default is option.empty:
            return f"{option.name} (required)"
        simple = isinstance(option.default, str | int | float | tuple | list)
        return (
            f"{option.name}={json.dumps(plain_data(option.default), separators=(',', ':'))}" if simple else option.name
        )

    options = list(inspect.signature(target).parameters.values())[arguments:]
    options = [option for option in options if option.name not in getattr(target, "not_options", ())]
    return f"Options: {', '.join(map(described, options))}" if options else ""
