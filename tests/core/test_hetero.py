import pytest
import torch
import zoo
from torch_geometric.data import Batch, HeteroData
from torch_geometric.explain import HeteroExplanation
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphConv, HeteroConv
from zoo import KNOWS, RATED, RATES

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRAPH, PAIRS = zoo.typed_graph(0, 30, 20, 30), torch.tensor([[0, 5, 9], [2, 1, 19]])
ITEM = int(GRAPH[RATES].edge_index[1].mode().values)


@torch.no_grad()
def direct(model, graph):
    return model(graph.x_dict, graph.edge_index_dict)


def without(graph, name, ends):
    """The edge and its reverse."""
    graph = graph.clone()
    for own, pair in ((name, ends), ({RATES: RATED, RATED: RATES, KNOWS: KNOWS}[name], ends.flip(0))):
        graph[own].edge_index = graph[own].edge_index[:, (pair != graph[own].edge_index.T).any(1)]
    return graph


@pytest.fixture(params=zoo.TYPED_MODELS, scope="module")
def model(request):
    return zoo.typed_model(request.param)


def test_predictions_at_every_level_are_the_models(model):
    out, graphs = direct(model, GRAPH), [zoo.typed_graph(seed, 3 + seed) for seed in range(3)]
    for name in out:
        torch.testing.assert_close(ew.Target(model, level="node").predict(GRAPH, name), out[name])
    links = ew.Target(model, level="link", readout="product").predict(GRAPH, links=(RATES, PAIRS))
    torch.testing.assert_close(links, out["user"][PAIRS[0]] * out["item"][PAIRS[1]])
    sums = torch.stack([sum(own.sum(0) for own in direct(model, graph).values()) for graph in graphs])
    by_hand = ew.Target(model, readout=lambda x, batch: sum(zoo.global_add_pool(x[n], batch[n]) for n in x))
    for target in (ew.Target(model, readout="sum"), ew.Target(model, readout="sum", batched=False), by_hand):
        for container in (graphs, Batch.from_data_list(graphs), DataLoader(graphs, 2)):
            torch.testing.assert_close(target.predict(container), sums)


def test_scores_by_type_equal_occluding_in_the_whole_graph(model):
    (explanation,) = ew.Occlusion(ew.Target(model, level="node")).explain(GRAPH, ("item", ITEM))
    assert (explanation.node, explanation.subject_type) == (ITEM, "item")
    assert all(len(part.scores) for part in explanation.by_type().values())
    for name, part in explanation.by_type().items():
        assert torch.equal(part.edge_index, GRAPH[name].edge_index[:, part.edge_ids])
        for ends, score in zip(part.edge_index.T, part.scores, strict=True):
            moved = (
                direct(model, GRAPH)["item"][ITEM] - direct(model, without(GRAPH, name, ends))["item"][ITEM]
            )
            assert score.item() == pytest.approx(moved.norm().item(), abs=1e-5)


@pytest.mark.parametrize("name", ["to_hetero", "HeteroConv"])
def test_a_weight_of_zero_equals_deletion(name):
    target = ew.Target(zoo.typed_model(name), level="node")
    batch = target.source(GRAPH, "user").take(torch.arange(30))
    gone = torch.arange(len(batch.covered)) % 3 == 0
    torch.testing.assert_close(target.scale(batch, (~gone).float()), target.delete(batch, gone))


def test_a_layers_edge_types_share_its_row_of_gates_and_only_needed_messages_count(model):
    target = ew.Target(model, level="node")
    (explanation,) = ew.IntegratedGradients(target, steps=2).explain(GRAPH, ("item", [ITEM]))
    last = {name: part.edge_index[:, part.sent[1]] for name, part in explanation.by_type().items()}
    assert len(explanation.gates) == 2
    assert torch.equal(last.pop(RATES), GRAPH[RATES].edge_index[:, GRAPH[RATES].edge_index[1] == ITEM])
    assert not any(ends.numel() for ends in last.values())


