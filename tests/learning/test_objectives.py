import math

import pytest
import torch

from edgewise.core.numbers import seeded
from edgewise.core.tasks import Task
from edgewise.learning.objectives import info_nce, label_loss


@pytest.mark.parametrize("similarity", ["cosine", "inner"])
def test_info_nce_matches_its_formula(similarity):
    with seeded(0):
        anchors, others = torch.randn(2, 5, 3)
    compare = torch.dot if similarity == "inner" else lambda a, b: a @ b / a.norm() / b.norm()
    terms = [
        math.log(sum(math.exp(compare(anchor, other) / 0.5) for j, other in enumerate(others) if j != i))
        - compare(anchor, others[i]) / 0.5
        for i, anchor in enumerate(anchors)
    ]
    assert info_nce(anchors, others, similarity, 0.5) == pytest.approx(float(sum(terms)) / 5, rel=1e-5)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("log", math.log(0.4 / 0.7)),
        ("soft", -0.8 * math.log(0.7) - 0.2 * math.log(0.3)),
    ],
)
@pytest.mark.parametrize("predicted", [1, -1])
def test_the_label_term_follows_the_predicted_class(form, expected, predicted):
    intact, kept, residual = predicted * torch.tensor([0.8, 0.7, 0.4]).logit().view(3, 1, 1)
    assert label_loss(Task("binary"), intact, kept, residual, form) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("units", [1, 1000])
def test_for_regression_it_counts_in_spreads_of_the_prediction(units):
    intact = units * torch.tensor([[-1.0], [0.0], [1.0]])
    outputs = (intact, intact + units, intact - 3 * units)
    assert label_loss(Task("regression"), *outputs, "log") == pytest.approx(math.log(2 / 4), abs=1e-4)
    assert label_loss(Task("regression"), *outputs, "soft") == pytest.approx(1, abs=1e-4)
