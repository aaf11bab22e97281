"""Masks in models that do more with their edges than hand them to a layer."""

import pytest
import torch
import zoo
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn as pyg
from torch_geometric.data import Batch
from torch_geometric.utils import scatter, to_torch_csr_tensor, to_undirected

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.explainers.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
F = zoo.FEATURES


class Model(nn.Module):
    def __init__(self, run):
        super().__init__()
        with seeded(0):
            self.first, self.second = pyg.GCNConv(F, F), pyg.SAGEConv(F, F)
            self.attend = pyg.GATConv(F, F, edge_dim=3)
            self.top, self.merge = (
                pyg.TopKPooling(F, 0.7),
                pyg.EdgePooling(F, pyg.EdgePooling.compute_edge_score_tanh),
            )
        self.run = run

    def forward(self, g):
        x, batch = out if isinstance(out := self.run(self, g), tuple) else (out, g.batch)
        return pyg.global_add_pool(x.tanh(), batch)


def virtual_node(m, g):
    hubs = len(g.x) + g.batch
    spokes = to_undirected(torch.stack([torch.arange(len(g.x)), hubs]))
    x = torch.cat([g.x, torch.zeros(int(g.batch.max()) + 1, F)])
    edges = torch.cat([spokes, g.edge_index], dim=1)
    return m.second(m.first(x, edges), edges)[: len(g.x)]


def pooled(m, g):
    x = g.x + m.first(g.x, g.edge_index)  # without their own features, nodes with the same neighbours tie
    x, edges, _, batch, *_ = m.top(x, g.edge_index, batch=g.batch)
    x, edges, _, batch, *_ = m.top(m.second(x, edges), edges, batch=batch)
    return m.first(x, edges), batch


def everyone_attends(m, g):
    return m.second(m.first(g.x, g.edge_index), (g.batch[:, None] == g.batch).nonzero().T)


def by_hand(x, edge_index, mark=ew.messages):
    return x + scatter(mark(x[edge_index[0]].sin(), edge_index, x), edge_index[1], 0, len(x))


def unmarked(x, edge_index):
    return by_hand(x, edge_index, lambda values, *_: values)


EXACT = {
    "virtual node": virtual_node,
    "pooling": pooled,
    "a layer on all pairs": everyone_attends,
    "flipped": lambda m, g: m.first(m.second(g.x, g.edge_index), g.edge_index.flip(0)),
    "a call per relation": lambda m, g: sum(
        m.second(g.x * r, g.edge_index[:, g.edge_type == r]) for r in (1, 2)
    ),
    "forward called directly": lambda m, g: m.attend.forward(
        m.attend.forward(g.x, g.edge_index), g.edge_index
    ),
    "attention to edge features": lambda m, g: m.attend(g.x, g.edge_index, g.edge_attr),
    "weighted loops": lambda m, g: m.first(g.x, g.edge_index, g.edge_attr[:, 0].abs()),
    "hand-written": lambda m, g: by_hand(m.first(by_hand(g.x, g.edge_index), g.edge_index), g.edge_index),
}


def multigraph(seed):
    """Directed, with one loop, and two nodes that are joined in both relations."""
    graph = zoo.graph(7, 13, seed, directed=True).coalesce()
    graph.edge_index = torch.cat([graph.edge_index, graph.edge_index[:, :1], torch.tensor([[3], [3]])], dim=1)
    graph.edge_type = 1 + (torch.arange(graph.num_edges) >= graph.num_edges - 4).long()
    graph.edge_attr = (seed + torch.arange(3.0 * graph.num_edges)).sin().view(-1, 3)
    return graph


@pytest.mark.parametrize("style", EXACT)
@given(seed=st.integers(0, 10_000), batched=st.booleans())
def test_a_weight_of_zero_equals_deletion(style, seed, batched):
    target = ew.Target(Model(EXACT[style]), batched=batched)
    batch = target.source([multigraph(seed), multigraph(seed + 1)]).take(torch.arange(2))
    with seeded(seed):
        gone = torch.rand(len(batch.covered)) < 0.4
    torch.testing.assert_close(
        target.scale(batch, (~gone).float()), target.delete(batch, gone), atol=1e-4, rtol=0
    )


def test_a_matrix_made_inside_the_model_is_masked():
    model = Model(lambda m, g: m.first(g.x, to_torch_csr_tensor(g.edge_index.flip(0), size=len(g.x))))
    target = ew.Target(model)
    batch = target.source(zoo.graphs(3)).take(torch.arange(3))
    gone = batch.units % 3 == 0
    torch.testing.assert_close(target.scale(batch, (~gone).float()), target.delete(batch, gone))


def test_rounds_that_are_not_on_the_graphs_edges_are_no_layers():
    for model in (pyg.AttentiveFP(F, 8, 1, 3, num_layers=1, num_timesteps=2), Model(everyone_attends)):
        (explanation,) = ew.IntegratedGradients(ew.Target(model)).explain(zoo.graph())
        assert len(explanation.gates) == 1


