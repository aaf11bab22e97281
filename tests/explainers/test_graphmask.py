import itertools
import math

import pytest
import torch
import zoo
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import APPNP, GATConv, MessagePassing, RGCNConv, SimpleConv

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.explainers import graphmask

brief = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
QUICK = {"learning_rate": 0.02, "batch_size": 32, "width": 16, "multiplier_rate": 0.3}


class Chain(nn.Module):
    """One shared layer, twice. Only a value that goes from a source through a relay to a sink gets out."""

    def __init__(self):
        super().__init__()
        self.conv = SimpleConv()

    def forward(self, x, edge_index):
        roles, values = x[:, :3], x[:, 3:]
        for step in range(2):
            values = self.conv(torch.cat([roles, values * roles[:, [step]]], 1), edge_index)[:, 3:]
        return values * roles[:, 2:]


def chains(count, seed):
    """Nodes 0, 1 and 2 are the source, the relay and the sink. The first two edges join them."""
    made = []
    with seeded(seed):
        for _ in range(count):
            others = torch.stack([torch.randint(8, (8,)), torch.randint(3, 8, (8,))])
            edges = torch.cat([torch.tensor([[0, 1], [1, 2]]), others], 1)
            made.append(Data(torch.cat([torch.eye(8)[:, :3], 3 * torch.randn(8, 1)], 1), edges))
    return made


TRAINING, UNSEEN = chains(300, seed=1), chains(20, seed=2)
PLANTED = torch.eye(2, 10, dtype=torch.bool)


def chain_target(task):
    return ew.Target(Chain(), readout="sum", task=task)


@pytest.fixture(scope="module", params=["binary", "regression", None])
def fitted(request):
    return ew.GraphMask(chain_target(request.param), **QUICK).fit(TRAINING, epochs=24)


def test_each_use_of_a_shared_layer_keeps_its_own_planted_edge(fitted):
    for explanation in fitted.explain(UNSEEN):
        assert torch.equal(explanation.gates, PLANTED)
        assert set(explanation.top(0.2).tolist()) == {0, 1}
    assert (fitted.agreement, fitted.kept) == (1, pytest.approx(0.1))


@brief
def test_recording_again_in_the_backward_pass_learns_the_same(monkeypatch):
    def scores():
        mask = ew.GraphMask(chain_target("regression"), **QUICK).fit(TRAINING[:64], epochs=3)
        return torch.cat([own.scores for own in mask.explain(UNSEEN)])

    usual = scores()
    monkeypatch.setattr(graphmask, "LARGEST_STEP", 0)
    torch.testing.assert_close(scores(), usual)


def test_the_masked_model_keeps_the_predictions_and_a_shut_one_hides_the_source(fitted):
    torch.testing.assert_close(fitted.predict_masked(UNSEEN), fitted.target.predict(UNSEEN))
    shut = fitted.predict_masked(UNSEEN, gates=[PLANTED & False] * len(UNSEEN))
    assert len(shut.unique()) == 1


def test_the_top_layer_trains_first_and_the_sparsest_agreeing_epoch_is_kept(fitted):
    assert min(epoch["kept"] for epoch in fitted.history[:12]) == pytest.approx(0.55, abs=0.051)
    agreeing = [epoch["kept"] for epoch in fitted.history if epoch["agreement"] >= 0.97]
    assert fitted.kept == pytest.approx(min(agreeing))


def test_a_saved_one_keeps_its_gates_baselines_and_agreement(fitted, tmp_path):
    fitted.save(tmp_path / "mask")
    loaded, shut = ew.load(tmp_path / "mask", fitted.target), [PLANTED & False] * len(UNSEEN)
    assert (loaded.agreement, loaded.kept) == (fitted.agreement, fitted.kept)
    assert torch.equal(loaded.predict_masked(UNSEEN, gates=shut), fitted.predict_masked(UNSEEN, gates=shut))


