"""NLTK's classifier, with its training and its scoring replaced. What it prints about a model is NLTK's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from nltk.classify import maxent as original
from nltk.probability import DictionaryProbDist

from maxent._util.types import Array
from maxent.errors import BadValue, MaxentError, suggestion, warn
from maxent.linear.sparse import FeatureMatrix
from maxent.linear.weights import Weights
from maxent.nltk.encodings import Featureset, Index, Token, by_precedence, observed_encoding
from maxent.nltk.training import Cutoffs, trained_weights

_SOLVERS = {"gis": "gis", "iis": "iis", "megam": "lbfgs", "tadm": "lbfgs", "lbfgs": "lbfgs"}
# NLTK never reads "norm". The others choose the format of the file that it hands to megam, and not the model.
_FILE_OPTIONS = ("explicit", "bernoulli", "norm")
# Below this, 1/σ² is too large for a float.
_LEAST_SIGMA = 1e-154


class UnexpectedKeyword(MaxentError, TypeError):
    """An unknown keyword, for which NLTK raises a TypeError."""


class MaxentClassifier(original.MaxentClassifier):  # type: ignore[misc]
    """A drop-in replacement for `nltk.classify.MaxentClassifier`. Weights are in base 2, as there."""

    @classmethod
    def train(
        cls,
        train_toks: Iterable[Token],
        algorithm: str | None = None,
        trace: int = 3,
        encoding: Any = None,
        labels: Iterable[Any] | None = None,
        gaussian_prior_sigma: float | None = 0,
        **cutoffs: Any,
    ) -> Self:
        """Train on (featureset, label) pairs with "iis", "gis", or L-BFGS under the name "megam", "tadm" or "lbfgs".

        The cutoffs are max_iter, min_ll, min_lldelta, max_acc, min_accdelta and count_cutoff.
        """
        algorithm = str(algorithm or "iis").lower()
        if algorithm not in _SOLVERS:
            raise BadValue(f"Unknown algorithm '{algorithm}'. {suggestion(algorithm, _SOLVERS)}")
        stopping, count_cutoff = _parted(cutoffs)
        if algorithm == "megam" and not cutoffs.get("explicit", True):
            raise BadValue("explicit=False asks for megam's implicit model, which NLTK cannot read either. Remove it.")
        l2 = _l2_of(gaussian_prior_sigma)
        tokens, declared = _checked(train_toks), list(dict.fromkeys(() if labels is None else labels))
        if encoding is None:
            declared = declared or list(dict.fromkeys(label for _, label in tokens))
            encoding = observed_encoding(tokens, declared, count_cutoff, always_on=algorithm == "megam")
        elif algorithm == "megam" and hasattr(encoding, "cost"):
            raise BadValue("Training with a cost for each label is not supported. Remove the encoding's cost method.")
        elif count_cutoff or (declared and set(declared) != set(encoding.labels())):
            warn("The encoding has settled the labels and features. Give labels and count_cutoff to its train method.")
        index = Index.of(encoding)
        weights = trained_weights(tokens, encoding, index, _SOLVERS[algorithm], l2, stopping, trace or 0)
        classifier = cls(encoding, weights)
        classifier._index = index
        return classifier

    def set_weights(self, new_weights: Sequence[float]) -> None:
        if len(new_weights) != self._encoding.length():
            raise BadValue(f"There are {len(new_weights):,} weights for {self._encoding.length():,} features.")
        super().set_weights(new_weights)
        for stale in ("_pair_weights", "_most_informative_features"):
            self.__dict__.pop(stale, None)

    def classify(self, featureset: Featureset) -> Any:
        return self.classify_many([featureset])[0]

    def prob_classify(self, featureset: Featureset) -> Any:
        return self.prob_classify_many([featureset])[0]

    def classify_many(self, featuresets: Iterable[Featureset]) -> list[Any]:
        if self._index is None:
            return [each.max() for each in self.prob_classify_many(featuresets)]
        columns, labels = self._precedence
        best = self._scores(self._index, featuresets).take(columns, axis=1).argmax(axis=1)
        return [labels[k] for k in best.tolist()]

    def prob_classify_many(self, featuresets: Iterable[Featureset]) -> list[Any]:
        if self._index is None:
            return list(map(super().prob_classify, featuresets))
        labels, scores = self.labels(), self._scores(self._index, featuresets).tolist()
        return [DictionaryProbDist(dict(zip(labels, row, strict=True)), log=True, normalize=True) for row in scores]

    def _scores(self, index: Index, featuresets: Iterable[Featureset]) -> Array:
        return Weights(index.pairs, self._pair_weights).scores(FeatureMatrix(index.rows(featuresets)))

    @cached_property
    def _index(self) -> Index | None:
        return Index.of(self._encoding) if self._logarithmic else None

    @cached_property
    def _pair_weights(self) -> Array:
        assert self._index
        weights: Array = np.asarray(self._weights, np.float64)[self._index.features]
        return weights

    @cached_property
    def _precedence(self) -> tuple[Array, list[Any]]:
        labels = list(self.labels())
        columns = by_precedence(labels)
        return np.array(columns), [labels[k] for k in columns]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only what NLTK's classifier holds, so that pickles outlive changes to our tables."""
        return {
            name: value for name, value in vars(self).items() if name not in ("_index", "_pair_weights", "_precedence")
        }


def _parted(given: dict[str, Any]) -> tuple[Cutoffs, int]:
    """Return the cutoffs that stop training, and count_cutoff."""
    numeric = [*(field.name for field in fields(Cutoffs)), "count_cutoff"]
    for name, value in given.items():
        if name not in (*numeric, *_FILE_OPTIONS):
            raise UnexpectedKeyword(f"Unexpected keyword arg '{name}'. {suggestion(name, numeric)}")
        if name in numeric and not (isinstance(value, Real) and np.isfinite(float(value))):
            raise BadValue(f"{name} is {value!r}, but must be a finite number.")
    stopping = {name: given[name] for name in numeric[:-1] if name in given}
    stopping["max_iter"] = int(stopping.get("max_iter", Cutoffs.max_iter))
    return Cutoffs(**stopping), given.get("count_cutoff", 0)


def _l2_of(sigma: Any) -> float:
    if not sigma:
        return 0.0
    if not (isinstance(sigma, Real) and _LEAST_SIGMA < float(sigma) < np.inf):
        raise BadValue(f"gaussian_prior_sigma is {sigma!r}. Give a number above 0, such as 1, or 0 for no prior.")
    return float(sigma) ** -2


def _checked(train_toks: Iterable[Token]) -> list[Token]:
    """Return checked tokens as a list, so that lazy featuresets are computed once."""
    tokens = list(train_toks)
    if not tokens:
        raise BadValue("There are no labelled featuresets to train on.")
    for position, token in enumerate(tokens):
        if not isinstance(token, tuple | list) or len(token) != 2 or not isinstance(token[0], dict | Mapping):
            raise BadValue(f"train_toks[{position}] is {token!r:.60}, but must be a pair: (dict of features, label).")
        if token[1].__hash__ is None:
            raise BadValue(f"train_toks[{position}] has the label {token[1]!r:.60}. Use a string, number or tuple.")
    return tokens
