"""A corpus's splits as one dataset, so that features are extracted once, and the rows on which each fit is tested."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.corpus.corpus import Corpus
from maxent.corpus.tables.arrow import concatenated, table_of_columns
from maxent.data.dataset import Dataset, dataset_of, groups_in, times_of
from maxent.data.documents import Documents, as_documents
from maxent.data.splits import FOLDS, Split, independent_groups, make_splits, with_untested_rows
from maxent.errors import MaxentError, SettingError, listed, warn
from maxent.evaluation.uncertainty import variance_inflation
from maxent.experiment.config.schema import EvaluationSettings, Metric
from maxent.labels import likeliest, relabelled, respelt
from maxent.training.features import functions_of, near_copies
from maxent.training.pipeline import Fit


@dataclass(frozen=True, eq=False)
class Data:
    """All the rows of an experiment as one dataset, and the splits on which its variants are tested."""

    dataset: Dataset
    """The training rows and then the others. In its targets, the others are unlabelled."""
    truth: list[Any]
    """Every row's true label, or its tuple of labels."""
    rows: dict[str, Array]
    """The rows of train, and of dev and test if there are any."""
    sources: dict[str, str]
    copies: Array
    """A number for each row, shared by near-copies of a text."""
    groups: Array
    """A number for each row, shared by rows that are not independent."""
    evaluation: EvaluationSettings
    """With its defaults filled in."""
    splits: list[Split]

    @property
    def metric(self) -> Metric:
        return self.evaluation.metric or "accuracy"

    @property
    def tested_split(self) -> str:
        """The split of the corpus in which the tested rows lie."""
        return "train" if self.evaluation.divides_training_rows else "test" if "test" in self.rows else "dev"

    @property
    def dev(self) -> Array | None:
        """The rows on which variants are chosen, where those are not the tested ones."""
        return self.rows.get("dev") if self.tested_split != "dev" else None

    @cached_property
    def tested(self) -> Array:
        """The tested rows of all splits, end to end."""
        return np.concatenate([split.test for split in self.splits])

    @cached_property
    def variance_inflation(self) -> float:
        """How much more a score varies than its tested rows show. A corpus's own split fixes the training rows, so
        there the question is about the very models that were fitted."""
        return variance_inflation(self.splits) if self.tested_split == "train" else 1.0

    @cached_property
    def strata(self) -> Array:
        """A number for each training row, on which folds are balanced."""
        return self.dataset.targets[self.rows["train"]].strata()

    @property
    def method(self) -> str:
        """How the rows were tested, in words."""
        plan = self.evaluation
        if self.tested_split != "train":
            return f"the {self.tested_split} split"
        method = f"{100 * plan.held_out:.3g}% held out" if plan.held_out else f"{plan.folds}-fold cross-validation"
        if not plan.held_out and len(self.splits) < (plan.folds or 0):
            method = "training rows that were held out"
        method += "" if self.dataset.times is None else f" in order of {plan.time or 'time'}"
        method += f", repeated {plan.repeats} times" if plan.repeats > 1 else ""
        return method + (f", grouped by {plan.group}" if plan.group else "")

    def truth_of(self, rows: Array) -> list[Any]:
        """Return the true labels of some rows."""
        return [self.truth[row] for row in rows.tolist()]

    def share_of(self, rows: Array, share: float, seed: int) -> Array:
        """Draw a share of each label's `rows`, and at least one. A smaller share lies within a larger."""
        shuffled = np.random.default_rng(seed).permutation(rows)
        ordered = shuffled[np.argsort(self.strata[shuffled], kind="stable")]
        strata = self.strata[ordered]
        ranks = np.arange(len(rows)) - np.searchsorted(strata, strata)
        return np.sort(ordered[ranks < np.maximum(np.round(share * np.bincount(strata)[strata]), 1)])


def data_of(
    corpora: Mapping[str, Corpus], plan: EvaluationSettings, variants: list[Settings], fit: Fit | None = None,
    every_row: bool = False,
) -> Data:  # fmt: skip
    """Join corpora, train first, and split their rows. The first variant gives labels, groups, times and seed.

    `fit` is one on the training rows, whose dataset and held-out rows are used again. With `every_row`, even
    the rows that a model picked are tested.
    """
    train, settings = corpora["train"], variants[0]
    if fit and not settings.needs_more_rows:
        dataset = fit.estimator.features.dataset
    else:
        keywords = next((each.keywords for each in variants if each.keywords is not None), None)
        widest = {"unlabelled": any(each.uses_unlabelled for each in variants), "keywords": keywords}
        dataset = dataset_of(train, None, settings.model_copy(update=widest))
    dataset = replace(dataset, is_typical=None) if every_row else dataset
    truth, targets = dataset.targets.values(), dataset.targets
    plan = _filled(plan, settings, len(corpora) > 1, targets.metric)
    others = [corpus for split, corpus in corpora.items() if split != "train"]
    for corpus in others:
        if corpus.multilabel and not targets.independent:
            raise MaxentError(f"{corpus.source}: its rows have several labels, but those of {train.source} have one.")
        labels = respelt(relabelled(corpus.labels, settings.relabel), targets.labels)
        truth += targets.conformed(labels) if targets.independent else likeliest(labels)
    if plan.time:
        with _under_evaluation(settings.time is None):
            dataset = replace(dataset, times=times_of(dataset.documents, plan.time), time_column=plan.time)
    dataset = replace(dataset, copies=near_copies(dataset, None, functions_of(dataset, settings)))
    if others:
        dataset = _extended(dataset, others, variants, [plan.group] if plan.group else [])
    if plan.group:
        with _under_evaluation(settings.group is None):
            dataset = replace(dataset, groups=groups_in(dataset.documents, plan.group), group_column=plan.group)
    edges, copies = np.cumsum([0, *map(len, corpora.values())]), near_copies(dataset)
    rows = {split: np.arange(edges[i], edges[i + 1]) for i, split in enumerate(corpora)}
    groups = independent_groups(dataset, copies if plan.duplicates == "together" else np.arange(len(copies)))
    if fit and fit.tuning.folds:
        folds = (fold.split for fold, _, _ in fit.tuning.folds)
        splits = [Split(known[known < len(dataset)], tested) for known, tested in folds]
    elif plan.divides_training_rows:
        splits = _divided(dataset, rows["train"], groups, plan, settings.seed)
    else:
        splits = [Split(rows["train"], rows["test" if "test" in rows else "dev"])]
    sources = {split: corpus.source for split, corpus in corpora.items()}
    return Data(dataset, truth, rows, sources, copies, groups, plan, splits)


