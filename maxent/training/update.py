"""Learning from new rows without the old ones, through a Gaussian prior centred on the old weights.

The old rows' loss is stood in for by a parabola around their optimum. Each predicate's precision is l2 plus a multiple
of its mean curvature there, for every label alike: with each label's own curvature, a new label would be free to
claim the old labels' words.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier, UpdateState
from maxent.classifier.summary import Summary
from maxent.data.dataset import Dataset
from maxent.data.documents import Documents
from maxent.errors import MaxentError
from maxent.features.key_tables import MISSING
from maxent.features.space import FeatureSpace, Vectoriser
from maxent.labels import LabelEncoder, look_alikes
from maxent.linear.sparse import sorted_distinct
from maxent.linear.weights import Pairs, Weights
from maxent.solvers.minimize import warn_unless_converged
from maxent.solvers.objective import Penalty
from maxent.targets.base import TARGETS, class_factors
from maxent.training.blend import BaseModels, Blend
from maxent.training.estimator import estimator_for
from maxent.training.features import FittedFeatures, frequent_vocabulary, memory_store, private_vocabulary, term_scales
from maxent.training.pipeline import Fit, Pipeline, recorded_settings
from maxent.training.thresholds import Remake, has_seen, with_new_thresholds
from maxent.training.tuning import Tuning

# The multiple of the curvature in the prior's precision. Training rows are fitted so closely that the curvature at the
# optimum understates what moving away from it costs. On training rows of six corpora, half or twice this did as well.
_PRIOR_SCALE = 80.0
# The share of its lower log prior that a new label pays in a blended model, if it has fewer rows than any old one. It
# was chosen on six rows of a new label in five corpora, to leave the old labels about as accurate as retraining does.
_RARITY_COST = 0.3


def dataset_for(classifier: Classifier, documents: Documents, values: list[Any], threads: int | None) -> Dataset:
    """Make a dataset of documents and clean labels, in which the classifier's labels are among theirs."""
    known, kind = classifier.labels, classifier.targets_type
    # A model of one label a row learns from soft and plain labels alike, unless its loss was named.
    if not kind.independent and "loss" not in classifier.training.settings:
        kind = TARGETS["soft" if values and isinstance(values[0], dict) else "multiclass"]
    if not (values := kind.conformed(values)):
        raise MaxentError("There are no labelled documents to train on.")
    found = set(map(known.spelling, kind.labels_in(values)))
    labels = LabelEncoder.fit(found, [*known, *found], 0, "The labels")
    return Dataset(documents, kind.encoded(labels, values), thread_count(threads), classifier.label_column)


def update(old: Classifier, documents: Documents, values: list[Any], threads: int | None) -> Classifier:
    """Make a classifier that has learnt these labelled documents as well as the old one's rows."""
    if old.update_state is None:
        raise MaxentError("A shrunk model cannot be updated. Update the full model, and then shrink that.")
    dataset = dataset_for(old, documents, values, threads)
    _refuse_misspelt_labels(old.labels, dataset.targets.labels)
    new = _updated(old, dataset, Pipeline.run_until_interrupted)
    warn_unless_converged(new.training.status, new.training.solver)
    has_promise = old.training.abstention or old.training.recall
    # Rows that the old weights have seen cannot be held out, and finished folds say nothing of an interrupted fit.
    is_unfit = new.training.status == "interrupted" or (has_promise and has_seen(old, dataset))
    remake: Remake = lambda rows: _updated(old, dataset.take(rows), Pipeline.run)  # noqa: E731
    return with_new_thresholds(new, None if is_unfit else dataset, remake, "this update", familiarity=False)


def _refuse_misspelt_labels(known: LabelEncoder, found: LabelEncoder) -> None:
    """Refuse a new label that looks like an old one, unless the old labels differ only in case or width too."""
    for group in [] if look_alikes(known) else look_alikes(found):
        if meant := next((name for name in map(str, known) if name in group), None):
            new = next(name for name in group if name != meant)
            raise MaxentError(
                f"The new rows have the label '{new}', and the model has '{meant}'. If they are one label, spell it "
                f"'{meant}'; if not, give the new one a clearly different name."
            )


