"""A tiny ONNX model, in which a token's vector is its row of a table plus the mean of the text's rows."""

import json
import os
import pickle
import shutil
import sys

import huggingface_hub
import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper

import maxent
from maxent.config.settings import Settings
from maxent.data.dataset import dataset_of
from maxent.features.builtin import embedding
from maxent.features.builtin.embedding.encoder import Encoder
from maxent.features.specs import resolved
from maxent.training.features import fit_features

pytest.importorskip("onnxruntime", reason="ONNX Runtime has no wheel for the newest Pythons")

SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]
WORDS = [*SPECIAL, "cat", "dog", "puppy", "car", "bus", "lorry", "query"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 6)).astype(np.float32)
TABLE[3:6, 0] += 6
TABLE[6:9, 0] -= 6
TEXTS, LABELS = ["cat", "dog", "cat dog", "car", "bus", "bus car"], ["animal"] * 3 + ["vehicle"] * 3
COMMIT = "1" * 40


def write_graph(path, table=TABLE, nodes=(), inputs=()):
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["rows"]),
        helper.make_node("ReduceMean", ["rows"], ["context"], axes=[1]),
        helper.make_node("Add", ["rows", "context"], ["sums"]),
        *(nodes or [helper.make_node("Identity", ["sums"], ["last_hidden_state"])]),
    ]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["texts", "tokens"])
        for name in ("input_ids", "attention_mask", *inputs)
    ]
    output = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["texts", "tokens", 6])
    graph = helper.make_graph(nodes, "tiny", inputs, [output], [numpy_helper.from_array(table, "table")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    path.write_bytes(model.SerializeToString())


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def describe(folder, pooling="mean_tokens", modules=("Pooling", "Normalize"), **transformer):
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in modules]
    write_json(folder / "modules.json", listed)
    write_json(folder / "Pooling/config.json", {"pooling_mode_mean_tokens": False, f"pooling_mode_{pooling}": True})
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 6} | transformer)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv(embedding.FOLDER_VARIABLE, raising=False)
    embedding._encoder.cache_clear()
    folder, flags = tmp_path / "tiny", dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokeniser = {
        "version": "1.0",
        # Real files come with settings such as these, which are not the model's own.
        "truncation": {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "padding": {
            "strategy": {"Fixed": 9},
            "direction": "Right",
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "[UNK]",
        },
        "added_tokens": [{"id": at, "content": token, "special": True} | flags for at, token in enumerate(SPECIAL)],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    write_json(folder / "tokenizer.json", tokeniser)
    write_graph(folder / "model.onnx")
    describe(folder)
    return folder


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """A stand-in for the hub's client, over a cache that holds an export and the model that it was made from."""
    snapshots = {
        name: tmp_path / "cache" / f"models--{name.replace('/', '--')}" / "snapshots" / COMMIT
        for name in ("exports/tiny", "makers/tiny")
    }
    for snapshot in snapshots.values():
        shutil.copytree(folder, snapshot)
    for description in ("modules.json", "sentence_bert_config.json"):
        (snapshots["exports/tiny"] / description).unlink()
    (snapshots["exports/tiny"] / "README.md").write_text("---\nbase_model: makers/tiny\n---\n")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: str(snapshots[name]))
    return snapshots


def vectors(texts, **options):
    settings = resolved(Settings.of({"features": [{"embedding": options}], "bias": False}))
    dataset = dataset_of(texts, ["a", *"b" * (len(texts) - 1)], settings)
    rows = np.arange(len(texts))
    return fit_features(dataset, settings, rows).transform(rows, 1).matrix.to_scipy().toarray()


def states(text):
    rows = TABLE[[WORDS.index(word) for word in ["[CLS]", *text.split(), "[SEP]"]]]
    return rows + rows.mean(axis=0)


def trained(*others, **options):
    return maxent.train(TEXTS, LABELS, features=[*others, {"embedding": options}], l2=0.1)


@pytest.mark.parametrize(
    ("mode", "pool"),
    [
        ("mean_tokens", lambda rows: rows.mean(axis=0)),
        ("max_tokens", lambda rows: rows.max(axis=0)),
        ("cls_token", lambda rows: rows[0]),
        ("lasttoken", lambda rows: rows[-1]),
    ],
)
def test_it_follows_the_models_pooling_normalisation_and_length_limit(folder, mode, pool):
    texts, read = ["cat", "dog bus", "cat dog car bus lorry puppy"], ["cat", "dog bus", "cat dog car bus"]
    expected = np.array([pool(states(text)) for text in read])
    describe(folder, mode)
    unit = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    assert_allclose(vectors(texts, folder=folder, weight=2), 2 * unit, atol=1e-5)
    describe(folder, mode, modules=["Pooling"])
    assert_allclose(vectors(texts, folder=folder), expected, atol=1e-5)


def test_it_follows_the_models_prompt_and_case_unless_options_say_otherwise(folder):
    describe(folder, modules=["Pooling"], do_lower_case=True)
    write_json(folder / "config_sentence_transformers.json", {"prompts": {"q": "query "}, "default_prompt_name": "q"})
    assert_allclose(vectors(["CAT", ""], folder=folder), [states("query cat").mean(axis=0), np.zeros(6)], atol=1e-5)
    assert_allclose(vectors(["cat", "dog"], folder=folder, prefix="", pooling="cls")[0], states("cat")[0], atol=1e-5)


@pytest.mark.parametrize("quantised", [False, True])
def test_a_vector_does_not_depend_on_its_neighbours(folder, quantised):
    if quantised:
        there = helper.make_node("DynamicQuantizeLinear", ["sums"], ["bytes", "scale", "zero"])
        back = helper.make_node("DequantizeLinear", ["bytes", "scale", "zero"], ["last_hidden_state"])
        write_graph(folder / "model.onnx", nodes=[there, back])
    rng = np.random.default_rng(1)
    texts = [" ".join(rng.choice(WORDS[3:], rng.integers(0, 7))) for _ in range(2000)]
    together = vectors(texts, folder=folder)
    for row in range(0, 2000, 199):
        assert_allclose(vectors([texts[row], "cat " * 9], folder=folder)[0], together[row], atol=1e-6)


def test_it_knows_words_that_training_lacked_but_is_no_evidence_for_a_blank(folder):
    model = trained("words", folder=folder)
    assert model.predict(["puppy", "lorry \ud800"]) == ["animal", "vehicle"]
    assert model.decide(["puppy", "", " \n", "zzz"]).status == ["ok", *["no_evidence"] * 3]
    assert model.classify("").status == "no_evidence"


def test_it_is_one_contribution_and_stays_out_of_the_strongest_features(folder):
    model = trained("words", folder=folder)
    explanation = model.explain("cat puppy")
    assert [each.feature for each in explanation.contributions if "embedding" in each.feature] == ["embedding"]
    assert sum(each.contribution for each in explanation.contributions) == pytest.approx(explanation.log_odds, abs=1e-5)
    assert {each.feature.split("=")[0] for each in model.inspect().strongest["animal"]} == {"words"}


def test_folds_share_one_pass_of_the_model(folder, monkeypatch):
    passes, original = [], Encoder.vectors
    monkeypatch.setattr(Encoder, "vectors", lambda self, *args: passes.append(args[0]) or original(self, *args))
    given = Settings.of({"features": ["words", {"embedding": {"folder": folder}}]})
    dataset = dataset_of(TEXTS, LABELS, resolved(given))
    for rows in (np.arange(4), np.arange(2, 6)):
        fit_features(dataset, resolved(given), rows).transform(np.arange(6), 1)
    assert passes == [TEXTS]


def test_a_saved_model_checks_the_files_and_finds_them_when_moved(folder, tmp_path, monkeypatch):
    model = trained(folder=folder)
    expected = model.predict_proba(TEXTS)
    model.save(tmp_path / "model")
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(TEXTS), expected, atol=1e-6)
    shutil.copytree(folder, tmp_path / "moved")
    write_graph(folder / "model.onnx", -TABLE)
    embedding._encoder.cache_clear()
    with pytest.raises(maxent.MaxentError, match="has changed"):
        maxent.load(tmp_path / "model").predict(TEXTS)
    shutil.rmtree(folder)
    with pytest.raises(maxent.MaxentError, match=f"not on this machine. Set {embedding.FOLDER_VARIABLE}"):
        maxent.load(tmp_path / "model").predict(TEXTS)
    monkeypatch.setenv(embedding.FOLDER_VARIABLE, str(tmp_path / "moved"))
    assert_allclose(maxent.load(tmp_path / "model").predict_proba(TEXTS), expected, atol=1e-6)


