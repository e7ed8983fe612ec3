"""What NLTK provides. It takes over a second to import, so each of these imports it on first use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from threading import Lock

from maxent.errors import MaxentError, SettingError, suggestion

_REMEMBERED_WORDS = 2**18
# NLTK loads its data lazily, and neither that nor its readers are safe on several threads.
_nltk_lock = Lock()


@contextmanager
def _needing(package: str) -> Iterator[None]:
    try:
        with _nltk_lock:
            yield
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise MaxentError(
            f"This feature needs NLTK's '{package}' data. Install it with: python -m nltk.downloader {package}"
        ) from None


@cache
def stemmer(language: str) -> Callable[[str], str]:
    """Return a function that gives a word's Snowball stem in a language."""
    from nltk.stem.snowball import SnowballStemmer

    if language not in SnowballStemmer.languages:
        raise SettingError(
            f"there is no stemmer '{language}'. {suggestion(language, SnowballStemmer.languages)}", ("stem",)
        )
    stem = SnowballStemmer(language).stem

    @lru_cache(_REMEMBERED_WORDS)
    def stem_of(word: str) -> str:
        with _nltk_lock:
            return str(stem(word))

    return stem_of


@cache
def lemmatiser() -> Callable[[str], str]:
    """Return a function that gives a word's lemma: as a verb if it has one, and otherwise as a noun."""
    from nltk.stem import WordNetLemmatizer

    lemmatize = WordNetLemmatizer().lemmatize

    @lru_cache(_REMEMBERED_WORDS)
    def lemma_of(word: str) -> str:
        with _needing("wordnet"):
            verb = str(lemmatize(word, "v"))
            return verb if verb != word else str(lemmatize(word, "n"))

    return lemma_of


def stop_words(language: str) -> list[str]:
    """Return NLTK's stop words for a language."""
    from nltk.corpus import stopwords

    with _needing("stopwords"):
        if language not in stopwords.fileids():
            raise MaxentError(f"NLTK has no stop words for '{language}'. {suggestion(language, stopwords.fileids())}")
        return sorted(stopwords.words(language))


@cache
def tagger() -> Callable[[list[str]], list[str]]:
    """Return a function that gives the part of speech of each of some English words."""
    from nltk.tag import PerceptronTagger

    with _needing("averaged_perceptron_tagger_eng"):
        tag = PerceptronTagger().tag
    return lambda words: [found for _, found in tag(words)]


def _treebank() -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

    # Treebank rules split off a full stop only at the end of their input, so they get a sentence at a time.
    sentences, words = PunktSentenceTokenizer().tokenize, NLTKWordTokenizer().tokenize
    return lambda text: [word for sentence in sentences(text) for word in words(sentence)]


def _tweet() -> Callable[[str], list[str]]:
    from nltk.tokenize import TweetTokenizer

    split: Callable[[str], list[str]] = TweetTokenizer().tokenize
    return split


TOKENISERS: dict[str, Callable[[], Callable[[str], list[str]]]] = {
    "treebank": _treebank,
    "tweet": _tweet,
    "whitespace": lambda: str.split,
}
