"""What it takes to reproduce a run: its config in full, versions, and digests of its data and code."""

import hashlib
import inspect
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import yaml

import maxent
from maxent.config.settings import Schema, Settings
from maxent.config.yaml_file import Plain, untyped
from maxent.corpus.corpus import Corpus
from maxent.data.documents import as_list, as_text
from maxent.errors import MaxentError
from maxent.experiment.config.loading import Config
from maxent.experiment.config.schema import SPLITS
from maxent.experiment.config.variants import Choice, Variant
from maxent.experiment.data import Data
from maxent.features.plugins import Plugin, plain_data
from maxent.training.features import bound_functions, functions_of, memory_store, store_for
from maxent.training.unlabelled.pool import Pool

_ROWS_AT_ONCE = 4096


def filled_config(config: Config, train: Corpus, data: Data, variants: list[Variant]) -> dict[str, Any]:
    """Return the config of a run with every default written out."""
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
        "corpus": plain_data(corpus),
        **{key: value for key, value in training.items() if key not in compare},
        "evaluation": plain_data(data.evaluation.model_dump()),
        "compare": compare,
        "ablate": settings.ablate,
        "learning_curve": settings.learning_curve,
        "baselines": plain_data(settings.baselines),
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
    if not isinstance(given := values["unlabelled"], bool | None):
        are_paths = isinstance(given, list) and all(isinstance(each, Path) for each in given)
        values["unlabelled"] = given if are_paths else "(documents given in Python)"
    for key in ("group", "time", "picked_by"):
        if values[key] is not None and not isinstance(values[key], str):
            values[key] = list(map(as_text, as_list(values[key], f"{key}s")))
    filled: dict[str, Any] = plain_data(values)
    return filled


def _uses_defaults(data: Data) -> bool:
    """Return whether the documents have default features. Those that have none name theirs under `compare`."""
    try:
        return bool(functions_of(data.dataset, Settings()))
    except MaxentError:
        return False


def _compared(key: str, variants: list[Variant], data: Data) -> Any:
    """Return each value as resolved, under the name that it had."""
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
        """Quote text that we would read back as a number, such as 1e3, which YAML 1.1 and PyYAML take for text."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if untyped(Plain(text)) == text else "'")

    def represent_items(self, items: list[Any]) -> yaml.Node:
        flat = not any(isinstance(item, list | dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=flat)

    yaml_representers = yaml.SafeDumper.yaml_representers | {str: represent_text, list: represent_items}  # type: ignore[assignment]


def as_yaml(filled: dict[str, Any]) -> str:
    """Write a filled config as YAML that reads back as it was."""
    return yaml.dump(filled, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def versions(baselines: bool) -> dict[str, str]:
    """Return the versions of Python and of the libraries that a run's figures depend on."""
    libraries = ["numpy", "numba", "scipy", "pyarrow", *["scikit-learn"] * baselines]
    return {"maxent": maxent.__version__, "python": platform.python_version()} | {n: version(n) for n in libraries}


def digest(parts: Iterable[Any]) -> str:
    """Return the SHA-256 of some arrays and plain values."""
    hashed = hashlib.sha256()
    for part in parts:
        content = np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else ascii(part).encode()
        hashed.update(hashlib.sha256(content).digest())
    return hashed.hexdigest()


def corpus_fingerprints(data: Data) -> dict[str, str]:
    """Return a digest of each split's cells and labels, whatever the file's format, encoding or place."""

    def contents(rows: Any) -> Iterable[Any]:
        table: pa.Table = data.dataset.documents.items.slice(int(rows[0]) if len(rows) else 0, len(rows))
        yield data.truth_of(rows)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            yield table.slice(start, _ROWS_AT_ONCE).to_pydict()

    return {split: digest(contents(rows)) for split, rows in data.rows.items()}


def features_fingerprint(data: Data, variants: list[Settings]) -> str:
    """Return a digest of the variants' features, which have been extracted.

    A plug-in can change through a module or a file that it reads, so its output counts as well as its source. Of
    features that go to disk or to a cluster, only the source is known here.
    """
    dataset, store, parts, plugins = data.dataset, memory_store(data.dataset), list[Any](), list[Plugin]()
    for settings in variants:
        crossed, joint, candidates = bound_functions(dataset, settings, data.rows["train"])
        parts += [function.spec() for function in crossed]
        if settings.needs_more_rows:
            added = Pool.of(dataset, settings).dataset.documents
            parts.append(digest(added[rows].texts() for rows in added.batches()))
        plugins += [plugin for function in (*crossed, *joint) for plugin in function.plugins()]
        plugins += [candidates.plugin] if candidates else []
        if candidates and store_for(dataset, settings) is store:
            parts.append(store.candidate_mask(candidates, np.arange(len(dataset))))
    for extraction in store.extractions.values() if plugins else ():
        parts += [extraction.numbers, extraction.counts, extraction.spans]
    for plugin in plugins:
        parts.append(plugin.mark)
        with suppress(OSError, TypeError):  # A function from a notebook has no file.
            parts.append(Path(inspect.getfile(plugin.target)).read_bytes())
    return digest(parts)
