import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as oracle

from maxent.errors import MaxentError
from maxent.evaluation.confusion import Cells
from maxent.evaluation.metrics import evaluate, evaluate_multilabel


def predictions(seed, labels, documents=300):
    """True codes and informative probabilities, drawn from few enough values that some tie."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(documents) % labels
    weights = rng.integers(1, 5, (documents, labels)) + 2.0 * np.eye(labels)[truth]
    return truth, weights / weights.sum(axis=1, keepdims=True)


def cells(mask):
    return Cells(*np.nonzero(mask))


def assert_same_averages(result, truth, predicted):
    for kind in "macro", "micro":
        expected = oracle.precision_recall_fscore_support(truth, predicted, average=kind, zero_division=0)[:3]
        assert_allclose([getattr(result, f"{kind}_{score}") for score in ("precision", "recall", "f1")], expected)
    expected = oracle.precision_recall_fscore_support(truth, predicted, zero_division=0)
    assert_allclose([[s.precision, s.recall, s.f1, s.support] for s in result.per_label.values()], np.array(expected).T)
    assert result.accuracy == pytest.approx(oracle.accuracy_score(truth, predicted))


@pytest.mark.parametrize("labels", [2, 3, 12])
def test_figures_agree_with_scikit_learn(labels):
    truth, probabilities = predictions(labels, labels)
    result = evaluate(range(labels), truth, probabilities)
    predicted = probabilities.argmax(axis=1)
    assert_same_averages(result, truth, predicted)
    assert_array_equal(result.confusion, oracle.confusion_matrix(truth, predicted))
    assert result.log_loss == pytest.approx(oracle.log_loss(truth, probabilities))
    scores = probabilities[:, 1] if labels == 2 else probabilities
    assert result.roc_auc == pytest.approx(oracle.roc_auc_score(truth, scores, multi_class="ovr"))
    assert result.pr_auc == pytest.approx(oracle.average_precision_score(truth, scores))


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "micro_f1", "log_loss"])
def test_row_scores_average_to_the_figure(metric):
    result = evaluate(range(5), *predictions(0, 5))
    assert result.row_scores(metric).mean() == pytest.approx(getattr(result, metric))


def test_a_label_that_the_model_lacks_is_an_error_with_a_finite_loss():
    result = evaluate(["a", "b"], ["a", "z", "b", "z"], [[0.9, 0.1], [0.8, 0.2], [0.0, 1.0], [0.3, 0.7]])
    assert (result.labels, result.unknown_labels) == (("a", "b", "z"), {"z": 2})
    assert (result.accuracy, result.majority_accuracy, result.per_label["z"].support) == (0.5, None, 2)
    assert result.confusion.tolist() == [[1, 0, 0], [0, 1, 0], [1, 1, 0]]
    assert result.log_loss == pytest.approx((-np.log(0.9) + 2 * 52 * np.log(2)) / 4)
    assert "lacks: 1, met 2 times" in str(result)


def test_a_label_that_is_neither_true_nor_predicted_stays_out_of_macro_averages():
    result = evaluate("abc", "ab", [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])
    assert (result.macro_f1, result.roc_auc, result.per_label["c"].support) == (1, 1, 0)


def test_integer_labels_match_their_text_and_no_other_spelling():
    result = evaluate([1, 2], ["1", "2", "01"], [[1, 0], [0, 1], [1, 0]])
    assert result.correct.tolist() == [True, True, False]
    assert result.labels == (1, 2, "01")


def test_given_predictions_replace_the_most_probable_label():
    result = evaluate("ab", "bb", [[0.7, 0.3], [0.7, 0.3]], predicted="bb")
    assert (result.accuracy, result.calibration_error) == (1, pytest.approx(0.7))


def test_calibration_error_weighs_bins_by_their_documents():
    result = evaluate("ab", "aaaba", [[0.9, 0.1]] * 4 + [[1.0, 0.0]])
    assert [(row.documents, row.accuracy) for row in result.reliability] == [(4, 0.75), (1, 1.0)]
    assert result.calibration_error == pytest.approx(4 * 0.15 / 5)


def test_one_document_gives_strict_json_and_no_areas():
    result = evaluate(np.array([3, 7]), np.array([7]), np.array([[0.25, 0.75]], dtype=np.float32))
    figures = result.to_dict()
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    assert figures["roc_auc"] is figures["pr_auc"] is None
    assert figures["intervals"] == {"accuracy": [0, 1], "macro_f1": [0, 1], "log_loss": [0, None]}
    assert figures["confusion"] == [{"true": 7, "predicted": 7, "documents": 1}]
    assert repr(result) == "Evaluation(documents=1, accuracy=1.0000, macro_f1=1.0000, log_loss=0.2877)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate("ab", [], np.empty((0, 2))), "no documents"),
        (lambda: evaluate("ab", "aab", [[1, 0]]), "as many true labels"),
        (lambda: evaluate("ab", "a", [[np.nan, 0]]), "from 0 to 1"),
        (lambda: evaluate("ab", "a", [[1, 0]], predicted="ab"), "2 predictions"),
        (lambda: evaluate("ab", "a", [[1, 0]], groups=[1, 2]), "one group for each row"),
        (lambda: evaluate("ab", "a", [[1, 0]]).row_scores("acuracy"), "Did you mean 'accuracy'"),
        (lambda: evaluate_multilabel("ab", ["ab"], [[1, 0]], cells([[1, 0]])), "a list of true labels"),
        (lambda: evaluate_multilabel("ab", [["a"]], [[1]], cells([[1]])), "probabilities of shape"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(call, message):
    with pytest.raises(MaxentError, match=message):
        call()


def test_multilabel_figures_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr("maxent._util.blocks.BLOCK_CELLS", 100)
    rng = np.random.default_rng(0)
    probabilities = rng.beta(0.3, 0.8, (200, 7))
    truth, predicted = rng.random((200, 7)) < probabilities, probabilities > 0.5
    result = evaluate_multilabel(range(7), [np.flatnonzero(row) for row in truth], probabilities, cells(predicted))
    assert_same_averages(result, truth, predicted)
    assert result.log_loss == pytest.approx(7 * oracle.log_loss(truth.ravel(), probabilities.ravel()))
    ranked = np.take_along_axis(truth, np.argsort(-probabilities), axis=1)
    assert result.precision_at == pytest.approx({k: ranked[:, :k].mean() for k in (1, 3, 5)})
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


def test_multilabel_truth_may_be_empty_repeated_or_unknown():
    given = [[0, 0], [1, 0], [0, 1]]
    result = evaluate_multilabel("ab", [[], ["a", "a"], ["b", "z"]], given, cells(given))
    assert result.correct.tolist() == [True, True, False]
    assert (result.unknown_labels, result.micro_recall) == ({"z": 1}, pytest.approx(2 / 3))
    assert_allclose(result.losses, [0, 0, 52 * np.log(2)])


def test_importing_metrics_does_not_import_scipys_slow_modules():
    code = "import sys, maxent.evaluation.metrics; print(bool({'scipy.stats', 'scipy.special'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
