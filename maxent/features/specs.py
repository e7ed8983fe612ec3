"""Choosing feature functions: from what users write in YAML or Python, or else by the look of the documents."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from maxent._util.types import Array
from maxent.corpus.marks import marks_among
from maxent.data.documents import Documents, numbers_in
from maxent.data.keywords import keywords_from
from maxent.errors import MaxentError, SettingError, suggestion, under_key
from maxent.features import plugins
from maxent.features.builtin.columns import Category, Fields, Number
from maxent.features.builtin.ngrams import Chars, WordPairs, Words
from maxent.features.custom import CustomFeature, JointFeature
from maxent.features.function import FUNCTIONS, Batch, Function
from maxent.features.plugins import Plugin, Role, mark_of
from maxent.features.text.tokeniser import VERSION, Tokens, tokenise

if TYPE_CHECKING:
    from maxent.config.settings import Settings

S = TypeVar("S", bound="Settings")
_ARGUMENTS: dict[Role, int] = {"feature": 1, "joint_feature": 2, "candidates": 1, "tokeniser": 1}
# The default functions' options that are safe whatever their type, so that loading a usual model needs no pydantic.
_DEFAULTS = ("words", "chars", "word_pairs")
_SELF_CHECKED = {"ngrams", "window", "min_count", "markers", "lowercase", "lemmas", "per_word"}
_SAMPLE = 200
# In longer texts, pairs of nearby words cost much and add little. The limit, in tokens, is a rule of thumb.
_SHORT_TEXT = 60
# Names, codes and search terms have up to this many tokens. A handful of short rows is not taken for a list of them.
_NAME, _FEWEST_NAMES = 3, 30


@dataclasses.dataclass(frozen=True)
class Resolver:
    """A finder of functions by name: among the supplied plug-ins, the built-ins, then the imported and installed."""

    supplied: Mapping[str, Callable[..., Any]] = dataclasses.field(default_factory=dict)
    folder: Path = Path()
    """Where options that are relative paths start."""
    stored: bool = False
    """Whether the functions come from a model file, and so must be fitted already and name no file."""
    tokeniser_version: int = VERSION

    def functions(self, specs: Iterable[Any]) -> tuple[Function, ...]:
        """Make the feature functions in a list, as users write it."""
        found = []
        for position, spec in enumerate(specs):
            with under_key(position):
                found.append(self.function(spec))
        return tuple(found)

    def function(self, spec: Any) -> Function:
        """Make one feature function from its name or callable, and its options."""
        if isinstance(spec, Function):
            return spec
        target, options = _parts(spec)
        if isinstance(target, str) and target not in self.supplied and (builtin := FUNCTIONS.get(target)):
            with under_key(target):
                if not (self.stored and target in _DEFAULTS and options.keys() <= _SELF_CHECKED):
                    options = _converted(target, builtin, 0, options, self.folder)
                return builtin(**builtin.linked(options, self), tokeniser_version=self.tokeniser_version)
        shared = (
            {"min_count": options.pop("min_count")}
            if "min_count" in options and not self._takes(target, "min_count")
            else {}
        )
        plugin = self._plugin(target, options, ("feature", "joint_feature"), FUNCTIONS)
        with under_key(plugin.mark.name):
            shared = _converted(plugin.mark.name, Function, 0, shared, self.folder) if shared else {}
            kind = CustomFeature if plugin.mark.role == "feature" else JointFeature
            return kind(plugin=plugin, tokeniser_version=self.tokeniser_version, **shared)

    def tokeniser(self, spec: Any, also: Iterable[str]) -> Plugin:
        """Find a tokeniser plug-in. `also` has the built-in names, for the message if there is none."""
        with under_key("tokeniser"):
            return self._plugin(*_parts(spec), ("tokeniser",), also)

    def candidates(self, spec: Any) -> Plugin:
        """Find a plug-in that gives candidates."""
        return self._plugin(*_parts(spec), ("candidates",), ())

    def find(self, name: str) -> Callable[..., Any] | None:
        """Return the plug-in of this name, if there is one."""
        return self.supplied.get(name) or plugins.imported.get(name) or plugins.load_installed(name)

    def _takes(self, target: Any, option: str) -> bool:
        found = self.find(target) if isinstance(target, str) else target
        return found is not None and option in inspect.signature(found).parameters

    def _plugin(self, target: Any, options: dict[str, Any], roles: tuple[Role, ...], others: Iterable[str]) -> Plugin:
        found = self.find(target) if isinstance(target, str) else target
        if found is None:
            marks = filter(None, map(mark_of, (plugins.imported | dict(self.supplied)).values()))
            known = [mark.name for mark in marks if mark.role in roles]
            names = [*others, *known, *plugins.installed()]
            advice = suggestion(target, names) if names else ""
            raise SettingError(
                f"there is no {roles[0]} '{target}'. {advice} For one of your own, list its file in 'plugins'."
            )
        mark = mark_of(found)
        if mark is None or mark.role not in roles:
            raise SettingError(
                f"'{getattr(found, '__name__', found)}' needs the decorator @maxent.{roles[0]} to be used here."
            )
        with under_key(mark.name):
            return with_options(found, options, self.folder)


def with_options(target: Callable[..., Any], options: dict[str, Any], folder: Path) -> Plugin:
    """Return a marked function with its options checked, and converted to the types that it declares."""
    mark = Plugin(target).mark
    arguments = 0 if inspect.isclass(target) else _ARGUMENTS[mark.role]
    return Plugin(target, _converted(mark.name, target, arguments, options, folder))


def _parts(spec: Any) -> tuple[Any, dict[str, Any]]:
    """Return a name or a marked function, and its options."""
    if isinstance(spec, Plugin):
        return spec.target, dict(spec.options)
    if isinstance(spec, partial) and not spec.args:
        return spec.func, dict(spec.keywords)
    if isinstance(spec, str) or inspect.isroutine(spec) or inspect.isclass(spec):
        return spec, {}
    if mark_of(spec) and dataclasses.is_dataclass(spec):
        return type(spec), {field.name: getattr(spec, field.name) for field in dataclasses.fields(spec) if field.init}
    if isinstance(spec, Mapping) and len(spec) == 1:
        ((target, options),) = spec.items()
        if options is None or isinstance(options, Mapping):
            return target, dict(options or {})
        raise SettingError(
            f"the options of '{target}' must be named, as in {{{target}: {{option: value}}}}.", (target,)
        )
    if isinstance(spec, Mapping) and spec:
        raise SettingError(
            f"one entry has several keys ({', '.join(map(str, spec))}). Indent a function's options under its name, "
            "and start each function with its own dash."
        )
    raise SettingError(f"{spec!r:.60} is not a name, a name with options, or a decorated function.")


def _converted(name: str, target: Any, arguments: int, options: dict[str, Any], folder: Path) -> dict[str, Any]:
    from maxent.config.validation import checked_options

    return checked_options(name, target, arguments, options, folder)


def resolved(settings: S, folder: Path = Path()) -> S:
    """Return settings with their plug-ins, features, keywords and teacher found. Paths start at `folder`."""
    sources, features, candidates = settings.plugins, settings.features, settings.candidates
    located = [
        (folder / source).resolve() if isinstance(source, str | Path) and plugins.is_file(source) else source
        for source in sources
    ]
    found: dict[str, Callable[..., Any]] = {}
    for position, source in enumerate(located):
        try:
            found |= plugins.supplied([source])
        except MaxentError as error:
            raise SettingError(str(error), ("plugins", position)) from error
    resolver = Resolver(found, folder)
    with under_key("features"):
        if features == []:
            raise SettingError("features is empty. List at least one, or leave the key out for the defaults.")
        functions = None if features is None else list(resolver.functions(features))
        _require_distinct(functions or [])
    with under_key("candidates"):
        restriction = None if candidates is None else resolver.candidates(candidates)
    with under_key("keywords"):
        keywords = keywords_from(settings.keywords, folder, settings.relabel or {})
    changes = {"plugins": located, "features": functions, "candidates": restriction, "keywords": keywords}
    return settings.model_copy(update=changes | {"teacher": _teacher(settings.teacher, resolver)})


def _teacher(given: Any, resolver: Resolver) -> Function | None:
    """Return the embedding that the setting `teacher` describes, by a model's name or by its options."""
    if given is None or isinstance(given, Function):
        return given
    if not isinstance(given, str | Mapping):
        message = f"teacher is {given!r:.40}, but should be a sentence model's name, such as Xenova/all-MiniLM-L6-v2."
        raise SettingError(message, ("teacher",))
    options = {"model": given} if isinstance(given, str) else given.get("embedding", given)
    try:
        return resolver.function({"embedding": options})
    except SettingError as error:
        error.key = ("teacher", *(() if isinstance(given, str) else error.key[1:]))
        raise


