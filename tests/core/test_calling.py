"""Models as people write and wrap them."""

import copy
import dataclasses
import functools

import lightning
import networkx
import pytest
import torch
import zoo
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.utils import to_dense_adj, to_dense_batch, to_networkx

import edgewise as ew

pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
GRAPHS = zoo.graphs(6)


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.drop, self.out = zoo.Encoder("gine"), nn.Dropout(), zoo.head(3)

    def forward(self, x, edge_index, edge_attr, batch):
        return self.out(self.drop(pyg.global_add_pool(self.encoder(x, edge_index, edge_attr), batch)))


def scores(method, target):
    return torch.cat([e.scores for e in method(target).fit(GRAPHS, epochs=1).explain(GRAPHS)])


@functools.cache
def expected(method):
    return scores(method, ew.Target(Plain(), task="multiclass"))


def restyled(forward):
    return type("Restyled", (Plain,), {"forward": forward})()


def run(model, graph):
    return Plain.forward(model, graph.x, graph.edge_index, graph.edge_attr, graph.batch)


def one_graph(model, x, edge_index, edge_attr):
    return model.out(model.encoder(x, edge_index, edge_attr).sum(0))


class Lit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Plain()


class LitHandingOn(Lit):
    def forward(self, *args, **kwargs):
        return self.net(*args, **kwargs)


@dataclasses.dataclass
class Result:
    hidden: torch.Tensor
    logits: torch.Tensor


def compiled_inside():
    model = Plain()
    model.encoder.convs[0].compile()
    model.encoder = torch.compile(model.encoder)
    return model


def closure():
    model = Plain()
    return lambda graph: run(model, graph)


STYLES = {
    "another order": lambda: (
        restyled(
            lambda m, batch, edge_attr, x, edge_index: Plain.forward(m, x, edge_index, edge_attr, batch)
        ),
        {},
    ),
    "other common names": lambda: (
        restyled(
            lambda m, h, edges, edge_feats, batch_idx=None: Plain.forward(m, h, edges, edge_feats, batch_idx)
        ),
        {},
    ),
    "names of its own": lambda: (
        restyled(lambda m, atoms, bonds, kinds, of, scale: scale * Plain.forward(m, atoms, bonds, kinds, of)),
        {
            "inputs": {
                "atoms": "x",
                "bonds": "edge_index",
                "kinds": lambda g: g.edge_attr,
                "of": "batch",
                "scale": 1,
            }
        },
    ),
    "the Data as batch": lambda: (restyled(lambda m, batch, adj=None, verbose=False: run(m, batch)), {}),
    "one graph only": lambda: (restyled(one_graph), {}),
    "one Data only": lambda: (restyled(lambda m, g: one_graph(m, g.x, g.edge_index, g.edge_attr)), {}),
    "tuple": lambda: (restyled(lambda m, g: (g.edge_index, run(m, g), g.x, None)), {}),
    "named part of a tuple": lambda: (restyled(lambda m, g: (2 * (out := run(m, g)), out)), {"returns": -1}),
    "dict": lambda: (restyled(lambda m, g: {"hidden": 2 * (out := run(m, g)), "logits": out}), {}),
    "dataclass": lambda: (restyled(lambda m, g: Result(2 * (out := run(m, g)), out)), {}),
    "function": lambda: (closure(), {}),
    "method": lambda: (Plain().forward, {}),
    "partial": lambda: (functools.partial(run, Plain()), {}),
    "compiled": lambda: (torch.compile(Plain()), {}),
    "compiled inside": lambda: (compiled_inside(), {}),
    "DataParallel": lambda: (nn.DataParallel(Plain()), {}),
    "Lightning with no forward": lambda: (Lit(), {}),
    "Lightning": lambda: (LitHandingOn(), {}),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "method", [ew.Occlusion, ew.IntegratedGradients, ew.GraphMask, ew.EGIB, ew.EdgeEffects]
)
def test_however_a_model_is_written_it_gets_the_same_explanation_and_stays_as_it_was(style, method):
    model, options = STYLES[style]()
    target = ew.Target(model, task="multiclass", **options)
    before = zoo.snapshot(target.model)
    torch.testing.assert_close(scores(method, target), expected(method), atol=5e-3, rtol=5e-3)
    assert zoo.snapshot(target.model) == before


def test_a_model_wrapped_for_distributed_training():
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        wrapped = nn.parallel.DistributedDataParallel(Plain())
        assert torch.equal(scores(ew.EGIB, ew.Target(wrapped, task="multiclass")), expected(ew.EGIB))
        for place in ("encoder", "module.encoder"):
            assert ew.Target(wrapped, embeddings=place).runner.embeddings == "encoder"
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.filterwarnings("ignore")
def test_torchscript_can_have_edges_deleted_and_refuses_masks():
    model = pyg.GraphSAGE(zoo.FEATURES, 8, 2, dropout=0.5)
    scripted = ew.Target(torch.jit.script(copy.deepcopy(model)), readout="sum")
    torch.testing.assert_close(
        scores(ew.Occlusion, scripted), scores(ew.Occlusion, ew.Target(model, readout="sum"))
    )
    assert len(scores(ew.EdgeEffects, scripted).unique()) > 1
    assert scripted.model.training
    with pytest.raises(ew.EdgewiseError, match="Occlusion"):
        scores(ew.GNNExplainer, scripted)


class Dense(nn.Module):
    """Plain torch. Deleting the edge from i to j takes x[i] out of the sum."""

    def forward(self, x, adj):
        return (adj.T @ x * torch.arange(1.0, len(x) + 1)[:, None]).sum(0)


class Padded(nn.Module):
    def forward(self, x, adj, mask):
        return (adj.mT.bmm(x) * mask.cumsum(1)[..., None]).sum(1)


