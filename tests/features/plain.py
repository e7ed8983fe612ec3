"""Slow, obvious twins of the compiled feature code, and made-up texts on which to compare them."""

import random
import unicodedata
from collections import Counter

import numpy as np

from maxent.data.documents import as_documents
from maxent.features.function import Batch
from maxent.features.specs import Resolver

UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "BOPOMOFO")
VOCABULARY = (
    "the card Card DECLINED not no but don't can’t never good bad very a I x 1 2024 3.50 , . ! ? - ... $ aaaaaaa "
    "internationalisation café cafe\u0301 Straße ΟΔΌΣ İstanbul ﬁne ＡＢＣ ½ 很好 不好 ｶﾞ ありがとう 한국어 "
    "किताब अच्छी สวัสดี مرحبا 👍 ❤\ufe0f 👩\u200d💻 soft\u00adhyphen"
)


def made_up_texts(count=60, seed=0, longest=14):
    chance = random.Random(seed)
    texts = [" ".join(chance.choices(VOCABULARY.split(), k=chance.randint(0, longest))) for _ in range(count)]
    return ["", *texts, " \n", "x"]


def is_unspaced(character):
    return unicodedata.name(character, "").startswith(UNSPACED_SCRIPTS)


def tokens_of(text, lowercase=True, stands_alone=is_unspaced):
    text = unicodedata.normalize("NFKC", "".join("\ufffd" if "\ud800" <= c <= "\udfff" else c for c in text))
    tokens, last = [], "space"
    text = text.translate(str.maketrans("‘’“”‐–—", "''\"\"---"))
    folded = text.casefold().replace("ı", "i")
    while "i\u0307" in folded:
        folded = folded.replace("i\u0307", "i")
    for character in unicodedata.normalize("NFKC", folded) if lowercase else text:
        category = unicodedata.category(character)
        if category[0] == "Z" or category == "Cc" or character == "\u200b":
            last = "space"
        elif category == "Cf" or unicodedata.name(character, "").startswith("VARIATION SELECTOR"):
            continue
        else:
            in_word = category[0] == "M" or (category[0] in "LN" and not stands_alone(character))
            if (category[0] == "M" and last != "space") or (in_word and last == "word"):
                tokens[-1] += character
            else:
                tokens.append(character)
                last = "word" if in_word else "single"
    return tokens


def ngrams(items, shortest, longest, joiner=" "):
    return [joiner.join(items[i : i + n]) for n in range(shortest, longest + 1) for i in range(len(items) - n + 1)]


def predicates(spec, documents):
    """For each document, what the function gives for it: each name's total value."""
    documents = as_documents(documents)
    function = Resolver().function(spec).fitted(documents, np.arange(len(documents)))
    found = [Counter() for _ in range(len(documents))]
    for terms in function.terms(Batch(documents)):
        for i, counts in enumerate(found):
            for t in range(terms.indptr[i], terms.indptr[i + 1]):
                name = terms.data[terms.starts[t] : terms.ends[t]].tobytes().decode()
                counts[name.translate({2: "<s>", 3: "</s>"})] += float(terms.values[t]) if len(terms.values) else 1
    return [dict(counts) for counts in found]
