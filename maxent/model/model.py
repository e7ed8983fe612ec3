"""The trained model that users hold."""

import os
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from maxent._util.blocks import Blocks, top_of
from maxent._util.files import replacing
from maxent._util.types import Array
from maxent.classifier.classifier import Classifier
from maxent.classifier.file_format import read_classifier, to_bytes
from maxent.classifier.one_text import OneText
from maxent.classifier.predictions import Prediction, Predictions, Top
from maxent.classifier.summary import Summary
from maxent.data.documents import Documents, as_documents, as_list
from maxent.errors import MaxentError, listed
from maxent.features.function import Batch
from maxent.labels import clean_labels, relabelled, respelt

if TYPE_CHECKING:
    from maxent.classifier.drift import Drift
    from maxent.classifier.explanation import Explanation
    from maxent.classifier.inspection import Inspection
    from maxent.classifier.suggestion import Suggestions

_FIRST_ROW = np.ones(1, np.int64)


@dataclass(eq=False, repr=False)
class Model:
    """A trained classifier, which takes documents and labels in whatever form users hold them.

    One model can be shared between threads, and across a fork. Whatever only some calls need is imported by them, so
    that loading a model and classifying a text never imports a solver.
    """

    classifier: Classifier
    threads: int | None = None
    """How many cores a batch may use; all of them by default."""
    content: bytes | Array | None = field(default=None, kw_only=True)
    """The file from which it was read, if any, which its arrays are views of."""

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the model's file: the one that it was read from, or else the one that `save` writes."""
        import hashlib

        return hashlib.sha256(to_bytes(self.classifier) if self.content is None else bytes(self.content)).hexdigest()

    @property
    def labels(self) -> list[Any]:
        """The labels, sorted, which is the order of the columns of `predict_proba`."""
        return list(self.classifier.labels)

    @property
    def multilabel(self) -> bool:
        """Whether it gives each document a list of labels."""
        return self.classifier.targets_type.independent

    @property
    def training(self) -> Summary:
        """How training went: the solver, its status and gap, and the held-out estimate."""
        return self.classifier.training

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that make up a document's text."""
        return self.classifier.text_columns

    @property
    def label_column(self) -> str | None:
        """The column from which the training labels were read, if they came from a table."""
        return self.classifier.label_column

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns, besides the text, that its built-in feature functions read."""
        functions = [each for each in self.classifier.features.vectoriser.functions if each.name != "fields"]
        return tuple(dict.fromkeys(column for function in functions for column in function.reads if column))

    def predict(self, documents: Any) -> list[Any]:
        """Return a label for each document, or from a multi-label model a list of labels."""
        rule = self.classifier.rule
        batches = self.classifier.map_batches(
            lambda _, scores, evidence: rule.answers(scores.as_one(), evidence), self.documents(documents), self.threads
        )
        return list(chain.from_iterable(batches))

    def predict_proba(self, documents: Any) -> Array:
        """Return the probabilities, as documents × labels."""
        return self.classifier.probabilities(self.documents(documents), self.threads)

    def predict_top(self, documents: Any, k: int = 5) -> Top:
        """Return each document's k likeliest labels and their probabilities, without ever holding every label's."""
        if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
            raise MaxentError(f"k is {k!r}, but must be a whole number from 1.")
        rule = self.classifier.rule

        def top(_: slice, scores: Blocks, evidence: Array) -> tuple[Array, Array]:
            return top_of(rule.probabilities(scores.as_one(), evidence), k)

        batches = self.classifier.map_batches(top, self.documents(documents), self.threads)
        codes, probabilities = map(
            np.concatenate, zip(*batches or [top_of(np.empty((0, len(rule.labels))), k)], strict=True)
        )
        return Top(self.classifier.labels.decode(codes), probabilities)

    def decide(self, documents: Any) -> Predictions:
        """Return each document's label, probability and status, and all its probabilities."""
        return self.classifier.predict(self.documents(documents), self.threads)

    def classify(self, document: str | Mapping[str, Any]) -> Prediction:
        """Return the label, probability and status of one document. This is the call with the least latency."""
        return self._one_text.classify(document) or self.decide(self.document(document))[0]

    def explain(self, document: str | Mapping[str, Any], label: Any = None, against: Any = None) -> "Explanation":
        """Say what each word adds to the log-odds of the chosen label, or of `label`, against the best other one."""
        from maxent.classifier.explanation import explain

        return explain(self.classifier, Batch(self.document(document)), label, against)

    def inspect(self, top: int = 10) -> "Inspection":
        """Return each label's strongest words and features, and the summary of training."""
        from maxent.classifier.inspection import inspect

        return inspect(self.classifier, top)

    def suggest(
        self, documents: Any, count: int = 100, labels: Any = None, random_share: float = 0.15
    ) -> "Suggestions":
        """Return the positions of the documents that are most worth labelling next, best first.

        `labels` has None for each document that still lacks one. The result's `picked_by` marks the `random_share` of
        rows that were drawn at random, and its `proposed` has the model's label for each.
        """
        from maxent.classifier.suggestion import suggest

        batch = self.documents(documents)
        given = [None] * len(batch) if labels is None else clean_labels(as_list(labels, "labels"))
        if len(given) != len(batch):
            raise MaxentError(f"There are {len(batch):,} documents but {len(given):,} labels. Give one for each.")
        is_labelled = np.array([label is not None for label in given], bool)
        return suggest(self.classifier, batch, count, is_labelled, random_share, self.threads)

    def evaluate(self, documents: Any, labels: Any = None) -> Any:
        """Score the model against the true labels, which a corpus brings with it, and return an Evaluation."""
        batch, y_true = self.labelled(documents, labels)
        return self.classifier.evaluate(batch, self.classifier.predict(batch, self.threads), y_true)

    def monitor(self, documents: Any, reference: Any = None) -> "Drift":
        """Say whether new documents still look like the held-out training rows, or like the documents `reference`."""
        from maxent.classifier.drift import drift_of

        usual = None if reference is None else self.documents(reference)
        return drift_of(self.classifier, self.documents(documents), usual, self.threads)

    def update(self, documents: Any, labels: Any = None) -> "Model":
        """Return a new model that has also learnt these rows, with their new words and labels. It needs no old rows."""
        from maxent.training.update import update

        return Model(update(self.classifier, *self.labelled(documents, labels), self.threads), self.threads)

    def shrink(self, size: int | str, documents: Any = None, labels: Any = None) -> "Model":
        """Return a new model whose file is at most `size`, such as "1MB". It is refitted on any labelled documents."""
        from maxent.training.shrink import shrink

        if documents is None and labels is not None:
            raise MaxentError("shrink was given labels but no documents. Give both, or neither.")
        rows = None if documents is None else self.labelled(documents, labels)
        return Model(shrink(self.classifier, size, rows, self.threads), self.threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which appears whole or not at all."""
        require_path(path)
        content = to_bytes(self.classifier)
        with replacing(path) as draft:
            draft.write_bytes(content)

    def documents(self, given: Any) -> Documents:
        """Return `given` as documents, checked to have what this model reads."""
        documents = as_documents(given, self.text_columns or None, fallback="text")
        if documents.strip != self.classifier.strip:
            documents = replace(documents, strip=self.classifier.strip)
        if len(documents) and (not documents.are_mappings or len(documents) > 1):
            for column in self.columns:
                documents.require(column)
        return documents

    def document(self, given: Any) -> Documents:
        """Return one text or one dict as documents, and refuse anything else."""
        if type(given) is str and not self.columns:
            return Documents([given], self.text_columns, _FIRST_ROW, self.classifier.strip)
        if not isinstance(given, str | Mapping):
            raise MaxentError(
                f"Expected one text or one dict, but got a {type(given).__name__}. For many, use predict."
            )
        return self.documents([given])

    def labelled(self, documents: Any, labels: Any) -> tuple[Documents, list[Any]]:
        """Return the documents that have a label, and those labels as this model names them."""
        from maxent.data.dataset import given_labels, labelled_documents

        given = relabelled(given_labels(documents, labels), self.training.settings.get("relabel"))
        return labelled_documents(self.documents(documents), respelt(given, self.labels))

    @cached_property
    def _one_text(self) -> OneText:
        # A strong reference back would keep a dropped model's weights in memory until a full collection.
        return OneText(self.classifier, partial(Model.document, weakref.proxy(self)))

    def __getstate__(self) -> tuple[bytes, list[Any]]:
        """Pickle the model as its file's bytes, which keep no trace of the training documents' order."""
        return to_bytes(self.classifier), [plugin.target for plugin in self.classifier.features.plugins]

    def __setstate__(self, state: tuple[bytes, list[Any]]) -> None:
        self.classifier = read_classifier(state[0], "the pickled model", state[1])

    def __repr__(self) -> str:
        return (
            f"Model({len(self.labels)} labels, {self.classifier.features.vectoriser.n_columns:,} predicates, "
            f"solver={self.training.solver!r}, status={self.training.status!r})"
        )


def require_path(path: object) -> None:
    """Refuse anything that cannot be the path of a model file."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise MaxentError(f"Expected the path of a model file, such as 'news.maxent', but got {path!r:.60}.")


def complete_document(model: Model, given: Mapping[str, Any], advice: str) -> dict[str, Any]:
    """Return `given` under the model's own column names, or refuse it. The key "text" stands for its text columns."""
    own = {name.strip().casefold(): name for name in (*model.columns, *model.text_columns)}
    document = {own.get(name.strip().casefold(), name): value for name, value in given.items()}
    if model.text_columns and "text" in document and "text" not in own:
        if both := [name for name in model.text_columns if name in document]:
            raise MaxentError(
                f"'text' stands for {listed(model.text_columns)}, but '{both[0]}' is given too. Give one."
            )
        document |= dict.fromkeys(model.text_columns, "") | {model.text_columns[0]: document.pop("text")}
    if missing := [name for name in own.values() if name not in document]:
        raise MaxentError(f"The model reads {listed(missing)}, which the document lacks. {advice}")
    if not document:
        raise MaxentError(f"The document is empty. {advice}")
    return document
