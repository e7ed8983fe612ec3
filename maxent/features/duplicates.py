"""Finding copies of a document."""

import numpy as np

from maxent.features.documents import Documents, as_text
from maxent.features.keys import MISSING, KeyTable, keys_of
from maxent.features.tokeniser import tokenise
from maxent.kernels.jit import Array
from maxent.kernels.threads import spread


def text_keys(documents: Documents, threads: int = 1) -> Array:
    """A key for each document, shared by those with the same tokens. Rows with no text are compared by their cells."""

    def keys_in(rows: slice) -> Array:
        batch = documents[rows]
        tokens = tokenise(texts := batch.texts())
        if not batch.are_strings and not tokens.sizes.all():
            cells = zip(*map(batch.column, batch.columns), strict=True) if batch.columns else [()] * len(batch)
            joined = ("¦".join(map(as_text, row)) for row in cells)
            tokens = tokenise(
                [text if size else row for text, size, row in zip(texts, tokens.sizes, joined, strict=True)]
            )
        return keys_of(tokens.data, tokens.starts[tokens.indptr[:-1]], tokens.starts[tokens.indptr[1:] - 1])

    return np.concatenate([np.empty(0, np.uint64), *spread(keys_in, documents.batches(), threads)]).view(np.int64)


def spare_copies(keys: Array, fewer_than: int) -> Array:
    """The positions of all but one of each key that occurs more than once, but fewer than this many times."""
    rising = np.sort(keys)
    repeated, extra = np.unique(rising[1:][rising[1:] == rising[:-1]], return_counts=True)
    table = KeyTable()
    table.intern(repeated[extra + 1 < fewer_than].view(np.uint64), np.empty(len(repeated), np.uint32))
    groups = table.look_up(keys.view(np.uint64))
    positions = np.flatnonzero(groups != MISSING)
    return np.delete(positions, np.unique(groups[positions], return_index=True)[1])
