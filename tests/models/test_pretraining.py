import math

import networkx
import pytest
import torch
import zoo
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCNConv
from torch_geometric.utils import degree, to_undirected

from edgewise.core.numbers import seeded
from edgewise.models import grace
from edgewise.models.context import context_loss, distances
from edgewise.models.hu import LOOP, HuGIN


def chain(element, length=13):
    edges = to_undirected(torch.stack([torch.arange(length - 1), torch.arange(1, length)]))
    return Data(torch.tensor([[element, 0]]).expand(length, 2), edges, torch.zeros_like(edges.T))


@given(st.integers(0, 1000))
def test_distances_are_those_of_shortest_paths(seed):
    edges = zoo.graph(14, 14, seed).edge_index
    graph = networkx.Graph([*edges.T.tolist(), (0, 0)])
    known = networkx.single_source_shortest_path_length(graph, 0, cutoff=3)
    assert distances(edges, torch.arange(14) == 0, 3).tolist() == [known.get(n, 4) for n in range(14)]


def test_a_gin_layer_sums_its_neighbours_and_itself_with_their_bonds():
    layer, x, graph = HuGIN(4, 1).gnns[0], torch.arange(12.0).view(3, 4), chain(5, 3)
    single, loop = layer.edge_embedding1.weight[[0, LOOP]] + layer.edge_embedding2.weight[0]
    middle = layer.mlp(x.sum(0) + 2 * single + loop)
    torch.testing.assert_close(layer(x, graph.edge_index, graph.edge_attr)[1], middle)


def test_each_centre_is_paired_with_its_own_molecules_context():
    seen = []

    def elements(x, edge_index, edge_attr):
        seen.append(x[:, 0].bincount(minlength=4))
        return torch.eye(4)[x[:, 0]]

    with seeded(0):
        terms = context_loss(
            elements, elements, Batch.from_data_list([chain(0), chain(1, 3), chain(2), chain(3)])
        )
    assert terms["accuracy"] == 1
    assert terms["loss"] == pytest.approx(math.log1p(2 * math.exp(-10)), rel=0.01)
    neighbourhoods, contexts = seen
    assert neighbourhoods[1] == contexts[1] == 0  # it is too short to have a context
    assert all(6 <= neighbourhoods[own] <= 11 and 1 <= contexts[own] <= 6 for own in (0, 2, 3))


def test_with_the_true_degrees_the_gcn_is_pygs():
    graph, model, conv = (
        zoo.graph(),
        grace.FixedDegreeGCN(zoo.FEATURES, 6, 1).eval(),
        GCNConv(zoo.FEATURES, 6),
    )
    conv.lin.weight.data = model.linears[0].weight
    found = model(graph.x, graph.edge_index, degree(graph.edge_index[1], graph.num_nodes))
    torch.testing.assert_close(found, model.norms[0](conv(graph.x, graph.edge_index).relu()))


def test_graces_negatives_are_the_other_nodes_of_both_views(monkeypatch):
    monkeypatch.setattr(grace, "VIEWS", ((0.0, 0.0), (0.0, 0.0)))
    loss = grace.grace_loss(lambda x, *_: x, nn.Identity(), Data(torch.eye(5), chain(0, 5).edge_index))[
        "loss"
    ]
    assert loss == pytest.approx(math.log1p(8 * math.exp(-1 / grace.TEMPERATURE)))
