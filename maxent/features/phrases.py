"""Finding listed phrases among terms."""

from collections.abc import Sequence

import numpy as np

from maxent.features.keys import KeyTable, keys_of
from maxent.features.terms import Terms, named
from maxent.kernels.jit import Array


class Phrases:
    """Distinct phrases, each with its tokens separated by spaces."""

    def __init__(self, phrases: Sequence[str]) -> None:
        terms = named(phrases, [0, len(phrases)])
        self._table = KeyTable()
        self._table.reserve(max(4 * len(phrases), 1024))
        self._table.intern(keys_of(terms.data, terms.starts, terms.ends), np.empty(len(phrases), np.uint32))

    def find(self, terms: Terms) -> Array:
        """Each term's position among the phrases, or MISSING."""
        return self._table.look_up(keys_of(terms.data, terms.starts, terms.ends))
