"""Small problems of every kind, and F written out plainly as the oracle."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import logsumexp

KINDS = {
    "all": {"pairs": "all"},
    "reference": {"pairs": "reference"},
    "observed": {"pairs": "observed"},
    "two labels": {"labels": 2},
    "many labels": {"labels": 19, "columns": 5},
    "no bias": {"bias": False},
    "row weights": {"row_weights": True},
    "balanced": {"class_weights": "balanced", "pairs": "observed"},
    "candidates": {"candidates": True},
    "joint": {"joint": True},
    "joint and candidates": {"joint": True, "candidates": True, "pairs": "reference"},
    "negative": {"negative": True},
    "one-off columns": {"rows": 12, "columns": 90, "density": 0.05},
    "no penalty": {"l2": 0.0, "rows": 150, "columns": 3, "density": 0.7},
    "l1": {"l1": 0.5, "l2": 0.0},
    "two labels, l1": {"labels": 2, "l1": 0.2, "l2": 0.01, "row_weights": True},
    "two labels, l1 alone": {"labels": 2, "l1": 0.3, "l2": 0.0, "negative": True, "candidates": True},
    "elastic net": {"l1": 0.5},
}


def make(seed=0, rows=60, columns=8, labels=3, density=0.3, negative=False, l2=2.0, **options):
    """X, y and the keywords of maxent.fit."""
    random = np.random.default_rng(seed)
    X = random.uniform(-1 if negative else 0.1, 1, (rows, columns)) * (random.random((rows, columns)) < density)
    y = (X @ random.normal(size=(columns, labels)) + random.gumbel(size=(rows, labels))).argmax(axis=1)
    y[:labels] = np.arange(labels)
    if options.get("row_weights"):
        options["row_weights"] = random.choice([0, 0.5, 1, 3], rows)
    if options.get("candidates"):
        options["candidates"] = (random.random((rows, labels)) < 0.6) | np.eye(labels, dtype=bool)[y]
    if options.get("joint"):
        options["joint"] = random.random((rows, labels, 2))
    return csr_array(X), y, options | {"l2": l2}


class Plain:
    """F over a table of weights with the bias as its last row, followed by the joint weights."""

    def __init__(self, X, y, options):
        self.y, self.labels, self.options = y, y.max() + 1, options
        self.X = np.hstack([X.toarray(), np.full((len(y), 1), float(options.get("bias", True)))])
        self.joint = options.get("joint", np.zeros((len(y), self.labels, 0)))
        self.s = np.ones(len(y)) * options.get("row_weights", 1)
        if options.get("class_weights"):
            self.s = len(y) / self.labels / np.bincount(y)[y]
        pairs = options.get("pairs", "reference" if self.labels == 2 else "all")
        free = np.ones((self.X.shape[1], self.labels), bool)
        free[:, 0] = pairs != "reference"
        if pairs == "observed":
            free = (self.X != 0).T @ (np.eye(self.labels)[y] * self.s[:, None]) > 0
        self.free = np.append(free, np.ones(self.joint.shape[2], bool))

    def weights_of(self, solution):
        return np.concatenate([solution.weights.ravel(), solution.bias, solution.joint_weights])

    def smooth(self, w):
        size = self.X.shape[1] * self.labels
        scores = self.X @ w[:size].reshape(-1, self.labels) + self.joint @ w[size:]
        scores = np.where(self.options.get("candidates", True), scores, -np.inf)
        log_p = scores - logsumexp(scores, axis=1, keepdims=True)
        excess = (np.exp(log_p) - np.eye(self.labels)[self.y]) * self.s[:, None]
        gradient = np.append(self.X.T @ excess, np.einsum("ik,ikj->j", excess, self.joint))
        l2 = self.options["l2"]
        return -self.s @ log_p[np.arange(len(self.y)), self.y] + l2 / 2 * w @ w, (gradient + l2 * w) * self.free

    def objective(self, w):
        return self.smooth(w)[0] + self.options.get("l1", 0) * np.abs(w).sum()

    def optimum(self):
        """By SciPy, with w = u − v and u, v ≥ 0, which makes L1 smooth."""
        l1, size = self.options.get("l1", 0), len(self.free)

        def split(both):
            value, gradient = self.smooth(both[:size] - both[size:])
            return value + l1 * both.sum(), np.append(gradient, -gradient) + l1

        settings = {"ftol": 1e-16, "gtol": 1e-11, "maxiter": 5000}
        return minimize(split, np.zeros(2 * size), jac=True, bounds=[(0, None)] * (2 * size), options=settings).fun
