"""A grid of penalties under cross-validation, and the audit's search for changed labels."""

import tempfile
from dataclasses import replace

import numpy as np

import maxent
from benchmarks.harness import WORDS, Figure, Heat, check, corpus, race, timed, warm
from maxent.config.settings import Settings
from maxent.corpus.catalogue.named import named_corpus
from maxent.experiment.audit import audit
from maxent.experiment.config.schema import EvaluationSettings

PENALTIES = [3.0, 1.0, 0.3, 0.1, 0.03, 0.01]


@race("grid", "Five folds by six penalties", "scikit-learn's GridSearchCV", 20, "banking77")
def grid(name: str) -> Heat:
    """The peer has every core, and whichever solver is fastest on one fit. Our time includes the run folder."""
    import pyarrow as pa
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline, make_pipeline

    texts, labels = corpus(name)

    def pipeline(solver: str) -> Pipeline:
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+|\S")
        return make_pipeline(words, LogisticRegression(C=10, solver=solver, max_iter=1000))

    def ours() -> maxent.Result:
        config = {"corpus": {"train": pa.table({"text": texts, "label": labels})}, "compare": {"l2": PENALTIES}}
        with tempfile.TemporaryDirectory() as out:
            return maxent.run(
                config, out, features=[{"words": WORDS[0]["words"] | {"markers": False}}], weighting="tfidf"
            )

    solver = min(("lbfgs", "newton-cg", "saga"), key=lambda each: timed(lambda: pipeline(each).fit(texts, labels))[0])
    search = GridSearchCV(pipeline(solver), {"logisticregression__C": [1 / l2 for l2 in PENALTIES]}, cv=5, n_jobs=-1)
    (theirs, _), (seconds, result) = timed(lambda: search.fit(texts, labels), most=1), warm(ours)
    note = f"{solver}; accuracy {search.best_score_:.1%} and {result.accuracy:.1%}"
    return Heat(name, theirs, seconds, note, fair=result.accuracy >= search.best_score_ - 0.01)


def audit_precision(name: str = "banking77", share: float = 0.03, top: int = 300) -> float:
    """With `share` of the labels changed at random, the share of the audit's first `top` rows that were changed."""
    data, rng = named_corpus(name), np.random.default_rng(0)
    names, codes = np.unique(data.labels, return_inverse=True)
    changed = rng.choice(len(data), round(share * len(data)), replace=False)
    codes[changed] = (codes[changed] + rng.integers(1, len(names), len(changed))) % len(names)
    findings = audit(replace(data, labels=names[codes].tolist()), Settings(), EvaluationSettings())
    return float(np.isin([each.row for each in findings[:top]], data.rows[changed]).sum() / top)


@check("audit")
def audit_check() -> list[Figure]:
    return [
        Figure("banking77 with 3% of labels changed: changed rows among the top 300, %", 100 * audit_precision(), 88)
    ]