def _filled(plan: EvaluationSettings, settings: Settings, has_other_rows: bool, metric: str) -> EvaluationSettings:
    """Return the plan with its defaults, among which are the `group` and `time` of training."""
    folded = not plan.held_out and (plan.divides_training_rows or not has_other_rows)
    filled: dict[str, Any] = {"folds": plan.folds or (FOLDS if folded else None)}
    filled |= {"metric": plan.metric or metric}
    for key in ("group", "time"):
        own, general = getattr(plan, key), getattr(settings, key)
        if own and general is not None and not (isinstance(general, str) and general == own):
            raise SettingError(f"{key} and evaluation.{key} differ. Give only one of them.", (key,))
        filled[key] = own or (general if isinstance(general, str) and (key == "group" or folded) else None)
    if settings.time is not None and (plan.held_out or plan.repeats > 1):
        raise SettingError("folds in time order cannot go with held_out or repeats. Remove one of them.", ("time",))
    return plan.model_copy(update=filled)


@contextmanager
def _under_evaluation(moved: bool) -> Iterator[None]:
    """Blame a mistake in `group` or `time` on the key of that name under `evaluation`, if it was given there."""
    try:
        yield
    except SettingError as error:
        error.key = ("evaluation", *error.key) if moved else error.key
        raise


def _extended(dataset: Dataset, others: list[Corpus], variants: list[Settings], also_read: list[str]) -> Dataset:
    documents, targets = dataset.documents, dataset.targets
    functions = [function for settings in variants for function in functions_of(dataset, settings)]
    read = {documents.find(name) for function in functions for name in (*function.reads, *also_read) if name}
    weights = {documents.find(each.row_weights) for each in variants if isinstance(each.row_weights, str)} - read
    has_plugins = any(any(each.plugins()) for each in functions) or any(each.candidates for each in variants)
    tables = [documents.items]
    for corpus in others:
        own = as_documents(corpus)
        names = {name: own.find(name) for name in documents.columns}
        if len(own.text) == len(documents.text) and not all(names[name] for name in documents.text):
            names |= dict(zip(documents.text, own.text, strict=True))
        absent = [name for name, found in names.items() if not found and name not in weights]
        if needed := [name for name in absent if name in read or name in documents.text]:
            raise MaxentError(f"{corpus.source}: it lacks the column {listed(needed)}, which is read. Add it.")
        if absent and has_plugins:
            warn(f"{corpus.source}: it lacks the column {listed(absent)}, so plug-ins will find empty cells there.")
        columns = [(own.items.field(at).with_name(name), own.items[at]) for name, at in names.items() if at]
        # Only training rows are weighted, so the other files need no such column.
        ones = pa.array(np.ones(len(own), np.int64))
        columns = [column for column in columns if column[0].name not in weights]
        columns += [(documents.items.field(name), ones.cast(documents.items[name].type)) for name in weights if name]
        tables.append(table_of_columns(columns))
    row_numbers = np.concatenate([documents.row_numbers, *(corpus.rows for corpus in others)])
    size, added = len(documents), len(row_numbers) - len(documents)
    extended = replace(
        dataset,
        documents=Documents(concatenated(tables, "The corpus's splits"), documents.text, row_numbers, documents.strip),
        targets=targets.with_unlabelled(added),
        given_weights=None if dataset.given_weights is None else np.pad(dataset.given_weights, (0, added)),
        copies=None,
        is_typical=None if dataset.is_typical is None else np.pad(dataset.is_typical, (0, added)),
        groups=None if dataset.groups is None else np.append(dataset.groups, size + np.arange(added)),
    )
    # The other rows join the training rows' groups, but have no say in how those are formed.
    copies = np.append(near_copies(dataset), size + np.arange(added))
    return replace(extended, copies=np.append(copies[:size], copies[near_copies(extended, None, functions)[size:]]))


def _divided(dataset: Dataset, rows: Array, groups: Array, plan: EvaluationSettings, seed: int) -> list[Split]:
    try:
        options = seed, plan.folds or FOLDS, plan.repeats, plan.held_out
        splits = make_splits(dataset, dataset.typical(rows), groups, *options, strict=True)
        return with_untested_rows(dataset, rows, splits, groups)
    except MaxentError as error:
        key = "time" if plan.time else "held_out" if plan.held_out else "folds"
        raise SettingError(str(error), ("evaluation", key)) from None
