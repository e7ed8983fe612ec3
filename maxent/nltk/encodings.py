"""From NLTK's featuresets and encodings to rows and pairs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np
from nltk.classify.maxent import BinaryMaxentFeatureEncoding

from maxent._util.types import Array
from maxent.errors import BadValue
from maxent.linear.sparse import SparseRows, offsets
from maxent.linear.weights import Pairs

Featureset: TypeAlias = Mapping[Any, Any]
Token: TypeAlias = tuple[Featureset, Any]
_UNKNOWN, _ALWAYS = range(2)


def observed_encoding(tokens: Sequence[Token], labels: list[Any], count_cutoff: int, always_on: bool) -> Any:
    """Return the encoding that NLTK would train, with the same feature numbers."""
    try:
        if count_cutoff > 1:
            mapping = BinaryMaxentFeatureEncoding.train(tokens, count_cutoff)._mapping
            return BinaryMaxentFeatureEncoding(labels, mapping, alwayson_features=always_on)
        seen = dict.fromkeys(chain.from_iterable(zip(each.items(), repeat(label)) for each, label in tokens))
    except TypeError as error:
        raise BadValue(f"A feature's value cannot be a category: {error}. Use strings, numbers or tuples.") from None
    mapping = {(name, value, label): number for number, ((name, value), label) in enumerate(seen)}
    return BinaryMaxentFeatureEncoding(labels, mapping, alwayson_features=always_on)


@dataclass(frozen=True, eq=False)
class Index:
    """A binary encoding by predicate, so that a featureset is looked up once and not once for each label."""

    predicates: dict[tuple[Any, Any], int]
    pairs: Pairs
    features: Array
    """The encoding's number for each pair."""
    always_on: bool

    @staticmethod
    def of(encoding: Any) -> "Index | None":
        """Index a plain binary encoding. Return None for any other, whose `encode` must then be called."""
        if type(encoding) is not BinaryMaxentFeatureEncoding or encoding._unseen:
            return None
        codes = {label: code for code, label in enumerate(encoding.labels())}
        predicates: dict[tuple[Any, Any], int] = {}
        entries = [(_ALWAYS, codes[label], number) for label, number in (encoding._alwayson or {}).items()]
        entries += [
            (predicates.setdefault((name, value), len(predicates) + 2), codes[label], number)
            for (name, value, label), number in encoding._mapping.items()
            if label in codes
        ]
        table = np.array(entries, np.int64).reshape(-1, 3)
        owners, members, features = table[np.lexsort((table[:, 1], table[:, 0]))].T
        starts = offsets(np.bincount(owners, minlength=len(predicates) + 2))
        pairs = Pairs(len(predicates) + 2, len(codes), 0, starts, members.astype(np.uint32))
        return Index(predicates, pairs, features.copy(), bool(encoding._alwayson))

    def rows(self, featuresets: Iterable[Featureset]) -> SparseRows:
        """Turn featuresets into rows. Unknown predicates share a column that has no weights."""
        find, columns, ends = self.predicates.get, list[int](), [0]
        for featureset in featuresets:
            try:
                columns += map(find, featureset.items(), repeat(_UNKNOWN))
            except (AttributeError, TypeError):
                raise BadValue(
                    f"{featureset!r:.60} is not a featureset. Give a dict whose values are strings, numbers or tuples."
                ) from None
            if self.always_on:
                columns.append(_ALWAYS)
            ends.append(len(columns))
        indices = np.array(columns, np.uint32)
        return SparseRows(np.array(ends, np.int64), indices, np.ones(len(indices)), self.pairs.n_predicates)


def by_precedence(labels: Sequence[Any]) -> list[int]:
    """Return the labels' positions, with the greatest label first: NLTK settles a tie that way."""
    try:
        return sorted(range(len(labels)), key=labels.__getitem__, reverse=True)
    except TypeError:
        return list(range(len(labels)))


def joint_rows(encoding: Any, featuresets: Sequence[Featureset]) -> SparseRows:
    """Turn any encoding into joint features: row i·labels + k is encode(featureset i, label k)."""
    from scipy.sparse import csr_array

    vectors = [list(encoding.encode(featureset, label)) for featureset in featuresets for label in encoding.labels()]
    numbers, values = np.array(list(chain.from_iterable(vectors)), np.float64).reshape(-1, 2).T
    if (wrong := ~((numbers >= 0) & (numbers < encoding.length()) & np.isfinite(values))).any():
        raise BadValue(
            f"The encoding gave ({numbers[wrong][0]:g}, {values[wrong][0]:g}). Each feature needs a number below the "
            f"encoding's length, {encoding.length()}, and a finite value."
        )
    indptr = offsets(np.fromiter(map(len, vectors), np.int64, len(vectors)))
    matrix = csr_array((values.copy(), numbers.astype(np.int64), indptr), shape=(len(vectors), encoding.length()))
    matrix.sum_duplicates()
    return SparseRows.from_scipy(matrix)
