import copy
import hashlib
import pickle
import random
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import maxent
from maxent.classifier import file_format
from maxent.classifier.file_format import to_bytes
from maxent.model.file import from_bytes

ROWS = [{"text": text, "n": len(text)} for text in ("not good at all", "very good 10", "so bad", "很好") * 2]
LABELS = ["a", "b", "c", "b"] * 2
MANY_FEATURES = [
    {"words": {"stop_words": ["at"]}},
    "word_pairs",
    "suffixes",
    "negation",
    "length",
    {"regex": {"patterns": [r"\d"]}},
    {"lexicon": {"scores": {"good": 2}}},
    {"number": {"column": "n"}},
    {"conjunction": {"columns": ["n"], "features": ["shape"]}},
]


@pytest.fixture(scope="module")
def files():
    plain = maxent.train(ROWS, LABELS, l2=1)
    rich = maxent.train(ROWS, LABELS, features=MANY_FEATURES, pairs="observed", l2=1)
    return {
        "plain": to_bytes(plain.classifier),
        "rich": to_bytes(rich.classifier),
        "packed": to_bytes(replace(plain.classifier, step=0.01)),
    }


@pytest.fixture(params=["plain", "rich", "packed"])
def content(request, files):
    return files[request.param]


def parts(content):
    return file_format.unpack(np.frombuffer(bytearray(content), np.uint8), "model")


def checksummed(content):
    return bytes(content[:8]) + hashlib.sha256(content[40:]).digest() + bytes(content[40:])


def is_refused_or_sound(content):
    """True if it is refused. A file that is accepted must work, with every index in bounds."""
    try:
        model = from_bytes(content, "model")
        probabilities = model.predict_proba(ROWS)
        model.classify(ROWS[0] if model.columns else "so good")
        model.explain(ROWS[0]).to_dict(), str(model.inspect()), to_bytes(model.classifier)
    except maxent.MaxentError:
        return True
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    return False


def test_saving_a_loaded_model_gives_the_same_bytes(content):
    assert not is_refused_or_sound(content)
    assert to_bytes(from_bytes(content, "model").classifier) == content


def test_a_file_cut_anywhere_or_with_any_byte_changed_is_refused_as_damaged(content):
    chance = random.Random(0)
    for at in [*range(80), *chance.sample(range(len(content)), 200)]:
        changed = bytearray(content)
        changed[at] ^= 1 << chance.randrange(8)
        for damaged in content[:at], changed, content + content[: at + 1]:
            with pytest.raises(maxent.MaxentError, match="model is damaged"):
                from_bytes(damaged, "model")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_changed_bytes_under_a_right_checksum_never_reach_a_kernel_unchecked(content):
    chance, refused = random.Random(1), []
    for at in [*range(40, 64), *chance.sample(range(64, len(content)), 150)]:
        changed = bytearray(content)
        changed[at] = chance.choice([0, 1, 0x31, 0x7F, 0xFF, changed[at] ^ 1])
        refused += [is_refused_or_sound(checksummed(changed)), is_refused_or_sound(checksummed(content[:at]))]
    assert sum(refused) > len(refused) / 2


def places_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in list(children)[: 2 if path[-1:] in [("constraints",), ("bins",), ("negators",)] else None]:
        yield (*path, key)
        yield from places_in(child, (*path, key))


ODD_VALUES = [None, True, -1, 0, 2, 10**30, 1e300, "", "text", [], [9, 1], [[]], {}, {"a": 1}]


@pytest.mark.parametrize("kind", ["plain", "rich"])
def test_a_header_with_any_value_replaced_is_refused_or_sound(kind, files):
    (header, arrays), chance, refused = parts(files[kind]), random.Random(2), []
    del header["arrays"]
    for *path, last in places_in(header):
        for value in chance.sample(ODD_VALUES, 4):
            inner = changed = copy.deepcopy(header)
            for key in path:
                inner = inner[key]
            inner[last] = value
            refused.append(is_refused_or_sound(file_format.pack(changed, arrays, False)))
    assert len(refused) > sum(refused) > len(refused) / 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_inconsistent_arrays_are_refused_or_sound(content):
    header, arrays = parts(content)
    for name, array in arrays.items():
        for wrong in array[:-1], np.append(array, np.ones(1, array.dtype)), array[:0]:
            assert len(wrong) == len(array) or is_refused_or_sound(
                file_format.pack(header, arrays | {name: wrong}, False)
            ), name
        for dtype in "u1", "i1", "u4", "i8", "f2", "f4":
            for odd in array[::-1], array * 0, -array.astype(float), array * 1e37, np.full(len(array), np.nan):
                is_refused_or_sound(file_format.pack(header, arrays | {name: odd.astype(dtype)}, False))


def nested(depth):
    return {"conjunction": {"features": ["words", nested(depth - 1)]}} if depth else "words"


