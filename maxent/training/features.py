"""Fitting features on some rows of a dataset: where they are kept, and which predicates stay, at what scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxent._util.memory import installed_memory
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.data.splits import group_count
from maxent.errors import MaxentError, NothingToLearn, SettingError, listed, suggestion
from maxent.features.builtin.ngrams import Chars
from maxent.features.custom import Candidates, JointFeature
from maxent.features.duplicates import Shingles, group_copies, sampled_share, shingles_of
from maxent.features.function import Batch, Function, Kind, term_counts
from maxent.features.selection import best_predicates, chi_squared, information_gain, lone_text
from maxent.features.space import FeatureSpace, Weighting
from maxent.features.specs import default_features, texts_are_names
from maxent.features.weighting import divergence, inverse_frequency, silence_the_faint
from maxent.linear.sparse import FeatureMatrix
from maxent.solvers.examples import TrainingSet
from maxent.storage.memory import MemoryStore
from maxent.storage.store import STORES, FeatureStore, Vocabulary
from maxent.targets.base import Memberships

# Below this many groups of near-copies, much of what a corpus can teach lies in words that it has once. It was chosen
# on samples of 50 to 2,000 training rows of fourteen corpora.
_SMALL_CORPUS = 1000
# Past this many feature values, a corpus goes to disk on any machine. Each takes up to about 32 bytes in memory.
MOST_ENTRIES_IN_MEMORY, _BYTES_PER_ENTRY = 250_000_000, 32
# Less text than this fits in memory under any features. For more, their number is judged from a sample of rows.
_SURELY_SMALL, _SAMPLE = 2**24, 500


@dataclass(frozen=True, eq=False)
class FittedFeatures:
    """A feature space together with a dataset, any of whose rows it can give as numbers without reading them again."""

    dataset: Dataset
    store: FeatureStore
    crossed: Vocabulary
    """The predicates that are crossed with every label."""
    joint: Vocabulary | None
    candidates: Candidates | None
    is_small: bool = False
    """Whether the corpus is so small that words which occur once are kept."""

    @staticmethod
    def of_space(dataset: Dataset, space: FeatureSpace) -> "FittedFeatures":
        """Tie features that were fitted elsewhere to a dataset."""
        joint = Vocabulary(space.joint) if space.joint else None
        return FittedFeatures(dataset, memory_store(dataset), Vocabulary(space.vectoriser), joint, space.candidates)

    @property
    def space(self) -> FeatureSpace:
        """The part that a model keeps."""
        return FeatureSpace(self.crossed.vectoriser, self.joint.vectoriser if self.joint else None, self.candidates)

    def fingerprint(self, rows: Array) -> str | None:
        """Return a digest of what some rows give these features to learn from, or None if only a cluster has them."""
        documents, functions = self.dataset.documents, self.space.functions
        if isinstance(documents.items, FeatureStore):
            return None
        read = [column for each in functions for column in each.reads if column and documents.find(column)]
        has_text = documents.text or documents.are_strings
        return self.dataset.fingerprint(rows, list(dict.fromkeys([None, *read] if has_text else documents.columns)))

    def transform(self, rows: Array, threads: int = 1) -> FeatureMatrix:
        """Return some rows of the dataset as numbers."""
        return self.store.features(self.crossed, self.joint, self.candidates, rows, threads)

    def training_set(self, rows: Array, y: Array, row_weights: Array, threads: int) -> TrainingSet:
        """Return some rows of the dataset as solvers take them."""
        loss = self.dataset.targets.loss
        return self.store.training_set(self.crossed, self.joint, self.candidates, rows, y, row_weights, loss, threads)


def fit_features(dataset: Dataset, settings: Settings, rows: Array, is_small: bool | None = None) -> FittedFeatures:
    """Choose and scale predicates from `rows` alone. A fold is told whether the whole corpus is small."""
    functions, joint_functions, candidates = bound_functions(dataset, settings, rows)
    store, members = store_for(dataset, settings), dataset.targets.memberships(rows)
    crossed, is_small = private_vocabulary(dataset, store, functions, rows, is_small)
    if settings.select and settings.select.keep < len(crossed.frequencies):
        merits = crossed.frequencies.astype(np.float64)
        if measure := {"chi2": chi_squared, "information_gain": information_gain}.get(settings.select.by):
            merits = measure(store.label_counts(crossed, members))
        crossed = crossed.keeping(best_predicates(crossed.vectoriser, merits, settings.select.keep))
    joint = frequent_vocabulary(store, joint_functions, rows) if joint_functions else None
    if not len(crossed.frequencies) and not (joint and len(joint.frequencies)):
        raise NothingToLearn(
            "No feature is left to learn from: the documents are empty, the functions give nothing for them, or "
            "min_count is too high. Check the text column and the features."
        )
    vectoriser = replace(
        crossed.vectoriser, weighting=settings.weighting, bias=settings.bias,
        scales=term_scales(store, crossed, settings.weighting, members, len(rows)),
        fragments_suffice=texts_are_names(dataset.documents, rows, functions),
    )  # fmt: skip
    return FittedFeatures(dataset, store, replace(crossed, vectoriser=vectoriser), joint, candidates, is_small)


def functions_of(dataset: Dataset, settings: Settings) -> list[Function]:
    """Return the feature functions that resolved settings name, or else the defaults for this dataset."""
    documents, n_labels = (
        (dataset if len(dataset) else dataset.unlabelled or dataset).documents,
        len(dataset.targets.labels),
    )
    functions: list[Function] = settings.features or default_features(documents, n_labels, settings.reserved_columns)
    if settings.weighting == "informative":
        functions = [each.by_word_if_unset() if isinstance(each, Chars) else each for each in functions]
    if not (documents.text or documents.are_strings) and any(None in function.reads for function in functions):
        raise MaxentError(
            f"The features read the text, but no column is named as text. There are: {listed(documents.columns)}."
        )
    return functions


def bound_functions(
    dataset: Dataset, settings: Settings, rows: Array
) -> tuple[list[Function], list[Function], Candidates | None]:
    """Return the functions of a document, fitted on `rows`; and the joint features and candidates, given the labels."""
    labels, functions = dataset.targets.labels, functions_of(dataset, settings)
    if settings.min_count:
        # The functions carry it into the model, so that an update honours it too.
        functions = [replace(each, min_count=each.min_count or settings.min_count) for each in functions]
    candidates = Candidates(settings.candidates, labels) if settings.candidates else None
    joint = [
        replace(each, labels=labels, candidates=candidates) for each in functions if isinstance(each, JointFeature)
    ]
    if dataset.targets.independent and (joint or candidates):
        raise MaxentError("Joint features and candidates compare labels with each other, so they need one label a row.")
    crossed = [each.fitted(dataset.documents, rows) for each in functions if not isinstance(each, JointFeature)]
    return crossed, [*joint], candidates


def frequent_vocabulary(
    store: FeatureStore, functions: Sequence[Function], rows: Array, is_small: bool = False
) -> Vocabulary:
    """Return the predicates that are in enough of `rows`."""
    least_counts = [each.least_count(len(rows), is_small) for each in functions for _ in each.kinds]
    return store.vocabulary(functions, rows, least_counts)


def private_vocabulary(
    dataset: Dataset, store: FeatureStore, functions: Sequence[Function], rows: Array,
    is_small: bool | None, earlier_rows: int = 0,
) -> tuple[Vocabulary, bool]:  # fmt: skip
    """Return the predicates that are in enough of `rows` and give no message away, and whether the corpus is small.

    Unless `is_small` says so, that depends on the groups of near-copies in `rows`, and the rows of earlier training.
    """
    if not any(function.guards_text for function in functions):
        return frequent_vocabulary(store, functions, rows), False
    store.extract(functions)  # A store may take the shingles on the way.
    groups = near_copies(dataset, store, functions)[rows]
    if is_small is None:
        is_small = group_count(groups) + earlier_rows < _SMALL_CORPUS
    found = frequent_vocabulary(store, functions, rows, is_small)
    holders = partial(store.holders, found)
    lone = lone_text(found.vectoriser, found.frequencies, holders, dataset.documents, rows, groups, is_small)
    return found.keeping(np.flatnonzero(~lone)) if lone.any() else found, is_small


def term_scales(
    store: FeatureStore, vocabulary: Vocabulary, weighting: Weighting, members: Memberships,
    documents: int, label_sizes: Array | None = None,
) -> Array:  # fmt: skip
    """Return each predicate's scale under a weighting. `documents` and `label_sizes` may count earlier rows too."""
    if weighting == "tfidf":
        return inverse_frequency(vocabulary.frequencies, documents).astype(np.float32)
    if weighting != "informative":
        return vocabulary.vectoriser.scales
    counts = store.label_counts(vocabulary, members)
    counts = counts if label_sizes is None else replace(counts, label_sizes=label_sizes)
    information, vectoriser = divergence(counts), vocabulary.vectoriser
    for span, kind in zip(vectoriser.spans(), vectoriser.kinds, strict=True):
        if kind is Kind.FRAGMENTS_BY_WORD:
            silence_the_faint(information[slice(*span)], vocabulary.frequencies[slice(*span)])
    return np.asarray(np.sqrt(information), np.float32)


