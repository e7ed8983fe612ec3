"""Learning from new rows without the old ones, through a Gaussian prior centred on the old weights.

The old rows' loss is stood in for by a parabola around their optimum. Each predicate's precision is l2 plus a multiple
of its mean curvature there, for every label alike: with each label's own curvature, a new label would be free to
claim the old labels' words.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from maxent._util.threads import thread_count
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.errors import MaxentError
from maxent.features.fitting import attached, frequent_features, weighted
from maxent.features.keys import MISSING
from maxent.features.space import Vectoriser
from maxent.labels import look_alikes
from maxent.linear.weights import Pairs
from maxent.model.model import Model
from maxent.model.recollection import Recollection
from maxent.model.scorer import Scorer
from maxent.model.summary import Summary
from maxent.model.truth import labelled_documents
from maxent.solvers.objective import Penalty
from maxent.training import blend
from maxent.training.assembly import SOLVER_KEYS, finished, summary_of, unfinished
from maxent.training.dataset import Dataset
from maxent.training.design import Design, frequent_and_private, memberships
from maxent.training.magnitudes import label_sizes, usual_l2
from maxent.training.promises import has_seen, with_new_thresholds
from maxent.training.status import warn_of
from maxent.training.targets import Targets, class_factors, integer_if_whole, targets_of
from maxent.training.task import task_for

# Training rows are fitted so closely that the curvature at the optimum understates what moving away from it costs.
FIRMNESS = 80.0
# The share of its lower log prior that a new label pays in a blended model, if it has fewer rows than any old one. It
# was chosen on six rows of a new label in five corpora, to leave the old labels about as accurate as retraining does.
_RARITY_COST = 0.3


def dataset_for(model: Model, source: Any, labels: Any) -> Dataset:
    """Labelled documents as `model` reads them, with its labels among theirs."""
    documents, values = labelled_documents(model.documents(source), source, labels)
    if any(isinstance(value, tuple) for value in values) and not model.multilabel:
        raise MaxentError("These documents have several labels each, but this model gives one label a document.")
    rows = [value if isinstance(value, tuple) else (value,) for value in values]
    # A file gives "1" for the label that the model knows as the integer 1.
    known = {str(label): label for label in model.labels}
    convert = str if isinstance(model.labels[0], str) else integer_if_whole if type(model.labels[0]) is int else None
    spelt = {each: known.get(str(each), convert(each) if convert else each) for row in rows for each in row}
    values = [tuple(spelt[each] for each in row) if model.multilabel else spelt[row[0]] for row in rows]
    targets = targets_of(values, [*model.labels, *(set(spelt.values()) - set(model.labels))])
    return Dataset(documents, targets, thread_count(model.threads), model.label_column)


def design_with(dataset: Dataset, scorer: Scorer) -> Design:
    """The dataset's rows under features that were fitted elsewhere."""
    joint = attached(scorer.joint, dataset.joint_extraction) if scorer.joint else None
    return Design(dataset, attached(scorer.vectoriser, dataset.extraction), joint, scorer.candidates)


def settings_of(model: Model) -> Settings:
    """The settings under which a model's weights are fitted again."""
    candidates = model.scorer.candidates
    given = {
        "bias": model.scorer.vectoriser.bias,
        "threads": model.threads,
        "candidates": candidates and candidates.plugin,
    }
    remembered = model.training.settings
    return Settings.of(given | {key: remembered[key] for key in SOLVER_KEYS if key in remembered})


def update(model: Model, source: Any, labels: Any = None) -> Model:
    """Make a model that has learnt these rows as well as the old ones."""
    if (past := model.recollection) is None:
        raise MaxentError("A shrunk model cannot be updated. Update the full model, and then shrink that.")
    dataset = dataset_for(model, source, labels)
    _refuse_misspelt_labels(model.labels, dataset.targets.labels)
    updated = _updated(model, past, dataset)
    warn_of(updated.training.status, updated.training.solver)
    # Rows that the old weights have seen cannot be held out, and finished folds say nothing of an interrupted fit.
    unfit = updated.training.status == "interrupted" or (model.training.abstention and has_seen(model, dataset))
    rows = None if unfit else dataset
    return with_new_thresholds(
        updated, rows, lambda some: _updated(model, past, dataset.take(some)), "this update", False
    )