def _require_distinct(functions: list[Function]) -> None:
    """Refuse a function that is listed twice, and two of one name, since a model file knows only the name."""
    targets: dict[str, Any] = {}
    for position, function in enumerate(functions):
        if function in functions[:position]:
            raise SettingError(f"'{function.name}' is listed twice with the same options. Remove one.", (position,))
        named = [(plugin.mark.name, plugin.target) for plugin in function.plugins()]
        for name, target in named if hasattr(function, "plugin") else [(function.name, type(function)), *named]:
            if targets.setdefault(name, target) is not target:
                message = f"two different functions are called '{name}'. Rename yours: @maxent.feature(name=...)."
                raise SettingError(message, (position,))


def default_features(documents: Documents, n_labels: int, reserved: Sequence[str] = ()) -> list[Function]:
    """Choose feature functions by the look of the documents. `reserved` names columns that are no features."""
    if documents.are_strings or documents.text:
        tokens = _sample_tokens(documents, np.arange(len(documents)), None)
        is_short = tokens.sizes.sum() <= _SHORT_TEXT * len(tokens)
        # In Chinese and the like, two tokens are only a word. With two labels, long texts can afford trigrams too.
        # Cross-validation on samples of five corpora gained about 0.2 points in these cases, and nothing in others.
        words = Words(ngrams=(1, 3)) if _is_unspaced(tokens) or (n_labels == 2 and not is_short) else Words()
        return [words, Chars(), WordPairs()] if is_short else [words, Chars()]
    reserved = [*reserved, *marks_among(documents.columns)]
    columns = [name for name in documents.columns if name not in map(documents.find, reserved)]
    sample = documents[:_SAMPLE]
    for name in filter(columns.__contains__, sample.columns):
        cells = [cell for cell in sample.column(name) if isinstance(cell, str)]
        if sum(len(cell.split()) > 3 or len(cell) > 40 for cell in cells) > len(sample) / 2:
            raise MaxentError(
                f"Column '{name}' looks like text. Name it with text=, or list the features that you want."
            )
    if documents.are_mappings and len(columns) == len(documents.columns):
        return [Fields()]
    if "features" in columns and isinstance(sample.column("features")[0], list | dict):
        return [Fields(column="features")]
    if not columns:
        raise MaxentError("The documents have no columns to learn from.")
    return [Number(column=name) if _is_numeric(documents, name) else Category(column=name) for name in columns]


def texts_are_names(documents: Documents, rows: Array, functions: Sequence[Function]) -> bool:
    """Return whether the texts that are cut into parts of words are so short that a new one seldom has a known word."""
    columns = {function.reads[0] for function in functions for kind in function.kinds if kind.is_fragments}
    samples = (_sample_tokens(documents, rows, column) for column in columns)
    return len(rows) >= _FEWEST_NAMES and any(tokens.sizes.mean() <= _NAME for tokens in samples)


def _sample_tokens(documents: Documents, rows: Array, column: str | None) -> Tokens:
    sample = documents[rows[:: max(len(rows) // _SAMPLE, 1)]]
    return tokenise([text[:2000] for text in Batch(sample).texts(column)])


def _is_unspaced(tokens: Tokens) -> bool:
    """Return whether most tokens are single three-byte characters of a script that is written without spaces."""
    sizes, first_bytes = np.diff(tokens.starts) - 1, tokens.data[tokens.starts[:-1]]
    return bool(2 * np.count_nonzero((sizes == 3) & (first_bytes >= 0xE0)) > tokens.sizes.sum())


def _is_numeric(documents: Documents, column: str) -> bool:
    try:
        numbers_in(documents, column)
    except MaxentError:
        return False
    return True
