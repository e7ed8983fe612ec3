import pickle
import re
import sys
from dataclasses import dataclass
from functools import partial
from types import FunctionType, ModuleType

import numpy as np
import pytest
from features.plain import predicates

import maxent

pytestmark = pytest.mark.usefixtures("forget_plugins")
TEXTS, LABELS = ["red apple", "green pear", "red cherry", "green lime"], ["warm", "cool", "warm", "cool"]


def train(*features, **keywords):
    return maxent.train(TEXTS, LABELS, **{"features": list(features) or None, "l2": 0.1} | keywords)


@pytest.mark.parametrize(
    ("result", "wanted"),
    [
        (["a", "a", 7], {"a": 2, "7": 1}),
        ("whole", {"whole": 1}),
        (("a", "b"), {"a": 1, "b": 1}),
        (("size", 2.5), {"size": 2.5}),
        (("flag", np.True_), {"flag": 1}),
        ({"a"}, {"a": 1}),
        (["a", ("b", np.float32(-2)), ("c", "x"), ("d", None), ("e", False)], {"a": 1, "b": -2, "c=x": 1}),
        ([("z", 0), "a", ("b", 0.5), "c", ("b", 2)], {"a": 1, "b": 2.5, "c": 1}),
        ({7: 2.0}, {"7": 2}),
        ({"a": True, "b": 300}, {"a": 1, "b": 300}),
        (["nul\0", "lone\ud800"], {"nul\ufffd": 1, "lone?": 1}),
        (None, {}),
    ],
)
def test_what_a_function_may_give(result, wanted):
    assert predicates(maxent.feature(lambda doc: result), ["x", "y"]) == [wanted] * 2


def test_a_document_has_its_text_tokens_and_columns():
    @maxent.feature
    def everything(doc):
        yield from (doc.text, *doc.tokens, doc["channel"], doc.get("absent", "none"), str("channel" in doc))

    found = predicates(everything, [{"text": "Hi!", "channel": "web"}])
    assert list(found[0]) == ["Hi!", "hi", "!", "web", "none", "True"]


@pytest.mark.parametrize("weighting", ["binary", "count", "tfidf", "informative"])
def test_a_plug_in_that_yields_tokens_makes_the_model_that_words_makes(weighting, messages):
    tokens = maxent.feature(lambda doc: doc.tokens)
    ours, theirs = (
        maxent.train(*messages, features=[each], weighting=weighting, min_count=2, l2=1).predict_proba(messages[0])
        for each in (tokens, {"words": {"ngrams": [1, 1]}})
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_plug_in_can_be_part_of_a_conjunction():
    mixed = maxent.feature(lambda doc: ["bare", ("size", len(doc.text))])
    found = predicates({"conjunction": {"features": [mixed, "first_words"]}}, ["ab c", "d"])
    assert found == [{"bare & ab": 1, "size & ab": 4}, {"bare & d": 1, "size & d": 1}]


def test_options_are_given_in_any_of_three_ways_and_checked():
    @maxent.feature
    def ending(doc, length=3):
        yield doc.text[-length:]

    @maxent.feature
    @dataclass(frozen=True)
    class LastLetters:
        length: int = 3

        def __call__(self, doc):
            yield doc.text[-self.length :]

    for spec in ({"ending": {"length": 2}}, partial(ending, length=2), LastLetters(2), {"last_letters": {"length": 2}}):
        assert predicates(spec, ["hello"]) == [{"lo": 1}]
    with pytest.raises(maxent.MaxentError, match=r"ending: unknown key 'lenght'. Did you mean 'length'"):
        train({"ending": {"lenght": 2}})
    for name in ("ending", "last_letters"):
        with pytest.raises(maxent.MaxentError, match="length is 'long', but should be"):
            train({name: {"length": "long"}})


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: 1 / 0, r"ZeroDivisionError: division by zero \(test_plugins.py, line \d+\)"),
        (lambda: [("x", float("nan"))], r"it gave \('x', nan\), which is not a finite number"),
        (lambda: {"x": 1e300}, "not a finite number within"),
        (lambda: [["a", "b", "c"]], "not a name, or a name and a number"),
        (lambda: 0.5, "with no name"),
    ],
)
@pytest.mark.parametrize("role", ["feature", "joint_feature"])
def test_a_failure_names_the_function_and_the_row(role, result, message):
    @getattr(maxent, role)
    def fragile(doc, *label):
        return result() if doc.text == "last" else ["fine"]

    texts = ["long " * 200] * 299 + ["last"]
    with pytest.raises(maxent.MaxentError, match=f"Plug-in 'fragile' failed on row 300: .*{message}"):
        maxent.train(texts, ["a", "b"] * 150, features=[fragile], l2=1)


