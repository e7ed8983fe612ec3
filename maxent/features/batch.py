"""A batch of documents, with the work that its feature functions share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from maxent.features.characters import Case
from maxent.features.documents import Documents
from maxent.features.tokeniser import tokenise
from maxent.features.tokens import Tokens

T = TypeVar("T")


class Batch:
    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self._shared: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.documents)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = compute()
        value: T = self._shared[key]
        return value

    def cells(self, column: str) -> list[Any]:
        return self.shared(("cells", column), lambda: self.documents.column(column))

    def texts(self, column: str | None = None) -> list[str]:
        return self.shared(("texts", column), lambda: self.documents.texts(column))

    def tokens(self, column: str | None = None, case: Case = "folded") -> Tokens:
        return self.shared(("tokens", column, case), lambda: tokenise(self.texts(column), case))

    def row(self, position: int) -> int:
        """For messages: the document's row in its source."""
        return int(self.documents.row_numbers[position])


class Document:
    """One row, as a plug-in sees it: `doc.text`, `doc.tokens` and `doc["column"]`."""

    __slots__ = ("_batch", "_batch_tokens", "_position", "_tokens", "text")

    def __init__(self, batch: Batch, batch_tokens: Callable[[], Tokens], position: int, text: str) -> None:
        self._batch, self._batch_tokens, self._position, self.text = batch, batch_tokens, position, text
        self._tokens: list[str] | None = None

    @property
    def tokens(self) -> list[str]:
        """Normalised and case-folded."""
        if self._tokens is None:
            self._tokens = self._batch_tokens().of(self._position)
        return self._tokens

    def __getitem__(self, column: str) -> Any:
        return self._batch.cells(column)[self._position]

    def get(self, column: str, default: Any = None) -> Any:
        return default if column not in self or self[column] is None else self[column]

    def __contains__(self, column: str) -> bool:
        documents = self._batch.documents
        return bool(
            (documents[self._position : self._position + 1] if documents.are_mappings else documents).find(column)
        )

    def __repr__(self) -> str:
        return f"Document({self.text[:60]!r})"
