"""A model's answers, as values that JSON can hold."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from maxent.errors import MaxentError
from maxent.features.builtin.columns import Category
from maxent.features.text.characters import normalised
from maxent.model.model import Model, complete_document
from maxent.serve.messages import JsonDocument

# A column with more values than this holds names or codes, which are no use as a menu and are better not listed.
_MOST_VALUES = 200


@dataclass(frozen=True)
class Responder:
    """A model's answers to requests, as values that JSON can hold."""

    model: Model
    count: Callable[[list[dict[str, Any]]], None] = lambda _: None
    """It is told of every prediction."""

    def describe(self) -> dict[str, Any]:
        """Return the model's labels, and the columns that a document needs."""
        return {
            "labels": self.model.labels,
            "multilabel": self.model.multilabel,
            "text_columns": self.model.text_columns,
            "other_columns": [name for name in self.model.columns if name not in self.model.text_columns],
            "values": self._categories(),
            "digest": self.model.digest,
            "fingerprint": self.model.training.fingerprint,
        }

    def _categories(self) -> dict[str, list[str]]:
        """Return the values that the model knows for each column that is a category, unless they are too many."""
        vectoriser = self.model.classifier.features.vectoriser
        return {
            owner.column: sorted(vectoriser.names[at] for at in range(first, last))
            for owner, (first, last) in zip(vectoriser.owners, vectoriser.spans(), strict=True)
            if isinstance(owner, Category) and last - first <= _MOST_VALUES
        }

    def predict(self, document: JsonDocument, top: int | None) -> dict[str, Any]:
        """Answer for one document, with its `top` likeliest labels if they are asked for."""
        if top:
            return self.predict_batch([document], top)[0]
        self.count([answer := self.model.classify(self._text_of(document) or self._complete(document))._asdict()])
        return answer

    def predict_batch(self, documents: Sequence[str | JsonDocument], top: int | None) -> list[dict[str, Any]]:
        """Answer for several documents, in order."""
        texts = list(map(self._text_of, documents))
        predictions = self.model.decide(texts if None not in texts else self._all_complete(documents))
        answers = [predictions[row]._asdict() for row in range(len(predictions))]
        if top:
            codes, probabilities = predictions.table.top(top)
            rows = zip(answers, predictions.chosen.labels.decode(codes), probabilities.tolist(), strict=True)
            for answer, *ranked in rows:
                answer["top"] = [{"label": label, "probability": p} for label, p in zip(*ranked, strict=True)]
        self.count(answers)
        return answers

    def explain(self, document: JsonDocument, label: str | None, top: int | None) -> dict[str, Any]:
        """Explain one document, with its text in pieces to highlight."""
        explanation = self.model.explain(self._text_of(document) or self._complete(document), label)
        columns = {column: explanation.highlights(column) for column in explanation.columns}
        return explanation.to_dict(top) | {"highlights": explanation.highlights(), "column_highlights": columns}

    def is_longer(self, document: JsonDocument, limit: int) -> bool:
        """Return whether the columns that the model reads have over `limit` characters, as they are or once
        normalised."""
        complete = self._complete(document)
        text = "".join(str(complete[name] or "") for name in {*self.model.text_columns, *self.model.columns})
        return len(text) > limit or len(normalised(text, "folded")) > limit

    def warm_up(self) -> None:
        """Load or compile every kernel that a request needs. A plug-in may refuse these made-up documents."""
        for text in "Warm up.", "Réchauffe\u0301 好":
            document: JsonDocument = dict.fromkeys(
                name for name in self.model.columns if name not in self.model.text_columns
            ) | {"text": text}
            with suppress(MaxentError):
                self.predict(document, None)
                self.predict_batch([document, document], 2)
                self.explain(document, None, None)

    def _text_of(self, document: str | JsonDocument) -> str | None:
        """Return the text, where that is all there is to the document, since a string takes the model's quickest
        path."""
        if not self.model.text_columns or self.model.columns:
            return None
        if isinstance(document, str):
            return document
        text = document.get("text") if len(document) == 1 else None
        return text if isinstance(text, str) else None

    def _complete(self, document: str | JsonDocument) -> dict[str, Any]:
        given = {"text": document} if isinstance(document, str) else document
        complete = complete_document(self.model, given, "Send an object with those keys; null is an empty cell.")
        for name in self.model.text_columns:
            if isinstance(complete[name], list | dict):
                raise MaxentError("A document's text must be one string. For many, post to /predict/batch.")
        return complete

    def _all_complete(self, documents: Sequence[str | JsonDocument]) -> list[dict[str, Any]]:
        complete: list[dict[str, Any]] = []
        try:
            for document in documents:
                complete.append(self._complete(document))
        except MaxentError as error:
            raise MaxentError(f"documents.{len(complete)}: {error}") from None
        return complete