def test_a_users_tokeniser(tmp_path):
    @maxent.tokeniser
    def in_twos(text):
        return text if text == "bad" else [text[i : i + 2] for i in range(0, len(text), 2)]

    feature = {"words": {"tokeniser": in_twos, "markers": False}}
    assert predicates(feature, ["北京大学", "ABc"]) == [
        {"北京": 1, "大学": 1, "北京 大学": 1},
        {"ab": 1, "c": 1, "ab c": 1},
    ]
    maxent.train(["北京大学", "上海天气"], ["school", "weather"], features=[feature], l2=1).save(tmp_path / "model")
    model = maxent.load(tmp_path / "model")
    assert model.explain("南京大学").contributions[0].spans == ((2, 4),)
    with pytest.raises(maxent.MaxentError, match="'in_twos' failed on row 2: a tokeniser must give a list"):
        model.predict(["good", "bad"])


@pytest.mark.parametrize("solver", ["auto", "gis", "iis", "lbfgs", "owlqn", "gd", "irls", "newton-cg", "dfp", "bfgs"])
@pytest.mark.parametrize("others", [[], ["words"]])
def test_a_joint_feature_predicts_a_label_never_seen(solver, others, tmp_path):
    @maxent.joint_feature
    def names_the_label(doc, label):
        if label in doc.tokens:
            yield "label_in_text"

    texts, labels = ["a cat", "my dog", "the cat", "one dog"], ["cat", "dog", "cat", "dog"]
    features = [names_the_label, *others]
    options = {"labels": ["cat", "dog", "owl"], "solver": solver, "l2": 0.1, "bias": False}
    maxent.train(texts, labels, features=features, **options).save(tmp_path / "model")
    model = maxent.load(tmp_path / "model")
    assert model.classify("an owl").label == "owl"
    assert model.classify("an elk").status == "no_evidence"
    (only,), (strongest,) = (explanation := model.explain("an owl")).contributions, model.inspect().joint
    assert only.feature == strongest.feature == "names_the_label=label_in_text"
    assert only.contribution == pytest.approx(explanation.log_odds) == pytest.approx(strongest.weight)


def test_solvers_that_cannot_take_a_joint_feature_say_so():
    signed = maxent.joint_feature(lambda doc, label: {"x": -1.0 if label == "warm" else 1.0})
    for solver, reason in ("gis", "non-negative"), ("iis", "non-negative"):
        with pytest.raises(maxent.MaxentError, match=f"solver '{solver}' .*{reason}"):
            train(signed, solver=solver)
    with pytest.raises(maxent.MaxentError, match="solver 'dual' cannot train joint features from disk"):
        train(signed, solver="dual", storage="disk")


def test_a_joint_feature_must_take_a_label():
    with pytest.raises(maxent.MaxentError, match="must take a document and a label"):
        train(maxent.joint_feature(lambda doc: []))


def test_labels_that_are_no_candidates_get_probability_0(tmp_path):
    @maxent.candidates
    def senses(doc):
        return {"bank": ["money", "river"], "bass": ["fish", "music"], "oak": ["tree"], "tuba": "music"}.get(
            doc["word"]
        )

    rows = [{"word": word, "text": text} for word, text in [("bank", "loan"), ("bank", "mud"), ("bass", "net")]]
    rows, labels = [*rows, {"word": "bass", "text": "loud"}], ["money", "river", "fish", "music"]
    maxent.train(rows, labels, candidates=senses, l2=0.1).save(tmp_path / "model")
    model = maxent.load(tmp_path / "model")
    assert model.predict(rows) == labels
    asked = [{"word": word, "text": "loan"} for word in ("bass", "other", "tuba")]
    probabilities = model.predict_proba(asked)
    assert (probabilities > 0).tolist() == [[True, False, True, False], [True] * 4, [False, False, True, False]]
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (model.explain(rows[0]).runner_up, model.explain(asked[2]).runner_up) == ("river", None)
    with pytest.raises(maxent.MaxentError, match="'senses' failed on row 2: it gave 'tree'"):
        model.predict([rows[0], {"word": "oak", "text": "leaf"}])
    with pytest.raises(maxent.MaxentError, match="Row 1 has the label 'music', which 'senses' does not give"):
        maxent.train(rows, labels[::-1], candidates=senses, l2=0.1)


SOURCE = """
import maxent

@maxent.feature(version=1)
def colour(doc, words=1):
    yield from doc.tokens[:words]
"""


@pytest.fixture
def saved(tmp_path, forget_plugins):
    """A model file and the file of its plug-in, which this process then forgets."""
    (source := tmp_path / "mine.py").write_text(SOURCE)
    train({"colour": {"words": 1}}, plugins=[source]).save(tmp_path / "model")
    forget_plugins()
    return tmp_path / "model", source


