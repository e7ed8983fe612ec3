"""Training on keywords and unlabelled rows: a first model, guesses from it, and the usual pipeline on those.

Every fold guesses afresh from its own labelled rows, so a held-out row has no say in the model that is tested on it.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxent._util import progress
from maxent._util.memory import require_memory
from maxent._util.types import Array
from maxent.config.settings import Settings
from maxent.data.dataset import Dataset
from maxent.data.splits import Split, apart_from, independent_groups
from maxent.errors import SettingError, listed, warn
from maxent.features.builtin.embedding import Embedding
from maxent.features.function import Function
from maxent.features.space import rule_for
from maxent.features.specs import default_features
from maxent.features.weighting import UNIT, inverse_frequency
from maxent.linear.sparse import SparseRows
from maxent.training.blend import Blend
from maxent.training.features import bound_functions, functions_of, near_copies, store_for
from maxent.training.pipeline import Fit, Pipeline
from maxent.training.tuning import Tuner
from maxent.training.unlabelled.neighbours import neighbour_graph
from maxent.training.unlabelled.pool import Pool
from maxent.training.unlabelled.self_training import SelfTraining, Teacher
from maxent.training.unlabelled.shares import completed, estimated_shares, firmness_of, given_shares

# The settings that the first model shares with the final one. For the rest it takes the defaults.
_SHARED_KEYS = ("features", "weighting", "min_count", "seed", "threads", "storage", "keywords")
# In the final fit, a labelled row weighs as much as this many rows whose guess is certain.
_LABELLED_WEIGHT = 5.0
# Base models of thousands of rows give far larger scores than the blend's priors allow for. Chosen on fewer held-out
# rows than this, their coefficients can undo the whole model, so they are chosen on the guesses. Labelled rows then
# call for about this share of the inverse temperature that guesses do.
_FEWEST_TO_BLEND, _SOFTENING = 100, 0.4
_NEIGHBOURS = 20
# A fold takes no more unlabelled rows than this, since all the folds are in memory at once.
_MOST_IN_A_FOLD = 20_000
_BYTES_PER_CELL = 80


@dataclass(frozen=True, eq=False)
class Labeller:
    """All that the guesses from any choice of labelled rows share. Nothing in it depends on a label."""

    base: Dataset
    pool: Pool
    settings: Settings
    """With the features filled in."""
    matrix: SparseRows | None
    """The text features of the pool's dataset, unless no row is unlabelled."""
    teacher: Teacher | None

    @staticmethod
    def of(base: Dataset, settings: Settings) -> "Labeller":
        """Read and extract the keywords and the unlabelled rows, once for all the fits on a dataset."""
        pool = Pool.of(base, settings)
        dataset, settings = pool.dataset, settings.model_copy(update={"features": functions_of(base, settings)})
        if not len(pool.unlabelled):
            _refuse_unused(settings)
            return Labeller(base, pool, settings, None, None)
        rows = np.union1d(np.flatnonzero(dataset.targets.is_labelled), pool.unlabelled)  # type: ignore[arg-type]
        functions = bound_functions(dataset, settings, rows)[0]
        of_text = [each for each in functions if all(rule_for(kind, "tfidf") >= UNIT for kind in each.kinds)]
        of_text = of_text or default_features(dataset.documents, len(dataset.targets.labels))
        matrix = dataset.cached(("text", of_text), partial(_text_matrix, dataset, settings, of_text, rows))
        size = _BYTES_PER_CELL * (len(rows) + matrix.n_columns // 8) * len(dataset.targets.labels)
        require_memory(size, "Guessing among so many labels", "Use fewer unlabelled rows.")
        model = settings.teacher or next((each for each in functions if isinstance(each, Embedding)), None)
        if model is None:
            return Labeller(base, pool, settings, matrix, None)
        teacher = dataset.cached((model, settings.seed), partial(_teacher, dataset, settings, model, rows))
        return Labeller(base, pool, settings, matrix, teacher)

    def pipeline(self, rows: Array | None) -> Pipeline:
        """Return the pipeline for some of the base's rows, or for all that have a label."""
        dataset, pool, own = self.pool.dataset, self.pool, np.arange(len(self.base))
        rows = dataset.training_rows(self.settings, own if rows is None else rows)
        unlabelled, others = pool.unlabelled, Split(rows, np.setdiff1d(own, rows))
        if self.matrix is None:
            pipeline = Pipeline.of(dataset, self.settings, np.append(rows, pool.keywords))
            return replace(pipeline, recorded={"keywords": len(pool.keywords)})
        unlabelled = unlabelled[np.diff(self.matrix.indptr)[unlabelled] > 0]
        unlabelled = apart_from(dataset, unlabelled, others, independent_groups(dataset, near_copies(dataset)))
        self._warn_of_silent_labels(labelled := np.append(rows, pool.keywords))
        with progress.task("Labelling the unlabelled rows"), progress.listening(None):
            guessed, every = self.guessed(np.append(labelled, unlabelled))
        counted = {"unlabelled": len(unlabelled), "keywords": len(pool.keywords)}
        guesser = partial(self.guessed, most=_MOST_IN_A_FOLD)
        pipeline = replace(Pipeline.of(guessed, self.settings, every), guesser=guesser, recorded=counted)
        if pipeline.plan.blend and len(dataset.typical(rows)) < _FEWEST_TO_BLEND:
            return replace(pipeline, blend=_blend_for_guesses(pipeline))
        return pipeline

    def guessed(self, rows: Array, most: int | None = None) -> tuple[Dataset, Array]:
        """Guess labels for the unlabelled ones among `rows` from the others alone.

        Return the dataset with those labels, and the rows to train on, which have at most `most` guesses.
        """
        dataset, is_labelled = self.pool.dataset, np.isin(rows, self.pool.unlabelled, invert=True)
        labelled, unlabelled = rows[is_labelled], rows[~is_labelled]
        if not len(unlabelled):
            return dataset, rows
        if is_sample := bool(most and len(unlabelled) > most):
            unlabelled = np.sort(np.random.default_rng(self.settings.seed).choice(unlabelled, most, replace=False))
        teacher = self.teacher and self.teacher.take(np.append(labelled, unlabelled))
        if teacher and is_sample:  # Most of a row's neighbours are not in the sample.
            graph = neighbour_graph(teacher.vectors, _NEIGHBOURS, self.settings.seed, dataset.threads)
            teacher = Teacher(teacher.vectors, graph)
        guesses, weights = self._guesses(labelled, unlabelled, teacher), dataset.row_weights(self.settings).copy()
        weights[unlabelled] *= guesses.max(axis=1) ** 2 / _LABELLED_WEIGHT
        targets = dataset.targets.with_labels(unlabelled, guesses.argmax(axis=1))
        return dataset.changed(targets=targets, given_weights=weights), np.union1d(
            labelled, unlabelled[weights[unlabelled] > 0]
        )

    def _guesses(self, labelled: Array, unlabelled: Array, teacher: Teacher | None) -> Array:
        assert self.matrix is not None
        dataset, rows = self.pool.dataset, np.append(labelled, unlabelled)
        settings = Settings().model_copy(update={key: getattr(self.settings, key) for key in _SHARED_KEYS})
        first = replace(Pipeline.of(dataset, settings, labelled), keeps="folds").run()
        batches = np.array_split(unlabelled, len(unlabelled) // _MOST_IN_A_FOLD + 1)
        probabilities = np.vstack([first.predict(batch).probabilities for batch in batches], dtype=np.float32)
        targets, weights = dataset.targets[labelled], dataset.row_weights(settings)
        known = targets.y if targets.y.ndim == 2 else targets.y[:, None] == np.arange(len(targets.labels))
        shares, firmness = self._shares(first, probabilities, known.any(axis=0))
        return SelfTraining(
            self.matrix.take(rows), known.astype(np.float32), weights[labelled] / weights[unlabelled[0]], shares,
            firmness, teacher,
        ).guesses(np.log(probabilities + np.float32(1e-12)))  # fmt: skip

    def _shares(self, first: Fit, probabilities: Array, is_known: Array) -> tuple[Array, Array]:
        """Return each label's expected share of the unlabelled rows, and how far it is insisted on."""
        dataset, n_labels = self.pool.dataset, len(is_known)
        typical, held_out = dataset.typical(first.estimator.rows), np.zeros(n_labels)
        for _, _, answers in first.tuning.folds:
            held_out += np.bincount(answers.chosen.y, minlength=n_labels)
        counts = dataset.label_counts(self.settings, typical) if len(typical) else np.zeros(n_labels)
        answers_given = np.bincount(probabilities.argmax(axis=1), minlength=n_labels)
        shares = estimated_shares(counts, held_out, answers_given) * is_known
        firmness = np.full(n_labels, firmness_of(n_labels, held_out.sum()))
        if self.settings.label_shares is not None:
            given = given_shares(self.settings.label_shares, dataset.targets.labels)
            shares, firmness = completed(given, shares) * is_known, np.where(np.isnan(given), firmness, 1)
        return shares / max(shares.sum(), 1e-300), firmness

    def _warn_of_silent_labels(self, labelled: Array) -> None:
        targets = self.pool.dataset.targets[labelled]
        if silent := targets.labels.decode(targets.label_sizes(np.ones(len(labelled))) == 0):
            warn(f"No row can be given the label {listed(silent)}, which has no labelled row and no keyword.")


def _blend_for_guesses(pipeline: Pipeline) -> Blend | None:
    """Return the blend that best gives held-out rows their guessed labels, softened since guesses can be wrong."""
    dataset = pipeline.features.dataset
    features = replace(pipeline.features, dataset=dataset.changed(is_typical=None))
    tuning = Tuner(
        features, pipeline.settings.model_copy(update={"precision": None, "recall": None}), pipeline.rows
    ).run()
    return tuning.blend.times(_SOFTENING) if tuning else None


def _refuse_unused(settings: Settings) -> None:
    """Refuse the settings that would do nothing, since no row is unlabelled."""
    for key in ("teacher", "label_shares", "unlabelled"):
        if (value := getattr(settings, key)) is not None and value is not False:
            cause = (
                "no row lacks a label, apart from copies of labelled ones"
                if settings.uses_unlabelled
                else "unlabelled is false"
            )
            raise SettingError(f"{key} needs unlabelled rows, but {cause}. Add some, or remove {key}.", (key,))


def _text_matrix(dataset: Dataset, settings: Settings, functions: list[Function], rows: Array) -> SparseRows:
    """Return the TF-IDF of every row, over the predicates that two of `rows` have: one row's own can tell no other."""
    store = store_for(dataset, settings)
    found = store.vocabulary(functions, rows, [2 for each in functions for _ in each.kinds])
    scales = inverse_frequency(found.frequencies, len(rows)).astype(np.float32)
    found = replace(found, vectoriser=replace(found.vectoriser, weighting="tfidf", scales=scales))
    return store.matrix(found, np.arange(len(dataset)), dataset.threads)[0]


def _teacher(dataset: Dataset, settings: Settings, model: Function, rows: Array) -> Teacher:
    """Return a sentence model's vectors for every row, and the graph among `rows`."""
    from scipy.sparse import csr_array

    store = store_for(dataset, settings)
    dimensions = store.vocabulary([model], rows, [1])
    vectors = store.matrix(dimensions, np.arange(len(dataset)), dataset.threads)[0].to_scipy().toarray()
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    with progress.task("Finding the teacher's neighbours"):
        edges = neighbour_graph(vectors[rows], _NEIGHBOURS, settings.seed, dataset.threads).tocoo()
    return Teacher(vectors, csr_array((edges.data, (rows[edges.row], rows[edges.col])), (len(dataset),) * 2))
