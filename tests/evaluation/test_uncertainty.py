import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from statsmodels.stats.multitest import multipletests

from maxent.errors import MaxentError
from maxent.evaluation.confusion import Cells
from maxent.evaluation.metrics import evaluate, evaluate_multilabel
from maxent.evaluation.uncertainty import holm, paired_test, proportion_interval

TRIALS = 600


def population(rng, labels, size=100_000):
    """True labels of unequal frequency, and the probabilities from two equally good models with shared mistakes."""
    prior = np.linspace(1, 4, labels)
    truth = rng.choice(labels, size, p=prior / prior.sum())
    shared = (1 + np.log(labels)) * np.eye(labels)[truth] + 0.8 * rng.normal(size=(size, labels))
    return truth, *(softmax(2 * (shared + 0.6 * rng.normal(size=shared.shape)), axis=1) for _ in range(2))


def samples(rng, size, draws, grouped):
    """Rows drawn from a population. When grouped, each comes from one to six times."""
    for _ in range(TRIALS):
        rows = rng.integers(size, size=draws)
        if grouped:
            rows = np.repeat(rows, rng.integers(1, 7, draws))
        yield rows, rows if grouped else None


def assert_coverage(whole, parts):
    for metric in whole.intervals:
        value = getattr(whole, metric)
        coverage = np.mean([part.intervals[metric].low <= value <= part.intervals[metric].high for part in parts])
        assert 0.92 <= coverage <= 0.98, metric


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(("labels", "draws"), [(2, 150), (6, 400), (30, 600)])
def test_intervals_cover_the_population_figure_95_times_in_100(labels, draws, grouped):
    rng = np.random.default_rng(1)
    truth, probabilities, _ = population(rng, labels)
    parts = [
        evaluate(range(labels), truth[rows], probabilities[rows], groups=groups)
        for rows, groups in samples(rng, len(truth), draws, grouped)
    ]
    assert_coverage(evaluate(range(labels), truth, probabilities), parts)


def test_multilabel_intervals_cover_95_times_in_100():
    rng = np.random.default_rng(2)
    probabilities = rng.beta(0.2, 0.6, (30_000, 5))
    truth = [np.flatnonzero(row).tolist() for row in rng.random(probabilities.shape) < probabilities]

    def score(rows, groups=None):
        chosen = probabilities[rows]
        return evaluate_multilabel(
            range(5), [truth[row] for row in rows], chosen, Cells(*np.nonzero(chosen > 0.5)), groups
        )

    assert_coverage(score(np.arange(len(truth))), [score(*sample) for sample in samples(rng, len(truth), 150, True)])


@pytest.mark.parametrize("grouped", [False, True])
def test_the_paired_test_rejects_a_true_null_5_times_in_100(grouped):
    rng = np.random.default_rng(3)
    truth, *models = population(rng, 6)
    rejections = dict.fromkeys(("accuracy", "macro_f1", "log_loss"), 0)
    for rows, groups in samples(rng, len(truth), 300, grouped):
        first, second = (evaluate(range(6), truth[rows], model[rows]) for model in models)
        for metric in rejections:
            rejections[metric] += (
                paired_test(first.row_scores(metric), second.row_scores(metric), groups).p_value < 0.05
            )
    assert all(0.025 <= count / TRIALS <= 0.075 for count in rejections.values()), rejections


def test_without_groups_the_paired_test_is_students():
    rng = np.random.default_rng(4)
    baseline, variant = rng.normal(size=50), rng.normal(0.6, size=50)
    ours, theirs = paired_test(baseline, variant), stats.ttest_rel(variant, baseline)
    assert_allclose([ours.p_value, *ours.interval], [theirs.pvalue, *theirs.confidence_interval()])
    assert ours.p_value < 0.05


def test_copies_of_rows_add_no_certainty():
    baseline, variant = np.random.default_rng(5).random((2, 80)) < 0.7
    groups = np.tile([f"row {row}" for row in range(80)], 3)
    once, thrice = paired_test(baseline, variant), paired_test(np.tile(baseline, 3), np.tile(variant, 3), groups)
    assert_allclose([thrice.p_value, *thrice.interval], [once.p_value, *once.interval])
    assert_allclose(proportion_interval(np.tile(variant, 3), groups), proportion_interval(variant))


@pytest.mark.parametrize("right", [0, 3, 700, 1000])
def test_accuracy_has_wilsons_interval(right):
    expected = stats.binomtest(right, 1000).proportion_ci(method="wilson")
    assert_allclose(proportion_interval(np.arange(1000) < right), expected, atol=1e-4)


@pytest.mark.parametrize(("wins", "p_value"), [(0, 1), (1, 1), (4, 0.125), (5, 0.0625)])
def test_a_few_wins_are_no_more_significant_than_under_the_sign_test(wins, p_value):
    assert paired_test(np.zeros(500), np.arange(500) < wins).p_value == p_value


def test_one_group_proves_nothing():
    test = paired_test([0, 0, 0], [1, 1, 1], groups=[7, 7, 7])
    assert test.to_dict() == {"difference": 1, "interval": [None, None], "p_value": 1}


@pytest.mark.parametrize(("baseline", "variant"), [([1, 0], [1]), ([], []), ([0, 1], [np.nan, 1])])
def test_results_that_cannot_be_paired_are_refused(baseline, variant):
    with pytest.raises(MaxentError):
        paired_test(baseline, variant)


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.04, 0.012, 0.9]
    assert_allclose(holm(p_values), multipletests(p_values, method="holm")[1])
    assert holm([]) == []


def test_the_interval_of_macro_f1_allows_for_rare_labels_that_happened_to_be_right():
    """Ten labels with one row each are all right, which would be no surprise at an F1 of one half."""
    labels = list(range(12))
    y_true, given = [0, 1] * 500 + labels[2:], [1, 0] * 20 + [0, 1] * 480 + labels[2:]
    assert evaluate(labels, y_true, np.eye(12)[given]).interval("macro_f1").low < 0.9