def _updated(old: Classifier, dataset: Dataset, run: Callable[[Pipeline], Fit]) -> Classifier:
    past, training, targets, rows = old.update_state, old.training, dataset.targets, np.arange(len(dataset))
    assert past
    # Where the old weights were shares of a total, a row of weight 1 would outweigh all the old rows together.
    weight = 1.0 if targets.independent else min(1.0, float(f"{past.label_sizes.sum() / training.documents:.3g}"))
    dataset = replace(dataset, given_weights=np.full(len(rows), weight))
    settings = recorded_settings(old, dataset.threads)
    labels, has_new_labels = targets.labels.encode(old.labels), len(targets.labels) > len(old.labels)
    if has_new_labels and targets.independent and not settings.bias:
        raise MaxentError("With no bias, nothing would keep a new label off the old rows. Train again on all the rows.")
    if has_new_labels and settings.pairs == "reference":
        # A new label would start level with the first, whose weights are 0 too, and take its rows.
        settings = settings.model_copy(update={"pairs": "all"})
    old_sizes = _scattered(past.label_sizes, labels, len(targets.labels))
    space, columns, joint_columns = _grown(old, dataset, targets.label_sizes(dataset.row_weights(settings)) + old_sizes)
    estimator = estimator_for(FittedFeatures.of_space(dataset, space), settings, rows, dataset.threads)

    # Pruned weights cannot be unblended, so a sampled model goes on from its weights as they are.
    is_sampled, vectoriser, base_models = settings.pairs == "sampled", old.features.vectoriser, None
    if (blend := Blend() if is_sampled else Blend.of(training)).has_base_models:
        sums = Weights.of_table(past.label_sums.table())
        base_models = BaseModels(vectoriser, sums, past.label_sizes, past.typical_value, dataset.threads)
    plain = blend.undo(old.weights, vectoriser, base_models)
    centres = _moved(plain, columns, labels, estimator.pairs)
    if (targets.independent or is_sampled) and settings.bias:
        # The old rows all said no to a new label.
        biases = centres.values[-len(old_sizes) :]
        biases[np.setdiff1d(np.arange(len(biases)), labels)] = biases[labels].min()
    estimator, joint = estimator.with_pairs(centres.pairs), _scattered(plain.joint, joint_columns, estimator.n_joint)
    curvatures = _scattered(past.curvatures, columns, space.vectoriser.n_columns)
    l2 = training.l2 or estimator.usual_l2()
    # A joint feature's curvature is not kept. It is on every row, as the bias is, so it is held as firmly.
    firmness = np.append(centres.pairs.repeat(curvatures), curvatures.max(initial=0) * (joint != 0))
    prior = Penalty(training.l1, l2, l2 + _PRIOR_SCALE * firmness, np.append(centres.values, joint))

    thresholds = None if old.thresholds is None else np.full(len(old_sizes), np.median(old.thresholds), np.float32)
    if thresholds is not None:
        thresholds[labels] = old.thresholds
    tuning = Tuning(l2, blend, None, training.abstention, thresholds, training.least_familiarity, training.recall)
    no_pairs = Pairs.none(len(curvatures), len(old_sizes))
    sums = _moved(past.label_sums, columns, labels, no_pairs, np.float32)
    earlier = UpdateState(curvatures, old_sizes, past.typical_value, sums)
    start = prior.centres if training.l1 else None
    fit = run(Pipeline(estimator.features, settings, rows, tuning, estimator, prior, start, earlier))
    if base_models and settings.bias and (targets.independent or has_new_labels):
        _level_new_labels(old, plain, fit, columns, labels)
    summary = _with_earlier_rows(fit.classifier.training, training, targets.labels, labels)
    if training.fingerprint:
        both = f"{training.fingerprint} {estimator.features.fingerprint(rows)}"
        summary = replace(summary, fingerprint=hashlib.sha256(both.encode()).hexdigest())
    return replace(fit.classifier, training=summary, text_columns=old.text_columns)


def _scattered(values: Array, positions: Array, size: int) -> Array:
    """Return `size` zeros, with `values` at these positions."""
    result = np.zeros(size)
    result[positions] = values
    return result


