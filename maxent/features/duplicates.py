"""Finding copies of a document."""

import numpy as np

from maxent.features.batch import Batch
from maxent.features.documents import Documents, as_text
from maxent.features.keys import MISSING, KeyTable, keys_of
from maxent.features.tokeniser import tokenise
from maxent.kernels.jit import Array
from maxent.kernels.threads import spread


def keys_of_batch(batch: Batch) -> Array:
    """A key for each document, shared by those with the same tokens. Rows with no text are compared by their cells."""
    documents, tokens = batch.documents, batch.tokens()
    if not documents.are_strings and documents.columns and not tokens.sizes.all():
        joined = ("¦".join(map(as_text, row)) for row in zip(*map(batch.cells, documents.columns), strict=True))
        rows = zip(batch.texts(), tokens.sizes, joined, strict=True)
        tokens = tokenise([text if size else cells for text, size, cells in rows])
    return keys_of(tokens.data, tokens.starts[tokens.indptr[:-1]], tokens.starts[tokens.indptr[1:] - 1]).view(np.int64)


def text_keys(documents: Documents, threads: int = 1) -> Array:
    parts = spread(lambda rows: keys_of_batch(Batch(documents[rows])), documents.batches(), threads)
    return np.concatenate([np.empty(0, np.int64), *parts])


def spare_copies(keys: Array, fewer_than: int) -> Array:
    """The positions of all but one of each key that occurs more than once, but fewer than this many times."""
    rising = np.sort(keys)
    repeated, extra = np.unique(rising[1:][rising[1:] == rising[:-1]], return_counts=True)
    table = KeyTable()
    table.intern(repeated[extra + 1 < fewer_than].view(np.uint64), np.empty(len(repeated), np.uint32))
    groups = table.look_up(keys.view(np.uint64))
    positions = np.flatnonzero(groups != MISSING)
    return np.delete(positions, np.unique(groups[positions], return_index=True)[1])