@pytest.mark.parametrize(
    "model",
    [Dense(), Padded(), lambda g: Dense()(g.x, to_dense_adj(g.edge_index, max_num_nodes=len(g.x))[0])],
)
def test_a_dense_model_in_plain_torch(model):
    graphs = [zoo.graph(5 + seed % 4, 8, seed, directed=True).coalesce() for seed in range(12)]
    target = ew.Target(model, task="regression")
    exact, searched = (
        ew.Occlusion(target).explain(graphs),
        ew.Search(target, 8).fit(graphs, 2).explain(graphs),
    )
    for graph, explanation, found in zip(graphs, exact, searched, strict=True):
        senders, receivers = graph.edge_index
        torch.testing.assert_close(explanation.scores, graph.x[senders, 0].abs() * (receivers + 1))
        assert explanation.scores[found.top(0.1)] >= explanation.scores.median()


def test_a_function_with_no_tensors_in_it():
    def triangles(graph):
        return sum(networkx.triangles(to_networkx(graph, to_undirected=True)).values()) / 3

    for graph, explanation in zip(
        GRAPHS, ew.Occlusion(ew.Target(triangles, task="regression")).explain(GRAPHS), strict=True
    ):
        matrix = to_dense_adj(graph.edge_index)[0]
        assert explanation.scores.tolist() == (matrix @ matrix)[tuple(graph.edge_index)].tolist()


def test_attention_over_a_whole_batch_is_refused_until_graphs_go_singly():
    model = restyled(lambda m, g: run(m, g.update({"x": (g.x @ g.x.T).softmax(1) @ g.x + len(g.x)})))
    with pytest.raises(ew.EdgewiseError, match="batched=False"):
        ew.Target(model).predict(GRAPHS)
    singly = torch.cat([copy.deepcopy(model).eval()(graph.clone()) for graph in GRAPHS])
    torch.testing.assert_close(ew.Target(model, batched=False).predict(GRAPHS), singly)


def test_a_models_notes_to_itself_do_not_survive():
    model = restyled(lambda m, g: m.seen.append(1) or run(m, g))
    model.seen = []
    ew.Target(model).predict(GRAPHS)
    assert model.seen == []


def test_a_functions_weights_are_shuffled_for_the_check_or_it_is_refused():
    target = ew.Target(Plain().forward)
    assert not torch.allclose(target.randomised(0).predict(GRAPHS), target.predict(GRAPHS))
    with pytest.raises(ew.EdgewiseError, match="cannot be shuffled"):
        ew.Target(closure()).randomised(0)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (restyled(lambda m, atoms, bonds: 0), {}, r"inputs=\{'bonds': 'edge_index'\}"),
        (Plain(), {"inputs": {"x": "atoms"}}, "needs 'atoms'"),
        (restyled(lambda m, x: torch.eye(5) @ x), {}, "fixed matrix"),
        (restyled(lambda m, x, adj: adj @ x), {"inputs": {"adj": torch.eye(5)}}, "fixed matrix"),
        (Plain(), {"inputs": ["x"]}, "must be a dict"),
        (
            restyled(lambda m, g: (run(m, g), run(m, g))),
            {},
            r"1: torch.float32 of shape \[\d+, 3\].*returns=0",
        ),
        (restyled(lambda m, g: {"a": run(m, g)}), {"returns": "b"}, "not in the model's output"),
        (
            restyled(lambda m, g: run(m, g)[..., None].expand(-1, -1, 2).repeat(2, 1, 1)),
            {},
            r"\[1, columns\]",
        ),
        (restyled(lambda m, g: run(m, g).argmax(1)), {}, "int64.*Expected floats"),
        (nn.ModuleList([Plain(), Plain()]), {}, "has no forward"),
        (Plain, {}, "must be a torch.nn.Module"),
    ],
)
def test_what_cannot_be_understood_is_refused_with_the_cure(model, options, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.Target(model, **options).predict(GRAPHS)


def test_optional_parameters_with_familiar_names_keep_their_defaults():
    def forward(
        model, x, edge_index, edge_attr, batch, h=None, a=0.5, adj=None, features=False, batch_size=32
    ):
        assert (h, a, adj, features, batch_size) == (None, 0.5, None, False, 32)
        return Plain.forward(model, x, edge_index, edge_attr, batch)

    assert torch.equal(
        scores(ew.Occlusion, ew.Target(restyled(forward), task="multiclass")), expected(ew.Occlusion)
    )


@pytest.mark.parametrize(
    "layer",
    [
        pyg.DenseGCNConv,
        pyg.DenseGraphConv,
        pyg.DenseSAGEConv,
        pyg.DenseGATConv,
        lambda *s: pyg.DenseGINConv(nn.Linear(*s)),
    ],
)
def test_pygs_dense_layers(layer):
    conv, graph = layer(zoo.FEATURES, 4), GRAPHS[3]
    (explanation,) = ew.Occlusion(ew.Target(conv, readout="sum")).explain(graph)
    smaller = zoo.without(graph, torch.isin(graph.edge_index, graph.edge_index[:, 0]).all(0))
    before, after = (conv(g.x, to_dense_adj(g.edge_index, max_num_nodes=len(g.x))) for g in (graph, smaller))
    torch.testing.assert_close(explanation.scores[0], (before - after).sum(1).norm())


def test_a_mean_over_a_padded_batch_is_noticed_even_after_a_single_graph_has_passed():
    target = ew.Target(
        restyled(lambda m, g: to_dense_batch(m.encoder(g.x, g.edge_index, g.edge_attr), g.batch)[0].mean(1))
    )
    target.predict(GRAPHS[0])
    with pytest.raises(ew.EdgewiseError, match="batched=False"):
        target.predict(GRAPHS)
