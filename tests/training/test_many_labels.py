"""Sampled fits, which stand in for exact ones where the labels are many."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy.special import expit, softmax
from training.corpora import topical

import maxent
from maxent.classifier.file_format import to_bytes
from maxent.linear.sampling import Draws, sample_cells
from maxent.linear.sparse import SparseRows
from maxent.linear.weights import Weights
from maxent.serve.answers import Responder
from maxent.solvers.sampled import SampledProblem


def single(rows, seed=0, labels=240):
    return topical(rows, labels=labels, words=10 * labels, length=10, signal=0.4, seed=seed)


def tagged(rows, seed=0, labels=60):
    (left, ours), (right, theirs) = single(rows, seed, labels), single(rows, seed + 50, labels)
    return list(map(" ".join, zip(left, right, strict=True))), list(map(list, zip(ours, theirs, strict=True)))


KINDS = {"one label": single, "several": tagged}


def quality(model, make):
    scores = model.evaluate(*make(1500, seed=1))
    return scores.micro_f1 if model.multilabel else scores.accuracy


@pytest.fixture(scope="module", params=KINDS)
def make(request):
    return KINDS[request.param]


@pytest.fixture(scope="module")
def model(make):
    return maxent.train(*make(3000))


@pytest.mark.parametrize("independent", [False, True])
def test_a_sample_of_cells_estimates_a_sum_over_them_all_without_bias(independent):
    random = np.random.default_rng(0)
    table, values = random.normal(-1, 2, (5, 50)).astype(np.float32), random.random((5, 50))
    rows, truth = (
        SparseRows.of_ones(np.arange(4001), each % size, size)
        for each, size in ((np.arange(4000), 5), (np.arange(4000) % 5, 50))
    )
    cells = sample_cells(rows, truth, Weights.of_table(table), independent, Draws(1, 2, 6, 1), 0, 2)
    assert np.array_equal(cells.labels[cells.is_true], truth.indices)
    assert len(cells.labels) < 9 * 4000
    terms = values * (expit(table) if independent else softmax(table, axis=1))
    estimates = np.bincount(cells.rows % 5, terms[cells.rows % 5, cells.labels] / cells.chances) / 800
    np.testing.assert_allclose(estimates, terms.sum(axis=1), rtol=0.06)


def test_many_labels_are_sampled_and_about_as_accurate_as_the_exact_fit(model, make):
    exact = maxent.train(*make(3000), pairs="all")
    assert (model.training.status, model.training.pairs) == ("sampled", "sampled")
    assert (exact.training.status, exact.training.pairs) == ("converged", "all")
    assert quality(model, make) > quality(exact, make) - 0.02
    assert model.training.held_out.score == pytest.approx(quality(model, make), abs=0.05)
    assert len(to_bytes(model.classifier)) < len(to_bytes(exact.classifier)) / 4


def test_a_sampled_model_of_one_label_a_row_is_calibrated():
    assert maxent.train(*single(3000)).evaluate(*single(3000, seed=1)).calibration_error < 0.05


def test_a_strong_penalty_does_not_prune_everything(make):
    sampled, exact = (maxent.train(*make(3000), l2=3.0, pairs=pairs) for pairs in ("sampled", "all"))
    assert quality(sampled, make) > 0.8 * quality(exact, make) > 0.05


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 5}], ids=str)
def test_the_model_is_the_same_on_any_number_of_threads(options, model, make):
    assert to_bytes(maxent.train(*make(3000), **options).classifier) == to_bytes(model.classifier)


def test_training_from_disk_is_as_good(model, make):
    assert quality(maxent.train(*make(3000), storage="disk"), make) == pytest.approx(quality(model, make), abs=0.02)


def test_the_best_k_are_those_of_the_whole_table_after_reloading_too(model, make, tmp_path):
    texts = [*make(300, seed=1)[0], ""]
    model.save(tmp_path / "model")
    table, top = model.predict_proba(texts), maxent.load(tmp_path / "model").predict_top(texts, 3)
    order = np.argsort(-table, axis=1, kind="stable")[:, :3]
    assert top.labels == np.array(model.labels)[order].tolist()
    np.testing.assert_array_equal(top.probabilities, np.take_along_axis(table, order, axis=1))
    assert model.predict_top([], 3).labels == []
    assert model.predict_top(texts[:1], 10**6).probabilities.shape == (1, len(model.labels))
    with pytest.raises(maxent.MaxentError, match="whole number from 1"):
        model.predict_top(texts, 0)


def test_no_table_of_rows_by_labels_is_held_whole(make):
    texts, labels = make(20_000, labels=1500)
    model = maxent.train(texts[:3000], labels[:3000], features=["words"])
    tracemalloc.start()
    model = maxent.train(texts, labels, features=["words"], threads=2)
    model.predict(texts), model.predict_top(texts), model.evaluate(texts, labels).to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(texts) * len(model.labels) / 2


def test_an_update_learns_a_new_label_and_keeps_the_old_ones(model, make):
    texts = ["erase my data", "what data do you hold", "is my data private", "erase it all", "private data", "erase me"]
    updated = model.update(texts, [["privacy"] if model.multilabel else "privacy"] * 6)
    assert updated.predict_top(["erase my data"], 1).labels == [["privacy"]]
    assert quality(updated, make) > quality(model, make) - 0.02
    assert quality(model.update(*make(3000, seed=2)), make) > quality(model, make)


@pytest.mark.parametrize("refits", [False, True])
def test_shrinking_keeps_most_of_the_accuracy(refits, model, make):
    size = len(to_bytes(model.classifier)) // 8
    small = model.shrink(size, *make(3000) * refits)
    assert len(to_bytes(small.classifier)) <= size
    assert quality(small, make) > quality(model, make) - 0.05


def test_explanations_add_up_and_the_server_answers(model, make):
    text = make(1, seed=3)[0][0]
    explanation, top = model.explain(text), model.predict_top([text], 2)
    first, second = top.probabilities[0]
    wanted = np.log(first / (1 - first) if model.multilabel else first / second)
    assert sum(each.contribution for each in explanation.contributions) == pytest.approx(wanted, abs=1e-3)
    answer = json.loads(json.dumps(Responder(model).predict({"text": text}, 2)))
    assert [each["label"] for each in answer["top"]] == top.labels[0]
    assert len(model.inspect(3).strongest) == len(model.labels)


def test_balanced_class_weights_find_more_of_the_rare_labels():
    texts, tags = tagged(3000)
    plain, balanced = (maxent.train(texts, tags, l2=3.0, class_weights=each) for each in (None, "balanced"))
    assert balanced.predict_proba(texts[:200]).mean() > 2 * plain.predict_proba(texts[:200]).mean()


def test_ctrl_c_keeps_the_last_round(monkeypatch, make):
    rounds = SampledProblem.rounds

    def interrupted(*arguments):
        yield next(rounds(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(SampledProblem, "rounds", interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        model = maxent.train(*make(3000))
    assert model.training.status == "interrupted"
    assert len(model.predict(["a"])) == 1


@pytest.mark.parametrize("options", [{"solver": "lbfgs"}, {"l1": 1.0}, {"bias": False}], ids=str)
def test_what_a_sampled_fit_cannot_do_is_refused_by_name_and_otherwise_fitted_exactly(options):
    texts, tags = tagged(200, labels=40)
    with pytest.raises(maxent.MaxentError, match="a sampled fit cannot have"):
        maxent.train(texts, tags, pairs="sampled", **options)
    assert maxent.train(texts, tags, features=["words"], l2=1.0, **options).training.status == "converged"
