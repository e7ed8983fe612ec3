"""A smaller model file: prune the weights that matter least, refit the rest if there is data, and round them."""

import re
import sys
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxent._util import progress
from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.features.weighting import RAW
from maxent.model.file import to_bytes
from maxent.model.model import Model
from maxent.model.scorer import Scorer
from maxent.solvers.objective import Penalty
from maxent.training.dataset import Dataset
from maxent.training.fold import QUICKEST
from maxent.training.magnitudes import usual_l2
from maxent.training.promises import Remake, has_seen, with_new_thresholds
from maxent.training.stacking import Mixture
from maxent.training.task import task_for
from maxent.training.texts import fit_rows
from maxent.training.tuning import Tuning
from maxent.training.update import dataset_for, design_with, settings_of

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
# Roughly what a weight and a predicate take once packed.
_WEIGHT_BYTES, _PREDICATE_BYTES = 1.5, 6.0
# The rounding step, as a share of the kept weights' root mean square.
_STEP = 1 / 6
# Refitting corrects what pruning broke, under a prior this many times firmer than usual around the old weights.
_REFIT_FIRMNESS = 16.0
_GOOD_FILL, _ROOM_TO_SPARE, _ATTEMPTS = 0.96, 0.8, 12
# Thresholds are set after the size, and their new digits may pack less well than the old.
_THRESHOLD_BYTES = 96


def bytes_in(size: int | float | str) -> int:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([kmg]i?|)b?\s*", str(size).lower())
    if not found:
        raise MaxentError(f"'{size}' is not a size. Write it like 1MB, 500kB or 250000.")
    return int(float(found[1]) * _UNITS[found[2]])


def shrink(model: Model, size: int | str, source: Any = None, labels: Any = None) -> Model:
    """Make a model whose file is at most `size`, refitted on labelled documents if there are any."""
    budget, dataset = bytes_in(size), None if source is None else dataset_for(model, source, labels)
    if dataset and (unknown := set(dataset.targets.labels) - set(model.labels)):
        raise MaxentError(f"The data has the label '{unknown.pop()}', which the model lacks. Update it, then shrink.")
    dataset = dataset and _weighted_as_in_training(dataset, model)
    has_thresholds = model.training.abstention or model.training.least_familiarity
    room = budget - _THRESHOLD_BYTES * bool(has_thresholds)
    scorer, order = _ranked(model)
    step = _step(model, scorer.weights[order[: int(room / _WEIGHT_BYTES) + 1]])
    best, count, keeps_all = _largest_that_fits(model, scorer, order, step, room, dataset)
    if keeps_all and (fill := len(to_bytes(best)) / room) < _ROOM_TO_SPARE and not model.step:
        # Nothing was pruned, so the room that is left goes to finer rounding.
        step *= max(fill**2, 0.125)
        best, count, _ = _largest_that_fits(model, scorer, order, step, room, dataset)
    remake = _remaker(model, dataset, count, step) if dataset and has_thresholds else None
    return with_new_thresholds(best, dataset, remake, "shrinking", familiarity=True)


def _remaker(model: Model, dataset: Dataset, count: int, step: float) -> Remake | None:
    """How to make a model like the shrunk one from some of the rows, without its having seen the others.

    If the large model was trained on these rows, that takes training another in its place, which needs most of them.
    """
    training, scorer = model.training, model.scorer

    def shrunk(large: Model, rows: Array) -> Model:
        centred, order = _ranked(large)
        return _cut(large, centred, _visible(centred, order, step)[:count], step, dataset.take(rows))

    if has_seen(model, dataset) is False:
        return partial(shrunk, model)
    if model.step or 2 * len(dataset) < training.documents:
        return None
    given: dict[str, Any] = {"features": scorer.functions, "weighting": scorer.vectoriser.weighting}
    given |= {"l1": training.l1, "l2": training.l2, "pairs": "auto" if model.multilabel else training.pairs}
    settings = settings_of(model).model_copy(update=given)
    tuning = Tuning(training.l2, Mixture(0.0, training.sharpness, training.blend), thresholds=model.thresholds)
    return lambda rows: shrunk(fit_rows(dataset, settings, rows, tuning=tuning).model, rows)


def _ranked(model: Model) -> tuple[Scorer, Array]:
    """The scorer with each predicate's weights centred, and their positions from the most valuable down."""
    scorer, worths = _worths(model)
    return scorer, _falling_order(worths)[: np.count_nonzero(worths)]


def _visible(scorer: Scorer, order: Array, step: float) -> Array:
    """Without the weights that round to 0."""
    return np.asarray(order[np.abs(scorer.weights[order]) > step / 2])


def _cut(model: Model, scorer: Scorer, positions: Array, step: float, dataset: Dataset | None) -> Model:
    """With only the weights at these positions, refitted if there are rows, and rounded."""
    kept = np.zeros(scorer.pairs.size, bool)
    kept[positions] = True
    small = _pruned(scorer, kept)
    return _rounded(model, _refitted(model, small, dataset) if dataset else small, step)


def _falling_order(worths: Array) -> Array:
    """A stable argsort of float32 values from 0 up. Sorting their bits beside their positions is ten times quicker."""
    keys = np.arange(len(worths), dtype=np.uint64)
    keys.view(np.uint32)[int(sys.byteorder == "little") :: 2] = ~worths.view(np.uint32)
    keys.sort()
    keys &= np.uint64(2**32 - 1)
    return keys.view(np.int64)


