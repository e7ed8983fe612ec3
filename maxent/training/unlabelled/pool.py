"""A dataset's labelled rows, followed by its keywords and its unlabelled rows, so that all are extracted together."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset, groups_in, times_of
from maxent.data.documents import Documents, as_documents, followed_by
from maxent.data.keywords import phrases_by_label, words_of_name
from maxent.errors import MaxentError, SettingError, warn
from maxent.features.function import Batch
from maxent.features.text.tokeniser import tokenise
from maxent.labels import LabelEncoder
from maxent.training.features import bound_functions, functions_of, near_copies, store_for

# A label's one keyword weighs as much as this many labelled rows.
_KEYWORD_WEIGHT = 2.0


@dataclass(frozen=True, eq=False)
class Pool:
    """A dataset with more rows at its end. Its first rows keep their positions."""

    dataset: Dataset
    keywords: Array
    """The rows that are keywords, which have labels."""
    unlabelled: Array
    """The rows whose labels are to be guessed."""

    @staticmethod
    def of(base: Dataset, settings: Settings) -> "Pool":
        """Add to a dataset the rows that the settings name. That is done once for all the fits on it."""
        given = settings.unlabelled
        sources = given if isinstance(given, str | os.PathLike | bool | list | None) else id(given)
        weights = settings.row_weights if isinstance(settings.row_weights, str) else None
        # The functions are part of it because they say which columns the added rows need.
        key = Pool, sources, settings.uses_unlabelled, settings.keywords, weights, functions_of(base, settings)
        return base.cached(key, lambda: _pool(base, settings))


def _pool(base: Dataset, settings: Settings) -> Pool:
    functions, blank = functions_of(base, settings), base.unlabelled if settings.uses_unlabelled else None
    first = base.documents if len(base) or base.unlabelled is None else base.unlabelled.documents
    _refuse_obstacles(base, first, settings)
    read = [first.find(name) for function in functions for name in function.reads if name]
    has_plugins = any(any(function.plugins()) for function in functions)
    parts = [*([blank.documents] if blank else []), *_further_documents(settings.unlabelled, first, read)]
    phrases = {} if settings.keywords is None else phrases_by_label(settings.keywords, base.targets.labels)
    texts = {code: own or [words_of_name(base.targets.labels[code])] for code, own in phrases.items()}
    sizes = np.array([len(own) for own in texts.values()], np.int64)
    keywords = Documents([text for own in texts.values() for text in own], (), np.zeros(sizes.sum(), np.int64))
    columns = first.columns if has_plugins else list(filter(None, read))
    # A list of dicts with no rows would pass for one of strings, so a row stands in for them and is then dropped.
    head = first if len(base) else first[:1]
    documents = followed_by(head, [keywords, *parts], columns)
    documents = replace(documents[len(head) - len(base) : len(documents)], strip=base.documents.strip)
    edge, added = len(base) + len(keywords), len(documents) - len(base)
    keyword_rows, unlabelled = np.arange(len(base), edge), np.arange(edge, len(documents))
    _warn_of_absent(documents[np.append(np.arange(len(base)), unlabelled)], phrases, base.targets.labels)

    weights = base.row_weights(settings)
    usual = float(weights[weights > 0].mean()) if weights.any() else 1.0
    # Every label's keywords weigh the same together, so that a longer list does not make a label commoner.
    shared = _KEYWORD_WEIGHT * math.sqrt(sizes.mean()) / sizes if len(sizes) else sizes
    dataset = Dataset(
        documents,
        base.targets.with_unlabelled(added).with_labels(keyword_rows, np.repeat(np.array(list(texts), int), sizes)),
        base.threads,
        base.label_column,
        np.concatenate([weights, usual * np.repeat(shared, sizes), np.full(len(unlabelled), usual)]),
        *_groups_and_times(base, blank, parts, len(keywords)),
        is_typical=np.pad(np.ones(len(base), bool) if base.is_typical is None else base.is_typical, (0, added)),
    )
    # Run together, a teacher and an embedding of the same model share their vectors.
    fixed = settings.model_copy(update={"features": functions})
    store, (crossed, _, _) = store_for(dataset, fixed), bound_functions(dataset, fixed, np.arange(len(dataset)))
    store.extract([*crossed, *filter(None, [settings.teacher])])
    copies = near_copies(dataset, store, functions)
    copies[keyword_rows] = len(documents) + keyword_rows
    # A copy of a labelled row has nothing to add, and a guess at its label could only contradict the user's.
    return Pool(dataset, keyword_rows, unlabelled[~np.isin(copies[unlabelled], copies[: len(base)])])


def _refuse_obstacles(base: Dataset, documents: Documents, settings: Settings) -> None:
    key = next(
        key for key in ("keywords", "teacher", "label_shares", "unlabelled") if getattr(settings, key) is not None
    )
    obstacles = {
        "several labels a row": base.targets.independent,
        "candidates": settings.candidates,
        "a cluster": settings.scheduler is not None,
        "documents that have no text": not (documents.text or documents.are_strings),
    }
    if obstacle := next((name for name, is_there in obstacles.items() if is_there), None):
        raise SettingError(f"{key} cannot be used with {obstacle}. Remove one of the two.", (key,))


def _further_documents(given: Any, like: Documents, read: list[str | None]) -> Iterator[Documents]:
    """Yield the documents that the setting `unlabelled` names, which must have the columns that features read."""
    if given is None or isinstance(given, bool):
        return
    listing = given if isinstance(given, list | tuple) else [given]
    are_paths = isinstance(given, str) or (listing and all(isinstance(each, os.PathLike) for each in listing))
    try:
        for source in listing if are_paths else [given]:
            documents = _read(source, like) if are_paths else as_documents(source, like.text or None, fallback="text")
            if not (documents.text or documents.are_strings):
                raise MaxentError("The unlabelled documents have no column 'text'. Give their texts as a list.")
            for name in filter(None, read):
                documents.require(name)
            yield documents
    except MaxentError as error:
        raise SettingError(str(error), ("unlabelled",)) from None


def _read(source: Any, like: Documents) -> Documents:
    from maxent.corpus.options import Reading
    from maxent.corpus.reading import read_table
    from maxent.corpus.sources.paths import source_name
    from maxent.corpus.tables.columns import choose_text
    from maxent.corpus.tables.nested import with_paths

    name = source_name(source)
    table = with_paths(read_table(source, Reading()), like.text, name)
    text = choose_text(table, Reading(), name, prefer=like.text)
    return Documents(with_paths(table, text, name), text, np.arange(1, len(table) + 1))


def _groups_and_times(
    base: Dataset, blank: Dataset | None, parts: list[Documents], keywords: int
) -> tuple[Array | None, Array | None]:
    """Return every row's group and time. A row that has none is in a group of its own, and earlier than all others."""
    size, start = len(base) + keywords + sum(map(len, parts)), len(base) + keywords
    groups = times = None
    if base.groups is not None:
        groups = -1 - np.arange(size)
        groups[: len(base)] = base.groups
        if name := base.group_column:
            cells = [
                cell
                for part in (base.documents, *parts)
                for cell in (part.column(name) if part.find(name) else [None] * len(part))
            ]
            groups[np.r_[: len(base), start:size]] = groups_in(as_documents([""] * len(cells)), cells)
        elif blank and blank.groups is not None:
            groups[start : start + len(blank)] = blank.groups
    if base.times is not None:
        times = np.full(size, -np.inf)
        times[: len(base.times)] = base.times
        for part in parts:
            if (name := base.time_column) and part.find(name):
                times[start : start + len(part)] = times_of(part, name)
            elif blank and part is blank.documents and blank.times is not None:
                times[start : start + len(part)] = blank.times
            start += len(part)
    return groups, times


def _warn_of_absent(documents: Documents, phrases: dict[int, list[str]], labels: LabelEncoder) -> None:
    """Report the keywords that no document has. A label's name counts as found if any of its words is."""
    wanted = {f"'{phrase}' ({labels[code]})": [phrase] for code, own in phrases.items() for phrase in own}
    wanted |= {f"'{labels[code]}'": words_of_name(labels[code]).split() for code, own in phrases.items() if not own}
    missing = {shown: [_as_tokens(form) for form in forms] for shown, forms in wanted.items()}
    for rows in documents.batches() if missing else ():
        tokens = Batch(documents[rows]).tokens()
        text = tokens.data[: tokens.starts[-1]].tobytes()
        if not (missing := {shown: own for shown, own in missing.items() if not any(form in text for form in own)}):
            return
    if missing:
        warn(f"These keywords occur in no row: {', '.join(missing)}. Check their spelling, or add others.")


def _as_tokens(phrase: str) -> bytes:
    """Return a phrase as it would stand among a batch's tokens, with a space on each side."""
    return f" {' '.join(tokenise([phrase]).of(0))} ".encode()
