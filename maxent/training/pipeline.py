"""The one pipeline by which training, updating, shrinking and experiments get their weights: tune, solve, assemble."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from maxent._util.threads import both, thread_count, until_interrupted
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier, UpdateState
from maxent.classifier.predictions import Predictions
from maxent.classifier.summary import Constraint, Summary
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.errors import SettingError
from maxent.features.plugins import plain_data
from maxent.features.space import FeatureSpace
from maxent.labels import LabelEncoder
from maxent.linear.weights import Pairs, Weights
from maxent.solvers.diagnostics import Diagnostics
from maxent.solvers.minimize import SolverResult, named_solver
from maxent.solvers.objective import Penalty
from maxent.storage.memory import MemoryStore
from maxent.training.blend import BaseModels, Blend, has_text
from maxent.training.estimator import Estimator, Sampled, estimator_for, with_pairs_chosen
from maxent.training.features import FittedFeatures, fit_features
from maxent.training.tuning import Guesser, Tuner, Tuning, TuningPlan

# What held-out rows showed of the optimum is taken to hold for weights whose gap is within this share of F.
_NEAR = 0.05
# The settings that a model records, and under which it is fitted again.
_SOLVER_KEYS = ("solver", "tol", "max_iter", "seed")
# A model file has the first four in full, and the others do not change it.
_UNRECORDED_KEYS = ("features", "candidates", "labels", "plugins", "threads", "storage", "scheduler")


@dataclass(frozen=True, eq=False)
class Fit:
    """A classifier, with what ties it to the dataset that it was trained on."""

    classifier: Classifier
    estimator: Estimator
    result: SolverResult
    """Its weights are those before calibration and blending."""
    tuning: Tuning

    def predict(self, rows: Array) -> Predictions:
        """Answer for any rows of the dataset, without running a feature function again."""
        return self.classifier.predict_features(self.estimator.features.transform(rows), self.estimator.threads)


class _Solution(NamedTuple):
    """A solver's result, with all that the rows must say about it for a classifier to be assembled."""

    result: SolverResult
    diagnostics: Diagnostics
    state: UpdateState
    base_models: BaseModels | None

    @staticmethod
    def of(estimator: Estimator, result: SolverResult, blends: bool, earlier: UpdateState | None) -> "_Solution":
        """Measure a result. The state adds up the rows and any earlier ones, and the base models rest on it."""
        result = replace(result, weights=result.weights.astype(np.float32, copy=False))
        sizes, value = estimator.targets.label_sizes(estimator.row_weights), estimator.typical_value
        if earlier:
            sizes, value = sizes + earlier.label_sizes, earlier.typical_value
        none = Weights.none(estimator.pairs.n_predicates, len(sizes))

        def add_up() -> tuple[BaseModels | None, Weights]:
            if not blends:
                return None, none
            sums = estimator.label_sums()
            if earlier:
                sums.table()[:] += earlier.label_sums.table()
            base_models = BaseModels.of(estimator.features.crossed.vectoriser, sums, sizes, value, estimator.threads)
            # Pruned weights cannot be unblended, so an update has no use for the sums.
            return base_models, none if isinstance(estimator, Sampled) else sums.only(sums.values != 0)

        threads = estimator.threads if blends and isinstance(estimator.features.store, MemoryStore) else 1
        diagnostics, added = both(lambda: estimator.diagnose(result.weights), add_up, threads)
        base_models, kept = added
        curvatures = diagnostics.curvatures + earlier.curvatures if earlier else diagnostics.curvatures
        state = UpdateState(curvatures.astype(np.float32), sizes.astype(np.float32), value, kept)
        return _Solution(result, diagnostics, state, base_models)


