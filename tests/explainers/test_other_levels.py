"""Links and heterogeneous graphs: the contract, and trained models with planted edges."""

import pytest
import torch
import zoo
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.utils import to_undirected

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.explainers.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TYPED, PAIRS = zoo.typed_graph(0, 30, 20, 18), torch.tensor([[0, 5, 9, 2], [1, 1, 19, 3]])
CASES = {
    "links": lambda: (
        ew.Target(zoo.Encoder("gcn"), level="link", readout="dot", task="regression"),
        zoo.graph(40, 40),
        {"links": PAIRS},
    ),
    "typed nodes": lambda: (
        ew.Target(zoo.typed_model("HGT"), level="node", task="regression"),
        TYPED,
        {"nodes": ("item", range(8))},
    ),
    "typed links": lambda: (
        ew.Target(zoo.typed_model("to_hetero"), level="link", readout="dot", task="regression"),
        TYPED,
        {"links": (zoo.RATES, PAIRS)},
    ),
    "typed graphs": lambda: (
        ew.Target(zoo.typed_model(), readout="mean", head=zoo.head(1), task="regression"),
        [zoo.typed_graph(seed) for seed in range(6)],
        {},
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", METHODS)
def test_every_explainer_keeps_its_promises(name, case, tmp_path):
    target, data, subjects = CASES[case]()
    before = zoo.snapshot(target.model)
    explainer = METHODS[name](target, **zoo.BRIEF.get(name, {})).fit(data, epochs=1, **subjects)
    explanations = explainer.explain(data, **subjects)
    explainer.save(tmp_path / "saved")
    last = explanations[-1]
    one = {f"{last.level}s": [last.link or last.node]} if subjects else {}
    one = {key: (last.subject_type, own) if last.subject_type else own for key, own in one.items()}
    (alone,) = ew.load(tmp_path / "saved", CASES[case]()[0]).explain(data if subjects else data[-1], **one)
    torch.testing.assert_close(alone.scores, last.scores, atol=1e-4, rtol=1e-3)
    measured = torch.stack([own.prediction for own in ew.evidence(target, data, explanations)])
    torch.testing.assert_close(measured, target.predict(data, **subjects))
    assert len(ew.evaluate(target, data, explanations, ratios=[0.2]).instances)
    if last.gates is not None:
        all_open = explainer.predict_masked(data, gates=[e.sent for e in explanations], **subjects)
        torch.testing.assert_close(all_open, measured, atol=1e-5, rtol=1e-4)
    assert zoo.snapshot(target.model) == before


def train(model, logits, labels):
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(120):
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits(), labels.float()).backward()
        optimiser.step()
    assert ((logits() > 0) == labels).float().mean() > 0.99


class Linker(nn.Module):
    def __init__(self):
        super().__init__()
        self.gnn, self.out = GraphSAGE(4, 16, 2, aggr="sum"), nn.Linear(16, 1)

    def forward(self, x, edge_index, edge_label_index):
        return self.out(self.gnn(x, edge_index)[edge_label_index].prod(0))[:, 0]


@pytest.fixture(scope="module")
def linked():
    """Two people are linked if each has a key. Every other person has one, and the rest a stone."""
    with seeded(0):
        people, model = torch.arange(300), Linker()
        kinds = torch.cat([torch.randint(2, (300,)), 2 + people % 2])
        edges = torch.cat([torch.randint(300, (2, 400)), torch.stack([people, 300 + people])], dim=1)
        graph, links = Data(torch.eye(4)[kinds], to_undirected(edges)), torch.randint(300, (2, 900))
        labels = (links % 2).all(0)
        train(model, lambda: model(graph.x, graph.edge_index, links), labels)

    def is_planted(explanation, column):
        return set(graph.edge_index[:, column].tolist()) in [{end, 300 + end} for end in explanation.link]

    held_out = links[:, 600:][:, labels[600:]][:, :40]
    return (
        ew.Target(model, level="link", task="binary"),
        graph,
        {"links": links[:, :600]},
        {"links": held_out},
        is_planted,
    )


@pytest.fixture(scope="module")
def flagged():
    """An account is flagged if it owns a stolen card. It also owns others, and visits shops."""
    with seeded(0):
        graph, accounts = HeteroData(), torch.arange(400)
        stolen = (torch.arange(800) % 4 == 0).long()
        graph["account"].x, graph["shop"].x = torch.rand(400, 2), torch.rand(300, 3)
        graph["card"].x = torch.eye(2)[stolen]
        graph["card", "of", "account"].edge_index = torch.stack([torch.arange(800), torch.arange(800) // 2])
        graph["shop", "sees", "account"].edge_index = torch.stack(
            [torch.randint(300, (1200,)), accounts.repeat(3)]
        )
        for sender, name, receiver in graph.edge_types:
            graph[receiver, f"rev_{name}", sender].edge_index = graph[name].edge_index.flip(0)
        model = to_hetero(GraphSAGE(-1, 16, 2, 1, aggr="sum"), graph.metadata())
        model(graph.x_dict, graph.edge_index_dict)
        train(model, lambda: model(graph.x_dict, graph.edge_index_dict)["account"][:, 0], accounts % 2 == 0)

    def is_planted(explanation, column):
        return column == 2 * explanation.node

    fitted_on, held_out = ("account", accounts[:320]), ("account", accounts[320::2])
    return (
        ew.Target(model, level="node", task="binary"),
        graph,
        {"nodes": fitted_on},
        {"nodes": held_out},
        is_planted,
    )


@pytest.mark.parametrize("task", ["linked", "flagged"])
@pytest.mark.parametrize(
    ("method", "epochs"),
    [
        (ew.Occlusion, 0),
        (ew.IntegratedGradients, 0),
        (lambda target: ew.GNNExplainer(target, size=0.05, entropy=0), 0),
        (ew.EdgeEffects, 8),
        (ew.Search, 4),
        (ew.EGIB, 10),
    ],
)
def test_the_best_edge_is_a_planted_one(task, method, epochs, request):
    target, graph, fitted_on, held_out, is_planted = request.getfixturevalue(task)
    explainer = method(target).fit(graph, epochs, **fitted_on)
    if method is ew.EGIB:
        explainer = explainer.finetune(target, graph, epochs, **fitted_on)
    found = [is_planted(e, int(e.top(0.01)[0])) for e in explainer.explain(graph, **held_out)]
    assert sum(found) >= 0.9 * len(found)


@pytest.mark.parametrize("task", ["linked", "flagged"])
def test_graphmask_keeps_the_planted_edges_and_shuts_most_others(task, request):
    """With no hindsight it keeps the stones too, and both of an account's cards."""
    target, graph, fitted_on, _, is_planted = request.getfixturevalue(task)
    explainer = ew.GraphMask(target).fit(graph, 60, **fitted_on)
    explanations = explainer.explain(graph, **fitted_on)
    kept = [[is_planted(e, column) for column in e.edge_ids[e.gates.any(0)].tolist()] for e in explanations]
    assert explainer.agreement >= 0.97
    assert explainer.kept < 0.4
    assert sum(map(any, kept)) >= 0.95 * len(kept)
