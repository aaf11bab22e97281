import numpy as np
import pytest
import torch

from edgewise.metrics.intervals import bootstrap
from edgewise.metrics.predictions import score_classifier, score_regressor
from edgewise.metrics.truth import pooled_auc


def test_the_interval_of_a_mean_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(size=400)
    low, high = bootstrap(lambda rows: values[rows].mean(), len(values))
    assert (high - low) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.1)


def test_a_classifiers_auc_is_the_share_of_pairs_in_order():
    labels = np.arange(60) % 2
    positive = (labels + 2 * np.random.default_rng(0).random(60)) / 3
    score = score_classifier(labels, np.stack([1 - positive, positive], 1))
    assert score["value"] == pytest.approx((positive[labels == 1, None] > positive[labels == 0]).mean())
    assert score["beats_chance"]


def test_one_class_gives_no_score_and_no_verdict():
    score = score_classifier(np.ones(20), np.full((20, 2), 0.5))
    assert (score["value"], score["beats_chance"]) == (None, None)


def test_a_regressor_must_beat_the_training_mean():
    labels = np.tile([-2.0, 2.0], 10)
    good, blind = score_regressor(labels, labels + 0.5, 0), score_regressor(labels, 0 * labels, 0)
    assert (good["value"], good["chance"], good["beats_chance"], blind["beats_chance"]) == (
        0.5,
        2,
        True,
        False,
    )


def test_pooled_auc_compares_edges_of_different_graphs():
    truth = [torch.tensor([False, True])] * 2
    assert pooled_auc([torch.tensor([0.0, 1.0]), torch.tensor([2.0, 3.0])], truth) == 0.75
