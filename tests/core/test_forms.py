"""Graphs as people hold them."""

import pytest
import torch
import zoo
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import to_dense_adj

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.explainers.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class OnMatrix(zoo.Encoder):
    def forward(self, x, adj_t):
        return super().forward(x, adj_t)


def by_ends(explanations):
    return [
        dict(zip(map(tuple, e.edge_index.T.tolist()), e.scores.tolist(), strict=True)) for e in explanations
    ]


@pytest.mark.parametrize("layer", ["gcn", "sage", "gin", "gat"])
@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_coo])
@pytest.mark.parametrize("options", [{"readout": "sum"}, {"level": "node"}])
@pytest.mark.parametrize("method", [ew.Occlusion, lambda target: ew.IntegratedGradients(target, steps=3)])
def test_a_sparse_matrix_is_explained_as_its_edge_list_is(layer, layout, options, method):
    graphs = [zoo.graph(8, 14, seed, directed=True).coalesce() for seed in range(3)]
    graphs = [Data(graph.x, graph.edge_index) for graph in graphs]
    sparse = list(map(ToSparseTensor(layout=layout), graphs))
    listed = method(ew.Target(zoo.Encoder(layer), **options)).explain(graphs)
    found = method(ew.Target(OnMatrix(layer), **options)).explain(sparse)
    for ours, theirs in zip(by_ends(found), by_ends(listed), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_sparse_matrix_keeps_its_weights_under_deletion_and_scaling():
    data, model = zoo.graph(), OnMatrix("gcn")
    data = ToSparseTensor()(Data(data.x, data.edge_index, edge_weight=data.edge_attr[:, 0].abs()))
    target = ew.Target(model, readout="sum")
    batch = target.source(data).take(torch.arange(1))
    gone = batch.units == 3
    smaller = data.adj_t.to_dense().index_put(tuple(batch.edge_index[:, gone].flip(0)), torch.tensor(0.0))
    expected = model(data.x, smaller.to_sparse_csr()).sum(0, keepdim=True)
    torch.testing.assert_close(target.delete(batch, gone), expected)
    torch.testing.assert_close(target.scale(batch, 1 - gone.float()), expected)


def test_a_dense_matrix_in_the_data_has_its_edges_numbered_row_by_row():
    data = Data(x=torch.tensor([[1.0], [10.0]]), adj=torch.tensor([[0.0, 2.0], [0.0, 3.0]]))
    (explanation,) = ew.Occlusion(ew.Target(lambda x, adj: adj @ x, readout="sum")).explain(data)
    assert by_ends([explanation]) == [{(0, 1): 20, (1, 1): 30}]
    assert explanation.to_pyg(data).edge_mask.tolist() == [20, 30]


def test_a_matrix_beside_the_same_edge_list_follows_the_list():
    data = zoo.graph()
    data.edge_index = data.edge_index.flip(1)
    data.adj = to_dense_adj(data.edge_index, max_num_nodes=9)[0]
    (explanation,) = ew.Occlusion(ew.Target(lambda x, adj: adj @ x, readout="sum")).explain(data)
    assert torch.equal(explanation.edge_index, data.edge_index)
    torch.testing.assert_close(explanation.scores, data.x[data.edge_index].sum(0).norm(dim=1))


class Adaptable(nn.Module):
    def __init__(self):
        super().__init__()
        with seeded(0):
            self.kinds, self.conv = nn.Embedding(4, zoo.FEATURES), pyg.GCN(zoo.FEATURES, 6, 2, act="tanh")

    def forward(self, x, edge_index, edge_weight, num_nodes):
        x = (
            self.kinds(edge_index.new_zeros(num_nodes) if x is None else x)
            if x is None or x.dim() == 1
            else x
        )
        return self.conv(x, edge_index, edge_weight)


KINDS = {
    "loops, repeats and no order": lambda g: zoo.graph(5, 4, g.num_edges, loops=True),
    "directed": lambda g: zoo.graph(5, 8, g.num_edges, directed=True, loops=True),
    "weights": lambda g: g.update({"edge_weight": g.edge_attr[:, 0].abs()}),
    "integer features": lambda g: g.update({"x": g.x.argmax(1) % 4}),
    "no features": lambda g: Data(edge_index=g.edge_index, num_nodes=g.num_nodes),
    "one edge": lambda g: Data(g.x, g.edge_index[:, :1]),
    "float64": lambda g: g.apply(lambda t: t.double() if t.is_floating_point() else t),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", METHODS)
def test_every_explainer_takes_every_kind_of_input(kind, name):
    graphs = [KINDS[kind](graph) for graph in zoo.graphs(4)]
    model = Adaptable().double() if kind == "float64" else Adaptable()
    target = ew.Target(model, readout="sum", task="regression")
    explanations = METHODS[name](target, **zoo.BRIEF.get(name, {})).fit(graphs, epochs=1).explain(graphs)
    assert [e.edge_index.tolist() for e in explanations] == [g.edge_index.tolist() for g in graphs]
    everything = ew.evidence(target, graphs, explanations, ratio=1)[0]
    bare = model(graphs[0].x, graphs[0].edge_index[:, :0], None, graphs[0].num_nodes)[:, 0].sum()
    torch.testing.assert_close(everything.without_top, bare)


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GraphSAGE, pyg.GIN])
def test_pygs_models_get_a_weighted_matrix_in_place_of_edge_index(kind):
    data, model = zoo.graph(directed=True).coalesce(), kind(zoo.FEATURES, 8, 2)
    data = ToSparseTensor()(Data(data.x, data.edge_index, edge_weight=data.edge_attr[:, 0].abs()))
    target = ew.Target(model, readout="sum")
    batch = target.source(data).take(torch.arange(1))
    torch.testing.assert_close(target.run(batch)[0], model(data.x, data.adj_t).sum(0))
    torch.testing.assert_close(
        target.scale(batch, 1.0 * (batch.units > 2)), target.delete(batch, batch.units <= 2)
    )


def test_sparse_features():
    data, model = zoo.graph(30, 40), zoo.Encoder("gcn")
    sparse = Data(data.x.to_sparse_csr(), data.edge_index)
    torch.testing.assert_close(ew.Target(model, level="node").predict(sparse), zoo.direct(model, data))


@pytest.mark.parametrize("options", [{"level": "node"}, {"readout": "sum"}])
def test_an_edge_attribute_of_any_name_follows_its_edges_where_they_are_as_many_as_the_nodes(options):
    def model(x, edge_index, weight):
        return torch.zeros_like(x).index_add(0, edge_index[1], weight[:, None] * x[edge_index[0]])

    edges = [torch.tensor([[0, 1], [1, 0]]), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])]
    graphs = [Data(torch.ones(int(e.max()) + 1, 1), e, weight=1.0 + e[0]) for e in edges]
    explanations = ew.Occlusion(ew.Target(model, **options)).explain(graphs)
    assert explanations[0].scores.tolist() == ([2, 2] if "level" in options else [3, 3])


def test_repeated_edges_are_paired_within_their_relation():
    data = Data(
        torch.ones(2, 1), torch.tensor([[0, 0, 1, 1], [1, 1, 0, 0]]), edge_type=torch.tensor([1, 2, 2, 1])
    )
    (explanation,) = ew.Occlusion(ew.Target(lambda g: g.edge_type.sum().float(), task="regression")).explain(
        data
    )
    assert explanation.scores.tolist() == [2, 4, 4, 2]
    assert explanation.top(0.5).tolist() == [1, 2]
