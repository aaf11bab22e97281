"""PGExplainer, TAGE and ReFine."""

import math

import pytest
import torch
import zoo
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch_geometric.data import Batch

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.explainers import refine
from edgewise.learning.class_scorers import affine_by
from edgewise.learning.objectives import class_contrast, jensen_shannon, mask_entropy
from edgewise.learning.samplers import concrete

pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
GRAPHS = zoo.graphs(12)
# For a short fit, in which an edge that does not help must cost enough to be dropped.
SHORT = {"width": 16, "learning_rate": 0.02, "first_temperature": 1.0, "batch_size": 32}
EAGER = {
    ew.PGExplainer: SHORT,
    ew.ReFine: SHORT | {"size": 0.5},
    ew.TAGE: SHORT | {"size": 0.5, "spread": 1.0},
}


class TwoRelays(nn.Module):
    """Column c of the embedding is carried by the edge between the two nodes that have mark c."""

    def __init__(self):
        super().__init__()
        self.conv = zoo.GINConv(nn.Identity(), eps=-1)

    def forward(self, x, edge_index):
        return x * self.conv(x, edge_index)


def marked(count, seed, always):
    """The marked edges are 0–1 and 0–2. Unless `always`, each has its marks in half of the graphs."""
    graphs = [zoo.graph(8, 10, 1000 * seed + number) for number in range(count)]
    for number, graph in enumerate(graphs):
        edges = torch.cat([torch.tensor([[0, 0], [1, 2]]), graph.edge_index], dim=1)
        graph.edge_index, graph.edge_attr, graph.x = zoo.to_undirected(edges), None, torch.zeros(8, 2)
        for column in (0, 1):
            graph.x[[0, column + 1], column] = float(always or number >> column & 1)
    return graphs


def relay_target(level, column=None):
    place = {"readout": "sum"} if level == "graph" else {"level": "node"}
    if column is None:
        return ew.Target(TwoRelays(), **place)
    return ew.Target(TwoRelays(), **place, head=lambda z: 4 * z - 2, task="binary", output=column)


def instances(level, count, seed, always=False):
    graphs = marked(count, seed, always)
    if level == "graph":
        return {"graphs": graphs}
    return {"graphs": Batch.from_data_list(graphs), "nodes": 8 * torch.arange(count)}


def share_found(explainer, column):
    explanations = explainer.explain(**instances(explainer.target.level, 30, seed=2, always=True))
    best = [set((e.edge_index[:, e.scores.argmax()] % 8).tolist()) for e in explanations]
    return best.count({0, column + 1}) / len(best)


@pytest.mark.parametrize("level", ["graph", "node"])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("method", [ew.PGExplainer, ew.ReFine])
def test_a_fit_on_a_task_finds_that_tasks_edge(method, column, level):
    explainer = method(relay_target(level, column), **EAGER[method]).fit(
        epochs=30, **instances(level, 128, seed=1)
    )
    assert share_found(explainer, column) >= 0.9


@pytest.mark.parametrize("level", ["graph", "node"])
def test_one_tage_finds_each_heads_own_edge_with_no_further_training(level):
    explainer = ew.TAGE(relay_target(level), **EAGER[ew.TAGE]).fit(**instances(level, 128, seed=1))
    for column in (0, 1):
        assert share_found(explainer.with_target(relay_target(level, column)), column) >= 0.9


def test_tages_condition_is_the_positive_part_of_the_predicted_classs_gradient():
    target = ew.Target(zoo.Encoder(), readout="mean", head=zoo.head(1), task="binary")
    target.head.bias.data -= target.predict(GRAPHS).logit().mean()
    explainer = ew.TAGE(target).fit(GRAPHS, epochs=1)
    intact = target.embed(target.source(GRAPHS).take(torch.arange(12)))
    assert intact.output.sign().unique().tolist() == [-1, 1]
    gradients = intact.output.sign() * target.head.weight * explainer._network.standardise.scale
    expected = (gradients / gradients.abs().mean(1, keepdim=True)).relu()
    torch.testing.assert_close(explainer._conditions(intact), expected)


