"""The config with every default written out, which reproduces the run from any folder."""

import os
from typing import Any

import yaml

from maxent.config.settings import Schema, Settings
from maxent.config.yaml_file import Plain, untyped
from maxent.corpus.corpus import Corpus
from maxent.data.documents import as_list, as_text
from maxent.errors import MaxentError
from maxent.experiment.config.loading import Config
from maxent.experiment.config.schema import SPLITS
from maxent.experiment.config.variants import Choice, Variant
from maxent.experiment.data import Data
from maxent.features.plugins.plugin import plain
from maxent.training.design import functions_of


def filled_config(config: Config, train: Corpus, data: Data, variants: list[Variant]) -> dict[str, Any]:
    settings = config.settings
    corpus = {key: value for key, value in vars(settings.corpus).items() if value is not None}
    corpus |= {split: _path_or_note(config.source(split)) for split in SPLITS if split in corpus}
    if len(data.sources) == 1:  # Other files may call their columns something else.
        corpus = corpus | {"text": list(train.text), "label": corpus.get("label", train.label)}
    training = _training_keys(settings, data)
    if settings.l2 is None and not any(variant.settings.l1 for variant in variants):
        training["l2"] = "auto"
    compare = {key: _compared(key, variants, data) for key in settings.compare}
    return {
        "corpus": plain(corpus),
        **{key: value for key, value in training.items() if key not in compare},
        "evaluation": plain(data.evaluation.model_dump()),
        "compare": compare,
        "ablate": settings.ablate,
        "learning_curve": settings.learning_curve,
        "baselines": plain(settings.baselines),
    }


def _path_or_note(source: Any) -> Any:
    paths = source if isinstance(source, list) else [source]
    return source if all(isinstance(path, str) for path in paths) else f"(a {type(source).__name__} given in Python)"


def _training_keys(settings: Settings, data: Data) -> dict[str, Any]:
    values = {key: getattr(settings, key) for key in Settings.model_fields}
    values |= {key: value.model_dump() for key, value in values.items() if isinstance(value, Schema)}
    values["features"] = functions_of(data.dataset, settings) if settings.features or _uses_defaults(data) else None
    values["plugins"] = [source for source in settings.plugins if isinstance(source, str | os.PathLike)]
    if not isinstance(values["scheduler"], str):  # A client lives only in its own process.
        values["scheduler"] = None
    if values["row_weights"] is not None and not isinstance(values["row_weights"], str):
        values["row_weights"] = [float(weight) for weight in values["row_weights"]]
    for key in ("group", "time"):
        if values[key] is not None and not isinstance(values[key], str):
            values[key] = list(map(as_text, as_list(values[key], f"{key}s")))
    filled: dict[str, Any] = plain(values)
    return filled


def _uses_defaults(data: Data) -> bool:
    """Whether the documents have default features. Those that have none name theirs under `compare`."""
    try:
        return bool(functions_of(data.dataset, Settings()))
    except MaxentError:
        return False


def _compared(key: str, variants: list[Variant], data: Data) -> Any:
    """Each value as resolved, under the name that it had."""
    values = {}
    for variant in variants:
        choice = next(each for each in variant.choices if each.key == key)
        if choice.name not in values:
            value: Any = _training_keys(variant.settings, data)
            for step in choice.path:
                value = value[int(step)] if isinstance(value, list) else (value or {}).get(str(step))
            values[choice.name] = value
    unnamed = all(Choice(key, 0, value).name == name for name, value in values.items())
    return list(values.values()) if unnamed else values


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """PyYAML knows YAML 1.1, and would leave 1e3 unquoted, which we would read back as a number."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if untyped(Plain(text)) == text else "'")

    def represent_items(self, items: list[Any]) -> yaml.Node:
        flat = not any(isinstance(item, list | dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=flat)

    yaml_representers = yaml.SafeDumper.yaml_representers | {str: represent_text, list: represent_items}  # type: ignore[assignment]


def as_yaml(filled: dict[str, Any]) -> str:
    return yaml.dump(filled, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
