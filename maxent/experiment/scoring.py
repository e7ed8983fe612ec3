"""From the outcomes of single fits to a result: pooled scores, curves, tests and the choice of a variant."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.classifier.predictions import Predictions
from maxent.data.splits import Split
from maxent.errors import counted
from maxent.evaluation.metrics import Scores
from maxent.experiment.baselines import MAJORITY
from maxent.experiment.config.variants import Variant
from maxent.experiment.data import Data
from maxent.experiment.fitting import Fitter, Outcome, Trial, merit
from maxent.experiment.results import CurvePoint, Entry, Result, tested_against_first
from maxent.linear.sparse import sorted_distinct
from maxent.model.model import Model
from maxent.training.pipeline import Fit


def entries_of(fitter: Fitter, baselines: list[str], shares: list[float]) -> list[Entry]:
    """Score every variant and baseline on the pooled folds, and test each against the first."""
    data, entries = fitter.data, [_variant_entry(fitter, variant, shares) for variant in fitter.variants]
    entries += [Entry(name, "baseline", *_pooled(data, _outcomes(fitter, name))) for name in baselines]
    if MAJORITY in baselines:
        # Every entry's scores take the majority baseline's own answers, so that the two figures agree.
        answers = next(entry.predictions.chosen.y for entry in entries if entry.name == MAJORITY)
        entries = [replace(entry, evaluation=entry.evaluation.with_majority(answers)) for entry in entries]
    return tested_against_first(entries, data.metric, data.groups[data.tested], data.variance_inflation)


def result_of(title: str, fitter: Fitter, entries: list[Entry], final: Fit, threads: int | None = None) -> Result:
    """Put an experiment's findings together. `final` is the chosen variant on all the training rows."""
    data, notes, final_test, (position, chosen_on) = fitter.data, [], None, choose_variant(fitter.data, entries)
    if data.tested_split == "train" and (test := data.rows.get("test")) is not None:
        documents = data.dataset.documents[test]
        final_test = final.classifier.evaluate(documents, final.predict(test), data.truth_of(test), data.groups[test])
    if fitter.resumed:
        notes.append(f"Took {counted(fitter.resumed, 'finished fit')} from an earlier run that was stopped.")
    return Result(
        title=title,
        method=data.method,
        metric=data.metric,
        documents=len(sorted_distinct(data.tested)),
        variants=entries,
        chosen=entries[position],
        model=Model(final.classifier, threads),
        tested=data.dataset.documents[data.tested],
        chosen_on=chosen_on,
        seen_in_training=_overlap(data.copies, data.splits),
        cautions=tuple(_leaks(data)),
        final_test=final_test,
        notes=tuple(notes),
    )


def _overlap(keys: Array, splits: list[Split]) -> int:
    """Return how many tested rows share their key with a row that their model was trained on."""
    seen = np.zeros(len(keys), bool)
    for train, test in splits:
        seen[test] |= np.isin(keys[test], keys[train])
    return int(seen.sum())


def _leaks(data: Data) -> Iterator[str]:
    """Yield a caution for each of a corpus's own splits that shares copies or groups with its training rows."""
    for name in ("dev", "test"):
        if name not in data.rows:
            continue
        split = [Split(data.rows["train"], data.rows[name])]
        copies = _overlap(data.copies, split)
        if copies and name != data.tested_split:
            yield f"The {name} split has {counted(copies, 'row')} whose text, or a near-copy, also occurs in training."
        if (group := data.evaluation.group) and (related := _overlap(data.groups, split)) > copies:
            yield f"The {name} split has {counted(related, 'row')} in groups by {group} that also occur in training."


def choose_variant(data: Data, entries: list[Entry]) -> tuple[int, str | None]:
    """Return the position of the best variant, and the rows that chose it, which are never a test split's."""
    variants = [entry for entry in entries if entry.kind == "variant"]
    if len(variants) == 1 or (data.dev is None and data.tested_split == "test"):
        return 0, None
    merits = [merit(data.metric, each.score(data.metric) if each.dev is None else each.dev) for each in variants]
    return merits.index(max(merits)), "tested" if data.dev is None else "dev"


def _outcomes(fitter: Fitter, name: str, share: float = 1.0) -> list[Outcome]:
    return [fitter.outcomes[Trial(name, split, share)] for split in range(len(fitter.data.splits))]


def _pooled(data: Data, outcomes: list[Outcome]) -> tuple[Scores, Predictions]:
    predictions = Predictions.joined([outcome.predictions for outcome in outcomes])
    scores = predictions.evaluate(data.truth_of(data.tested), data.groups[data.tested])
    return scores.with_variance_inflation(data.variance_inflation), predictions


def _variant_entry(fitter: Fitter, variant: Variant, shares: list[float]) -> Entry:
    data, outcomes = fitter.data, _outcomes(fitter, variant.name)
    scores, predictions = _pooled(data, outcomes)
    fits: list[dict[str, Any]] = []
    curve = []
    for share in (1.0, *shares):
        found = _outcomes(fitter, variant.name, share)
        fits += [{"fold": fold, "share": share, **outcome.record} for fold, outcome in enumerate(found, 1)]
        if shares:
            point = scores if share == 1 else _pooled(data, found)[0]
            size = round(fmean(outcome.record["documents"] for outcome in found))
            curve.append(CurvePoint(size, getattr(point, data.metric), point.interval(data.metric)))
    return Entry(
        name=variant.name,
        kind="ablation" if variant.ablation else "variant",
        evaluation=scores,
        predictions=predictions,
        fits=fits,
        mistakes=[mistake for outcome in outcomes for mistake in outcome.mistakes],
        compared=tuple(choice.key for choice in variant.choices),
        curve=sorted(curve),
        path=_place_on_path(variant),
        dev=None if data.dev is None else fmean(outcome.record["dev"] for outcome in outcomes),
    )


def _place_on_path(variant: Variant) -> tuple[str, str, float] | None:
    key = next((choice.key for choice in reversed(variant.choices) if choice.key in ("l1", "l2")), None)
    if key is None or variant.ablation or not isinstance(value := getattr(variant.settings, key), float) or not value:
        return None
    return ", ".join(choice.name for choice in variant.choices if choice.key != key), key, value