def test_refine_adapts_a_copy_to_each_graph_and_keeps_its_own_weights(monkeypatch):
    target = ew.Target(zoo.Classifier(), task="multiclass")
    batch = target.source(GRAPHS).take(torch.arange(12))

    def kept_probability(explainer):
        mask = explainer._best(torch.cat([e.scores for e in explainer.explain(GRAPHS)]).sigmoid(), batch)
        return target.scale(batch, mask).softmax(1).gather(1, target.run(batch).argmax(1, keepdim=True))

    plain, adapting = (ew.ReFine(target, steps=steps, step_size=1e-3).fit(GRAPHS, 1) for steps in (0, 10))
    first = kept_probability(adapting)
    assert first.mean() > kept_probability(plain).mean() + 0.01
    monkeypatch.setattr(refine, "MOST_COPIES", 5)
    torch.testing.assert_close(kept_probability(adapting), first, atol=1e-4, rtol=0)


def test_refine_refuses_a_task_with_other_classes():
    model = zoo.Encoder()
    three, four = (ew.Target(model, readout="sum", head=zoo.head(n), task="multiclass") for n in (3, 4))
    with pytest.raises(ew.EdgewiseError, match="each of 3 classes"):
        ew.ReFine(three).fit(GRAPHS, 1).with_target(four).explain(GRAPHS)


def test_the_temperature_falls_geometrically(monkeypatch):
    seen = []
    monkeypatch.setattr("edgewise.explainers.relaxed.concrete", lambda s, t: seen.append(t) or concrete(s, t))
    ew.PGExplainer(ew.Target(zoo.Classifier(), task="multiclass"), first_temperature=8).fit(GRAPHS, 3)
    assert seen == pytest.approx([8, 4, 2])


@given(st.lists(st.integers(0, 4), min_size=1, max_size=150))
def test_each_row_is_multiplied_by_its_owners_matrix(owners):
    with seeded(0):
        owners, rows, weights = torch.tensor(owners), torch.randn(len(owners), 3), torch.randn(5, 4, 2)
    expected = torch.einsum("ri,rio->ro", rows, weights[owners, :3]) + weights[owners, 3]
    torch.testing.assert_close(affine_by(rows, owners, weights), expected)


def test_a_relaxed_draw_is_on_with_the_probability_of_its_score():
    scores = torch.tensor([-1.0, 0, 2])
    with seeded(0):
        draws = concrete(scores.expand(20_000, 3), temperature=3)
    torch.testing.assert_close((draws > 0.5).float().mean(0), scores.sigmoid(), atol=0.01, rtol=0)


def test_the_objectives_have_their_closed_forms():
    assert jensen_shannon(torch.zeros(3, 2), torch.ones(3, 2)) == pytest.approx(0, abs=1e-6)
    assert jensen_shannon(torch.eye(2), torch.eye(2)) == pytest.approx(math.log((1 + math.exp(-1)) / 2))
    assert mask_entropy(torch.tensor(0.5)) == pytest.approx(math.log(2))
    classes = torch.tensor([0, 0, 1, 1])
    assert class_contrast(torch.eye(2)[classes], classes) == pytest.approx(-10 - math.log(4))
    assert class_contrast(torch.ones(4, 2), classes) == pytest.approx(-5 - math.log(4))


def test_egibs_bernoulli_ablation_adds_its_penalties_to_the_loss():
    settings = {"sampler": "bernoulli", "size": 2, "entropy": 3, "bottleneck": 0, "shrinkage": 0}
    (terms,) = ew.EGIB(ew.Target(zoo.Encoder(), readout="mean"), **settings).fit(GRAPHS, 1).history
    expected = terms["sufficiency"] + terms["invariance"] + 2 * terms["size"] + 3 * terms["entropy"]
    assert terms["loss"] == pytest.approx(expected, abs=1e-5)
    assert 0.4 < terms["size"] < 0.6
