"""A config from a file or a dict, with overrides applied, and each mistake traced to where it was written."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from maxent.config.settings import Settings
from maxent.config.yaml_file import Located, parse_override, read_yaml
from maxent.corpus.options import Reading
from maxent.data.dataset import reading_to_train
from maxent.data.documents import is_corpus
from maxent.data.keywords import NAMES
from maxent.errors import MaxentError, SettingError
from maxent.experiment.config.schema import EXPERIMENT_KEYS, SPLITS, Experiment
from maxent.features.specs import resolved

if TYPE_CHECKING:
    from maxent.corpus.corpus import Corpus

Key: TypeAlias = tuple[str | int, ...]
ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | None

S = TypeVar("S", bound=Settings)
_PATH_KEYS = [("plugins",), *(("corpus", split) for split in SPLITS)]


@dataclass(frozen=True)
class Origin:
    """Where the keys were written."""

    path: Path | None = None
    lines: Located | None = None
    overrides: tuple[tuple[Key, str], ...] = ()

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def place(self, key: Key) -> str | None:
        """Return the file and line, or the --set, at which a key was written."""
        for overridden, written in reversed(self.overrides):
            if key and key[: len(overridden)] == overridden[: len(key)]:
                return written
        if self.lines is None:
            return None
        return f"{self.path}:{self.lines.line(key)}" if key and key[0] in (self.lines.data or {}) else str(self.path)

    def resolved(self, settings: S) -> S:
        """Return settings ready for training, with their paths starting at the config file."""
        if _names_files("unlabelled", given := settings.unlabelled):
            paths = _anchored(given if isinstance(given, list | tuple) else [given], self.folder)
            settings = settings.model_copy(update={"unlabelled": list(map(Path, paths))})
        return resolved(settings, self.folder)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add to any SettingError that the block raises the place where its key was written."""
        try:
            yield
        except SettingError as error:
            if place := self.place(error.key):
                raise MaxentError(f"{place}: {error}") from None
            raise


@dataclass(frozen=True)
class Config:
    """An experiment's settings, with what was written and where."""

    settings: Experiment
    """Resolved, and ready for training."""
    given: dict[str, Any]
    """As written, with the overrides applied."""
    origin: Origin

    @property
    def reading(self) -> Reading:
        return self.settings.corpus.reading

    @property
    def experiment_keys(self) -> list[str]:
        """The keys given, other than the corpus, that only an experiment acts on."""
        return [key for key in EXPERIMENT_KEYS if key != "corpus" and self.given.get(key)]

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Add to any SettingError that the block raises its file and line, or the --set that caused it."""
        with self.origin.locating():
            yield

    @property
    def other_files(self) -> list[Any]:
        """The files of keywords and of unlabelled rows."""
        return [_anchored(value, self.origin.folder) for key, value in self.given.items() if _names_files(key, value)]

    def source(self, split: str) -> Any:
        """Return the files of a split, with relative paths starting at the config file."""
        return _anchored(getattr(self.settings.corpus, split), self.origin.folder)

    def read(self, split: str, variants: Sequence[Settings]) -> "Corpus | None":
        """Read a split, or return None if there is none. A text column is looked for only if one of `variants` reads
        it."""
        from maxent.corpus.catalogue.named import named_files, splits_of
        from maxent.corpus.reading import read_whole

        name, source, reading = self.settings.corpus.name, self.source(split), reading_to_train(self.reading, variants)
        if split != "train":
            reading = replace(reading, purpose=split, unlabelled=False, expected_labels=())
        if reading.text is None and not any(map(needs_text, variants)):
            reading = replace(reading, text=[])
        try:
            if name is not None and split in ("train", *splits_of(name)):
                source = named_files(name, (reading.split or split) if split == "train" else split)
                reading = replace(reading, split=None)
            if source is None or is_corpus(source):
                return cast("Corpus | None", source)
            return read_whole(source, reading)
        except MaxentError as error:
            raise SettingError(str(error), ("corpus", split if name is None else "name")) from None


def needs_text(settings: Settings) -> bool:
    """Return whether resolved settings have any feature that reads the text."""
    return not settings.features or bool(settings.candidates) or any(None in each.reads for each in settings.features)


def load_config(source: ConfigSource = None, overrides: Iterable[str] = (), /, **keys: Any) -> Config:
    """Read and check a config. `overrides`, as for --set, and `keys` take the place of the file's keys."""
    origin, given = Origin(), source
    if source is not None and not isinstance(source, Mapping):
        if not isinstance(source, str | os.PathLike):
            raise MaxentError(f"A config is the path of a YAML file, or a dict, not a {type(source).__name__}.")
        lines = read_yaml(source)
        origin, given = Origin(Path(source), lines), lines.data
        if not isinstance(given, dict):
            raise MaxentError(f"{source}:{lines.line(())}: a config holds keys, such as 'corpus: {{train: data.csv}}'.")
    data: dict[str, Any] = {key: value for key, value in dict(given or {}).items() if value is not None}  # type: ignore[arg-type]
    changes = [(*parse_override(text), f"--set {text}") for text in overrides]
    for key, value, written in [*changes, *(((key,), value, f"{key}=") for key, value in keys.items())]:
        origin = replace(origin, overrides=(*origin.overrides, (key, written.removesuffix("="))))
        with origin.locating():
            data = _overridden(data, key, value)
    with origin.locating():
        _require_shapes(data)
        return Config(origin.resolved(Experiment.of(data)), data, origin)