def near_copies(dataset: Dataset, store: FeatureStore | None = None, functions: Sequence[Function] = ()) -> Array:
    """Return a number for every row of a dataset, shared by near-copies. They are looked for once.

    Where no column is named as the text, those that `functions` quote stand in for it.
    """
    if dataset.copies is not None:
        return dataset.copies
    if not len(dataset):
        return np.empty(0, np.int64)
    documents = dataset.documents
    quoted = dict.fromkeys(column for each in functions if each.guards_text for column in each.reads if column)

    def shingles() -> Shingles:
        if documents.text or documents.are_strings or not quoted:
            return (store or memory_store(dataset)).shingles()
        columns = replace(documents[:], text=tuple(map(documents.require, quoted)))
        return shingles_of(columns, sampled_share(len(columns), int(columns.sizes.sum())), dataset.threads)

    return dataset.cached("copies", lambda: group_copies(shingles()))


def memory_store(dataset: Dataset) -> MemoryStore:
    """Return a dataset's store in memory."""
    return dataset.cached(MemoryStore, lambda: MemoryStore(dataset.documents, dataset.threads))


def store_for(dataset: Dataset, settings: Settings) -> FeatureStore:
    """Choose where a dataset's features are kept: in memory, on disk or on a cluster."""
    name, documents = settings.storage, dataset.documents
    if name != "auto" and name not in STORES:
        raise SettingError(f"there is no storage '{name}'. {suggestion(name, ['auto', *STORES])}", ("storage",))
    if settings.scheduler is None and not isinstance(documents.items, FeatureStore):
        kind = STORES[name if name != "auto" else "disk" if _needs_disk(dataset, settings) else "memory"]
        return dataset.cached(kind, lambda: kind(documents, dataset.threads))
    if name not in ("auto", "disk"):
        raise SettingError("a cluster's workers keep their shards on disk. Remove storage.", ("storage",))
    from maxent.storage.dask.cluster import cluster_store, send_by_value
    from maxent.storage.dask.recovery import client_for

    plugins = [plugin for function in functions_of(dataset, settings) for plugin in function.plugins()]
    send_by_value([*plugins, *filter(None, [settings.candidates])])
    if isinstance(documents.items, FeatureStore):
        return documents.items
    client = client_for(settings.scheduler)
    return dataset.cached(client, lambda: cluster_store(documents, dataset.threads, client))


