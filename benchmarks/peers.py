"""The classifiers that maxent's accuracy is compared with. Each takes texts and labels, and has `predict`."""

from typing import Any

import numpy as np

from benchmarks.text import TOKEN

_PENALTIES = (0.1, 0.3, 1, 3)
# Wang and Manning's share of the SVM's own weights. The rest is their mean size.
_NBSVM_BETA = 0.25


def _words_and_characters(min_df: int) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=TOKEN.pattern)
    return make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=min_df))


def _with_best_penalty(vectoriser: Any, fit: Any, penalties: Any, texts: list[str], labels: list[Any]) -> Any:
    """Choose C on the last 15% of the rows, and fit them all. Text is vectorised once."""
    from sklearn.pipeline import make_pipeline

    X, y, cut = vectoriser.fit_transform(texts), np.array(labels), round(0.85 * len(texts))
    best = max(penalties, key=lambda C: fit(C, X[:cut], y[:cut]).score(X[cut:], y[cut:]))
    return make_pipeline(vectoriser, fit(best, X, y))


def untuned_scikit_learn(texts: list[str], labels: list[Any]) -> Any:
    """Word and character TF-IDF with every n-gram, and LinearSVC as it comes."""
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    return make_pipeline(_words_and_characters(1), LinearSVC(random_state=0)).fit(texts, labels)


def tuned_scikit_learn(texts: list[str], labels: list[Any]) -> Any:
    """Word and character TF-IDF with LinearSVC, and C from four values."""
    from sklearn.svm import LinearSVC

    def fit(C: float, X: Any, y: Any) -> Any:
        return LinearSVC(C=C, random_state=0).fit(X, y)

    return _with_best_penalty(_words_and_characters(2), fit, _PENALTIES, texts, labels)


def nbsvm(texts: list[str], labels: list[Any]) -> Any:
    """NBSVM for two labels (Wang and Manning 2012): an SVM on binary word 1–2-grams, each scaled by its naive Bayes
    log-count ratio, with the weights drawn towards their mean size and C from four values."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.svm import LinearSVC

    def fit(C: float, X: Any, y: Any) -> Any:
        negative, positive = (1 + np.asarray(X[y == label].sum(axis=0)).ravel() for label in np.unique(y))
        ratios = np.log(positive / positive.sum() / (negative / negative.sum()))
        svm = LinearSVC(C=C, random_state=0).fit(X.multiply(ratios).tocsr(), y)
        svm.coef_ = ((1 - _NBSVM_BETA) * np.abs(svm.coef_).mean() + _NBSVM_BETA * svm.coef_) * ratios
        svm.intercept_ *= _NBSVM_BETA
        return svm

    vectoriser = CountVectorizer(ngram_range=(1, 2), binary=True, token_pattern=TOKEN.pattern, dtype=np.float64)
    return _with_best_penalty(vectoriser, fit, (0.03, 0.1, 0.3, 1), texts, labels)
