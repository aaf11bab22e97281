import pytest
import torch
import zoo
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import APPNP, ChebConv, DirGNNConv, SAGEConv
from torch_geometric.utils import k_hop_subgraph, scatter, to_undirected

import edgewise as ew


class Propagated(nn.Module):
    def __init__(self):
        super().__init__()
        self.spread = APPNP(K=4, alpha=0.1)

    def forward(self, x, edge_index, edge_attr):
        return self.spread(x, edge_index)


class ByHand(nn.Module):
    def forward(self, x, edge_index, edge_attr):
        for _ in range(3):
            x = x + scatter(x[edge_index[0]], edge_index[1], dim_size=len(x))
        return x


MODELS = {
    **{name: zoo.Encoder(name) for name in zoo.LAYERS},
    "three layers": zoo.Encoder("gcn", depth=3),
    "degrees by sender": zoo.Encoder(lambda i, o: ChebConv(i, o, K=2)),
    "several hops in one module": Propagated(),
    "no PyG layer": ByHand(),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("directed", "loops"), [(False, False), (True, False), (False, True)])
def test_fields_reproduce_every_nodes_output_on_the_whole_graph(name, directed, loops):
    data = zoo.graph(150, 260 if directed else 170, 1, directed, loops)
    outputs = ew.Target(MODELS[name], level="node").predict(data)
    torch.testing.assert_close(outputs, zoo.direct(MODELS[name], data), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("layer", zoo.LAYERS)
def test_an_explanation_covers_the_edges_that_carry_messages_to_the_node(layer):
    data = zoo.graph(80, 160, directed=True)
    for explanation in ew.Random(ew.Target(zoo.Encoder(layer), level="node")).explain(data):
        carrying = k_hop_subgraph(explanation.node, 2, data.edge_index, num_nodes=80, directed=True)[3]
        assert explanation.edge_ids.tolist() == carrying.nonzero().flatten().tolist()
        assert torch.equal(explanation.edge_index, data.edge_index[:, explanation.edge_ids])


@pytest.mark.parametrize("layer", zoo.LAYERS)
def test_occluding_in_a_field_equals_occluding_in_the_whole_graph(layer):
    model, data = zoo.Encoder(layer), zoo.graph(60, 90)
    target = ew.Target(model, level="node", task="regression", output=2)
    for explanation in ew.Occlusion(target).explain(data, [7, 3, 7]):
        for (u, v), score in zip(explanation.edge_index.T, explanation.scores, strict=True):
            both = torch.isin(data.edge_index, torch.stack([u, v])).all(0)
            change = zoo.direct(model, data) - zoo.direct(model, zoo.without(data, both))
            assert score.item() == pytest.approx(change[explanation.node, 2].abs().item(), abs=1e-5)


def ring(size):
    nodes = torch.arange(size)
    return Data(
        x=(nodes[:, None] * torch.arange(1, 6)).sin(),
        edge_index=to_undirected(torch.stack([nodes, nodes.roll(1)])),
    )


@pytest.mark.parametrize(
    "layer", [lambda i, o: SAGEConv(i, o, flow="target_to_source"), lambda i, o: DirGNNConv(SAGEConv(i, o))]
)
def test_a_few_one_way_edges_show_that_a_model_looks_along_them(layer):
    model, data = zoo.Encoder(layer), ring(1000)
    data.edge_index = torch.cat([data.edge_index, torch.tensor([[3, 403], [30, 430]])], dim=1)
    torch.testing.assert_close(ew.Target(model, level="node").predict(data), zoo.direct(model, data))


def test_the_work_for_a_node_does_not_grow_with_the_rest_of_the_graph():
    def nodes_seen(size):
        model, seen = zoo.Encoder("gcn"), []
        model.convs[0].register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
        ew.explain(ew.Target(model, level="node"), ring(size), nodes=[500])
        return seen

    small, large = nodes_seen(1000), nodes_seen(50_000)
    assert len(small) == len(large)
    assert max(small + large) < 100


def test_editing_the_edges_in_place_is_noticed():
    model, data = zoo.Encoder("gin"), zoo.graph(30, 50, directed=True)
    target = ew.Target(model, level="node")
    target.predict(data)
    data.edge_index[1] = data.edge_index[1].roll(1)
    torch.testing.assert_close(target.predict(data), zoo.direct(model, data))


def test_several_graphs_are_numbered_as_in_their_batch():
    model, graphs = zoo.Encoder("gcn"), zoo.graphs(3)
    target, expected = ew.Target(model, level="node"), torch.cat([zoo.direct(model, data) for data in graphs])
    torch.testing.assert_close(target.predict(graphs), expected)
    torch.testing.assert_close(target.predict(Batch.from_data_list(graphs), nodes=[6]), expected[6:7])


def test_nodes_can_be_a_number_a_list_or_a_mask():
    explainer, data = ew.Random(ew.Target(zoo.Encoder(), level="node")), zoo.graph()
    for nodes, expected in [(3, [3]), ([], []), (range(2), [0, 1]), (torch.arange(9) > 6, [7, 8])]:
        assert [explanation.node for explanation in explainer.explain(data, nodes)] == expected


@pytest.mark.parametrize("nodes", [[9], [-1], [0.5], "a", torch.ones(3, dtype=torch.bool), [0, 1, 0] * 3])
def test_nodes_that_do_not_exist_are_refused(nodes):
    with pytest.raises(ew.EdgewiseError, match="node"):
        ew.explain(ew.Target(zoo.Encoder(), level="node"), zoo.graph(), nodes)


@pytest.mark.parametrize("size", [12, 400])
def test_a_model_that_looks_at_all_nodes_is_refused(size):
    class Centred(zoo.Encoder):
        def forward(self, x, edge_index):
            states = super().forward(x, edge_index)
            return states - states.mean(0)

    with pytest.raises(ew.EdgewiseError, match="normalisation"):
        ew.explain(ew.Target(Centred(), level="node"), ring(size), [0])


@pytest.mark.parametrize("normalise", [lambda x: x - x.mean(0), lambda x: x / x.max()])
@pytest.mark.parametrize("size", [60, 400])
def test_a_model_that_scales_its_input_by_all_nodes_is_refused(normalise, size):
    class Normalised(zoo.Encoder):
        def forward(self, x, edge_index):
            return super().forward(normalise(x), edge_index)

    for data in (ring(size), zoo.graph(size, 3 * size)):
        data.x = torch.cat([data.x, 5 * torch.eye(1, 5)])  # a node apart from the rest
        with pytest.raises(ew.EdgewiseError, match="normalisation"):
            ew.explain(ew.Target(Normalised(), level="node"), data, [0])
