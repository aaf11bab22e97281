import pytest
import torch
import zoo
from torch import nn
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, fidelity
from torch_geometric.nn import global_add_pool

import edgewise as ew

GRAPH = zoo.graph(30, 40)


def explainer(model, algorithm, level, mode="multiclass_classification", returns="raw", **options):
    config = {"mode": mode, "task_level": level, "return_type": returns}
    options = {"explanation_type": "model", "edge_mask_type": "object"} | options
    return Explainer(model, algorithm, model_config=config, **options)


def scaled(explanation, count):
    scores = explanation.scores - explanation.scores.min()
    return torch.zeros(count).index_copy(0, explanation.edge_ids, scores / scores.max())


def test_nodes_get_our_scores_and_pygs_metrics_and_plots_work(tmp_path):
    model = zoo.Encoder("gcn")
    ours = ew.Occlusion(ew.Target(model, level="node", task="multiclass"))
    first, second = (scaled(own, GRAPH.num_edges) for own in ours.explain(GRAPH, [3, 9]))
    for algorithm in (ours, ew.Occlusion):
        theirs = explainer(model, ew.PyGAlgorithm(algorithm), "node")
        torch.testing.assert_close(theirs(GRAPH.x, GRAPH.edge_index, index=3).edge_mask, first)
    both = theirs(GRAPH.x, GRAPH.edge_index, index=torch.tensor([3, 9]))
    torch.testing.assert_close(both.edge_mask, first.maximum(second))
    both.visualize_graph(str(tmp_path / "graph.png"), backend="networkx")
    assert (tmp_path / "graph.png").stat().st_size > 1000


def test_pygs_fidelity_sees_the_planted_edge():
    trained = zoo.trained_on_planted().model

    class Named(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = trained

        def forward(self, h, edges, batch):
            return self.inner.out(global_add_pool(self.inner.encoder(h, edges), batch)).sigmoid()

    batch, top = Batch.from_data_list(zoo.planted(4, 1)), {"threshold_type": "topk_hard", "value": 2}
    algorithm = ew.PyGAlgorithm(ew.Occlusion)
    theirs = explainer(Named(), algorithm, "graph", "binary_classification", "probs", threshold_config=top)
    explanation = theirs(batch.x, batch.edge_index, index=3, batch=batch.batch)
    assert batch.edge_index[:, explanation.edge_mask > 0].unique().tolist() == [
        len(batch.x) - 2,
        len(batch.x) - 1,
    ]
    assert fidelity(theirs, explanation)[0] == 1


def test_links():
    class Scoring(zoo.Encoder):
        def forward(self, x, edge_index, edge_label_index):
            return super().forward(x, edge_index)[edge_label_index].prod(0).sum(1)

    links, model = torch.tensor([[1, 2], [5, 8]]), Scoring()
    theirs = explainer(model, ew.PyGAlgorithm(ew.Occlusion), "edge", "regression")
    (ours,) = ew.Occlusion(ew.Target(model, level="link", task="regression")).explain(GRAPH, links=(2, 8))
    mask = theirs(GRAPH.x, GRAPH.edge_index, index=1, edge_label_index=links).edge_mask
    torch.testing.assert_close(mask, scaled(ours, GRAPH.num_edges))


def test_a_heterogeneous_graph():
    class Items(zoo.TypedLayers):
        def forward(self, x_dict, edge_index_dict):
            return super().forward(x_dict, edge_index_dict)["item"]

    graph, model = zoo.typed_graph(), Items(zoo.hetero_conv)
    theirs = explainer(model, ew.PyGAlgorithm(ew.Occlusion, "item"), "node")
    masks = theirs(graph.x_dict, graph.edge_index_dict, index=1).edge_mask_dict
    (ours,) = ew.Occlusion(ew.Target(model, level="node", task="multiclass")).explain(graph, ("item", 1))
    torch.testing.assert_close(
        torch.cat([masks[name] for name in graph.edge_types]), scaled(ours, graph.num_edges)
    )


def test_what_we_do_not_explain_is_refused():
    model, algorithm = zoo.Encoder(), ew.PyGAlgorithm(ew.Occlusion)
    for options in ({"explanation_type": "phenomenon"}, {"node_mask_type": "object"}):
        with pytest.raises(ew.EdgewiseError, match="own prediction"):
            explainer(model, algorithm, "node", **options)
    other = ew.Occlusion(ew.Target(zoo.Encoder(seed=5), level="node", task="multiclass"))
    with pytest.raises(ew.EdgewiseError, match="different predictions"):
        explainer(model, ew.PyGAlgorithm(other), "node")(GRAPH.x, GRAPH.edge_index)


def test_a_batch_size_follows_the_graphs_that_are_tried_and_a_matrix_is_refused():
    class Sized(zoo.Encoder):
        def forward(self, x, edge_index, batch, batch_size):
            return global_add_pool(super().forward(x, edge_index), batch, batch_size)

    batch, theirs = (
        Batch.from_data_list(zoo.graphs(3)),
        explainer(Sized(), ew.PyGAlgorithm(ew.Occlusion), "graph"),
    )
    mask = theirs(batch.x, batch.edge_index, index=1, batch=batch.batch, batch_size=3).edge_mask
    assert batch.batch[batch.edge_index[0, mask > 0]].unique().tolist() == [1]
    with pytest.raises(ew.EdgewiseError, match="edge list"):
        theirs.algorithm(Sized(), batch.x, torch.eye(3).to_sparse(), target=torch.zeros(1))
