"""The joint features' part of the dual's state.

A joint feature's one weight serves all of a row's labels, which couples them. The visit to a row needs each label by
itself, so it takes Gershgorin's bound on that coupling, and with it a step that is shorter but still ascends.
"""

from typing import Any

import numpy as np

from maxent._util.types import Array
from maxent.kernels.jit import kernel
from maxent.linear.weights import Pairs
from maxent.solvers.examples import Examples
from maxent.solvers.methods.dual.proximal import ProximalCentre, proximal_term_for
from maxent.solvers.objective import Problem


@kernel
def _write_bounds(indptr: Array, indices: Array, values: Array, zeros: Array, bounds: Array) -> None:
    """Write Σ_j |f_j(x_i, k)|·Σ_l |f_j(x_i, l)| as rows × labels. `zeros` has a cell for each feature."""
    rows, n_labels = bounds.shape
    for i in range(rows):
        first, last = indptr[i * n_labels], indptr[(i + 1) * n_labels]
        for p in range(first, last):
            zeros[indices[p]] += abs(values[p])
        for k in range(n_labels):
            for p in range(indptr[i * n_labels + k], indptr[i * n_labels + k + 1]):
                bounds[i, k] += abs(values[p]) * zeros[indices[p]]
        for p in range(first, last):
            zeros[indices[p]] = 0


class JointWeights:
    """The joint features and their weights as the sweeps take them, with a proximal term of their own."""

    def __init__(self, problem: Problem, examples: Examples, start: Array | None, proximal_strength: float) -> None:
        """`start` has the weights on which to centre the proximal term, if they are not the prior's centres."""
        assert examples.joint is not None
        self._n_labels = n_labels = problem.pairs.n_labels
        y, row_weights = np.repeat(examples.y, n_labels, axis=0), np.repeat(examples.row_weights, n_labels)
        cells, pairs = (
            Examples(examples.joint, y=y, row_weights=row_weights),
            Pairs(problem.n_joint, n_labels, n_labels - 1),
        )
        penalty = problem.penalty.only(slice(problem.pairs.size, None))
        proximal = proximal_term_for(cells, pairs, penalty, proximal_strength)
        self.matrix = (proximal.scaled(cells, np.float64) if proximal else cells).matrix
        self._scales = proximal.scales if proximal else np.ones(problem.n_joint)
        self.weights: Array = penalty.centre / self._scales
        centre = self.unscaled() if start is None else start
        self.centre = proximal and ProximalCentre(proximal, pairs, centre, self.weights, 1)

    @property
    def arrays(self) -> tuple[Any, ...]:
        """The matrix and the weights, as a sweep takes them."""
        return *self.matrix.arrays, self.weights

    def coupling_bounds(self) -> Array:
        """Return what the joint features add to each row's and label's squared length."""
        bounds = np.zeros((len(self.matrix) // self._n_labels, self._n_labels))
        _write_bounds(*self.matrix.arrays, np.zeros(len(self.weights)), bounds)
        return bounds

    def add(self, coefficients: Array) -> None:
        """Add Σ coefficients[i, k]·f(x_i, k) to the weights."""
        Pairs(len(self.weights), 1).add_counts(self.matrix, coefficients, self.weights, 1)

    def unscaled(self) -> Array:
        """Return the weights as the problem has them."""
        return np.asarray(self.weights * self._scales)
