"""The variants that `compare` and `ablate` stand for."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

from maxent.config.settings import Settings
from maxent.errors import MaxentError, SettingError, suggestion
from maxent.experiment.config.loading import Config, Key, with_value
from maxent.experiment.config.schema import EXPERIMENT_KEYS
from maxent.features.function import Function
from maxent.limits import VARIANTS
from maxent.solvers.minimize import named_solver

_SHARED = (*EXPERIMENT_KEYS, "loss", "labels", "group", "time", "picked_by", "relabel", "threads", "scheduler")


@dataclass(frozen=True)
class Choice:
    """One of the values under a key of `compare`."""

    key: str
    position: int | str
    """Its place in the list, or its name."""
    value: Any

    @property
    def path(self) -> Key:
        """The keys and positions that lead to the setting."""
        return tuple(int(part) if part.isdecimal() else part for part in self.key.split("."))

    @property
    def name(self) -> str:
        if isinstance(self.position, str):
            return self.position
        return f"{self.path[-1] if isinstance(self.path[-1], str) else self.key}={_short(self.value)}"


@dataclass(frozen=True, eq=False)
class Variant:
    """One set of training settings that an experiment tries, and the compared values that made it."""

    name: str
    settings: Settings
    choices: tuple[Choice, ...] = ()
    ablation: bool = False

    @property
    def penalty(self) -> tuple[float, float] | None:
        """l1 and l2, unless l2 is left to be chosen."""
        l1, l2 = self.settings.l1, self.settings.l2
        return (l1, l2) if isinstance(l2, float) else (l1, 0.0) if l1 and l2 is None else None


@contextmanager
def blaming(choices: tuple[Choice, ...]) -> Iterator[None]:
    """Move any SettingError that the block raises for a compared key to its place under `compare`."""
    try:
        yield
    except SettingError as error:
        for choice in choices:
            if error.key and error.key[: len(choice.path)] == choice.path[: len(error.key)]:
                error.key = ("compare", choice.key, choice.position, *error.key[len(choice.path) :])
                break
        raise


def variants_of(config: Config) -> list[Variant]:
    """Return every combination of the compared values, with the first key changing slowest."""
    axes = [_choices(key, values) for key, values in config.settings.compare.items()]
    if (count := math.prod(map(len, axes))) > VARIANTS:
        raise SettingError(f"compare makes {count:,} variants, and the limit is {VARIANTS:,}. Use fewer.", ("compare",))
    base = {key: value for key, value in config.given.items() if key not in EXPERIMENT_KEYS}
    variants = []
    for choices in product(*axes):
        given = base
        with blaming(choices):
            for choice in sorted(choices, key=lambda choice: len(choice.path)):
                given = with_value(given, choice.path, choice.value, choice.path)
            given = {key: value for key, value in given.items() if value is not None}
            settings = config.origin.resolved(Settings.of(given)) if choices else config.settings
            if settings.solver != "auto":
                named_solver(settings.solver)
        variants.append(Variant(", ".join(choice.name for choice in choices) or "maxent", settings, choices))
    return variants


def _choices(key: str, values: list[Any] | Mapping[str, Any]) -> list[Choice]:
    where, top = ("compare", key), key.partition(".")[0]
    if top in _SHARED:
        advice = "To compare columns, give each feature set its own `column`." if top == "corpus" else "Set it once."
        raise SettingError(f"all variants share {top}, so it cannot be compared. {advice}", where)
    if top not in Settings.model_fields:
        raise SettingError(f"unknown key '{top}'. {suggestion(top, Settings.model_fields)}", where)
    if not values:
        raise SettingError(f"there are no values of {key} to compare. List some.", where)
    items = values.items() if isinstance(values, Mapping) else enumerate(values)
    choices = [Choice(key, position, value) for position, value in items]
    if top == "row_weights" and not all(isinstance(choice.value, str | None) for choice in choices):
        raise SettingError("row weights are compared by column. Put each set in a column, and list those.", where)
    if (name := _repeated(choice.name for choice in choices)) is not None:
        raise SettingError(f"{name} is listed twice. Remove one, or give the values names.", where)
    return choices


def ablations(first: Variant, functions: list[Function]) -> list[Variant]:
    """Return a variant of `first` without each of its `functions`."""
    if len(functions) < 2:
        raise SettingError("ablate leaves out each feature function in turn, so it needs two or more.", ("ablate",))
    titles = [function.title for function in functions]
    return [
        Variant(
            f"without {title}" + (f" (feature {i + 1})" if titles.count(title) > 1 else ""),
            first.settings.model_copy(update={"features": functions[:i] + functions[i + 1 :]}),
            first.choices,
            ablation=True,
        )
        for i, title in enumerate(titles)
    ]


def require_distinct_names(names: list[str]) -> None:
    """Refuse two variants or baselines of one name."""
    if (name := _repeated(names)) is not None:
        raise MaxentError(f"Two variants or baselines are called '{name}'. Rename yours under compare.")


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def penalty_paths(variants: list[Variant]) -> list[list[Variant]]:
    """Group variants that differ only in their penalty's size, strongest first, so each can start from the last."""
    paths: dict[object, list[Variant]] = {}
    for variant in variants:
        rest = tuple((choice.key, choice.position) for choice in variant.choices if choice.key not in ("l1", "l2"))
        alone = variant.ablation or not any(variant.penalty or ())
        paths.setdefault(variant if alone else rest, []).append(variant)
    return [sorted(path, key=lambda variant: variant.penalty or (), reverse=True) for path in paths.values()]


def _short(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_short(key)}: {_short(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_short, value)) + "]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(getattr(value, "__name__", value))
