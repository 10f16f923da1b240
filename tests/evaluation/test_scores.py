import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from anc_lightning.evaluation import indicators
from anc_lightning.evaluation.scores import Predictions


def test_a_hand_calculation():
    assert indicators(tp=8, fn=2, fp=4, tn=6) == pytest.approx(
        {
            "sensitivity": 0.8,
            "specificity": 0.6,
            "precision": 2 / 3,
            "accuracy": 0.7,
            "f1": 8 / 11,
            "mcc": 40 / math.sqrt(12 * 10 * 10 * 8),
            "fmi": math.sqrt(0.8 * 2 / 3),
        }
    )


def test_undefined_is_not_zero_except_for_mcc():
    values = indicators(tp=0, fn=5, fp=0, tn=5)
    assert [name for name, value in values.items() if math.isnan(value)] == ["precision", "fmi"]
    assert (values["mcc"], values["f1"], values["specificity"]) == (0, 0, 1)


@given(st.integers(0, 9999), st.sampled_from([(2, 0), (2, 1), (3, None), (5, None)]))
def test_weighted_scores_match_scikit_learn(seed, task):
    (count, positive), rng = task, np.random.default_rng(seed)
    labels = rng.permutation(120) % count
    votes = rng.integers(1, 5, (120, count)) + np.eye(count)[labels]  # with many ties
    probabilities = votes / votes.sum(1, keepdims=True)
    weights, predicted = rng.integers(1, 4, 120).astype(float), probabilities.argmax(1)

    chosen = range(count) if positive is None else [positive]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, labels=chosen, average=None, sample_weight=weights
    )
    expected = {
        "sensitivity": recall,
        "specificity": [
            metrics.recall_score(labels != k, predicted != k, sample_weight=weights) for k in chosen
        ],
        "precision": precision,
        "accuracy": metrics.accuracy_score(labels, predicted, sample_weight=weights),
        "f1": f1,
        "mcc": metrics.matthews_corrcoef(labels, predicted, sample_weight=weights),
        "fmi": np.sqrt(precision * recall),
        "balanced_accuracy": metrics.balanced_accuracy_score(
            labels, predicted, sample_weight=weights
        ),
        "npv": [
            metrics.precision_score(labels != k, predicted != k, sample_weight=weights)
            for k in chosen
        ],
        "pr_auc": [
            metrics.average_precision_score(labels == k, probabilities[:, k], sample_weight=weights)
            for k in chosen
        ],
        "brier": metrics.brier_score_loss(labels, probabilities, sample_weight=weights),
        "auc": [
            metrics.roc_auc_score(labels == k, probabilities[:, k], sample_weight=weights)
            for k in chosen
        ],
    }
    actual = Predictions(labels, probabilities, positive).weighted_scores(weights[None])
    for name, value in expected.items():
        assert actual[name][0] == pytest.approx(np.mean(value), abs=1e-12), name


def test_mcc_is_undefined_where_there_is_one_class():
    assert np.isnan(Predictions(np.zeros(3, int), np.eye(2)[[0, 0, 0]], 0).scores()["mcc"])
