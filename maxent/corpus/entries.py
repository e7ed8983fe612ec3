"""The catalogue of public corpora."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files as package_files


@dataclass(frozen=True)
class Entry:
    """A public corpus."""

    name: str
    description: str
    credit: str
    splits: Sequence[str] = ()
    """The splits of the download."""
    files: Sequence[Mapping[str, str]] = ()
    """The name, url and hash of each file to download. There are none if the user must supply the corpus."""
    recipe: str = ""
    pattern: str = ""
    """Matches the names of the files that the recipe needs, and may pick out their `split` and `label`."""
    encoding: str = "utf-8"


def catalogue() -> tuple[Entry, ...]:
    """The public corpora that are known by name."""
    entries = tomllib.loads((package_files("maxent.corpus") / "catalogue.toml").read_text("utf-8"))
    return tuple(Entry(name, **entries[name]) for name in sorted(entries))