def _names_files(key: object, value: Any) -> bool:
    """Return whether a key that takes other things too has been given paths."""
    if key == "unlabelled" and isinstance(value, list | tuple):
        return bool(value) and all(isinstance(each, str | os.PathLike) for each in value)
    words = {"unlabelled": ("true", "false"), "keywords": (NAMES,)}
    return key in words and isinstance(value, str | os.PathLike) and str(value).lower() not in words[str(key)]


def _require_shapes(data: dict[str, Any]) -> None:
    """Refuse the commonest slips, which deserve an example more than the name of a type."""
    examples = {"corpus": "{train: data.csv}", "evaluation": "{folds: 5}", "compare": "{l2: [0.1, 1]}"}
    for key, example in examples.items():
        if not isinstance(data.get(key, {}), Mapping):
            raise SettingError(f"{key} holds keys of its own, as in '{key}: {example}'.", (key,))


def _overridden(data: dict[str, Any], key: Key, value: Any) -> dict[str, Any]:
    """Set a key, which is then no longer compared. A path that is set starts at the current folder."""
    if key[0] == "compare" and len(key) > 2 and isinstance(value, list | dict):
        key = ("compare", ".".join(map(str, key[1:])))
    if key == ("corpus",) and isinstance(value, Mapping):
        value = {name: _anchored(each, Path()) if name in SPLITS else each for name, each in value.items()}
    elif any(key[: len(known)] == known for known in _PATH_KEYS) or (len(key) == 1 and _names_files(key[0], value)):
        value = _anchored(value, Path(), modules=key[0] == "plugins")
    changed: dict[str, Any] = with_value(data, key, value, key)
    if isinstance(compared := changed.get("compare"), Mapping):
        changed["compare"] = {name: each for name, each in compared.items() if name != ".".join(map(str, key))}
    return {name: each for name, each in changed.items() if each is not None}


def with_value(data: Any, path: Key, value: Any, blamed: Key) -> Any:
    """Return a copy of `data` with `value` at `path`. A feature's bare name counts as that name with no options."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(data, list | tuple):
        if not isinstance(step, int) or step >= len(data):
            raise SettingError(f"'{step}' is not a position in a list of {len(data)}. Count from 0.", blamed)
        item = {data[step]: None} if isinstance(data[step], str) else data[step]
        return [*data[:step], with_value(item, rest, value, blamed), *data[step + 1 :]]
    if data is None and isinstance(step, int):
        raise SettingError(f"there is no list in which to change item {step}. Write the list out.", blamed)
    mapping = data if isinstance(data, Mapping) else {}
    return {**mapping, str(step): with_value(mapping.get(str(step)), rest, value, blamed)}


def _anchored(source: Any, folder: Path, modules: bool = False) -> Any:
    from maxent.features.plugins import is_file

    if isinstance(source, list | tuple):
        return [_anchored(each, folder, modules) for each in source]
    if not isinstance(source, str | os.PathLike) or (modules and not is_file(source)):
        return source
    written = os.path.expanduser(source)  # noqa: PTH111 - Path.expanduser raises on an unknown user
    path = folder.resolve() / written
    if glob.escape(written) != written and not os.path.lexists(path):
        # Only what the user wrote is a pattern, whatever the folder's name holds.
        return str(Path(glob.escape(str(folder.resolve())), written))
    # A link keeps its own name, whose ending gives the format.
    return str(path.parent.resolve() / path.name)
