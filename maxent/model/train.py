"""`maxent.train`: from labelled documents to a model."""

import os
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from maxent.config.settings import Settings
from maxent.corpus.options import Reading
from maxent.data.dataset import dataset_of, reading_to_train
from maxent.data.documents import is_corpus
from maxent.errors import MaxentError, SettingError
from maxent.features.specs import resolved
from maxent.model.model import Model
from maxent.training.train import fit_dataset


def train(documents: Any, labels: Any = None, /, *, text: str | Sequence[str] | None = None, **keywords: Any) -> Model:
    """Train on a corpus, or on documents and their labels. The keywords are the keys of a config file.

    Documents are strings, dicts, or a pandas, Polars or Arrow column or table. `text` names the text columns of dicts
    or a table, if they are not called "text". Paths, and a table with `label` naming a column, are read as by
    `read_corpus`, and take its keywords too. `client` is a Dask client whose workers then share the rows, and read the
    files if there are several.
    """
    keywords = with_client(keywords)
    if "label" in keywords and (labels is not None or is_corpus(documents)):
        raise SettingError("label names the column of labels, but the labels are given already. Remove it.", ("label",))
    if "label" in keywords or (labels is None and _are_paths(documents, keywords.get("scheduler") is not None)):
        options = {field.name: keywords.pop(field.name) for field in fields(Reading) if field.name in keywords}
        settings = resolved(Settings.of(keywords))
        documents, text = read_for_training(documents, Reading(text=text, **options), settings), None  # type: ignore[arg-type]
    else:
        if labels is None and not is_corpus(documents) and not _lists_every_label(keywords):
            labels = keywords.pop("labels", None)
        settings = resolved(Settings.of(keywords))
    return Model(fit_dataset(dataset_of(documents, labels, settings, text), settings).classifier, settings.threads)


def _lists_every_label(keywords: dict[str, Any]) -> bool:
    """Return whether the keyword `labels` is the setting of that name, though no labels follow the documents."""
    labels = keywords.get("labels")
    is_list = isinstance(labels, list | tuple) and None not in labels
    return keywords.get("keywords") is not None and is_list and len(set(map(str, labels))) == len(labels)  # type: ignore[arg-type]


def with_client(keywords: dict[str, Any]) -> dict[str, Any]:
    """Turn the keyword `client` into the setting `scheduler`, for which it is Python's name."""
    others = {key: value for key, value in keywords.items() if key != "client"}
    if keywords.get("client") is not None and others.get("scheduler") is not None:
        raise MaxentError("Give either client or scheduler, not both.")
    return others if keywords.get("client") is None else others | {"scheduler": keywords["client"]}


def _are_paths(given: Any, plain_strings: bool) -> bool:
    kinds = str | os.PathLike if plain_strings else os.PathLike
    parts = given if isinstance(given, list | tuple) else [given]
    return bool(parts) and all(isinstance(part, kinds) for part in parts)


def read_for_training(source: Any, reading: Reading, settings: Settings) -> Any:
    """Read a corpus, and leave it on the workers that read it if there is a cluster."""
    from maxent.corpus.reading import read_whole

    reading = reading_to_train(reading, [settings])
    if settings.scheduler is None or settings.needs_more_rows or settings.strip:
        return read_whole(source, reading)
    from maxent.storage.dask.files import read_on_cluster

    return read_on_cluster(source, reading, settings.scheduler)
