"""A corpus's splits as one dataset, so that features are extracted once, and the rows on which each fit is tested."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from maxent.corpus import Corpus
from maxent.corpus.labels import respelt
from maxent.corpus.messages import listed, warn
from maxent.corpus.splits import Split, held_out, merge_groups, stratified_folds, time_folds
from maxent.corpus.tables import concatenated, table_of_columns
from maxent.errors import MaxentError, SettingError
from maxent.experiment.schema import EvaluationSettings, Metric
from maxent.experiment.times import times_in
from maxent.features.documents import Documents, as_documents, as_text
from maxent.kernels.jit import Array
from maxent.settings import Settings
from maxent.training.dataset import Dataset, dataset_of
from maxent.training.design import functions_of, text_keys_of
from maxent.training.targets import Targets

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Data:
    dataset: Dataset
    """The training rows and then the others. Its targets know nothing of the others' labels."""
    truth: list[Any]
    """Every row's true label, or its tuple of labels."""
    rows: dict[str, Array]
    """The rows of train, and of dev and test if there are any."""
    sources: dict[str, str]
    copies: Array
    """A number for each row, shared by copies of a text."""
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
    def strata(self) -> Array:
        return strata_of(self.dataset.targets.truth[self.rows["train"]])

    @property
    def method(self) -> str:
        """How the rows were tested, in words."""
        plan = self.evaluation
        if self.tested_split != "train":
            return f"the {self.tested_split} split"
        method = f"{100 * plan.held_out:.3g}% held out" if plan.held_out else f"{plan.folds}-fold cross-validation"
        method += f" in order of {plan.time}" if plan.time else ""
        method += f", repeated {plan.repeats} times" if plan.repeats > 1 else ""
        return method + (f", grouped by {plan.group}" if plan.group else "")

    def truth_of(self, rows: Array) -> list[Any]:
        return [self.truth[row] for row in rows.tolist()]

    def share_of(self, rows: Array, share: float, seed: int) -> Array:
        """That share of each label's `rows`, and at least one. A smaller share lies within a larger."""
        shuffled = np.random.default_rng(seed).permutation(rows)
        ordered = shuffled[np.argsort(self.strata[shuffled], kind="stable")]
        strata = self.strata[ordered]
        ranks = np.arange(len(rows)) - np.searchsorted(strata, strata)
        return np.sort(ordered[ranks < np.maximum(np.round(share * np.bincount(strata)[strata]), 1)])


def strata_of(truth: Array) -> Array:
    """What folds are balanced on: a row's label or, of several, the rarest."""
    if truth.ndim == 1:
        return truth
    rarest_first = np.argsort(truth.sum(axis=0), kind="stable")
    strata: Array = np.where(truth.any(axis=1), rarest_first[truth[:, rarest_first].argmax(axis=1)], truth.shape[1])
    return strata


def data_of(corpora: Mapping[str, Corpus], plan: EvaluationSettings, variants: list[Settings]) -> Data:
    """`corpora` holds train first. The first of `variants` gives the labels, the threads and the seed."""
    train, settings = corpora["train"], variants[0]
    dataset = dataset_of(train, None, settings)
    truth, targets = dataset.targets.values(np.arange(len(dataset))), dataset.targets
    plan = _filled(plan, len(corpora) > 1, targets.multilabel)
    others = [corpus for split, corpus in corpora.items() if split != "train"]
    for corpus in others:
        if corpus.multilabel and not train.multilabel:
            raise MaxentError(f"{corpus.source}: its rows have several labels, but those of {train.source} have one.")
        labels = respelt(corpus.labels, targets.labels)
        truth += [(each,) for each in labels] if train.multilabel > corpus.multilabel else labels
    if others:
        dataset = _extended(dataset, others, variants, [plan.group] if plan.group else [])
    edges = np.cumsum([0, *map(len, corpora.values())])
    rows = {split: np.arange(edges[i], edges[i + 1]) for i, split in enumerate(corpora)}
    copies = np.unique(text_keys_of(dataset), return_inverse=True)[1]
    groups = copies if plan.duplicates == "together" else np.arange(len(copies))
    if plan.group:
        groups = merge_groups(groups, _group_names(dataset.documents, plan.group))
    if plan.divides_training_rows:
        splits = _divided(dataset.documents[: len(train)], targets, groups[: len(train)], plan, settings.seed)
    else:
        splits = [Split(rows["train"], rows["test" if "test" in rows else "dev"])]
    sources = {split: corpus.source for split, corpus in corpora.items()}
    return Data(replace(dataset, groups=groups), truth, rows, sources, copies, groups, plan, splits)


def _filled(plan: EvaluationSettings, has_other_rows: bool, multilabel: bool) -> EvaluationSettings:
    folded = not plan.held_out and (plan.divides_training_rows or not has_other_rows)
    metric = plan.metric or ("micro_f1" if multilabel else "accuracy")
    return plan.model_copy(update={"folds": plan.folds or (FOLDS if folded else None), "metric": metric})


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
    added = len(row_numbers) - len(documents)
    return replace(
        dataset,
        documents=Documents(concatenated(tables, "The corpus's splits"), documents.text, row_numbers),
        targets=Targets(targets.labels, np.pad(targets.truth, [(0, added), (0, 0)][: targets.truth.ndim])),
        given_weights=None if dataset.given_weights is None else np.pad(dataset.given_weights, (0, added)),
    )


def _cells(documents: Documents, column: str, key: str) -> list[Any]:
    try:
        return documents.column(column)
    except MaxentError as error:
        raise SettingError(str(error), ("evaluation", key)) from None


def _group_names(documents: Documents, column: str) -> list[object]:
    """A row with an empty cell belongs to no group."""
    return [as_text(cell).strip() or row for row, cell in enumerate(_cells(documents, column, "group"))]


def _divided(documents: Documents, targets: Targets, groups: Array, plan: EvaluationSettings, seed: int) -> list[Split]:
    strata, folds = strata_of(targets.truth), plan.folds or FOLDS
    shared: dict[str, Any] = {"groups": groups, "seed": seed, "names": targets.labels, "warn": not targets.multilabel}
    cells = _cells(documents, plan.time, "time") if plan.time else None
    try:
        if cells is not None:
            return time_folds(times_in(cells, documents.row_numbers), folds, groups=groups)
        if plan.held_out:
            return held_out(strata, plan.held_out, **shared)
        return stratified_folds(strata, folds, repeats=plan.repeats, **shared)
    except MaxentError as error:
        key = "time" if plan.time else "held_out" if plan.held_out else "folds"
        raise SettingError(str(error), ("evaluation", key)) from None
