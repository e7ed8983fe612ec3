"""What a feature function is, and the batch of documents that it is given."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeVar

from maxent._util.registry import Registry
from maxent._util.types import Array
from maxent.data.documents import Documents
from maxent.errors import SettingError
from maxent.features.keys import TermCounts, count_terms
from maxent.features.plugins import Plugin, plain_data
from maxent.features.terms import Terms, require_room
from maxent.features.text import linguistics
from maxent.features.text.alignment import align
from maxent.features.text.characters import Case, case_folded, normalised
from maxent.features.text.tokeniser import FOLDINGS, VERSION, Tokens, encode, from_lists, require_size, tokenise

T = TypeVar("T")
# The minimum count grows with the corpus, so that the model does not.
_DOCUMENTS_PER_COUNT = 100_000


class Batch:
    """Some documents that are worked on together, with the texts and tokens that their feature functions share."""

    def __init__(self, documents: Documents) -> None:
        self.documents = documents
        self._shared: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.documents)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for all the functions that read this batch."""
        if key not in self._shared:
            self._shared[key] = compute()
        value: T = self._shared[key]
        return value

    def cells(self, column: str) -> list[Any]:
        """Return a column's cells."""
        return self.shared(("cells", column), lambda: self.documents.column(column))

    def texts(self, column: str | None = None) -> list[str]:
        """Return each document's text, or the text in one column, without whatever is to be stripped."""
        documents = self.documents
        if not documents.strip:
            return self.shared(("texts", column), lambda: documents.texts(column))
        if column is None and len(documents.text) > 1 and not documents.are_strings:
            # A signature in one column must not take the next with it.
            return self.shared(
                ("texts", None), lambda: list(map("\n".join, zip(*map(self.texts, documents.text), strict=True)))
            )
        from maxent.features.text.stripping import stripped

        return self.shared(
            ("texts", column), lambda: [stripped(text, documents.strip) for text in documents.texts(column)]
        )

    def tokens(self, column: str | None = None, case: Case = "folded") -> Tokens:
        """Return the tokens of the text, or of one column."""
        if (key := ("tokens", column, case)) not in self._shared:  # Plug-ins ask for each document.
            self._shared[key] = tokenise(self.texts(column), case)
        tokens: Tokens = self._shared[key]
        return tokens

    def row(self, position: int) -> int:
        """Return a document's row in its source, for messages."""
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
        """Return a column's cell, or `default` if it is absent or empty."""
        return default if column not in self or self[column] is None else self[column]

    def __contains__(self, column: str) -> bool:
        documents = self._batch.documents
        return bool(
            (documents[self._position : self._position + 1] if documents.are_mappings else documents).find(column)
        )

    def __repr__(self) -> str:
        return f"Document({self.text[:60]!r})"


class Kind(Enum):
    """How a block of terms is weighted."""

    TEXT = "text"  # Follows `weighting` in full.
    FRAGMENTS = "fragments"  # The same, for parts of words, which are weaker evidence that a text is understood.
    FRAGMENTS_BY_WORD = "fragments by word"  # The same, where each word adds a fixed vector of them.
    HITS = "hits"  # Counts are clipped or logged as `weighting` says, but not scaled by the row.
    MEASURED = "measured"  # Values stay as they are.

    @property
    def is_fragments(self) -> bool:
        """Whether the terms are parts of words."""
        return self in (Kind.FRAGMENTS, Kind.FRAGMENTS_BY_WORD)


