"""Erasure search, integrated gradients, the information bottleneck and GNNExplainer."""

import itertools

import pytest
import torch
import zoo
from torch.distributions import Normal, kl_divergence
from torch_geometric.data import Data

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.explainers import erasure
from edgewise.explainers.bottleneck import information


def star(values):
    leaves = torch.arange(1, len(values) + 1)
    return Data(torch.tensor([0.0, *values])[:, None], torch.stack([leaves, 0 * leaves]))


def summing(task, head=None):
    return ew.Target(zoo.Sums(), readout="sum", head=head, task=task)


@pytest.mark.parametrize("at_once", [3, 4096])
@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_erasure_finds_the_first_of_the_smallest_sets(monkeypatch, task, at_once):
    monkeypatch.setattr(erasure, "SETS_AT_ONCE", at_once)
    model, graphs = zoo.Classifier("sage"), [zoo.graph(5, 3 + n % 4, n, directed=True) for n in range(12)]
    target, sizes = ew.Target(model, task=task), set()
    for graph, explanation in zip(graphs, ew.ErasureSearch(target).explain(graphs), strict=True):
        sets = sorted(itertools.product([False, True], repeat=graph.num_edges), key=sum)
        outputs = target.predict([zoo.without(graph, ~torch.tensor(kept)) for kept in sets])
        if task == "multiclass":
            enough = outputs.argmax(1) == outputs[-1].argmax()
        else:
            enough = (outputs - outputs[-1]).abs() <= 0.25 * (outputs[0] - outputs[-1]).abs()
        assert tuple(explanation.gates[0].tolist()) == sets[enough.nonzero()[0]]
        sizes.add(int(explanation.gates.sum()))
    assert len(sizes) > 1


def test_erasure_ranks_its_set_first_and_refuses_a_large_graph():
    explainer = ew.ErasureSearch(summing("regression"))
    assert explainer.explain(star([0.1, 4, -0.2, 5]))[0].top(1).tolist() == [3, 1, 2, 0]
    with pytest.raises(ew.EdgewiseError, match=r"16 at most, and instance 1 has 17\. Use Search"):
        explainer.explain([star([1]), star([1] * 17)])


def test_integrated_gradients_of_a_square():
    values = [1.0, -2.0, 4.0, 0.5]
    (explanation,) = ew.IntegratedGradients(summing("regression", torch.square)).explain(star(values))
    assert explanation.scores.tolist() == pytest.approx([value * sum(values) for value in values], rel=1e-5)
    assert explanation.gates.tolist() == [[False, False, True, False]]
    assert explanation.diagnostics["completeness_error"] == pytest.approx(0, abs=1e-4)


def test_the_completeness_error_is_the_midpoint_rules():
    explainer = ew.IntegratedGradients(summing("regression", lambda total: total**3), steps=2)
    assert explainer.explain(star([1, 1]))[0].diagnostics == {"completeness_error": pytest.approx(-8 / 16)}


@pytest.mark.parametrize("task", ["binary", "multiclass", None])
def test_integrated_gradients_add_up_over_layers(task):
    target, graphs = ew.Target(zoo.Classifier("gin"), task=task), zoo.graphs(4)
    for graph, explanation in zip(graphs, ew.IntegratedGradients(target).explain(graphs), strict=True):
        whole, bare = (zoo.direct(target.model, g)[None] for g in (graph, zoo.without(graph, slice(None))))
        change = float(target.meaning.effect(whole, bare))
        assert float(explanation.scores.sum()) == pytest.approx(change, abs=1e-3)


def test_the_bottlenecks_penalty_is_the_kl_divergence():
    logits, standard = torch.tensor([-3.0, 0.0, 2.0]), torch.tensor([0.5, -2.0, 1.0])
    sent = Normal(logits.sigmoid() * standard, 1 - logits.sigmoid())
    torch.testing.assert_close(information(logits, standard.square()), kl_divergence(sent, Normal(0, 1)))


def test_the_bottleneck_lets_through_only_the_message_that_counts():
    class FirstLeaf(zoo.Sums):
        def forward(self, x, edge_index):
            return self.conv(x, edge_index)[:, :1] * x[:, 1:]

    with seeded(0):
        marks, edges = torch.tensor([1.0, 0, 0, 0, 0]), torch.tensor([[1, 2, 3, 4], [0, 1, 2, 3]])
        graphs = [Data(torch.stack([torch.randn(5), marks], 1), edges) for _ in range(220)]
    target = ew.Target(FirstLeaf(), readout="sum", task="regression")
    explainer = ew.InformationBottleneck(target, learning_rate=0.03, width=16, multiplier_rate=0.3)
    explanations = explainer.fit(graphs[20:], epochs=50).explain(graphs[:20])
    assert [e.gates.tolist() for e in explanations] == [[[True, False, False, False]]] * 20


def test_gnn_explainer_keeps_the_edges_that_support_the_prediction():
    graphs = [star([3, -1, 0, -0.5]), star([1, 0, -3, 0.5])]
    explanations = ew.GNNExplainer(summing("binary"), entropy=0, size=0.05).explain(graphs)
    assert [e.gates[0].nonzero().flatten().tolist() for e in explanations] == [[0], [2]]


def test_gnn_explainer_reaches_its_objectives_minimum():
    # With one edge of value v, −log σ(v s) + c s is least where v σ(−v s) = c.
    explainer = ew.GNNExplainer(summing("binary"), entropy=0, size=0.4, steps=300)
    assert float(explainer.explain(star([4]))[0].scores) == pytest.approx(2.1972 / 4, abs=1e-3)


@pytest.mark.parametrize("method", [ew.GNNExplainer, ew.IntegratedGradients, ew.NonAmortisedGraphMask])
def test_inference_mode_is_refused_with_the_cure(method):
    with torch.inference_mode(), pytest.raises(ew.EdgewiseError, match=r"outside torch\.inference_mode"):
        method(summing("binary")).explain(star([1, 2]))