def test_an_export_takes_its_originals_description_but_a_tuned_model_does_not(hub, folder):
    assert_allclose(vectors(TEXTS, model="exports/tiny"), vectors(TEXTS, folder=folder))
    (hub["exports/tiny"] / "README.md").write_text("---\nbase_model: makers/another\n---\n")
    with pytest.raises(maxent.MaxentError, match=r"does not say.*pooling.*normalise.*max_tokens"):
        trained(model="exports/tiny")
    assert trained(model="exports/tiny", pooling="mean", normalise=True, max_tokens=9).predict(["puppy"]) == ["animal"]


def test_with_every_option_given_the_cache_is_enough(hub, monkeypatch):
    asked, options = [], {"model": "exports/tiny", "pooling": "mean", "normalise": True, "max_tokens": 6}
    expected = vectors(TEXTS, model="exports/tiny")

    def offline(name, **_):
        asked.append(name)
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: {"exports/tiny": hub[name]}[name])
        with pytest.raises(maxent.MaxentError, match=r"makers/tiny.*To do without it, give .*lowercase, prefix"):
            trained(**options)
        options |= {"lowercase": False, "prefix": ""}
        assert_allclose(vectors(TEXTS, **options), expected)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    assert_allclose(vectors(TEXTS, revision=COMMIT, **options), expected)
    assert not asked
    (branches := hub["exports/tiny"].parents[1] / "refs").mkdir()
    (branches / "main").write_text(COMMIT)
    assert_allclose(vectors(TEXTS, **options), expected)
    assert set(asked) == {"exports/tiny"}