def test_a_missing_plug_in_is_named_and_never_looked_for(saved):
    path, source = saved
    assert source.name.encode() not in path.read_bytes()
    with pytest.raises(maxent.MaxentError, match=r"needs the plug-in 'colour'. Give its file with --plugin"):
        maxent.load(path, plugins=None)
    assert maxent.load(path, plugins=source).predict(["red car"]) == ["warm"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[:words]", "[-words:]", "'colour' has changed .* other results"),
        ("version=1", "version=2", "'colour' has changed .* version was '1' and is now '2'"),
        ("words", "count", "colour: unknown key 'words'"),
        ("import maxent", "import maxent\n1 +", "Cannot load plug-ins from .*SyntaxError"),
    ],
)
def test_a_changed_plug_in_is_refused(old, new, message, saved):
    path, source = saved
    source.write_text(SOURCE.replace(old, new))
    with pytest.raises(maxent.MaxentError, match=message):
        maxent.load(path, plugins=[source])


def test_rewording_a_plug_in_strands_no_model(saved):
    path, source = saved
    source.write_text(SOURCE.replace("yield from doc.tokens[:words]", "return doc.tokens[0:words]  # The first."))
    assert maxent.load(path, plugins=[str(source)]).predict(["green car"]) == ["cool"]


def test_a_plug_in_comes_from_an_installed_packages_entry_point(saved, monkeypatch, forget_plugins):
    path, source = saved
    (record := source.with_name("mine-1.0.dist-info")).mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[maxent.plugins]\ncolour = mine:colour\n")
    monkeypatch.syspath_prepend(source.parent)
    try:
        assert maxent.load(path).predict(["red car"]) == ["warm"]
        forget_plugins()
        assert pickle.loads(pickle.dumps(train("colour"))).predict(["red car"]) == ["warm"]
    finally:
        sys.modules.pop("mine", None)


def test_a_plug_in_may_share_a_built_ins_name_but_not_a_model_with_it(tmp_path):
    @maxent.feature
    def length(doc):
        yield doc.text[0]

    train(length).save(tmp_path / "model")
    assert maxent.load(tmp_path / "model").predict(["r", "g"]) == ["warm", "cool"]
    with pytest.raises(maxent.MaxentError, match=re.escape("two different functions are called 'length'")):
        train(length, "length")


def test_an_option_that_a_model_file_cannot_hold_is_named(tmp_path):
    @maxent.feature
    def matching(doc, pattern):
        return pattern.findall(doc.text)

    with pytest.raises(maxent.MaxentError, match="Options must be numbers, strings, lists or dicts"):
        train(partial(matching, pattern=re.compile(r"\w+"))).save(tmp_path / "model")


def by_length(doc, names):
    yield names.get(len(doc.text), "other")


def ending(doc, endings):
    yield "ends", doc.text.endswith(endings)


def among(doc, words):
    yield from words & set(doc.tokens)


@pytest.mark.parametrize(
    ("function", "option", "value", "annotation"),
    [
        (by_length, "names", {9: "nine", 10: "ten"}, dict[int, str]),
        (ending, "endings", ("apple", "cherry"), tuple[str, ...]),
        (among, "words", {"red"}, set[str]),
    ],
)
def test_an_option_that_would_load_as_something_else_needs_an_annotation(function, option, value, annotation, tmp_path):
    bare, annotated = (FunctionType(function.__code__, globals()) for _ in range(2))
    with pytest.raises(maxent.MaxentError, match=f"option '{option}' .* Annotate"):
        train(partial(maxent.feature(bare), **{option: value})).save(tmp_path / "model")
    annotated.__annotations__ = {option: annotation}
    model = train(partial(maxent.feature(annotated), **{option: value}))
    model.save(tmp_path / "model")
    np.testing.assert_allclose(maxent.load(tmp_path / "model").predict_proba(TEXTS), model.predict_proba(TEXTS))


def test_a_tuple_may_load_as_a_list_where_that_changes_nothing(tmp_path):
    @maxent.feature
    def starts(doc, sizes):
        return [doc.text[:size] for size in sizes]

    train(partial(starts, sizes=(1, 2))).save(tmp_path / "model")
    assert maxent.load(tmp_path / "model", plugins={starts}).predict(TEXTS) == LABELS


def test_an_undecorated_subclass_does_not_stand_in_for_its_base():
    @maxent.feature
    @dataclass
    class Opening:
        def __call__(self, doc):
            return doc.tokens[:1]

    class Closing(Opening):
        def __call__(self, doc):
            return doc.tokens[-1:]

    vars(module := ModuleType("mine")).update(Opening=Opening, Closing=Closing)
    assert train("opening", plugins=[module]).predict(["red lime", "green apple"]) == ["warm", "cool"]
    with pytest.raises(maxent.MaxentError, match="'Closing' needs the decorator"):
        train(Closing)


def test_candidates_may_be_the_floats_that_the_labels_were_given_as():
    @maxent.candidates
    def allowed(doc):
        return 3.0 if doc.text == "green lime" else [1.0, 2.0]

    model = maxent.train(TEXTS, [1.0, 2.0, 1.0, 3.0], candidates=allowed, l2=0.1)
    assert model.predict_proba(TEXTS)[:, 2].tolist() == [0, 0, 0, 1]
