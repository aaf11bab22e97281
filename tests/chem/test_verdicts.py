import numpy as np
import pytest

from edgewise.chem.verdicts import judge, summarise
from edgewise.metrics.predictions import score_classifier, score_regressor

AUC = {"metric": "ROC-AUC", "count": 1200, "value": 0.9, "interval": [0.85, 0.95], "chance": 0.5}
FIDELITY = {
    "protocol": "held-out",
    "unit": "probability",
    "count": 40,
    "advantage": 0.25,
    "advantage_interval": [0.2, 0.3],
    "beats_random": True,
}
GOOD = {"run": {"classes": ["no", "yes"]}, "predictor": {**AUC, "beats_chance": True}, "explainer": FIDELITY}


def test_good_results_in_full():
    assert summarise(GOOD).splitlines() == [
        "The predictor is better than chance. ROC-AUC 0.900 (95% interval 0.850 to 0.950) on 1,200 held-out "
        "molecules; guessing scores 0.500.",
        "The explainer is better than chance. On 40 held-out molecules, deleting its top bonds moves the "
        "prediction 0.250 more than deleting random bonds does (95% interval +0.200 to +0.300, "
        "in probability).",
    ]


def test_a_tiny_advantage_is_not_rounded_to_nothing():
    tiny = {**FIDELITY, "advantage": 0.0003, "advantage_interval": [0.00002, 0.001]}
    detail = judge({**GOOD, "explainer": tiny})[1].detail
    assert "3e-04 more" in detail and "+2e-05 to +0.001" in detail


@pytest.mark.parametrize(("error", "good"), [(0, True), (5000, False)])
def test_a_regressor_must_beat_the_training_mean(error, good):
    labels = np.array([-1500.0, 1500.0] * 10)
    verdict, _ = judge({**GOOD, "predictor": score_regressor(labels, labels + error, 0)})
    assert verdict.good == good
    assert verdict.headline == f"The predictor is {'' if good else 'no '}better than chance."
    assert "always answering the training mean scores 1,500." in verdict.detail
    assert ("Do not rely" in verdict.detail) != good


@pytest.mark.parametrize(
    ("labels", "detail"), [([0, 0, 1], "ROC-AUC 1.00 on 3 "), ([1] * 9, "only one class")]
)
def test_a_perfect_score_on_too_few_molecules_is_no_evidence(labels, detail):
    verdict, _ = judge({**GOOD, "predictor": score_classifier(np.array(labels), np.eye(2)[labels])})
    assert not verdict.good
    assert "Too few" in verdict.headline and "no better than chance" in verdict.headline
    assert detail in verdict.detail


def test_an_explainer_that_loses_to_random_bonds():
    losing = {"advantage": -0.05, "advantage_interval": [-0.1, 0.01], "beats_random": False}
    predictor, explainer = judge({**GOOD, "explainer": FIDELITY | losing})
    assert predictor.good and not explainer.good
    assert explainer.headline == "The explainer is no better than chance."
    assert "0.050 less than" in explainer.detail and "Do not rely" in explainer.detail


def test_an_explainer_tested_on_too_little():
    _, one = judge({**GOOD, "explainer": FIDELITY | {"count": 1, "beats_random": False}})
    assert not one.good and "Too few" in one.headline
    assert "On 1 held-out molecule," in one.detail and "interval" not in one.detail
    _, none = judge({**GOOD, "explainer": None})
    assert not none.good and "could not be tested" in none.headline


def test_only_held_out_molecules_are_called_so():
    paper = {**GOOD, "explainer": FIDELITY | {"protocol": "egib-paper"}}
    assert "On 40 training molecules in class 'yes'," in summarise(paper)
    text = summarise({**paper, "table": "{new}.csv"})
    assert "on 1,200 molecules of {new}.csv;" in text
    assert "On 40 molecules of {new}.csv in class 'yes'," in text
    assert "held-out" not in text
