import pytest
import torch
import zoo
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, GraphConv, MessagePassing, RGCNConv, SimpleConv
from torch_geometric.utils import sort_edge_index, to_dense_adj

import edgewise as ew
from edgewise.core.numbers import seeded

VARIANTS = {
    **zoo.LAYERS,
    "gcn improved": lambda i, o: GCNConv(i, o, improved=True),
    "gcn without loops": lambda i, o: GCNConv(i, o, add_self_loops=False),
    "gat without loops": lambda i, o: GATConv(i, o, add_self_loops=False),
    "gatv2": GATv2Conv,
    "mean with weights": lambda i, o: GraphConv(i, o, aggr="mean"),
    "max": lambda i, o: GraphConv(i, o, aggr="max"),
    "min": lambda i, o: GraphConv(i, o, aggr="min"),
    "reversed flow": lambda i, o: GraphConv(i, o, aggr="mean", flow="target_to_source"),
}


def batch_of(model, *graphs):
    target = ew.Target(model, readout="sum")
    return target, target.source(graphs).take(torch.arange(len(graphs)))


@pytest.mark.parametrize("layer", VARIANTS)
@given(seed=st.integers(0, 10_000), directed=st.booleans(), loops=st.booleans())
def test_deleting_and_zero_weights_both_equal_the_model_on_the_smaller_graph(layer, seed, directed, loops):
    model, data = zoo.Encoder(VARIANTS[layer]), zoo.graph(6, 12, seed, directed, loops)
    target, batch = batch_of(model, data)
    with seeded(seed):
        gone = torch.rand(data.num_edges) < 0.4
    expected = zoo.direct(model, zoo.without(data, gone)).sum(0, keepdim=True)
    torch.testing.assert_close(target.delete(batch, gone), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(target.scale(batch, (~gone).float()), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("layer", VARIANTS)
def test_scaling_has_the_true_gradient_and_a_finite_one_at_zero(layer):
    data = zoo.graph(5, 6).apply(lambda t: t.double() if t.is_floating_point() else t)
    target, batch = batch_of(zoo.Encoder(VARIANTS[layer]).double(), data)
    weights = torch.linspace(0.2, 0.9, data.num_edges, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(lambda w: target.scale(batch, w), weights)
    zeros = torch.zeros(data.num_edges, requires_grad=True)
    assert torch.autograd.grad(target.scale(batch, zeros).sum(), zeros)[0].isfinite().all()


def test_the_users_own_edge_weights_are_multiplied_in():
    model, data = GCNConv(zoo.FEATURES, 4), zoo.graph()
    data.edge_weight = torch.linspace(1, 3, data.num_edges)
    weights = torch.linspace(1, 0, data.num_edges)
    target, batch = batch_of(model, data)
    expected = model(data.x, data.edge_index, data.edge_weight * weights).sum(0, keepdim=True)
    torch.testing.assert_close(target.scale(batch, weights), expected)


class Sorting(MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(sort_edge_index(edge_index, sort_by_row=False), x=x)


def test_a_layer_that_sorts_its_edges_has_the_right_one_masked():
    data = Data(x=torch.tensor([[1.0], [10.0], [100.0]]), edge_index=torch.tensor([[0, 2, 1], [2, 1, 0]]))
    target, batch = batch_of(Sorting(), data)
    assert target.scale(batch, torch.tensor([0.5, 0.0, 1.0])).item() == 10.5


def test_a_sorted_edge_index_object_is_masked_too():
    edges = EdgeIndex([[1, 0], [0, 1]], sort_order="col", sparse_size=(2, 2))
    target, batch = batch_of(SimpleConv(), Data(x=torch.tensor([[1.0], [10.0]]), edge_index=edges))
    assert target.scale(batch, torch.tensor([0.0, 1.0])).item() == 1


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = SimpleConv()

    def forward(self, x, edge_index):
        return self.conv(self.conv(x, edge_index), edge_index)


def test_replacing_treats_each_call_of_a_module_as_a_layer():
    path = Data(x=torch.tensor([[2.0], [0.0], [0.0]]), edge_index=torch.tensor([[0, 1], [1, 2]]))
    target, batch = batch_of(Twice(), path)
    gates, baselines = torch.tensor([[0.5, 1.0], [0.0, 0.25]]), [torch.tensor([10.0]), torch.tensor([100.0])]
    at_node_1, at_node_2 = 100, 0.25 * (0.5 * 2 + 0.5 * 10) + 0.75 * 100
    assert [layer.message_shape for layer in target.layers(batch)] == [(1,), (1,)]
    assert target.replace(batch, gates, baselines).item() == at_node_1 + at_node_2
    with pytest.raises(ew.EdgewiseError, match="has 2 layers"):
        target.replace(batch, gates[:1], baselines[:1])


def test_replacing_leaves_the_normalisation_and_the_layers_own_loops_alone():
    conv, data = GCNConv(zoo.FEATURES, 4, bias=False), zoo.graph()
    target, batch = batch_of(conv, data)
    baseline, degrees = torch.arange(4.0), data.edge_index[1].bincount(minlength=data.num_nodes) + 1
    expected = (conv.lin(data.x) / degrees[:, None]).sum(0) + data.num_edges * baseline
    torch.testing.assert_close(target.replace(batch, torch.zeros(1, data.num_edges), [baseline])[0], expected)


@pytest.mark.parametrize("layer", zoo.LAYERS)
def test_open_gates_change_nothing_and_shut_ones_hide_the_neighbours(layer):
    data = zoo.graph(directed=True)
    target, batch = batch_of(zoo.Encoder(layer), data)
    baselines = [torch.ones(layer.message_shape, requires_grad=True) for layer in target.layers(batch)]
    gates = torch.ones(2, data.num_edges)
    torch.testing.assert_close(target.replace(batch, gates, baselines), target.run(batch))
    shut = target.replace(batch, 0 * gates, baselines)
    assert all(gradient.abs().sum() > 0 for gradient in torch.autograd.grad(shut.sum(), baselines))


def test_a_warm_cache_hides_nothing_and_survives():
    data, conv = zoo.graph(), GCNConv(zoo.FEATURES, 4, cached=True)
    conv(data.x, data.edge_index)
    cache, (target, batch) = conv._cached_edge_index, batch_of(conv, data)
    alone = (conv.lin(data.x) + conv.bias).sum(0, keepdim=True)
    torch.testing.assert_close(target.delete(batch, torch.ones(data.num_edges, dtype=torch.bool)), alone)
    torch.testing.assert_close(target.scale(batch, torch.zeros(data.num_edges)), alone)
    assert conv._cached_edge_index is cache
    assert conv.cached


class Dense(nn.Module):
    def forward(self, x, edge_index):
        return to_dense_adj(edge_index, max_num_nodes=len(x))[0].T @ x


class Rewired(Twice):
    def forward(self, x, edge_index):
        return self.conv(x, torch.stack([edge_index[0], edge_index[1] // 3 * 3 + 2]))


class Decoy(Twice):
    def forward(self, x, edge_index):
        return Dense()(x, edge_index) + 0 * self.conv(x, edge_index)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Dense(), "no PyG MessagePassing layer"),
        (Rewired(), r"conv \(SimpleConv\)"),
        (Decoy(), "outside its layers"),
    ],
)
def test_a_mask_that_cannot_reach_the_edges_is_refused_and_deletion_still_works(model, cause):
    data = Data(x=torch.tensor([[1.0], [10.0], [100.0]]), edge_index=torch.tensor([[0, 1], [1, 2]]))
    target, batch = batch_of(model, data)
    with pytest.raises(ew.EdgewiseError, match=f"{cause}.*Occlusion"):
        target.scale(batch, torch.ones(2))
    assert ew.Occlusion(target).explain(data)[0].scores.tolist() == [1, 10]


def test_a_weighted_baseline_gets_the_layers_normalisation():
    conv, data = GCNConv(zoo.FEATURES, 4, bias=False), zoo.graph()
    target, batch = batch_of(conv, data)
    baseline, degrees = torch.arange(4.0), data.edge_index[1].bincount(minlength=data.num_nodes) + 1
    weights = degrees[data.edge_index].prod(0).rsqrt()
    expected = (conv.lin(data.x) / degrees[:, None]).sum(0) + weights.sum() * baseline
    shut = target.replace(batch, torch.zeros(1, data.num_edges), [baseline], weighted=True)
    torch.testing.assert_close(shut[0], expected)


@pytest.mark.parametrize("edge", range(4))
def test_edges_with_the_same_ends_are_told_apart_by_their_relation(edge):
    edges, types = torch.tensor([[0, 0, 2, 0], [1, 1, 1, 1]]), torch.tensor([2, 0, 0, 1])
    data = Data(zoo.graph(3).x, edges, edge_type=types)
    target, batch = batch_of(RGCNConv(zoo.FEATURES, 4, num_relations=3, aggr="sum"), data)
    gone, layers = torch.arange(4) == edge, target.layers(batch)
    assert [layer.depth for layer in layers] == [0, 0, 0]
    replaced = target.replace(batch, 1 - gone[None].float(), [torch.zeros(())] * 3)
    for masked in (replaced, target.scale(batch, 1 - gone.float())):
        torch.testing.assert_close(masked, target.delete(batch, gone))