def _refuse_misspelt_labels(known: list[Any], found: tuple[Any, ...]) -> None:
    """Where the model's own labels differ only in case or width, a new one may too."""
    for group in [] if look_alikes(known) else look_alikes(found):
        if meant := next((name for name in map(str, known) if name in group), None):
            new = next(name for name in group if name != meant)
            raise MaxentError(
                f"The new rows have the label '{new}', and the model has '{meant}'. If they are one label, spell it "
                f"'{meant}'; if not, give the new one a clearly different name."
            )


def _updated(model: Model, past: Recollection, dataset: Dataset) -> Model:
    training = model.training
    # Where the old weights were shares of a total, a row of weight 1 would outweigh all the old rows together.
    weight = 1.0 if model.multilabel else min(1.0, float(f"{past.label_sizes.sum() / training.documents:.3g}"))
    dataset = replace(dataset, given_weights=np.full(len(dataset), weight))
    targets, rows, settings = dataset.targets, np.arange(len(dataset)), settings_of(model)
    if targets.multilabel and not settings.bias and len(targets.labels) > len(model.labels):
        raise MaxentError("With no bias, nothing would keep a new label off the old rows. Train again on all the rows.")
    codes = {str(label): code for code, label in enumerate(targets.labels)}
    old_labels = np.array([codes[str(label)] for label in model.labels])
    sizes = label_sizes(targets, rows, dataset.row_weights(settings))
    sizes[old_labels] += past.label_sizes

    old = unfinished(model.scorer, training, past, dataset.threads)
    scorer, old_columns, old_joint = _grown(old, dataset, sizes, training.documents + len(rows))
    design = design_with(dataset, scorer)
    task = task_for(design, settings.model_copy(update={"pairs": _kind(old.pairs, targets)}), rows, dataset.threads)
    pairs, centres = _moved(old.pairs, old.weights[: old.pairs.size], old_columns, old_labels, task.pairs)
    if targets.multilabel and scorer.vectoriser.bias:
        # The old rows all said no to a new label.
        biases = pairs.table(centres)[-1]
        biases[np.setdiff1d(np.arange(pairs.n_labels), old_labels)] = biases[old_labels].min()
    shared, task = np.zeros(task.joint_size), replace(task, pairs=pairs)
    shared[old_joint] = old.weights[old.pairs.size :]
    curvatures = np.zeros(pairs.n_predicates)
    curvatures[old_columns] = past.curvatures

    l2 = training.l2 or usual_l2(task)
    # A joint feature's curvature is not kept. It is on every row, as the bias is, so it is held as firmly.
    precisions = pairs.repeat(l2 + FIRMNESS * curvatures)
    if len(shared):
        precisions = np.append(precisions, l2 + FIRMNESS * curvatures.max(initial=0) * (shared != 0))
        centres = np.append(centres, shared)
    result = task.solve(Penalty(training.l1, l2, precisions, centres), centres if training.l1 else None)
    proof, scorer = task.certificate(result.weights), design.scorer(pairs, result.weights)

    ingredients = None
    if blend.is_blended(training.blend):
        sums = task.label_sums()
        sums[np.ix_(old_columns, old_labels)] += past.pairs.table(past.sums)
        ingredients = blend.Ingredients.of(scorer.vectoriser, sums, sizes, past.unit, dataset.threads)
    summary = replace(
        summary_of(result, proof, scorer, targets.labels, training.documents + len(rows), training.l1, l2),
        sharpness=training.sharpness, blend=training.blend, abstention=training.abstention,
        least_familiarity=training.least_familiarity, settings=training.settings,
        blank_gets_prior=training.blank_gets_prior, **_by_label(training, targets, old_labels),
    )  # fmt: skip
    thresholds = None
    if model.thresholds is not None:
        thresholds = np.full(pairs.n_labels, np.median(model.thresholds), np.float32)
        thresholds[old_labels] = model.thresholds
    kept = Recollection.of(curvatures + proof.curvatures, sizes, past.unit, ingredients.sums if ingredients else None)
    plain, scorer = scorer, finished(scorer, training, ingredients)
    if ingredients and scorer.vectoriser.bias and (targets.multilabel or len(old_labels) < pairs.n_labels):
        # The blend was fitted among the old labels, and its ingredients shift with the labels' sizes and number. So
        # it may add no more to the mean old row's score for a new label than for the rarest old one. With several
        # labels a row no softmax cancels a shift, so for the old labels it also goes on adding what it did.
        mean_row = past.pairs.table(past.sums).sum(axis=1) / past.label_sizes.sum()
        added = _added_by_blend(scorer, plain, training, mean_row, old_columns)
        kept_up = added[old_labels]
        if targets.multilabel:
            kept_up = _added_by_blend(model.scorer, old, training, mean_row, np.arange(old.pairs.n_predicates))
        rarest = np.where(past.label_sizes > 0, past.label_sizes, np.inf).argmin()
        rarity = np.log(np.clip(sizes / sizes[old_labels[rarest]], 1e-6, 1))
        wanted = np.minimum(added, kept_up[rarest]) + _RARITY_COST * rarity
        wanted[old_labels] = kept_up
        pairs.table(scorer.weights)[-1] += wanted - added
    return replace(
        model, _labels=targets.labels, scorer=scorer, training=summary, thresholds=thresholds, recollection=kept
    )


