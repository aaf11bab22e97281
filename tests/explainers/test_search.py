import pytest
import torch
import zoo
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv

import edgewise as ew
from edgewise.explainers import recommended

MODEL, GRAPHS = zoo.Classifier("gine"), zoo.graphs(12)
TARGET = ew.Target(MODEL, task="multiclass")
pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")


def greedy(graph, ratio, effect, among=slice(None)):
    """Exhaustive greedy deletion among some columns, as a list of edges."""

    def columns(edges):
        return [i for i, ends in enumerate(graph.edge_index.T.tolist()) if sorted(ends) in edges]

    edges, chosen = [[u, v] for u, v in graph.edge_index.T[among].tolist() if u < v], []
    for _ in range(max(1, round(ratio * len(edges)))):
        left = [edge for edge in edges if edge not in chosen]
        chosen.append(max(left, key=lambda edge: effect(graph, zoo.without(graph, columns([*chosen, edge])))))
    return chosen


def fall_in_log_odds(graph, cut):
    before, after = (zoo.direct(MODEL, g).softmax(0).logit() for g in (graph, cut))
    return float((before - after)[before.argmax()])


def top_edges(graph, explanation, ratio):
    return graph.edge_index[:, explanation.top(ratio)[::2]].T.tolist()


def falls(explainer, graphs, ratio):
    return ew.evaluate(TARGET, graphs, explainer.explain(graphs), ratios=[ratio]).fidelity_plus[0]


@pytest.mark.parametrize(("proposer", "candidates"), [(ew.Random, 100), (ew.Occlusion, 1), (ew.Occlusion, 4)])
def test_with_every_edge_checked_it_is_greedy_deletion(proposer, candidates):
    explanations = ew.Search(proposer(TARGET), candidates, ratio=0.4).explain(GRAPHS)
    for graph, explanation in zip(GRAPHS, explanations, strict=True):
        assert top_edges(graph, explanation, 0.4) == greedy(graph, 0.4, fall_in_log_odds)


def test_it_is_greedy_deletion_for_nodes_too():
    model, network = zoo.Encoder("sage"), zoo.graph(30, 45)
    target = ew.Target(model, level="node", task="regression")
    nodes = network.edge_index[0].unique()[:4]
    for explanation in ew.Search(ew.Occlusion(target), ratio=0.3).explain(network, nodes):

        def change(graph, cut, node=explanation.node):
            return float((zoo.direct(model, graph) - zoo.direct(model, cut))[node, 0].abs())

        assert top_edges(network, explanation, 0.3) == greedy(network, 0.3, change, explanation.edge_ids)