def _largest_that_fits(
    model: Model, scorer: Scorer, order: Array, step: float, budget: int, dataset: Dataset | None
) -> tuple[Model, int, bool]:
    """With the first weights of `order`; how many; and whether that is all of them that do not round to 0."""
    order, best_count = _visible(scorer, order, step), 0
    costs = np.full(len(order), _WEIGHT_BYTES)
    firsts = np.full(scorer.pairs.n_predicates, len(order))
    np.minimum.at(firsts, scorer.pairs.locate(order)[0], np.arange(len(order)))
    costs[firsts[firsts < len(order)]] += _PREDICATE_BYTES
    costs, allowance, best, least = np.cumsum(costs), float(budget), None, budget
    with progress.task("Shrinking") as advance:
        for _ in range(_ATTEMPTS):
            count = int(np.searchsorted(costs, allowance))
            candidate = _cut(model, scorer, order[:count], step, dataset)
            least = len(to_bytes(candidate))
            advance(note=f"{least:,} bytes")
            if least <= budget:
                best, best_count = candidate, count
                if least >= _GOOD_FILL * budget or count == len(costs):
                    break
            elif best or not count:
                break
            allowance *= ((1 + _GOOD_FILL) / 2 * budget / least) ** (1 if least <= budget else 1.3)
    has_features = best and (len(best.scorer.vectoriser.names) or best.scorer.joint)
    if best is None or not (has_features or count == len(costs)):
        raise MaxentError(
            f"No useful model fits in {budget:,} bytes: labels and options alone take {least:,}. Allow more."
        )
    return best, best_count, count == len(costs) and least <= budget


def _weighted_as_in_training(dataset: Dataset, model: Model) -> Dataset:
    """Each label keeps the share that it had, or refitting would undo class weights."""
    if model.multilabel or model.recollection is None:
        return dataset
    truth = dataset.targets.truth
    wanted = model.recollection.label_sizes.astype(np.float64) * len(truth) / model.training.documents
    return replace(dataset, given_weights=wanted[truth] / np.bincount(truth)[truth])


def _worths(model: Model) -> tuple[Scorer, Array]:
    """The scorer with each predicate's weights centred, and what dropping each weight would cost."""
    scorer = model.scorer
    pairs, weights = scorer.pairs, scorer.weights.copy()
    if pairs.kind == "all" and not model.multilabel:
        # Adding one number to all of a predicate's weights changes no probability, and the median leaves most near 0.
        table = pairs.table(weights[: pairs.size])
        table -= np.median(table, axis=1, keepdims=True)
    # Dropping a weight raises the loss by about curvature·w²/2 (LeCun, Denker and Solla 1989).
    curvatures = model.recollection.curvatures if model.recollection else np.ones(pairs.n_predicates, np.float32)
    losses = weights[: pairs.size] ** 2 * pairs.repeat(curvatures + np.float32(1e-12))
    if scorer.vectoriser.bias:
        losses[pairs.repeat(np.arange(pairs.n_predicates) == pairs.n_predicates - 1)] = np.inf
    return replace(scorer, weights=weights), losses.astype(np.float32, copy=False)


def _step(model: Model, likely_kept: Array) -> float:
    """A weight on a value in the thousands must not move by as much as one on a word, so those set a bound."""
    vectoriser, shared = model.scorer.vectoriser, model.scorer.weights[model.scorer.pairs.size :]
    steps = [_STEP * np.sqrt(np.square(likely_kept, dtype=np.float64).mean()) if len(likely_kept) else 1.0]
    if shared.any():
        steps.append(np.abs(shared[shared != 0]).min() / 100)
    measured = np.repeat(vectoriser.rules[::2] == RAW, np.diff(vectoriser.edges))
    if measured.any() and model.recollection:
        steps.append(0.3 / np.sqrt(model.recollection.curvatures[: len(measured)][measured].max() + 1e-12))
    return model.step if model.step and measured.any() else float(np.float32(max(min(steps), 1e-12)))


def _pruned(scorer: Scorer, kept: Array) -> Scorer:
    pairs, named = scorer.pairs, len(scorer.vectoriser.names)
    listed = pairs.only(kept)
    assert listed.starts is not None
    used = np.flatnonzero(np.diff(listed.starts)[:named])
    if pairs.width == 1 and pairs.starts is None:
        return scorer.take(used)
    weights = np.append(scorer.weights[: pairs.size][kept], scorer.weights[pairs.size :])
    return replace(scorer, pairs=listed, weights=weights).take(used)


def _refitted(model: Model, scorer: Scorer, dataset: Dataset) -> Scorer:
    design, pairs = design_with(dataset, scorer), scorer.pairs
    task = task_for(design, settings_of(model).model_copy(update=QUICKEST), np.arange(len(dataset)), dataset.threads)
    l2 = _REFIT_FIRMNESS * (model.training.l2 or usual_l2(task))
    if not model.multilabel:
        result = replace(task, pairs=pairs).solve(Penalty(l2=l2, centres=scorer.weights.astype(np.float64)), tol=1e-2)
        weights = result.weights
    else:
        # Each label is fitted over all the predicates, and keeps the pairs that it had.
        result = task.solve(Penalty(l2=l2, centres=pairs.table(scorer.weights).ravel().astype(np.float64)), tol=1e-2)
        weights = task.pairs.table(result.weights)[pairs.repeat(np.arange(pairs.n_predicates)), pairs.label_of_each()]
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return design.scorer(pairs, weights)


def _rounded(model: Model, scorer: Scorer, step: float) -> Model:
    """Exactly as its file will hold it. Scales keep four significant bits."""
    weights = np.rint(scorer.weights / np.float32(step)) * np.float32(step)
    scales = ((scorer.vectoriser.scales.astype(np.float16).view(np.uint16) + 0x40) & 0xFF80).view(np.float16)
    scorer = replace(scorer, vectoriser=replace(scorer.vectoriser, scales=scales.astype(np.float32)), weights=weights)
    training = replace(model.training, held_out=None)
    return replace(model, scorer=scorer, training=training, recollection=None, step=step)