def _needs_disk(dataset: Dataset, settings: Settings) -> bool:
    documents = dataset.documents
    if dataset.cached("size", lambda: int(documents.sizes.sum()) + 24 * len(documents)) < _SURELY_SMALL:
        return False
    sample = documents[np.arange(0, len(documents), max(len(documents) // _SAMPLE, 1))]
    functions = [each for each in functions_of(dataset, settings) if not isinstance(each, JointFeature)]
    crossed = [each.fitted(sample, np.arange(len(sample))) for each in functions]

    def entries() -> float:
        found = sum(len(term_counts(crossed, Batch(sample[rows])).keys) for rows in sample.batches())
        return found * len(documents) / len(sample)

    return dataset.cached(crossed, entries) > min(MOST_ENTRIES_IN_MEMORY, installed_memory() // 2 // _BYTES_PER_ENTRY)


def extract_together(dataset: Dataset, variants: Sequence[Settings], rows: Array) -> None:
    """Run the feature functions of several variants in one pass over the text, where they are kept in memory."""
    store = memory_store(dataset)
    bound = [
        bound_functions(dataset, each, rows)
        for each in variants
        if not each.needs_more_rows and store_for(dataset, each) is store
    ]
    store.extract([function for functions, _, _ in bound for function in functions])
    for _, joint_functions, _ in bound:
        store.extract(joint_functions)