def _by_label(training: Summary, targets: Targets, old_labels: Array) -> dict[str, Any]:
    """The summary's counts and class weights after the update. A new label's weight is 1 unless they are balanced."""
    if not training.label_counts:
        return {}
    counts = label_sizes(targets, np.arange(len(targets.truth)), np.ones(len(targets.truth)))
    counts[old_labels] += training.label_counts
    weights = class_factors(counts, targets.labels, "balanced" if training.settings.get("balanced") else None)
    if training.class_weights and not training.settings.get("balanced"):
        weights[old_labels] = training.class_weights
    return {"label_counts": tuple(counts.tolist()), "class_weights": training.class_weights and tuple(weights.tolist())}


def _added_by_blend(blended: Scorer, plain: Scorer, training: Summary, row: Array, columns: Array) -> Array:
    """To each label's score, for a row with these values in these columns and a bias."""
    added = blended.pairs.table(blended.weights - finished(plain, training, None).weights)
    return np.asarray(np.einsum("j,jk->k", row, added[columns]) + added[-1])


def _kind(old: Pairs, targets: Targets) -> str:
    """Under `reference` a new label would start level with the first, whose weights are 0 too, and take its rows."""
    return "all" if old.kind == "reference" and old.n_labels < len(targets.labels) else old.kind


def _grown(old: Scorer, dataset: Dataset, sizes: Array, documents: int) -> tuple[Scorer, Array, Array]:
    """With the new rows' predicates and labels added, and where the old columns and joint features now are."""
    rows, labels, known = np.arange(len(dataset)), dataset.targets.labels, old.vectoriser
    earlier = documents - len(rows)
    found, _ = frequent_and_private(dataset, None, known.functions, rows, known.weighting, known.bias, None, earlier)
    vectoriser, old_columns = _extended(known, weighted(found, memberships(dataset, rows), documents, sizes).vectoriser)
    candidates = replace(old.candidates, labels=labels) if old.candidates else None
    joint, old_joint = None, np.empty(0, np.int64)
    if old.joint:
        functions = tuple(replace(each, labels=labels, candidates=candidates) for each in old.joint.functions)  # type: ignore[call-arg]
        found = frequent_features(dataset.joint_extraction, functions, rows, "count", False, False)
        joint, old_joint = _extended(replace(old.joint, functions=functions, rows_each=len(labels)), found.vectoriser)
    return replace(old, vectoriser=vectoriser, joint=joint, candidates=candidates), old_columns, old_joint


def _extended(known: Vectoriser, found: Vectoriser) -> tuple[Vectoriser, Array]:
    fresh = found.take(np.flatnonzero(known.table.look_up(found.keys()) == MISSING))
    both = known.joined(fresh)
    moved = np.arange(len(known.names)) + np.repeat(fresh.edges[:-1], np.diff(known.edges))
    return both, np.append(moved, np.arange(len(both.names), both.n_columns))


def _moved(old: Pairs, weights: Array, columns: Array, labels: Array, new: Pairs) -> tuple[Pairs, Array]:
    """Pairs that cover both sets, and the old weights laid out for them."""
    if old.members is None:
        table, given = np.zeros((new.n_predicates, new.n_labels)), old.table(weights)
        table[np.ix_(columns, labels)] = given - given.mean(axis=1, keepdims=True) if old.first > new.first else given
        return new, (table[:, 1:] - table[:, :1] if new.first else table).ravel()
    old_cells = old.repeat(columns) * new.n_labels + labels[old.members]
    cells = np.union1d(old_cells, new.repeat(np.arange(new.n_predicates)) * new.n_labels + new.label_of_each())
    centres = np.zeros(len(cells))
    centres[np.searchsorted(cells, old_cells)] = weights
    starts = np.searchsorted(cells, np.arange(new.n_predicates + 1) * new.n_labels)
    return replace(new, starts=starts, members=(cells % new.n_labels).astype(np.uint32)), centres
