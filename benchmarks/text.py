"""From raw text: extraction, training and prediction."""

import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import maxent
from benchmarks.harness import WORDS, Heat, accuracy, corpus, race, timed, warm
from maxent._util.threads import thread_count
from maxent.config.settings import Settings
from maxent.data.dataset import dataset_of
from maxent.features.specs import resolved
from maxent.training.features import fit_features

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
TOKEN = re.compile(rf"[^\W{UNSPACED}]+|\S")
PLAIN_TOKEN = re.compile(r"\w+|\S")
THREADS = thread_count(None)
L2 = 0.1
_folder = tempfile.TemporaryDirectory()


def tokenised(text: str) -> str:
    return " ".join(TOKEN.findall(text.lower()))


@cache
def peer_file(name: str, kind: str) -> str:
    """The peers are given their input already tokenised and on disk, at no cost."""
    texts, labels = corpus(name)
    codes, path = np.unique(labels, return_inverse=True)[1], Path(_folder.name, f"{name}.{kind}")
    with path.open("w", encoding="utf-8", errors="replace") as file:
        for text, code in zip(map(tokenised, texts), codes, strict=True):
            vowpal = f"{code + 1} | {text.replace('|', '¦').replace(':', '÷')}"
            print(f"__label__{code}", text, file=file) if kind == "fasttext" else print(vowpal, file=file)
    return str(path)


def fasttext_model(name: str) -> Any:
    """With 16 dimensions, which trains and predicts several times faster than its default of 100."""
    import fasttext

    return fasttext.train_supervised(
        peer_file(name, "fasttext"), wordNgrams=2, epoch=5, lr=1.0, dim=16, thread=THREADS, verbose=0
    )


def vowpal_wabbit(name: str) -> None:
    import vowpalwabbit

    labels, cache_file = len(set(corpus(name)[1])), Path(_folder.name, "cache")
    options = f"--oaa {labels} --ngram 2 -b 22 --passes 5 --holdout_off --loss_function logistic --quiet -k"
    arguments = [*options.split(), "--cache_file", str(cache_file), "-d", peer_file(name, "vw")]
    vowpalwabbit.Workspace(arg_list=arguments).finish()


def our_model(name: str) -> maxent.Model:
    return maxent.train(*corpus(name), features=WORDS, l2=L2)


@cache
def both_models(name: str) -> tuple[Any, maxent.Model]:
    return fasttext_model(name), our_model(name)


@race("matrix", "Text to matrix", "TfidfVectorizer", 30, "20newsgroups imdb")
def text_to_matrix(name: str) -> Heat:
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts, labels = corpus(name)
    settings, rows = (
        resolved(Settings.of({"features": WORDS, "weighting": "tfidf", "min_count": 1})),
        np.arange(len(texts)),
    )
    ours, X = warm(
        lambda: fit_features(dataset_of(texts, labels, settings), settings, rows).transform(rows, THREADS).matrix
    )
    peer, Y = timed(lambda: TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts))
    return Heat(name, peer, ours, f"entries: peer {Y.nnz:,}, maxent {len(X.values):,}")


@race("train", "Text to model, l2 given", "fastText or Vowpal Wabbit", 4, "mr imdb 20newsgroups nsmc")
def text_to_model(name: str) -> Heat:
    texts, truth = corpus(name, "test")
    ours, model = warm(lambda: our_model(name))
    peer_file(name, "fasttext"), peer_file(name, "vw")
    (fast, peer_model), (vowpal, _) = timed(lambda: fasttext_model(name)), timed(lambda: vowpal_wabbit(name))
    found = peer_model.predict([tokenised(text) for text in texts])[0]
    theirs = accuracy((model.labels[int(each[0].removeprefix("__label__"))] for each in found), truth)
    mine = accuracy(model.predict(texts), truth)
    note = f"fastText {fast:.2f} s at {theirs:.1f}%, Vowpal Wabbit {vowpal:.2f} s, maxent at {mine:.1f}%"
    return Heat(name, min(fast, vowpal), ours, note, fair=mine >= theirs)


@race("predict", "Batch prediction", "fastText, on tokens", 4, "mr imdb 20newsgroups nsmc")
def batch_prediction(name: str) -> Heat:
    (peer, model), texts = both_models(name), corpus(name, "test")[0]
    tokens = [tokenised(text) for text in texts]
    ours = warm(lambda: model.predict(texts))[0]
    return Heat(name, timed(lambda: peer.predict(tokens))[0], ours, f"{len(texts) / ours:,.0f} documents a second")


@race("classify", "One text", "fastText and a regular expression", 2, "mr banking77 imdb 20newsgroups", unit="µs")
def one_text(name: str) -> Heat:
    (peer, model), texts = both_models(name), corpus(name, "test")[0][:3000]
    ours = warm(lambda: [model.classify(text) for text in texts])[0]
    theirs = timed(lambda: [peer.predict([" ".join(PLAIN_TOKEN.findall(text.lower()))]) for text in texts])[0]
    return Heat(name, 1e6 * theirs / len(texts), 1e6 * ours / len(texts))
