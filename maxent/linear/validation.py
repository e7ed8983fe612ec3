"""A user's matrix as checked sparse rows."""

from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.errors import MaxentError
from maxent.kernels.jit import kernel
from maxent.linear.sparse import SparseRows


@kernel
def _flaws(indptr: Array, indices: Array, values: Array, columns: int) -> tuple[bool, bool, int]:
    """Return whether an index is out of range, a value is not finite, and how many indices fall within their rows."""
    highest, zero, falls = np.uint32(0), 0.0, 0
    for p in range(len(indices)):
        highest = max(highest, indices[p])
        zero += np.float64(not abs(values[p]) < 1e150)
    for p in range(1, len(indices)):
        falls += indices[np.uint64(p)] <= indices[np.uint64(p - 1)]
    for i in range(1, len(indptr) - 1):
        if indptr[i - 1] < indptr[i] < len(indices):
            falls -= indices[indptr[i]] <= indices[indptr[i] - 1]
    return len(indices) > 0 and bool(highest >= columns), zero > 0, falls


@kernel
def _repeats_a_column(indptr: Array, indices: Array, last_row: Array) -> bool:
    repeats = False
    for i in range(len(indptr) - 1):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            repeats |= last_row[indices[p]] == i + 1
            last_row[indices[p]] = i + 1
    return repeats


def checked_matrix(given: Any, name: str) -> SparseRows:
    """Turn a user's matrix into sparse rows, refusing one that is malformed, since kernels check no bounds."""
    from scipy import sparse

    try:
        matrix: Any = given if sparse.issparse(given) else np.asarray(given)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biufO":
            raise ValueError(f"it has {matrix.ndim} dimensions and dtype {matrix.dtype}")
        matrix = _compressed(matrix) if isinstance(matrix, np.ndarray) else matrix.tocsr()
    except (TypeError, ValueError) as error:
        raise MaxentError(f"{name} must be a matrix of numbers, but {error}. For text, use maxent.train.") from None
    rows = SparseRows.from_scipy(matrix)
    ordered = len(rows) == matrix.shape[0] and rows.indptr[0] == 0 and (np.diff(rows.indptr) >= 0).all()
    whole = ordered and rows.indptr[-1] == len(rows.indices) == len(rows.values) and rows.n_columns < 2**31
    out_of_range, not_finite, falls = _flaws(*rows.arrays, rows.n_columns) if whole else (True, False, 0)
    if out_of_range:
        raise MaxentError(f"{name} is not a well-formed sparse matrix: its indices point outside it.")
    if not_finite:
        position = int(np.argmin(np.abs(rows.values.astype(np.float64)) < 1e150))
        row = np.searchsorted(rows.indptr, position, "right") - 1
        raise MaxentError(
            f"{name}[{row}, {rows.indices[position]}] is {rows.values[position]}. Give finite numbers only."
        )
    if falls and _repeats_a_column(rows.indptr, rows.indices, np.zeros(rows.n_columns, np.uint32)):
        matrix = matrix.copy()
        matrix.has_canonical_format = matrix.has_sorted_indices = False
        matrix.sum_duplicates()
        return SparseRows.from_scipy(matrix)
    return rows


def _compressed(dense: Array) -> Any:
    """Turn a dense matrix into CSR, several times quicker than SciPy, which goes through coordinates."""
    from scipy.sparse import csr_array

    dense = dense if dense.dtype == np.float32 else dense.astype(np.float64, copy=False)
    present = dense != 0
    columns = np.broadcast_to(np.arange(dense.shape[1], dtype=np.int32), dense.shape)[present]
    indptr = np.append(0, np.count_nonzero(present, axis=1).cumsum()).astype(
        np.int32 if dense.size < 2**31 else np.int64
    )
    return csr_array((dense[present], columns, indptr), shape=dense.shape)


@kernel
def _copy_rows(
    indptr: Array, indices: Array, values: Array, column: int, new_indices: Array, new_values: Array
) -> None:
    for i in range(len(indptr) - 1):
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            new_indices[p + np.uint64(i)], new_values[p + np.uint64(i)] = indices[p], values[p]
        new_indices[indptr[i + 1] + i], new_values[indptr[i + 1] + i] = column, 1


def with_ones(matrix: SparseRows) -> SparseRows:
    """Return a matrix with a last column of ones, for the bias."""
    size = len(matrix.values) + len(matrix)
    indices, values = np.empty(size, np.uint32), np.empty(size, matrix.values.dtype)
    _copy_rows(*matrix.arrays, matrix.n_columns, indices, values)
    return SparseRows(matrix.indptr + np.arange(len(matrix) + 1), indices, values, matrix.n_columns + 1)
