"""A smaller model file: prune the weights that matter least, refit the rest if there is data, and round them."""

import re
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import ByteSize, TypeAdapter, ValidationError

from maxent._util import progress
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.file_format import to_bytes
from maxent.data.dataset import Dataset
from maxent.data.documents import Documents
from maxent.errors import MaxentError
from maxent.features.weighting import RAW
from maxent.linear.weights import Weights
from maxent.solvers.objective import Penalty
from maxent.training.blend import Blend
from maxent.training.estimator import estimator_for
from maxent.training.features import FittedFeatures
from maxent.training.folds import QUICKEST
from maxent.training.pipeline import Pipeline, recorded_settings
from maxent.training.thresholds import Remake, has_seen, with_new_thresholds
from maxent.training.tuning import Tuning
from maxent.training.update import dataset_for

# Roughly what a weight and a predicate take once packed. They only guide the search, which measures each file.
_WEIGHT_BYTES, _PREDICATE_BYTES = 1.5, 6.0
# The rounding step, as a share of the kept weights' root mean square, and the scale of the prior under which refitting
# corrects what pruning broke, as a multiple of l2. On six corpora, half or twice either did about as well.
_STEP, _REFIT_PRIOR_SCALE = 1 / 6, 16.0
_GOOD_FILL, _ROOM_TO_SPARE, _ATTEMPTS = 0.96, 0.8, 12
# Thresholds are set after the size, and their new digits may pack less well than the old.
_THRESHOLD_BYTES = 96


def bytes_in(size: int | float | str) -> int:
    """Return the bytes in a size such as 250000, "500kB" or "1 MiB"."""
    # Pydantic would stop reading at a comma, and take 1,500kB for one byte.
    if re.fullmatch(r"\s*\d*\.?\d+\s*[a-zA-Z]*\s*", str(size)):
        with suppress(ValidationError):
            return int(TypeAdapter(ByteSize).validate_python(size))
    raise MaxentError(f"'{size}' is not a size. Write it like 1MB, 500kB or 250000.")


def shrink(
    large: Classifier, size: int | str, rows: tuple[Documents, list[Any]] | None, threads: int | None
) -> Classifier:
    """Make a classifier whose file is at most `size`, refitted on any `rows`, which are documents and their labels."""
    budget, dataset = bytes_in(size), rows and dataset_for(large, *rows, threads)
    if dataset and (unknown := set(dataset.targets.labels) - set(large.labels)):
        raise MaxentError(f"The data has the label '{unknown.pop()}', which the model lacks. Update it, then shrink.")
    dataset = dataset and _weighted_as_in_training(dataset, large)
    has_thresholds = large.training.abstention or large.training.least_familiarity
    room, (centred, order) = budget - _THRESHOLD_BYTES * bool(has_thresholds), _by_saliency(large)
    step = _rounding_step(large, centred.weights.values[order[: int(room / _WEIGHT_BYTES) + 1]])
    best, count, keeps_all = _largest_that_fits(centred, order, step, room, dataset)
    if keeps_all and (fill := len(to_bytes(best)) / room) < _ROOM_TO_SPARE and not large.step:
        # Nothing was pruned, so the room that is left goes to finer rounding.
        step *= max(fill**2, 0.125)
        best, count, _ = _largest_that_fits(centred, order, step, room, dataset)
    remake = _remaker(large, dataset, count, step) if dataset and has_thresholds else None
    return with_new_thresholds(best, dataset, remake, "shrinking", familiarity=True)


def _remaker(large: Classifier, dataset: Dataset, count: int, step: float) -> Remake | None:
    """Return a way to make a classifier like the shrunk one from some of the rows, without seeing the others.

    If the large one was trained on these rows, that takes training another in its place, which needs most of them.
    """

    def shrunk(classifier: Classifier, rows: Array) -> Classifier:
        centred, order = _by_saliency(classifier)
        return _compressed(centred, _visible(centred, order, step)[:count], step, dataset.take(rows))

    if has_seen(large, dataset) is False:
        return partial(shrunk, large)
    if large.step or 2 * len(dataset) < large.training.documents:
        return None
    settings = recorded_settings(large, dataset.threads)
    tuning = Tuning(large.training.l2, Blend.of(large.training), thresholds=large.thresholds)
    return lambda rows: shrunk(replace(Pipeline.of(dataset, settings, rows), tuning=tuning).run().classifier, rows)


def _by_saliency(large: Classifier) -> tuple[Classifier, Array]:
    """Return the classifier with each predicate's weights centred, and their positions from the most salient down."""
    pairs = large.weights.pairs
    state = large.update_state
    weights = replace(large.weights, values=large.weights.values.copy())
    if pairs.kind == "all" and not large.targets_type.independent:
        # Adding one number to all of a predicate's weights changes no probability, and the median leaves most near 0.
        table = weights.table()
        table -= np.median(table, axis=1, keepdims=True)
    # Dropping a weight raises the loss by about curvature·w²/2, its saliency (LeCun, Denker and Solla 1989).
    curvatures = state.curvatures if state else np.ones(pairs.n_predicates, np.float32)
    saliency = (weights.crossed**2 * pairs.repeat(curvatures + np.float32(1e-12))).astype(np.float32, copy=False)
    if large.features.vectoriser.bias:
        saliency[pairs.repeat(np.arange(pairs.n_predicates) == pairs.n_predicates - 1)] = np.inf
    return replace(large, weights=weights, update_state=None), _falling_order(saliency)[: np.count_nonzero(saliency)]