def test_after_pooling_only_the_edges_that_are_left_send_messages():
    model, graph = Model(pooled), zoo.graph(10, 20)
    kept = model.top(graph.x + model.first(graph.x, graph.edge_index), graph.edge_index)[4]
    (explanation,) = ew.IntegratedGradients(ew.Target(model)).explain(graph)
    assert torch.equal(explanation.sent[1], torch.isin(graph.edge_index, kept).all(0))


def test_a_pool_that_breaks_ties_by_the_batch_is_refused_and_runs_singly():
    def tied(m, g):
        x, _, _, batch, *_ = m.top(g.x, g.edge_index, batch=g.batch, attn=torch.ones_like(g.x))
        return x, batch

    model, graphs = Model(tied), zoo.graphs(6)
    with pytest.raises(ew.EdgewiseError, match=r"ties.*batched=False"):
        ew.Target(model).predict(graphs)
    singly = torch.cat([model(Batch.from_data_list([graph])) for graph in graphs])
    torch.testing.assert_close(ew.Target(model, batched=False).predict(graphs), singly)


@pytest.mark.parametrize("style", ["virtual node", "pooling", "hand-written"])
@pytest.mark.parametrize("name", METHODS)
def test_every_explainer_applies(style, name):
    run = (
        EXACT[style]
        if style != "hand-written"
        else lambda m, g: by_hand(by_hand(g.x, g.edge_index), g.edge_index)
    )
    graphs = [*zoo.graphs(5), zoo.graph(2, 4)]  # the pool keeps all of the last
    explainer = METHODS[name](ew.Target(Model(run)), **zoo.BRIEF.get(name, {})).fit(graphs, epochs=1)
    together = explainer.explain(graphs)
    assert len(together[0].scores.unique()) > 1
    torch.testing.assert_close(
        explainer.explain(graphs[-1])[0].scores, together[-1].scores, atol=1e-4, rtol=1e-3
    )


def test_the_mark_does_nothing_outside_an_explanation():
    values = torch.ones(3, 2)
    assert ew.messages(values, torch.zeros(2, 3).long(), values) is values


def merged(m, g):
    x, edges, batch, _ = m.merge(m.first(g.x, g.edge_index), g.edge_index, g.batch)
    return m.second(x, edges), batch


REFUSED = {
    "a hand-written layer first": (
        lambda m, g: m.first(unmarked(g.x, g.edge_index), g.edge_index),
        "ew.messages",
    ),
    "a hand-written layer last": (
        lambda m, g: unmarked(m.first(g.x, g.edge_index), g.edge_index),
        "ew.messages",
    ),
    "one of two marked": (lambda m, g: by_hand(unmarked(g.x, g.edge_index), g.edge_index), "ew.messages"),
    "edge features added to the nodes": (
        lambda m, g: m.first(
            g.x.index_add(0, g.edge_index[1], g.edge_attr[:, :1].expand(-1, F)), g.edge_index
        ),
        "outside",
    ),
    "edge features pooled": (
        lambda m, g: (
            m.first(g.x, g.edge_index)
            + scatter(g.edge_attr[:, :1], g.batch[g.edge_index[0]], 0, int(g.batch.max()) + 1)[g.batch]
        ),
        "outside",
    ),
    "merged nodes": (merged, r"second \(SAGEConv\).*coarser"),
    "nodes in another order": (
        lambda m, g: m.first(g.x.flip(0), len(g.x) - 1 - g.edge_index).flip(0),
        "first",
    ),
    "frozen": (
        lambda m, g: m.second(torch.no_grad()(m.first)(g.x, g.edge_index), g.edge_index),
        "first.*gradients",
    ),
    "detached": (lambda m, g: m.first(g.x, g.edge_index).detach(), "detach"),
    "checkpointed": (lambda m, g: checkpoint(m.first, g.x, g.edge_index, use_reentrant=False), "checkpoint"),
}


@pytest.mark.parametrize("style", REFUSED)
@pytest.mark.parametrize("method", [ew.GNNExplainer, ew.IntegratedGradients])
def test_a_mask_that_would_miss_a_use_of_the_edges_is_refused(style, method):
    run, cause = REFUSED[style]
    target, graphs = ew.Target(Model(run)), zoo.graphs(4)
    with pytest.raises(ew.EdgewiseError, match=f"{cause}.*Occlusion"):
        method(target).explain(graphs)
    assert ew.Occlusion(target).explain(graphs)[0].scores.max() > 0


def test_copies_of_an_edge_that_cannot_be_told_apart_are_refused():
    graph = multigraph(0)
    graph.edge_kind = graph.pop("edge_type")
    target = ew.Target(Model(lambda m, g: m.second(g.x, g.edge_index[:, g.edge_kind == 2])))
    with pytest.raises(ew.EdgewiseError, match=r"second.*copies"):
        ew.GNNExplainer(target).explain(graph)


def test_a_graph_too_small_to_show_a_leak_does_not_clear_the_model():
    explainer = ew.GNNExplainer(ew.Target(Model(REFUSED["a hand-written layer last"][0])), steps=1)
    explainer.explain(zoo.graph(2, 4))
    with pytest.raises(ew.EdgewiseError, match="outside its layers"):
        explainer.explain(zoo.graphs(4))