def test_at_node_level_only_messages_that_can_reach_the_node_count():
    network, target = Batch.from_data_list(TRAINING), ew.Target(Chain(), level="node", task="regression")
    sinks = network.ptr[:-1] + 2
    explainer = ew.GraphMask(target, **QUICK).fit(network, epochs=4, nodes=sinks[5:], held_out=0)
    for explanation in explainer.explain(network, sinks[:5]):
        assert explanation.sent.tolist() == [[True, True], [False, True]]
        assert explanation.gates[0, 0] and explanation.gates[1, 1]


def test_the_non_amortised_form_keeps_each_prediction_with_less_than_the_model_uses():
    target = chain_target("binary")
    explainer = ew.NonAmortisedGraphMask(target, steps=100, learning_rate=0.2)
    kept = torch.stack([explanation.gates for explanation in explainer.explain(UNSEEN)])
    assert torch.equal(explainer.predict_masked(UNSEEN) > 0.5, target.predict(UNSEEN) > 0.5)
    assert kept.sum((1, 2)).float().mean() < PLANTED.sum()


def test_if_no_epoch_agrees_enough_it_warns_and_keeps_the_closest():
    reckless = ew.GraphMask(chain_target("regression"), sparsity=1e6, **QUICK | {"learning_rate": 0.5})
    with pytest.warns(ew.EdgewiseWarning, match="of 30 held-out graphs at best, short of the 97"):
        reckless.fit(TRAINING, epochs=2)
    assert reckless.agreement == pytest.approx(max(epoch["agreement"] for epoch in reckless.history))


def test_if_it_shuts_nothing_it_warns():
    with pytest.warns(ew.EdgewiseWarning, match="found no message that it could shut"):
        ew.GraphMask(chain_target("binary"), learning_rate=1e-6).fit(TRAINING, epochs=1)


@brief
def test_a_layers_gates_do_not_see_later_weights():
    def gates(scale):
        explainer.target.model.convs[1].lin_l.weight.data *= scale
        batch = explainer.target.source(zoo.graphs(4)).take(torch.arange(4))
        return explainer._logits(explainer.target.record(batch))

    explainer = ew.GraphMask(ew.Target(zoo.Encoder("sage", depth=3), readout="mean")).fit(zoo.graphs(8), 1)
    before, after = gates(1), gates(2)
    assert torch.equal(before[:2], after[:2]) and not torch.equal(before[2], after[2])


@brief
@pytest.mark.parametrize(
    ("layer", "depth"),
    [
        (lambda: GATConv(zoo.FEATURES, 4, heads=3), 1),
        (lambda: APPNP(K=3, alpha=0.1), 3),
        (lambda: RGCNConv(zoo.FEATURES, 4, num_relations=3), 1),
    ],
    ids=["heads", "hops", "relations"],
)
@pytest.mark.parametrize("method", [ew.GraphMask, ew.InformationBottleneck, ew.NonAmortisedGraphMask])
def test_layers_with_heads_hops_or_relations(method, layer, depth):
    graphs = [Data(g.x, g.edge_index, edge_type=torch.arange(g.num_edges) % 3) for g in zoo.graphs(6)]
    with seeded(0):
        target = ew.Target(layer(), readout="mean")
    explainer = method(target, **({"steps": 3} if method is ew.NonAmortisedGraphMask else {})).fit(graphs, 3)
    sent = [explanation.sent for explanation in explainer.explain(graphs)]
    assert [bits.tolist() for bits in sent] == [[[True] * graph.num_edges] * depth for graph in graphs]
    torch.testing.assert_close(explainer.predict_masked(graphs, gates=sent), target.predict(graphs))
    assert (explainer.predict_masked(graphs, gates=[~bits for bits in sent]) != target.predict(graphs)).all()