@dataclass(frozen=True, kw_only=True)
class Function:
    """A frozen dataclass whose fields are its YAML options, and whose docstring's first line describes it."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]] = (Kind.TEXT,)
    """One for each block of terms that it gives."""
    quotes_text: ClassVar[bool] = False
    """Whether its predicates are pieces of the training text, so that one-off ones are left out by default."""
    opaque: ClassVar[bool] = False
    """Whether its predicates mean nothing one by one, so that they are explained as a sum and never listed."""
    not_options: ClassVar[tuple[str, ...]] = ("tokeniser_version",)
    """The fields that users neither set nor see."""

    min_count: int | None = None
    tokeniser_version: int = VERSION

    def __post_init__(self) -> None:
        if self.min_count is not None:
            check_whole_number(self.min_count, "min_count", 1, 2**31)

    @property
    def guards_text(self) -> bool:
        """Whether it quotes the text and has no `min_count` of the user's, so that one-off pieces are left out."""
        return self.quotes_text and not self.min_count

    @property
    def rows_per_document(self) -> int:
        """How many rows of terms it gives for a document: 1, or for a joint feature one for each label."""
        return 1

    def least_count(self, documents: int, is_small: bool) -> int:
        """Return the fewest of these training documents that one of its predicates must be in, to be kept."""
        if not self.guards_text:
            return self.min_count or 1
        return 1 if is_small else max(2, documents // _DOCUMENTS_PER_COUNT)

    def terms(self, batch: Batch) -> Sequence[Terms]:
        """Find the predicates of a batch's documents, as one block of terms for each of `kinds`."""
        raise NotImplementedError

    def fitted(self, documents: Documents, rows: Array) -> Self:
        """Return the function with everything that depends on the training rows or on files filled in as options."""
        return self

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        """Return `options`, with those that name other functions or plug-ins found by a `specs.Resolver`."""
        return options

    @property
    def reads(self) -> tuple[str | None, ...]:
        """The columns that it is known to read, where None is the text."""
        return (getattr(self, "column", None),)

    @property
    def folding(self) -> Case:
        """How it folds case, where it does."""
        return FOLDINGS[self.tokeniser_version]

    @property
    def title(self) -> str:
        """What stands before "=" in the names of its predicates."""
        return self.name if self.reads == (None,) else f"{self.name}[{' & '.join(filter(None, self.reads))}]"

    def plugins(self) -> Iterator[Plugin]:
        """Yield the users' code that it runs."""
        for field in fields(self):
            value = getattr(self, field.name)
            for part in value if isinstance(value, list | tuple) else [value]:
                if hasattr(part, "plugins"):
                    yield from part.plugins()

    def spec(self) -> Any:
        """Return the function as it is written in YAML, with its defaults filled in."""
        options = [field for field in fields(self) if field.name not in self.not_options]
        given = [field for field in options if getattr(self, field.name) is not None or field.default is not None]
        return {self.name: {field.name: plain_data(getattr(self, field.name)) for field in given}}


def check_whole_number(value: object, option: str, least: int, most: int) -> None:
    """Refuse an option unless it is a whole number from `least` to `most`."""
    if type(value) is not int or not least <= value <= most:
        raise SettingError(f"{option} is {value!r}, but must be a whole number from {least} to {most:,}.", (option,))


def check_range(pair: Sequence[int], option: str, most: int) -> None:
    """Refuse an option unless it is a shortest and a longest length, from 1 to `most`."""
    if len(pair) != 2 or pair[0] > pair[1]:
        raise SettingError(f"{option} is {list(pair)}. Give the shortest and the longest, such as [1, 2].", (option,))
    for value in pair:
        check_whole_number(value, option, 1, most)


@dataclass(frozen=True, kw_only=True)
class TokenFunction(Function):
    """The base of the functions of tokens, with the options that say which column to split, how, and what to change."""

    quotes_text = True

    column: str | None = None
    lowercase: bool = True
    tokeniser: Any = None
    stop_words: str | list[str] | None = None
    stem: str | None = None
    lemmas: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stem:
            linguistics.stemmer(self.stem)
        if self.stem and not self.lowercase:
            raise SettingError("stemming lowers the case, so lowercase cannot be false with it.", ("lowercase",))

    @classmethod
    def linked(cls, options: dict[str, Any], resolver: Any) -> dict[str, Any]:
        if resolver.stored and isinstance(options.get("stop_words"), str):
            raise SettingError("its stop words are not listed.", ("stop_words",))
        tokeniser = options.get("tokeniser")
        if tokeniser is None or (isinstance(tokeniser, str) and tokeniser in linguistics.TOKENISERS):
            return options
        return options | {"tokeniser": resolver.tokeniser(tokeniser, also=linguistics.TOKENISERS)}

    def fitted(self, documents: Documents, rows: Array) -> Self:
        """List the stop words themselves, so that serving the model needs no NLTK data."""
        if isinstance(self.stop_words, str):
            return replace(self, stop_words=linguistics.stop_words(self.stop_words))
        return self

    @property
    def case(self) -> Case:
        """How its tokens' case is folded or kept."""
        return self.folding if self.lowercase else "kept"

    @property
    def uses_plain_tokens(self) -> bool:
        """Whether it takes the built-in tokeniser's tokens as they are."""
        return not (self.tokeniser or self.stop_words or self.stem or self.lemmas)

    def tokens(self, batch: Batch) -> Tokens:
        if self.uses_plain_tokens:
            return batch.tokens(self.column, self.case)
        key = (self.column, self.case, repr(self.tokeniser), repr(self.stop_words), self.stem, bool(self.lemmas))
        return batch.shared(key, lambda: self._rewritten(self._split(batch)))

    def split_with(self, texts: list[str], rows: Any = None) -> Tokens:
        """Split texts with this function's tokeniser. `rows` number them in messages."""
        if self.tokeniser is None:
            return tokenise(texts, self.case)
        require_size(max(map(len, encode(texts)), default=0))
        if isinstance(self.tokeniser, str):
            pieces = list(map(linguistics.TOKENISERS[self.tokeniser](), (normalised(text, "kept") for text in texts)))
        else:
            pieces = self.tokeniser.split([normalised(text, "kept") for text in texts], rows)
        folded = [[normalised(token, self.case) for token in tokens] for tokens in pieces]
        return from_lists(folded, partial(align, texts))

    def tokens_of(self, texts: list[str]) -> Tokens:
        """Return the tokens of phrases in the options, which must be treated as the documents are."""
        return self._rewritten(self.split_with(texts))

    def _split(self, batch: Batch) -> Tokens:
        if self.tokeniser is None:
            return batch.tokens(self.column, self.case)
        key = ("split", self.column, self.case, repr(self.tokeniser))
        return batch.shared(key, lambda: self.split_with(batch.texts(self.column), batch.documents.row_numbers))

    @cached_property
    def _stops(self) -> set[str]:
        return {normalised(word, self.folding) for word in self.stop_words or ()}

    def _rewritten(self, tokens: Tokens) -> Tokens:
        if self.stop_words:
            folding, stops = self.folding, self._stops
            tokens = tokens.rewritten(
                lambda words: ["" if case_folded(word, folding) in stops else word for word in words]
            )
        if self.lemmas:
            tokens = tokens.rewritten(partial(map, linguistics.lemmatiser()))
        if self.stem:
            tokens = tokens.rewritten(partial(map, linguistics.stemmer(self.stem)))
        return tokens


FUNCTIONS = Registry[type[Function]](f"{__package__}.builtin")


def rows_per_document(functions: Sequence[Function]) -> int:
    """Return how many rows a document has under some functions, which are all joint features or none."""
    return functions[0].rows_per_document if functions else 1


def all_terms(functions: Sequence[Function], batch: Batch) -> list[Terms]:
    """Run feature functions on a batch, and return the terms of each of their blocks."""
    blocks = list[Terms]()
    for function in functions:
        blocks += function.terms(batch)
        require_room(sum(map(len, blocks)))
    return blocks


def term_counts(functions: Sequence[Function], batch: Batch, first_block: int = 0) -> TermCounts:
    """Run feature functions on a batch, and count each document's distinct terms."""
    return count_terms(all_terms(functions, batch), len(batch) * rows_per_document(functions), first_block)


def usable_threads(functions: Sequence[Function], threads: int) -> int:
    """Return how many threads these functions may run on. Users' code gets one, as it may not be safe on more."""
    return 1 if any(True for function in functions for _ in function.plugins()) else threads
