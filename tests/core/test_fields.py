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


class Centred(zoo.Encoder):
    def forward(self, x, edge_index, edge_attr):
        states = super().forward(x, edge_index)
        return states - states.mean(0)


@pytest.mark.parametrize("size", [12, 400])
def test_a_model_that_looks_at_all_nodes_is_run_on_the_whole_graph(size):
    model, data = Centred(), ring(size)
    data.edge_attr = torch.zeros(data.num_edges, 3)
    (explanation,) = ew.Occlusion(ew.Target(model, level="node", task="regression")).explain(data, [0])
    far = torch.isin(data.edge_index, torch.tensor([size // 2, size // 2 + 1])).all(0)
    change = (zoo.direct(model, data) - zoo.direct(model, zoo.without(data, far)))[0, 0].abs()
    assert change > 1e-5
    torch.testing.assert_close(explanation.scores[far], change.expand(2), atol=1e-6, rtol=0)


@pytest.mark.parametrize("normalise", [lambda x: x - x.mean(0), lambda x: x / x.max()])
@pytest.mark.parametrize("size", [60, 400])
def test_a_model_that_scales_its_input_by_all_nodes_sees_them_all(normalise, size):
    class Normalised(zoo.Encoder):
        def forward(self, x, edge_index, edge_attr):
            return super().forward(normalise(x), edge_index)

    for data in (ring(size), zoo.graph(size, 3 * size)):
        data.x = torch.cat([data.x, 5 * torch.eye(1, 5)])  # a node apart from the rest
        outputs = ew.Target(Normalised(), level="node").predict(data, [0, 9])
        torch.testing.assert_close(outputs, zoo.direct(Normalised(), data)[[0, 9]])


class Featureless(zoo.Encoder):
    def __init__(self, size):
        super().__init__("gcn")
        self.table = nn.Parameter(ring(size).x)

    def forward(self, edge_index):
        return super().forward(self.table, edge_index)


def test_a_model_that_looks_nodes_up_by_position_keeps_their_numbers_and_its_receptive_field():
    model, data = Featureless(50), Data(edge_index=ring(50).edge_index, num_nodes=50)
    target = ew.Target(model, level="node")
    torch.testing.assert_close(target.predict(data), model(data.edge_index))
    assert ew.Occlusion(target).explain(data, [20])[0].edge_index.unique().tolist() == [18, 19, 20, 21, 22]


def test_such_a_model_is_refused_on_a_graph_too_large_to_run_whole(monkeypatch):
    monkeypatch.setattr("edgewise.core.reach.LARGEST_FIELD", 1000)
    with pytest.raises(ew.EdgewiseError, match=r"normalisation.*whole graph"):
        ew.Target(Centred(), level="node").predict(ring(400), [0])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("directed", [False, True])
def test_a_part_of_a_large_graph_shows_the_models_reach(name, directed, monkeypatch):
    monkeypatch.setattr("edgewise.core.reach.MOST_EDGES", 1000)
    data, nodes = zoo.graph(3000, 6000 if directed else 4000, 1, directed), range(50)
    outputs = ew.Target(MODELS[name], level="node").predict(data, nodes)
    torch.testing.assert_close(outputs, zoo.direct(MODELS[name], data)[:50], atol=1e-4, rtol=1e-4)


@pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
def test_a_hub_past_the_limit_is_refused_by_name_and_left_out_of_a_fit(monkeypatch):
    data = ring(300)
    spokes = torch.stack([torch.full((100,), 7), torch.arange(100, 200)])
    data.edge_index = to_undirected(torch.cat([data.edge_index, spokes], dim=1))
    target = ew.Target(zoo.Encoder(depth=1), level="node")
    target.predict(data, [7])
    for name, limit in {"LARGEST_FIELD": 200, "LARGEST_TO_FIT_ON": 100, "MOST_TO_FIT_ON": 250}.items():
        monkeypatch.setattr(f"edgewise.core.fields.{name}", limit)
    explainer, fitted_on = ew.EdgeEffects(target).fit(data, epochs=1), target.source(data, fit_seed=0).centres
    assert len(fitted_on[0]) in (249, 250)
    assert 7 not in fitted_on
    assert len(explainer.explain(data, [50])[0].scores) == 4
    for nodes in ([50, 7], [7]):
        with pytest.raises(ew.EdgewiseError, match="field of node 7 has more than 200"):
            explainer.explain(data, nodes)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("layer", [lambda i, o: DirGNNConv(SAGEConv(i, o)), lambda i, o: ChebConv(i, o, K=2)])
def test_what_the_probes_miss_in_a_sparse_graph_shows_on_the_nodes_that_are_asked_for(layer, seed):
    model, data = zoo.Encoder(layer, depth=1), zoo.graph(300, 70, seed, directed=True)
    target = ew.Target(model, level="node")
    target.predict(data, [0])
    torch.testing.assert_close(target.predict(data), zoo.direct(model, data))


def test_a_model_that_pools_over_each_of_several_graphs_gets_their_batch():
    def model(x, edge_index, batch):
        states = zoo.Sums()(x, edge_index)
        return states - scatter(states, batch, reduce="mean")[batch]

    batch = Batch.from_data_list(zoo.graphs(4))
    expected = model(batch.x, batch.edge_index, batch.batch)
    torch.testing.assert_close(ew.Target(model, level="node").predict(zoo.graphs(4)), expected)


def test_a_model_that_keeps_its_own_edges_is_refused():
    data = zoo.graph(40, 60)
    with pytest.raises(ew.EdgewiseError, match="keep its own"):
        ew.explain(ew.Target(lambda x, edge_index: zoo.Sums()(x, data.edge_index), level="node"), data, [3])