def _level_new_labels(old: Classifier, old_plain: Weights, fit: Fit, columns: Array, labels: Array) -> None:
    """Correct the biases of an updated, blended classifier in place, so that the blend favours no new label.

    The blend was fitted among the old labels, and its base models shift with the labels' sizes and number. So it may
    add no more to the mean old row's score for a new label than for the rarest old one. With several labels a row no
    softmax cancels a shift, so for the old labels it also goes on adding what it did.
    """
    new, past, blend = fit.classifier, old.update_state, fit.tuning.blend
    assert past and new.update_state
    mean_row = past.label_sums.table().sum(axis=1) / past.label_sizes.sum()

    def added_by_base_models(blended: Classifier, plain: Weights, predicates: Array | slice) -> Array:
        without = blend.apply(plain, blended.features.vectoriser, None)
        table = plain.pairs.table(blended.weights.crossed - without.crossed)
        return np.asarray(np.einsum("j,jk->k", mean_row, table[predicates]) + table[-1])

    added = added_by_base_models(new, Weights(new.weights.pairs, fit.result.weights), columns)
    kept_up = added_by_base_models(old, old_plain, slice(None)) if new.targets_type.independent else added[labels]
    sizes = new.update_state.label_sizes.astype(np.float64)
    rarest = np.where(past.label_sizes > 0, past.label_sizes, np.inf).argmin()
    wanted = np.minimum(added, kept_up[rarest]) + _RARITY_COST * np.log(np.clip(sizes / sizes[labels[rarest]], 1e-6, 1))
    wanted[labels] = kept_up
    new.weights.table()[-1] += wanted - added


def _with_earlier_rows(new: Summary, old: Summary, labels: LabelEncoder, old_labels: Array) -> Summary:
    """Extend the new rows' summary to the old rows. A new label's class weight is 1 unless they are balanced."""
    kept = {key: getattr(old, key) for key in ("blank_gets_prior", "settings", "unlabelled", "keywords")}
    new = replace(new, documents=new.documents + old.documents, **kept)
    if not old.label_counts:
        return replace(new, label_counts=())
    counts = np.array(new.label_counts) + _scattered(np.array(old.label_counts), old_labels, len(labels))
    weights = class_factors(counts, labels, "balanced" if old.settings.get("balanced") else None)
    if old.class_weights and not old.settings.get("balanced"):
        weights[old_labels] = old.class_weights
    return replace(
        new, label_counts=tuple(counts.tolist()), class_weights=old.class_weights and tuple(weights.tolist())
    )


def _grown(old: Classifier, dataset: Dataset, label_sizes: Array) -> tuple[FeatureSpace, Array, Array]:
    """Add the new rows' predicates and labels to a feature space. Return it, and where the old columns now are."""
    rows, labels, store, space = np.arange(len(dataset)), dataset.targets.labels, memory_store(dataset), old.features
    known, earlier = space.vectoriser, old.training.documents
    found, _ = private_vocabulary(dataset, store, known.functions, rows, None, earlier)
    scales = term_scales(
        store, found, known.weighting, dataset.targets.memberships(rows), earlier + len(rows), label_sizes
    )
    vectoriser, columns = _extended(known, replace(found.vectoriser, scales=scales))
    candidates = space.candidates and replace(space.candidates, labels=labels)
    joint, joint_columns = None, np.empty(0, np.int64)
    if space.joint:
        functions = tuple(replace(each, labels=labels, candidates=candidates) for each in space.joint.functions)  # type: ignore[call-arg]
        found = frequent_vocabulary(store, functions, rows)
        joint, joint_columns = _extended(replace(space.joint, functions=functions), found.vectoriser)
    return FeatureSpace(vectoriser, joint, candidates), columns, joint_columns


def _extended(known: Vectoriser, found: Vectoriser) -> tuple[Vectoriser, Array]:
    fresh = found.take(np.flatnonzero(known.table.look_up(found.keys()) == MISSING))
    both = known.joined(fresh)
    return both, both.with_bias(np.arange(len(known.names)) + np.repeat(fresh.edges[:-1], np.diff(known.edges)))


def _moved(weights: Weights, columns: Array, labels: Array, new: Pairs, dtype: type = np.float64) -> Weights:
    """Lay out the weights of pairs for their predicates' and labels' new numbers, on pairs that cover `new` too."""
    old = weights.pairs
    if old.members is None:
        table, given = np.zeros((new.n_predicates, new.n_labels)), weights.table()
        table[np.ix_(columns, labels)] = given - given.mean(axis=1, keepdims=True) if old.first > new.first else given
        return Weights(new, (table[:, 1:] - table[:, :1] if new.first else table).ravel())
    old_cells = old.repeat(columns) * new.n_labels + labels[old.members]
    new_cells = new.repeat(np.arange(new.n_predicates)) * new.n_labels + new.label_of_each()
    cells = sorted_distinct(np.append(old_cells, new_cells))
    values: Array = np.zeros(len(cells), dtype)
    values[np.searchsorted(cells, old_cells)] = weights.crossed
    starts = np.searchsorted(cells, np.arange(new.n_predicates + 1) * new.n_labels)
    return Weights(replace(new, starts=starts, members=(cells % new.n_labels).astype(np.uint32)), values)
