"""The trained model that users hold."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent._util import progress
from maxent._util.threads import parallel_map
from maxent._util.types import Array
from maxent.data.documents import Documents, as_documents
from maxent.errors import MaxentError
from maxent.features.function import Batch, TokenFunction
from maxent.model import one_text
from maxent.model.decisions import NO_EVIDENCE, OK, UNCERTAIN, UNFAMILIAR, Decisions, Policy, Prediction
from maxent.model.recollection import Recollection
from maxent.model.scorer import Scorer
from maxent.model.summary import Summary

if TYPE_CHECKING:
    from maxent.model.explanation import Explanation
    from maxent.model.inspection import Inspection

_CELLS_PER_BATCH = 2**18


def _training(name: str) -> Any:
    """Found by name when called: training depends on models, and loading a model must not load a solver."""
    return getattr(import_module(f"maxent.training.{name}"), name)


@dataclass(eq=False, repr=False)
class Model:
    """From documents to labels. One model can be shared between threads, and across a fork."""

    _labels: tuple[Any, ...]
    scorer: Scorer
    training: Summary
    """The solver, its status and gap, and the held-out estimate."""
    text_columns: tuple[str, ...] = ()
    label_column: str | None = None
    thresholds: Array | None = None
    """In a multi-label model, the probability from which each label is given."""
    recollection: Recollection | None = None
    """What `update` needs. A shrunk model has none."""
    step: float | None = None
    """In a shrunk model, every weight is a whole multiple of this."""
    threads: int | None = None
    """How many cores a batch may use; all of them by default."""

    @property
    def labels(self) -> list[Any]:
        """Sorted: the order of the columns of `predict_proba`."""
        return list(self._labels)

    @property
    def multilabel(self) -> bool:
        return self.thresholds is not None

    def predict(self, documents: Any) -> list[Any]:
        """A label for each document, or from a multi-label model a list of labels."""
        batch = self.documents(documents)
        labels: list[Any] = [None] * len(batch)

        def keep(rows: slice, decisions: Decisions) -> None:
            labels[rows] = decisions.labels

        self._decide(batch, keep)
        return labels

    def predict_proba(self, documents: Any) -> Array:
        """Documents × labels."""
        return self.decide(documents).probabilities

    def decide(self, documents: Any) -> Decisions:
        """Each document's label, probability and status, and all its probabilities."""
        batch = self.documents(documents)
        probabilities, familiarity = np.empty((len(batch), len(self._labels))), np.empty(len(batch))

        def keep(rows: slice, decisions: Decisions) -> None:
            probabilities[rows], familiarity[rows] = decisions.probabilities, decisions.familiarity

        self._decide(batch, keep)
        return Decisions(self._labels, probabilities, familiarity, self.policy)

    def classify(self, document: str | Mapping[str, Any]) -> Prediction:
        """The label, probability and status of one document: the call with the least latency."""
        if type(document) is str and (scratch := self._scratch):
            text = document.encode("utf-8", "surrogatepass")
            if len(text) <= one_text.LONGEST:
                best, probability, familiarity = one_text.classify(text, *scratch.arguments)
                if best != one_text.DECLINED:
                    policy = self.policy
                    if familiarity and familiarity >= policy.least_familiarity:
                        status = UNCERTAIN if probability < policy.least_probability else OK
                    else:
                        status = UNFAMILIAR if familiarity else NO_EVIDENCE
                    return tuple.__new__(Prediction, (self._labels[best], probability, status))
        return self.decide(self.document(document))[0]

    def explain(self, document: str | Mapping[str, Any], label: Any = None) -> "Explanation":
        """What each feature adds to the log-odds of the chosen label, or of `label`, against the best other one."""
        from maxent.model.explanation import explain

        return explain(self, Batch(self.document(document)), label)

    def inspect(self, top: int = 10) -> "Inspection":
        """Each label's strongest features, and the certificate of its training."""
        from maxent.model.inspection import inspect

        return inspect(self, top)

    def evaluate(self, documents: Any, labels: Any = None) -> Any:
        """An Evaluation against the true labels, which a corpus brings with it."""
        from maxent.model.majority import with_majority
        from maxent.model.truth import labelled_documents

        batch, truth = labelled_documents(self.documents(documents), documents, self._respelt(documents, labels))
        if not self.multilabel and any(isinstance(each, tuple) for each in truth):
            raise MaxentError("These documents have several labels each, but this model gives one label a document.")
        return with_majority(self.decide(batch).evaluate(truth), self, batch)

    def update(self, documents: Any, labels: Any = None) -> "Model":
        """A new model that has also learnt these rows, with their new words and labels. It needs no old rows."""
        updated: Model = _training("update")(self, documents, self._respelt(documents, labels))
        return updated

    def shrink(self, size: int | str, documents: Any = None, labels: Any = None) -> "Model":
        """A new model whose file is at most `size`, such as "1MB". Given labelled documents, it is refitted on them."""
        if documents is None and labels is not None:
            raise MaxentError("shrink was given labels but no documents. Give both, or neither.")
        small: Model = _training("shrink")(self, size, documents, self._respelt(documents, labels))
        return small

    def _respelt(self, documents: Any, labels: Any) -> list[Any] | None:
        from maxent.labels import respelt
        from maxent.model.truth import given_labels

        return None if documents is None and labels is None else respelt(given_labels(documents, labels), self.labels)

    def save(self, path: str | os.PathLike[str]) -> None:
        from maxent.model.file import save

        save(self, path)

    def documents(self, given: Any) -> Documents:
        """`given`, checked to have what this model reads."""
        documents = as_documents(given, self.text_columns or None, fallback="text")
        if len(documents) and (not documents.are_mappings or len(documents) > 1):
            for column in self.columns:
                documents.require(column)
        return documents

    def document(self, given: Any) -> Documents:
        if not isinstance(given, str | Mapping):
            raise MaxentError(
                f"Expected one text or one dict, but got a {type(given).__name__}. For many, use predict."
            )
        return self.documents([given])

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns, besides the text, that its built-in feature functions read."""
        functions = [function for function in self.scorer.vectoriser.functions if function.name != "fields"]
        return tuple(dict.fromkeys(column for function in functions for column in function.reads if column))

    def decisions(self, scores: Array, evidence: Array) -> Decisions:
        """From documents × labels scores, which become the probabilities in place."""
        return self.policy.decide(self._labels, scores, evidence)

    def _decide(self, documents: Documents, keep: Callable[[slice, Decisions], None]) -> None:
        threads = 1 if any(self.scorer.plugins()) else self.threads
        self.scorer.vectoriser.table  # noqa: B018 (built here once, and not by every thread)
        with progress.task("Classifying", len(documents)) as advance:

            def decide_batch(rows: slice) -> None:
                inputs = self.scorer.inputs(Batch(documents[rows]))
                keep(rows, self.decisions(self.scorer.scores(inputs), inputs.evidence))
                advance(rows.stop - rows.start)

            # Threads wait less for each other on larger batches. A conjunction could outgrow its limit on one.
            scale = 2 if all(isinstance(each, TokenFunction) for each in self.scorer.vectoriser.functions) else 1
            parallel_map(decide_batch, documents.batches(_CELLS_PER_BATCH // len(self._labels), scale), threads)

    @cached_property
    def policy(self) -> Policy:
        """How its scores become answers."""
        return Policy.of(self.training, self.thresholds)

    @cached_property
    def _scratch(self) -> one_text.Scratch | None:
        return None if self.multilabel else one_text.scratch_for(self.scorer, self.policy)

    def __reduce__(self) -> tuple[Callable[..., "Model"], Sequence[Any]]:
        """A pickle holds the model file's bytes, so it too keeps no trace of the training documents' order."""
        from maxent.model.file import from_bytes, to_bytes

        return from_bytes, (to_bytes(self), "the pickled model", [plugin.target for plugin in self.scorer.plugins()])

    def __repr__(self) -> str:
        return (
            f"Model({len(self._labels)} labels, {self.scorer.vectoriser.n_columns:,} predicates, "
            f"solver={self.training.solver!r}, status={self.training.status!r})"
        )
