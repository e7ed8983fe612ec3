"""From raw text: extraction, training and prediction."""

import re
import tempfile
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import maxent
from benchmarks.harness import WORDS, Figure, Heat, accuracy, check, corpus, race, timed, warm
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
ELEVEN = "trec mr tweeteval_emotion banking77 clinc150 r8 20newsgroups imdb germeval2018 waimai_10k thucnews20k"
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


@lru_cache(1)
def both_models(name: str, defaults: bool) -> tuple[Any, maxent.Model]:
    return fasttext_model(name), maxent.train(*corpus(name)) if defaults else our_model(name)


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


def batch_prediction(name: str, defaults: bool) -> Heat:
    (peer, model), texts = both_models(name, defaults), corpus(name, "test")[0]
    tokens = [tokenised(text) for text in texts]
    ours, theirs = warm(lambda: model.predict(texts), most=21)[0], warm(lambda: peer.predict(tokens), most=21)[0]
    return Heat(name, theirs, ours, f"{len(texts) / ours:,.0f} documents a second")


def one_text(name: str, defaults: bool) -> Heat:
    """fastText gets the plainer, quicker regular expression unless its tokens would then be other than in training."""
    (peer, model), texts = both_models(name, defaults), corpus(name, "test")[0][:3000]
    is_unspaced = 2 * sum(TOKEN.findall(text) != PLAIN_TOKEN.findall(text) for text in texts) > len(texts)
    split = (TOKEN if is_unspaced else PLAIN_TOKEN).findall
    ours = warm(lambda: [model.classify(text) for text in texts])[0]
    theirs = warm(lambda: [peer.predict([" ".join(split(text.lower()))]) for text in texts])[0]
    return Heat(name, 1e6 * theirs / len(texts), 1e6 * ours / len(texts))


_ON_TOKENS, _WITH_REGEX = "fastText, on tokens", "fastText and a regular expression"
race("default-predict", "Batch prediction", _ON_TOKENS, 2, ELEVEN)(partial(batch_prediction, defaults=True))
race("default-classify", "One text", _WITH_REGEX, 2, ELEVEN, "µs")(partial(one_text, defaults=True))
race("predict", "Batch prediction, words alone", _ON_TOKENS, 4, "mr imdb 20newsgroups nsmc")(
    partial(batch_prediction, defaults=False)
)
race("classify", "One text, words alone", _WITH_REGEX, 2, "mr banking77 imdb 20newsgroups", "µs")(
    partial(one_text, defaults=False)
)


@race("default-train", "Text to a tuned, calibrated model", "one untuned fastText run", 1, ELEVEN)
def default_training(name: str) -> Heat:
    (texts, truth), _ = corpus(name, "test"), peer_file(name, "fasttext")
    ours, model = warm(lambda: maxent.train(*corpus(name)), budget=8)
    theirs, peer = warm(lambda: fasttext_model(name), budget=4)
    found = (
        model.labels[int(each[0].removeprefix("__label__"))] for each in peer.predict(list(map(tokenised, texts)))[0]
    )
    return Heat(
        name,
        theirs,
        ours,
        f"accuracy: peer {accuracy(found, truth):.1f}%, maxent {accuracy(model.predict(texts), truth):.1f}%",
    )


@race("default-threads", "The same on two threads", "one thread", 1.7, ELEVEN, each=True)
def second_core(name: str) -> Heat:
    one, two = (warm(partial(maxent.train, *corpus(name), threads=threads), budget=8)[0] for threads in (1, 2))
    return Heat(name, one, two)


@maxent.feature
def endings(doc: maxent.Document) -> list[str]:
    return [token[-2:] for token in doc.tokens]


@check("one-text")
def other_functions() -> Iterator[Figure]:
    """Microseconds for `classify` on mr, with words and one more function."""
    texts, lexicon = corpus("mr", "test")[0], {"entries": {"good": ["good", "well made"], "bad": ["bad"]}}
    names = [
        "chars",
        "word_pairs",
        "skipgrams",
        "prefixes",
        "suffixes",
        "first_words",
        "last_words",
        "length",
        "shape",
        "negation",
    ]
    others = {name: name for name in names} | {
        "lexicon": {"lexicon": lexicon}, "regex": {"regex": {"patterns": ["!+", r"\d"]}}, "a plug-in": endings,
        "stop words": {"words": {"stop_words": ["the", "a"]}},
    }  # fmt: skip
    for name, function in ({"nothing": None} | others).items():
        model = maxent.train(*corpus("mr"), features=["words", *filter(None, [function])], l2=L2)
        seconds = warm(lambda model=model: [model.classify(text) for text in texts])[0]
        yield Figure(name, 1e6 * seconds / len(texts), column="µs")


@check("explain")
def explaining() -> Iterator[Figure]:
    jobs = {
        "`explain`": lambda found: found,
        "With its ten largest contributions and highlights": lambda found: (found.to_dict(10), found.highlights()),
        "With every contribution": lambda found: found.contributions,
    }
    for name in "trec", "mr", "waimai_10k", "imdb":
        model, texts = both_models(name, True)[1], corpus(name, "test")[0]
        samples = {name: texts[:100]} | ({"1 MB of imdb": [" ".join(texts)[: 10**6]]} if name == "imdb" else {})
        for (column, sample), (job, use) in product(samples.items(), jobs.items()):
            seconds = warm(partial(_explain_each, model, sample, use))[0]
            yield Figure(job, 1e3 * seconds / len(sample), column=column)


def _explain_each(model: maxent.Model, texts: list[str], use: Any) -> None:
    for text in texts:
        use(model.explain(text))