@dataclass(eq=False)
class Pipeline:
    """The steps from fitted features to a classifier. A step whose outcome is given is skipped."""

    features: FittedFeatures
    settings: Settings
    """Resolved, and otherwise as the user gave them."""
    rows: Array
    tuning: Tuning | None = None
    """By default it is chosen on held-out rows, as far as the settings ask."""
    estimator: Estimator | None = None
    prior: Penalty | None = None
    """A penalty that is centred on earlier weights, in place of the settings' l1 and l2."""
    start: Array | None = None
    earlier: UpdateState | None = None
    """What stands for the rows behind the prior, laid out for these features and labels."""
    keeps: Literal["nothing", "features", "folds"] = "features"
    """What is needed afterwards: nothing, the store's features for other fits, or also the folds for a report."""
    guesser: Guesser | None = None
    """Where some rows' labels are guesses, it guesses them afresh for each fold."""
    blend: Blend | None = None
    """One that was chosen on guessed labels, of which held-out rows are to settle only the temperature."""
    recorded: dict[str, Any] = field(default_factory=dict)
    """More for the summary, such as the data's fingerprint and how many of the rows are unlabelled."""
    _tuner: Tuner | None = None

    @staticmethod
    def of(dataset: Dataset, settings: Settings, rows: Array | None = None, after: Fit | None = None) -> "Pipeline":
        """Fit features on `rows` alone, or on all rows.

        `after` is a fit on the same rows whose settings differ only in the penalty or the solver. Its matrix is used
        again, and its weights are the start.
        """
        if settings.solver != "auto":
            named_solver(settings.solver)
        settings = with_pairs_chosen(settings, dataset)
        if after and isinstance(after.estimator, Sampled) != (settings.pairs == "sampled"):
            after = None
        rows, plan = dataset.training_rows(settings, rows), TuningPlan.of(settings, dataset.targets)
        features = after.estimator.features if after else fit_features(dataset, settings, rows)
        if settings.blend and not has_text(features.crossed.vectoriser):
            raise SettingError("blend mixes the weights of text features, and there are none. Remove it.", ("blend",))
        if after is None:
            return Pipeline(features, settings, rows)
        threads = thread_count(settings.threads)
        estimator = replace(after.estimator, settings=plan.for_fitting(settings), threads=threads)
        return Pipeline(features, settings, rows, estimator=estimator, start=after.result.weights)

    @cached_property
    def plan(self) -> TuningPlan:
        """What the settings ask of held-out rows."""
        return TuningPlan.of(self.settings, self.features.dataset.targets)

    def run(self) -> Fit:
        """Tune, solve and assemble. Ctrl-C raises KeyboardInterrupt, as anywhere else."""
        ahead = self._tune()
        result = ahead.result if ahead else self.solve()
        assert self.estimator and self.tuning
        # What held-out rows showed of finished weights does not hold for those that are far from the optimum.
        is_near = self.prior or result.status in ("converged", "sampled") or result.gap <= _NEAR * result.objective
        tuning = self.tuning if is_near else self.plan.untried()
        return self.assemble(self.estimator, result, self._penalty.l2, tuning, ahead)

    def run_until_interrupted(self) -> Fit:
        """Run, but after Ctrl-C return the best weights so far, if there are any, with the status "interrupted"."""
        return until_interrupted(self.run, self._best_so_far)

    def _tune(self) -> _Solution | None:
        """Settle the tuning. Where its l2 can be foreseen, solve meanwhile, and return that solution if it stands."""
        if self.tuning is not None or not self.plan:
            self.tuning = self.tuning or self.plan.untried()
            return None
        tuner = self._tuner = Tuner(
            self.features, self.settings, self.rows, self.keeps == "folds", self.guesser, self.blend
        )
        threads, l2 = thread_count(self.settings.threads), tuner.likely_l2

        def solve_ahead() -> _Solution:
            estimator = self._estimator()
            result = estimator.solve(self._penalty, self.start)
            return _Solution.of(estimator, result, self.plan.blend, self.earlier)

        # A sampled fit goes first, to guide the folds. A corpus that is not in memory has no room for two fits at once.
        if l2 is not None and isinstance(estimator := self.settings.pairs == "sampled" and self._estimator(), Sampled):
            result = estimator.solve(self._penalty, self.start)
            measure = partial(_Solution.of, estimator, result, self.plan.blend, self.earlier)
            tuning, ahead = both(partial(tuner.run, guide=estimator.cells), measure, threads)
        elif l2 is not None and threads > 1 and isinstance(self.features.store, MemoryStore):
            ahead, tuning = both(solve_ahead, tuner.run, threads)
        else:
            ahead, tuning = None, tuner.run()
        untried = self.plan.untried()
        self.tuning = tuning or (replace(untried, l2=l2, blend=self.blend) if self.blend else untried)
        return ahead if self.tuning.l2 == l2 else None

    def _estimator(self) -> Estimator:
        if self.estimator is None:
            settings = self.plan.for_fitting(self.settings)
            self.estimator = estimator_for(self.features, settings, self.rows, thread_count(settings.threads))
        return self.estimator

    def solve(self, tol: float | None = None) -> SolverResult:
        """Solve under the settled tuning. With `tol`, the fit is an inexact one."""
        estimator = self._estimator()
        if self.keeps == "nothing":
            self.features.store.release()
        return estimator.solve(self._penalty, self.start, tol)

    @property
    def _penalty(self) -> Penalty:
        assert self.estimator
        l2 = self.tuning.l2 if self.tuning else self._tuner.likely_l2 if self._tuner else None
        return self.prior or Penalty(self.settings.l1, self.estimator.usual_l2() if l2 is None else l2)

    def _best_so_far(self) -> Fit | None:
        tuning = self.tuning if self.prior and self.tuning else self.plan.untried()
        final = self.estimator.best_so_far() if self.estimator else None
        of_fold = self._tuner.best_so_far() if self._tuner else None
        # With several labels a row, some labels of the final fit have no weights yet, whereas a fold's has them all.
        if of_fold and (final is None or self.features.dataset.targets.independent):
            return self.assemble(*of_fold, tuning)
        return self.assemble(self.estimator, final, self._penalty.l2, tuning) if self.estimator and final else None

    def assemble(
        self, estimator: Estimator, result: SolverResult, l2: float, tuning: Tuning, solution: _Solution | None = None
    ) -> Fit:
        """Make a classifier from the solution of this pipeline's estimator, or of one of its folds."""
        dataset, space, targets = self.features.dataset, estimator.features.space, estimator.targets
        blends = tuning.blend.has_base_models
        result, diagnostics, state, base_models = solution or _Solution.of(estimator, result, blends, self.earlier)
        if not blends:
            no_sums = Weights.none(len(state.curvatures), len(targets.labels))
            state, base_models = replace(state, label_sums=no_sums), None
        weights = Weights(estimator.pairs, result.weights)
        counts, documents = dataset.label_counts(self.settings, estimator.rows), len(estimator.rows)
        class_weights, thresholds = targets.decision_parameters(counts, documents, self.plan.class_weights)
        constraints = tuple(_constraint(space, weights.pairs, targets.labels, *each) for each in diagnostics.violations)
        kind = "sampled" if isinstance(estimator, Sampled) else weights.pairs.kind
        summary = Summary(
            documents, result.solver, result.status, result.iterations, self.settings.l1, l2, kind,
            result.objective, result.gap, diagnostics.log_likelihood, diagnostics.entropy, constraints,
            tuning.blend.inverse_temperature, tuning.blend.named, tuning.held_out, tuning.abstention,
            tuning.least_familiarity, label_counts=tuple(counts.tolist()), settings=_recorded(self.settings),
            blank_gets_prior=estimator.lacks_blank_rows(),
            class_weights=() if class_weights is None else tuple(class_weights.tolist()), recall=tuning.recall,
            reference=tuning.reference, **self.recorded,
        )  # fmt: skip
        weights = tuning.blend.apply(weights, space.vectoriser, base_models)
        weights = weights if self.prior else estimator.finished(weights)
        thresholds = thresholds if tuning.thresholds is None else tuning.thresholds
        columns = dataset.documents.text, dataset.label_column
        classifier = Classifier(type(targets), targets.labels, space, weights, summary, *columns, thresholds, state)
        return Fit(classifier, estimator, result, tuning)