def test_it_cuts_both_of_two_edges_that_stand_in_for_each_other():
    class Strongest(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = SimpleConv("max")

        def forward(self, x, edge_index):
            return self.conv(x, edge_index)

    strengths = torch.tensor([0, 1, 9, 2, 3, 8.9, 0.5])
    star = Data(strengths[:, None], torch.stack([torch.arange(1, 7), torch.zeros(6, dtype=torch.long)]))
    target = ew.Target(Strongest(), readout="sum", head=nn.Identity(), task="regression")
    found = ew.Search(ew.Occlusion(target), ratio=1 / 3).explain(star)
    single = ew.Occlusion(target).explain(star)
    assert [float(e.without_top) for e in ew.evidence(target, [star] * 2, found + single, ratio=1 / 3)] == [
        3,
        pytest.approx(8.9),
    ]


@pytest.fixture(scope="module")
def rough():
    return ew.EdgeEffects(TARGET, width=16, ratio=0.3).fit(zoo.graphs(64, seed=1), epochs=3)


def test_checking_never_makes_a_plan_worse_and_more_rounds_only_help(rough):
    graphs = zoo.graphs(60, seed=2)
    searches = [ew.Search(rough, ratio=0.3, rounds=rounds) for rounds in (1, 2, 5)]
    found = torch.stack([falls(explainer, graphs, 0.3) for explainer in (rough, *searches)])
    assert found.diff(dim=0).min() > -1e-6
    assert found.diff(dim=0).mean(1).min() > 1e-3


def test_with_one_edge_to_choose_and_all_checked_it_finds_the_best(rough):
    explanations = ew.Search(rough, candidates=100, ratio=0.01).explain(GRAPHS)
    for graph, explanation in zip(GRAPHS, explanations, strict=True):
        assert top_edges(graph, explanation, 0.01) == greedy(graph, 0.01, fall_in_log_odds)


def test_its_cost_does_not_grow_with_the_graph(rough):
    search, graphs, seen = ew.Search(rough, ratio=0.1), [zoo.graph(100, 200, seed) for seed in range(5)], []
    search.explain(GRAPHS)
    with MODEL.out.register_forward_hook(lambda module, inputs, output: seen.append(len(output))):
        search.explain(graphs)
    assert seen == [5, 5 * 4, 5 * 4]


def test_fitting_a_search_leaves_the_explainer_that_it_was_given(rough):
    before = torch.cat(rough.predict_effects(GRAPHS))
    search = ew.Search(rough).fit(GRAPHS, epochs=1).finetune(TARGET, GRAPHS, epochs=1)
    assert (len(search.history), len(rough.history)) == (2, 3)
    assert torch.equal(torch.cat(rough.predict_effects(GRAPHS)), before)


def test_a_saved_search_keeps_its_explainer(tmp_path):
    search = ew.Search(ew.EGIB(TARGET, seed=2).fit(GRAPHS, epochs=1), candidates=2, ratio=0.5)
    search.save(tmp_path / "search")
    loaded = ew.load(tmp_path / "search", TARGET)
    assert (loaded.name, loaded.seed, loaded.settings) == ("Search(EGIB)", 2, search.settings)
    assert torch.equal(falls(loaded, GRAPHS, 0.5), falls(search, GRAPHS, 0.5))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"candidates": 0}, "candidates"), ({"ratio": 10}, "share"), ({"seed": 3}, "seed to its explainer")],
)
def test_bad_settings(settings, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.Search(ew.Random(TARGET), **settings)


def test_explain_is_exact_where_that_costs_less_than_a_fit():
    graphs = [zoo.graph(12, 25, seed) for seed in range(3)]
    for graph, explanation in zip(graphs, ew.explain(TARGET, iter(graphs)), strict=True):
        assert top_edges(graph, explanation, 0.1) == greedy(graph, 0.1, fall_in_log_odds)


@pytest.mark.parametrize(("count", "fitted"), [(99, False), (100, True)])
def test_explain_fits_edge_effects_once_that_pays(monkeypatch, count, fitted):
    monkeypatch.setattr(recommended, "FIT_PASSES", 500)
    monkeypatch.setattr(ew.EdgeEffects, "FIT_STEPS", 2)
    graphs = zoo.graphs(count)
    expected = ew.Search(ew.EdgeEffects(TARGET).fit(graphs) if fitted else ew.Occlusion(TARGET))
    for found, wanted in zip(ew.explain(TARGET, graphs), expected.explain(graphs), strict=True):
        assert torch.equal(found.scores, wanted.scores)


def test_explain_learns_from_other_nodes_when_a_few_would_cost_too_much(monkeypatch):
    monkeypatch.setattr(recommended, "FIT_PASSES", 100)
    monkeypatch.setattr(ew.EdgeEffects, "FIT_STEPS", 2)
    model, network, seen = zoo.Encoder(depth=1), zoo.graph(200, 200), []
    spokes = torch.stack([torch.zeros(150, dtype=torch.long), torch.arange(1, 151)])
    network = Data(network.x, zoo.to_undirected(torch.cat([network.edge_index, spokes], dim=1)))
    with model.register_forward_hook(lambda module, inputs, output: seen.append(len(output))):
        (explanation,) = ew.explain(ew.Target(model, level="node"), network, nodes=[0])
    assert explanation.node == 0 and sum(seen) < 150 * 150 * 8 / 4


def test_the_ratio_is_the_proposers_unless_given(rough):
    searches = ew.Search(rough), ew.Search(rough, ratio=0.2), ew.Search(ew.Random(TARGET))
    assert [search.settings.ratio for search in searches] == [0.3, 0.2, 0.1]