def test_the_numbering_is_to_homogeneous_and_pyg_gets_a_mask_for_each_type():
    (explanation,) = ew.Random(ew.Target(zoo.typed_model(), level="node")).explain(GRAPH, ("item", ITEM))
    assert torch.equal(explanation.edge_index, GRAPH.to_homogeneous().edge_index[:, explanation.edge_ids])
    converted = explanation.to_pyg(GRAPH)
    assert isinstance(converted, HeteroExplanation)
    assert torch.equal(
        torch.cat(list(converted.edge_mask_dict.values()))[explanation.edge_ids], explanation.scores
    )
    assert "edge_mask" not in GRAPH[RATES]
    assert f"item {ITEM}" in [text.get_text() for text in explanation.plot().texts]


def test_edge_attributes_and_a_single_tensor_for_the_links():
    def score(x_dict, edge_index_dict, edge_attr_dict, edge_label_index):
        stars = torch.zeros(len(x_dict["item"])).index_add(
            0, edge_index_dict[RATES][1], edge_attr_dict[RATES]
        )
        return stars[edge_label_index[1]] + x_dict["user"][edge_label_index[0], 0]

    graph = GRAPH.clone()
    graph[RATES].edge_attr = 1 + torch.arange(float(graph[RATES].num_edges))
    graph[RATES].edge_label_index = PAIRS
    target = ew.Target(score, level="link", task="regression")
    explanation = ew.Occlusion(target).explain(graph)[0]
    part = explanation.by_type()[RATES]
    assert explanation.link == (0, 2)
    torch.testing.assert_close(part.scores, (1.0 + part.edge_ids) * (part.edge_index[1] == 2))
    assert part.scores.any()


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([1], r"nodes=\('user', \[0, 1\]\)"),
        (("shop", [1]), "no node type 'shop'"),
        (("item", [20]), "0 to 19"),
    ],
)
def test_nodes_need_a_type_that_exists(nodes, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.explain(ew.Target(zoo.typed_model(), level="node"), GRAPH, nodes)


def test_broken_graphs_are_refused():
    target, stray, partial = ew.Target(zoo.typed_model(), readout="sum"), GRAPH.clone(), GRAPH.clone()
    stray[RATES].edge_index[1, 0] = 20
    del partial[KNOWS]
    for graphs, cause in ((stray, "'rates'.*does not have"), ([GRAPH, partial], "types")):
        with pytest.raises(ew.EdgewiseError, match=cause):
            target.predict(graphs)


def test_an_edge_goes_with_its_own_reverse_in_whatever_order_the_types_come():
    graph, worth = HeteroData(user={"num_nodes": 2}, item={"num_nodes": 2}), {"views": 1, "buys": 10}
    edges = {"views": torch.tensor([[0, 1], [0, 1]]), "buys": torch.tensor([[0], [0]])}
    for name in ("views", "buys"):
        graph["user", name, "item"].edge_index = edges[name]
    for name in ("buys", "views"):
        graph["item", f"{name} back", "user"].edge_index = edges[name].flip(0)

    def total(edge_index_dict):
        return float(sum(worth[name[1].split()[0]] * own.size(1) for name, own in edge_index_dict.items()))

    (explanation,) = ew.Occlusion(ew.Target(total, task="regression")).explain(graph)
    assert explanation.scores.tolist() == [2, 2, 20, 20, 2, 2]
    assert explanation.top(0.3).tolist() == [2, 3]


def test_a_bare_hetero_conv_gets_the_edge_weights():
    conv, graph = HeteroConv({KNOWS: GraphConv(3, 2)}), GRAPH.clone()
    graph[KNOWS].edge_weight = torch.linspace(0, 5, graph[KNOWS].num_edges)
    expected = conv(graph.x_dict, graph.edge_index_dict, edge_weight_dict=graph.edge_weight_dict)["user"]
    torch.testing.assert_close(ew.Target(conv, level="node").predict(graph, "user"), expected)


def test_a_rare_edge_type_that_needs_the_rim_is_not_missed():
    graph, model = zoo.typed_graph(0, 600, 300, 1500), zoo.typed_model()
    graph[KNOWS].edge_index = zoo.graph(12, 10).edge_index + 100
    target = ew.Target(model, level="node")
    target.predict(graph, ("user", [0]))
    torch.testing.assert_close(target.predict(graph, "user"), direct(model, graph)["user"])