def recorded_settings(classifier: Classifier, threads: int) -> Settings:
    """Return the settings of a classifier's training, as far as it records them."""
    features, training = classifier.features, classifier.training
    recorded = {key: value for key, value in training.settings.items() if key in _SOLVER_KEYS}
    return Settings.of(recorded).model_copy(update={
        "features": features.functions, "weighting": features.vectoriser.weighting, "bias": features.vectoriser.bias,
        "candidates": features.candidates and features.candidates.plugin, "l1": training.l1, "l2": float(training.l2),
        "pairs": training.pairs, "threads": threads,
    })  # fmt: skip


def _recorded(settings: Settings) -> dict[str, Any]:
    """Return the settings that a model records. Files, and values for each row, are noted only as having been given."""
    kept = {key: getattr(settings, key) for key in (*_SOLVER_KEYS, *["loss"] * (settings.loss != "auto"))}
    for key, default in Settings.model_fields.items():
        if key in kept or key in _UNRECORDED_KEYS or (value := getattr(settings, key)) is None:
            continue
        if key in ("row_weights", "group", "time", "picked_by", "unlabelled"):
            kept[key] = value if isinstance(value, bool) or (isinstance(value, str) and key != "unlabelled") else True
        elif key == "teacher":
            kept[key] = value.model or True
        elif value != default.default:
            kept[key] = json.loads(
                json.dumps(plain_data(value.model_dump() if key == "select" else value), default=str)
            )
    kept |= {"strip": list(settings.stripped)} if settings.strip else {}
    return kept | {"balanced": settings.class_weights == "balanced"}


def _constraint(space: FeatureSpace, pairs: Pairs, labels: LabelEncoder, position: int, *counts: float) -> Constraint:
    if space.joint and position >= pairs.size:
        return Constraint(space.joint.name(position - pairs.size), None, *counts)
    predicate, label = (int(each[0]) for each in pairs.locate(np.array([position])))
    return Constraint(space.vectoriser.name(predicate), labels[label], *counts)