def _falling_order(values: Array) -> Array:
    """Return a stable argsort of float32 values from the largest down to 0, by a quicker sort of their bits."""
    keys = np.arange(len(values), dtype=np.uint64)
    keys.view(np.uint32)[int(sys.byteorder == "little") :: 2] = ~values.view(np.uint32)
    keys.sort()
    keys &= np.uint64(2**32 - 1)
    return keys.view(np.int64)


def _visible(classifier: Classifier, order: Array, step: float) -> Array:
    """Leave out the positions of the weights that round to 0."""
    return np.asarray(order[np.abs(classifier.weights.values[order]) > step / 2])


def _largest_that_fits(
    large: Classifier, order: Array, step: float, budget: int, dataset: Dataset | None
) -> tuple[Classifier, int, bool]:
    """Keep the first weights of `order`. Return the classifier, how many, and whether that is all that are visible."""
    order, best_count, pairs = _visible(large, order, step), 0, large.weights.pairs
    costs, firsts = np.full(len(order), _WEIGHT_BYTES), np.full(pairs.n_predicates, len(order))
    np.minimum.at(firsts, pairs.locate(order)[0], np.arange(len(order)))
    costs[firsts[firsts < len(order)]] += _PREDICATE_BYTES
    costs, allowance, best, least = np.cumsum(costs), float(budget), None, budget
    with progress.task("Shrinking") as advance:
        for _ in range(_ATTEMPTS):
            count = int(np.searchsorted(costs, allowance))
            candidate = _compressed(large, order[:count], step, dataset)
            least = len(to_bytes(candidate))
            advance(note=f"{least:,} bytes")
            if least <= budget:
                best, best_count = candidate, count
                if least >= _GOOD_FILL * budget or count == len(costs):
                    break
            elif best or not count:
                break
            allowance *= ((1 + _GOOD_FILL) / 2 * budget / least) ** (1 if least <= budget else 1.3)
    if best is None or not (len(best.features.vectoriser.names) or best.features.joint or count == len(costs)):
        raise MaxentError(
            f"No useful model fits in {budget:,} bytes: labels and options alone take {least:,}. Allow more."
        )
    return best, best_count, count == len(costs) and least <= budget


def _weighted_as_in_training(dataset: Dataset, large: Classifier) -> Dataset:
    """Give each label the share that it had in training, or refitting would undo class weights."""
    if dataset.targets.independent or large.update_state is None:
        return dataset
    codes = dataset.targets.strata()
    wanted = large.update_state.label_sizes.astype(np.float64) * len(codes) / large.training.documents
    return replace(dataset, given_weights=wanted[codes] / np.bincount(codes)[codes])


def _rounding_step(large: Classifier, likely_kept: Array) -> float:
    """Choose the step to which weights are rounded. Those of joint features and of large values call for a fine one."""
    vectoriser, joint = large.features.vectoriser, large.weights.joint
    steps = [_STEP * np.sqrt(np.square(likely_kept, dtype=np.float64).mean()) if len(likely_kept) else 1.0]
    if joint.any():
        steps.append(np.abs(joint[joint != 0]).min() / 100)
    measured = np.repeat(vectoriser.rules[::2] == RAW, np.diff(vectoriser.edges))
    if measured.any() and large.update_state:
        steps.append(0.3 / np.sqrt(large.update_state.curvatures[: len(measured)][measured].max() + 1e-12))
    return large.step if large.step and measured.any() else float(np.float32(max(min(steps), 1e-12)))


def _compressed(large: Classifier, positions: Array, step: float, dataset: Dataset | None) -> Classifier:
    """Keep only the weights at these positions, refit them if there are rows, and round them as the file will."""
    small = _pruned(large, positions)
    weights, vectoriser = _refitted(small, dataset) if dataset else small.weights, small.features.vectoriser
    weights = replace(weights, values=np.rint(weights.values / np.float32(step)) * np.float32(step))
    # Scales keep four significant bits.
    scales = ((vectoriser.scales.astype(np.float16).view(np.uint16) + 0x40) & 0xFF80).view(np.float16)
    features = replace(small.features, vectoriser=replace(vectoriser, scales=scales.astype(np.float32)))
    return replace(
        small, features=features, weights=weights, training=replace(small.training, held_out=None), step=step
    )


def _pruned(large: Classifier, positions: Array) -> Classifier:
    weights, kept = large.weights, np.zeros(large.weights.pairs.size, bool)
    kept[positions] = True
    listed = weights.pairs.only(kept)
    assert listed.starts is not None
    if weights.pairs.width > 1 or weights.pairs.starts is not None:
        large = replace(large, weights=weights.only(kept))
    return large.take(np.flatnonzero(np.diff(listed.starts)[: len(large.features.vectoriser.names)]))


def _refitted(small: Classifier, dataset: Dataset) -> Weights:
    features, rows = FittedFeatures.of_space(dataset, small.features), np.arange(len(dataset))
    kind = "sampled" if small.training.pairs == "sampled" else "all"
    settings = recorded_settings(small, dataset.threads).model_copy(update=QUICKEST | {"pairs": kind})
    estimator = estimator_for(features, settings, rows, dataset.threads).with_pairs(small.weights.pairs)
    l2 = _REFIT_PRIOR_SCALE * (small.training.l2 or estimator.usual_l2())
    centres = small.weights.on(estimator.pairs).values
    prior = Penalty(l2=l2, centres=centres.astype(np.float64))
    result = Pipeline(features, settings, rows, Tuning(l2), estimator, prior).solve(tol=1e-2)
    return Weights(estimator.pairs, result.weights.astype(np.float32, copy=False)).on(small.weights.pairs)