def test_a_model_that_takes_positions_gets_them_from_zero_or_is_refused(folder):
    placed = helper.make_node("Gather", ["table", "position_ids"], ["places"])
    added = helper.make_node("Add", ["sums", "places"], ["last_hidden_state"])
    write_json(folder / "config.json", {"model_type": "xlm-roberta"})
    assert trained(folder=folder).predict(["puppy"]) == ["animal"]
    write_graph(folder / "model.onnx", nodes=[placed, added], inputs=["position_ids"])
    with pytest.raises(maxent.MaxentError, match="does not count them from 0"):
        trained(folder=folder)
    write_json(folder / "config.json", {"model_type": "qwen3"})
    texts = ["cat dog", "bus car", "cat"]
    expected = [states(text)[-1] + TABLE[len(text.split()) + 1] for text in texts]
    assert_allclose(vectors(texts, folder=folder, pooling="last", normalise=False), expected, atol=1e-5)


def test_a_saved_model_never_downloads(hub, tmp_path, monkeypatch):
    trained(model="exports/tiny").save(tmp_path / "model")
    for client in ("snapshot_download", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, client, lambda *_, **__: pytest.fail("a download"))
    embedding._encoder.cache_clear()
    assert maxent.load(tmp_path / "model").predict(["puppy"]) == ["animal"]
    shutil.rmtree(hub["exports/tiny"])
    embedding._encoder.cache_clear()
    with pytest.raises(
        maxent.MaxentError, match=f"hf download exports/tiny model.onnx tokenizer.json --revision {COMMIT}"
    ):
        maxent.load(tmp_path / "model").predict(["puppy"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folder": None}, "either model"),
        ({"model": "a/b"}, "either model"),
        ({"folder": None, "model": "./tiny"}, "give folder"),
        ({"folder": "no such folder"}, "no folder"),
        ({"revision": "main"}, "no revision"),
        ({"file": "other.onnx"}, "has no other.onnx"),
        ({"file": "../model.onnx"}, "within the model's folder"),
        ({"weight": 0}, "above 0"),
        ({"digest": "sha256:0"}, "now has the digest"),
    ],
)
def test_mistaken_options(folder, options, message):
    with pytest.raises(maxent.MaxentError, match=message):
        trained(**{"folder": folder} | options)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: describe(folder, modules=["Pooling", "Dense"]), "Dense layer"),
        (lambda folder: describe(folder, "weightedmean_tokens"), "Give pooling"),
        (lambda folder: (folder / "modules.json").write_text("[{"), "cannot read the model's description"),
        (lambda folder: (folder / "model.onnx").write_text("version https://git-lfs"), "cannot load"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: write_graph(folder / "model.onnx", TABLE[:4]), "failed on a text"),
        (lambda folder: write_graph(folder / "model.onnx", TABLE * np.nan), "not finite"),
    ],
)
def test_models_that_cannot_be_followed(folder, spoil, message):
    spoil(folder)
    with pytest.raises(maxent.MaxentError, match=message):
        trained(folder=folder)


def test_a_missing_extra_names_the_install_command(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(maxent.MaxentError, match=r"pip install .*\[embed\]"):
        trained(folder=folder)


@pytest.mark.skipif("MAXENT_CORPORA" not in os.environ, reason="downloads a model")
def test_minilm_gives_the_similarities_in_the_readme_of_sentence_transformers(capfd):
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    found = vectors(texts, model="Xenova/all-MiniLM-L6-v2")
    assert_allclose(found @ found.T, [[1, 0.6660, 0.1046], [0.6660, 1, 0.1411], [0.1046, 0.1411, 1]], atol=1e-4)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_teacher_labels_the_rows_and_embeds_each_text_once(folder, monkeypatch, tmp_path, is_kept):
    embedded, original = [], Encoder.vectors
    monkeypatch.setattr(
        Encoder, "vectors", lambda self, texts, *rest: embedded.extend(texts) or original(self, texts, *rest)
    )
    # No word links the labelled rows to the others, so only the teacher can tell which is which.
    labelled = [f"{word} {first}{second}" for word in ("cat", "car") for first in "ab" for second in "xyz"]
    others = [f"{word} {first}{second}q" for word in ("puppy", "lorry") for first in "defgh" for second in "ijklm"]
    features = ["words", *[{"embedding": {"folder": folder, "weight": 0.1}}] * is_kept]
    labels = ["animal"] * 6 + ["vehicle"] * 6
    model = maxent.train(labelled, labels, unlabelled=others, teacher={"folder": folder}, features=features)
    assert sorted(embedded) == sorted(labelled + others) and model.training.held_out.documents == 12
    model.save(tmp_path / "model")
    if not is_kept:
        shutil.rmtree(folder)
        embedding._encoder.cache_clear()
    assert maxent.load(tmp_path / "model").predict(["puppy", "lorry"]) == ["animal", "vehicle"]
