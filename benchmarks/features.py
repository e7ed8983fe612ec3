"""What the other feature functions cost, beside `words` and beside a user's own code."""

from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

import maxent
from benchmarks.harness import Heat, corpus, race, warm
from maxent.data.documents import Documents, as_documents
from maxent.features.function import Batch
from maxent.features.specs import Resolver
from maxent.storage.memory import Extraction

BUILT_INS = {
    "chars": {},
    "skipgrams": {},
    "word_pairs": {},
    "prefixes": {},
    "suffixes": {},
    "shape": {},
    "first_words": {},
    "last_words": {},
    "length": {},
    "negation": {},
    "regex": {"patterns": [r"\d+", "[?!]"]},
    "lexicon": {"entries": {"praise": ["good", "great", "very funny"], "blame": ["bad", "dull", "too long"]}},
    "category": {"column": "opening"},
    "number": {"column": "size"},
    "fields": {"column": "ready"},
    "conjunction": {"columns": ["opening"], "features": [{"words": {"ngrams": [1, 1]}}]},
}


def _table(name: str) -> Documents:
    rows = [{"text": text, "opening": text[:3], "size": len(text)} for text in corpus(name)[0]]
    return as_documents([row | {"ready": {"opening": row["opening"], "size": row["size"]}} for row in rows])


def _batches(documents: Documents) -> Iterator[Batch]:
    return (Batch(documents[rows]) for rows in documents.batches())


def _extraction(spec: Any, documents: Documents) -> tuple[float, int]:
    """The seconds from documents to numbered predicates on one thread, and how many the function emitted."""
    function = Resolver().function(spec).fitted(documents, np.arange(len(documents)))
    seconds = warm(lambda: Extraction(documents, 1).blocks_of([function]))[0]
    return seconds, sum(len(terms) for batch in _batches(documents) for terms in function.terms(batch))


@race("builtins", "The slowest built-in, for each predicate", "words", 1 / 3, "mr banking77", unit="ns")
def built_ins(name: str) -> Heat:
    """A function that emits fewer predicates than `words` must still read every text, so it is held to that time."""
    documents = _table(name)
    words, emitted = _extraction("words", documents)
    costs = {each: _extraction({each: options}, documents) for each, options in BUILT_INS.items()}
    each_predicate = {each: 1e9 * seconds / max(count, emitted) for each, (seconds, count) in costs.items()}
    note = ", ".join(
        f"{each} {seconds / words:.1f}× in all and {seconds / count / (words / emitted):.1f}× a predicate"
        for each, (seconds, count) in costs.items()
    )
    return Heat(name, 1e9 * words / emitted, max(each_predicate.values()), note)


def _endings(doc: Any) -> Iterator[str]:
    for token in doc.tokens:
        yield f"ends={token[-3:]}"


@race("plugin", "A plug-in", "its own function and tokenising", 1 / 1.5, "mr imdb")
def plug_in(name: str) -> Heat:
    documents = as_documents(corpus(name)[0])

    def alone() -> None:
        for batch in _batches(documents):
            tokens = batch.tokens()
            for position in range(len(batch)):
                deque(_endings(SimpleNamespace(tokens=tokens.of(position))), maxlen=0)

    return Heat(name, warm(alone)[0], _extraction(maxent.feature(_endings), documents)[0])