@brief
def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, monkeypatch):
    steps, loss = itertools.count(), ew.GraphMask._loss

    def fit(**options):
        return ew.GraphMask(chain_target("binary"), **QUICK).fit(TRAINING[:64], epochs=4, **options).history

    def failing(*arguments):
        if next(steps) in (5, 11):  # starting afresh would be stopped again
            raise KeyboardInterrupt
        return loss(*arguments)

    unbroken = fit()
    monkeypatch.setattr(ew.GraphMask, "_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "checkpoint")
    assert fit(checkpoint=tmp_path / "checkpoint") == unbroken


@brief
def test_the_papers_multiplier_only_rises_and_stops_at_30():
    settings = {**ew.GraphMask.PAPER, "multiplier_rate": 0.5}
    history = ew.GraphMask(chain_target("binary"), **settings).fit(TRAINING[:50], epochs=6).history
    weights = [epoch["multiplier"] for epoch in history]
    assert weights == sorted(weights) and weights[0] < weights[-1] == pytest.approx(30)


def test_gates_of_the_wrong_shape_are_refused(fitted):
    with pytest.raises(ew.EdgewiseError, match=r"gates\[0\] has the shape \[10\]. It needs \[2, 10\]"):
        fitted.predict_masked(UNSEEN[0], gates=[PLANTED[0]])
    with pytest.raises(ew.EdgewiseError, match="20 instances and 1 gates"):
        fitted.predict_masked(UNSEEN, gates=[PLANTED])


@brief
@pytest.mark.parametrize("method", [ew.GraphMask, ew.InformationBottleneck, ew.NonAmortisedGraphMask])
def test_a_shut_message_does_not_give_its_relation_away(method):
    graphs = [Data(g.x, g.edge_index, edge_type=torch.arange(g.num_edges) % 3) for g in zoo.graphs(6)]
    target = ew.Target(RGCNConv(zoo.FEATURES, 4, num_relations=3), readout="mean")
    explainer = method(target, **({"steps": 12} if method is ew.NonAmortisedGraphMask else {})).fit(graphs, 3)
    shut = [torch.zeros(1, graph.num_edges, dtype=torch.bool) for graph in graphs]
    bare = [Data(g.x, g.edge_index[:, :0], edge_type=g.edge_type[:0]) for g in graphs]
    torch.testing.assert_close(explainer.predict_masked(graphs, gates=shut), target.predict(bare))


@brief
def test_a_typed_layer_with_two_hops_of_scalar_messages():
    class Twice(MessagePassing):
        def __init__(self):
            super().__init__(node_dim=0)

        def forward(self, x, edge_index, edge_type):
            return self.propagate(edge_index, x=self.propagate(edge_index, x=x[:, 0]))[:, None]

    edges = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    path = Data(torch.tensor([[1.0], [2.0], [4.0]]), edges, edge_type=torch.zeros(4, dtype=torch.long))
    (explanation,) = ew.GraphMask(ew.Target(Twice(), level="node")).fit(path, epochs=1).explain(path, [0])
    assert explanation.sent.tolist() == [[True, True, False, True], [False, True, False, False]]
    assert explanation.scores.min() > 0  # the idle direction of the far edge does not drag it down


@brief
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("method", [ew.GraphMask, ew.InformationBottleneck])
def test_the_figures_reported_are_the_masked_models_own(method, dtype):
    torch.set_default_dtype(dtype)
    try:
        graphs = chains(40, seed=3)
        explainer = method(chain_target("regression"), **QUICK).fit(graphs, epochs=8)
        found = ew.dropping(explainer, graphs, shares=[])
    finally:
        torch.set_default_dtype(torch.float32)
    assert (explainer.agreement, explainer.kept) == pytest.approx((found.masked, found.kept))
    assert math.isnan(explainer.with_target(chain_target("binary")).agreement)


def test_one_lucky_epoch_ranks_behind_a_steady_one_that_keeps_more():
    def rank(agreements, kept):
        history = [{"agreement": agreement, "kept": kept} for agreement in agreements]
        return ew.GraphMask(ew.Target(zoo.Encoder(), readout="sum"))._rank(history)

    assert rank([0.5, 0.97, 0.98, 0.98], 0.4) == pytest.approx(0.42)
    assert rank([0.98, 0.98, 0.98], 0.9) < rank([0.93, 0.94, 0.98], 0.3) < rank([1, 1, 0.96], 0.3)
