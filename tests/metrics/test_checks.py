"""Robust fidelity, stability, the weight-randomisation check, and intervals."""

import json

import pytest
import torch
import zoo
from torch_geometric.nn import AttentionalAggregation

import edgewise as ew
from edgewise.explainers.base import Explainer
from edgewise.metrics import robust
from edgewise.metrics.noise import edge_noise

MODEL, GRAPHS = zoo.Classifier("gine"), zoo.graphs(40)
TARGET = ew.Target(MODEL, task="multiclass")
OCCLUDED = ew.Occlusion(TARGET).explain(GRAPHS)


def test_robust_fidelity_equals_running_every_draw():
    result = ew.evaluate(TARGET, GRAPHS[:4], OCCLUDED[:4], ratios=[0.4], robust=True, seed=2)
    shares = []
    for index, (graph, explanation) in enumerate(zip(GRAPHS[:4], OCCLUDED, strict=False)):
        alone, before = TARGET.source(graph).take(torch.tensor([0])), zoo.direct(MODEL, graph).softmax(0)
        struck = torch.stack([edge_noise(alone, 2, robust._FIRST_DRAW + draw) < 0.1 for draw in range(50)])
        top = torch.isin(explanation.edge_ids, explanation.top(0.4))
        for side, found in ((top, result.robust_plus), (~top, result.robust_minus)):
            after = torch.stack([zoo.direct(MODEL, zoo.without(graph, gone)) for gone in struck & side])
            expected = (before - after.softmax(1))[:, before.argmax()].mean()
            assert found[0, index] == pytest.approx(float(expected), abs=1e-5)
        shares.append(struck.float().mean())
    assert float(torch.stack(shares).mean()) == pytest.approx(0.1, abs=0.025)


def test_robust_fidelity_tells_occlusion_from_random():
    result = ew.evaluate(TARGET, GRAPHS, OCCLUDED, ratios=[0.3], robust=True)
    assert (result.robust_plus > result.robust_random_plus).float().mean() > 0.8
    assert (result.robust_minus < result.robust_random_minus).float().mean() > 0.8


def test_occlusion_is_stable_and_depends_on_the_weights():
    before = zoo.snapshot(MODEL)
    result = ew.evaluate(TARGET, GRAPHS, OCCLUDED, ratios=[0.3], remake=ew.Occlusion)
    assert result.stability.tolist() == [[1] * len(GRAPHS)]
    assert float(result.randomised.mean()) == pytest.approx(0.3, abs=0.15)
    assert result.depends_on_weights and "The top edges depend on the model's weights" in repr(result)
    assert zoo.snapshot(MODEL) == before


def test_random_is_only_as_stable_as_chance():
    result = ew.evaluate(TARGET, GRAPHS, OCCLUDED, ratios=[0.3], remake=ew.Random, seeds=5)
    torch.testing.assert_close(result.random_overlap, 1 - result.sparsity)
    assert float(result.stability.mean()) == pytest.approx(float(result.random_overlap.mean()), abs=0.05)
    assert result.depends_on_weights is False


def test_an_explainer_that_ignores_the_model_fails_the_check():
    class ByFeatures(Explainer):
        def score(self, instances):
            return instances.graph.x[instances.edge_index, 0].sum(0)

    result = ew.evaluate(TARGET, GRAPHS, ByFeatures(TARGET).explain(GRAPHS), remake=ByFeatures)
    assert result.stability.min() == result.randomised.min() == 1
    assert json.loads(json.dumps(result.to_dict()))["depends_on_weights"] is False


def test_a_learned_explainer_is_fitted_anew_on_the_shuffled_model():
    model, network = zoo.Encoder("gcn"), zoo.graph(30, 45)
    target, seen = ew.Target(model, level="node", head=zoo.head(3), task="multiclass"), []

    def remake(target, seed):
        seen.append((target.model is model, seed))
        return ew.EdgeEffects(target, seed, width=8).fit(network, epochs=1)

    with pytest.warns(ew.EdgewiseWarning):
        result = ew.evaluate(target, network, ew.explain(target, network, [3, 8]), remake=remake, seeds=2)
    assert seen == [(True, 0), (True, 1), (False, 0)]
    assert result.stability.shape == (5, 2)


@pytest.mark.parametrize("part", ["model", "readout", "head"])
def test_shuffling_moves_each_weights_values_and_keeps_them(part):
    readout = AttentionalAggregation(zoo.head(1))
    target = ew.Target(zoo.Encoder("sage"), readout=readout, head=zoo.head(3), task="multiclass")
    weights, shuffled = (getattr(own, part).parameters() for own in (target, target.randomised(0)))
    for weight, other in zip(weights, shuffled, strict=True):
        assert torch.equal(weight.flatten().sort().values, other.flatten().sort().values)
        assert weight.numel() < 4 or not torch.equal(weight, other)


@pytest.mark.parametrize("remake", [ew.Random(TARGET), lambda target, seed: ew.Random(TARGET, seed)])
def test_a_remake_that_ignores_its_target_is_refused(remake):
    with pytest.raises(ew.EdgewiseError, match="for the target that it is given"):
        ew.evaluate(TARGET, GRAPHS, OCCLUDED, remake=remake)


def test_an_interval_is_about_two_standard_errors_each_way():
    result = ew.evaluate(TARGET, GRAPHS, OCCLUDED, ratios=[0.1, 0.5])
    for values, interval in zip(
        result.fidelity_plus, result.to_dict()["intervals"]["fidelity_plus"], strict=True
    ):
        mean, margin = float(values.mean()), 1.96 * float(values.std()) / len(values) ** 0.5
        assert interval == pytest.approx([mean - margin, mean + margin], abs=0.2 * margin)
    with pytest.raises(ew.EdgewiseError, match="fidelity_plus"):
        result.intervals("robust_plus")