@pytest.mark.parametrize(
    "feature",
    [
        {"chars": {"ngrams": [1, 10**6]}},
        {"words": {"ngrams": [0, 2]}},
        {"words": {"ngrams": [-3, 2]}},
        {"word_pairs": {"window": 10**9}},
        {"lexicon": {"file": "words.txt"}},
        {"words": {"stop_words": "english"}},
        {"number": {"column": "n"}},
        {"words": {"tokeniser": "os.system"}},
        "antigravity",
        nested(2),
        nested(150),
    ],
    ids=lambda feature: str(feature)[:50],
)
def test_a_file_cannot_ask_for_unbounded_work_other_files_or_code(feature, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("good\n")
    header, arrays = parts(files["plain"])
    header["features"][0] = feature
    with pytest.raises(maxent.MaxentError, match=r"cannot rebuild|damaged"):
        from_bytes(file_format.pack(header, arrays, False), "model")
    assert "antigravity" not in sys.modules


def test_a_foreign_newer_oversized_or_absent_file_is_refused_with_the_reason(files, tmp_path):
    content = files["packed"]
    cases = {
        "not a maxent model": b"\x80\x04a pickle",
        "format version 3.*newer maxent": checksummed(content[:40] + struct.pack("<I", 3) + content[44:]),
        "unpacks to .* the limit": checksummed(content[:56] + struct.pack("<Q", 2**50) + content[64:]),
    }
    for message, wrong in cases.items():
        (tmp_path / "model").write_bytes(wrong)
        with pytest.raises(maxent.MaxentError, match=message):
            maxent.load(tmp_path / "model")
    for path in tmp_path, tmp_path / "absent":
        with pytest.raises(maxent.MaxentError, match="cannot read the model"):
            maxent.load(path)


@pytest.mark.filterwarnings("ignore::maxent.MaxentWarning")
@pytest.mark.parametrize("settings", [{"l2": 0}, {"l1": 1000}, {"l2": 1, "solver": "gis", "max_iter": 1}], ids=str)
def test_a_model_is_saved_however_its_training_ended(settings):
    model = maxent.train(ROWS, LABELS, **settings)
    assert from_bytes(to_bytes(model.classifier), "model").training == model.training


def test_a_blended_model_with_negative_values_loads(messages):
    rows = [{"text": text, "n": -len(text)} for text in messages[0]]
    model = maxent.train(rows, messages[1], features=["words", {"number": {"column": "n", "scale": [0, 100]}}])
    np.testing.assert_array_equal(
        from_bytes(to_bytes(model.classifier), "model").predict_proba(rows), model.predict_proba(rows)
    )


def stored_names(model):
    _, arrays = parts(to_bytes(model.classifier))
    names = np.split(arrays["names"], arrays["name_sizes"].cumsum()[:-1].astype(int))
    blocks = np.split(np.arange(len(names)), arrays["block_sizes"].cumsum()[:-1].astype(int))
    return [[names[j].tobytes() for j in block] for block in blocks]


@pytest.mark.parametrize("min_count", [None, 1])
def test_a_file_keeps_no_trace_of_the_order_of_words_or_documents(min_count, messages):
    texts, labels = messages
    forward = stored_names(maxent.train(texts, labels, l2=1, min_count=min_count))
    assert all(len(block) > 500 and block == sorted(block) for block in forward)
    assert forward == stored_names(maxent.train(texts[::-1], labels[::-1], l2=1, min_count=min_count))


@pytest.mark.parametrize("rows", [20, 400])
def test_what_one_document_alone_says_stays_out_of_a_file(rows, messages):
    texts, labels = (part[:: len(part) // rows or 1] for part in messages)
    content = to_bytes(
        maxent.train([*texts, "Zebulon Quixote owes 4929111122223333"], [*labels, labels[0]], l2=1).classifier
    )
    assert b"zebulon quixote" not in content
    assert b"quixote owes" not in content
    assert b"49291" not in content


def test_loading_and_classifying_import_no_heavy_library(files, tmp_path):
    (tmp_path / "model").write_bytes(files["plain"])
    code = "import sys, maxent; maxent.load(sys.argv[1]).classify('good'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True).split()
    assert "maxent.classifier.one_text" in modules
    assert {"pydantic", "nltk", "pyarrow", "maxent.solvers"}.intersection(modules) == set()


def test_a_pickle_of_format_1_still_opens():
    content = (Path(__file__).parent / "version_1" / "default.maxent").read_bytes()
    arguments = pickle.dumps((content, "the pickled model", []), protocol=3)[2:-1]
    model = pickle.loads(b"\x80\x03cmaxent.model.file\nfrom_bytes\n" + arguments + b"R.")
    assert model.update(["one more row"], model.labels[:1]).labels == model.labels
