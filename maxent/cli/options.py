"""The arguments and flags that several commands share."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import cache, wraps
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from maxent.corpus.options import Reading

if TYPE_CHECKING:
    from maxent.experiment.config.loading import Config

Data = Annotated[list[str], typer.Argument(metavar="DATA...", help="Files, folders or globs; - is standard input.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
NewModel = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to save the model.")]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file or module with your own functions. Repeatable."),
]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="YAML", help="Take settings from a config file.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set any key of a config file. Repeatable.")
]
Report = Annotated[Path | None, typer.Option("--report", metavar="HTML", help="Also write a report, as one page.")]
Features = Annotated[
    bool, typer.Option("--features", help="List the raw features, not words with their parts added up.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print every figure, as JSON.")]
Raw = Annotated[bool, typer.Option("--raw", help="In CSV and TSV, do not escape text that looks like a formula.")]


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that has a parameter `reading` a flag for each field of Reading, and gather them into one."""
    signature = inspect.signature(command)
    if "reading" not in signature.parameters:
        return command

    @wraps(command)
    def gathering(**given: Any) -> None:
        options = {field.name: given.pop(field.name) for field in fields(Reading)}
        named: dict[str, Any] = {
            name: _column_names(value) for name, value in options.items() if isinstance(value, list)
        }
        command(reading=Reading(**options | named), **given)

    own = [each.replace(kind=each.KEYWORD_ONLY) for each in signature.parameters.values() if each.name != "reading"]
    parameters = [*own, *_reading_flags()]
    gathering.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering


def given_options(reading: Reading) -> dict[str, Any]:
    """Return the options that are set, as keywords of `read_corpus`."""
    return {name: value for name, value in vars(reading).items() if value is not None}


def reading_for(config: "Config", flags: Reading) -> Reading:
    """Return the flags, over the config's options. No text column is looked for unless a feature reads it."""
    from maxent.experiment.config.loading import needs_text

    reading = replace(config.reading, **given_options(flags))
    return replace(reading, text=[]) if reading.text is None and not needs_text(config.settings) else reading


def _column_names(values: list[str]) -> list[str]:
    """Split at commas, unless a space follows one, as in a survey's question, or a backslash comes first."""
    return [name.replace("\\,", ",") for value in values for name in re.split(r"(?<!\\),(?! )", value) if name]


def _reading_flags() -> Iterator[inspect.Parameter]:
    for field in fields(Reading):
        flag, kinds, description = field.name.replace("_", "-"), get_args(field.type), _descriptions()[field.name]
        kind: Any
        if bool in kinds:
            kind, option = bool, typer.Option(f"--{flag}/--no-{flag}", help=description, show_default=False)
        elif list[str] in kinds:
            description = description.replace("An empty list", f"--{flag} ''")
            kind, option = list[str], typer.Option(f"--{flag}", metavar="A,B", help=description)
        else:
            kind, option = str, typer.Option(f"--{flag}", metavar=flag.split("-")[-1].upper(), help=description)
        yield inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
        )


@cache
def _descriptions() -> dict[str, str]:
    """Return the docstring under each field of Reading, which Python itself does not keep."""
    declaration: Any = ast.parse(inspect.getsource(Reading)).body[0]
    pairs: Any = pairwise(declaration.body)
    return {ast.unparse(field.target): under.value.value for field, under in pairs if isinstance(field, ast.AnnAssign)}
