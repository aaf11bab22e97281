import copy

import pytest
import torch
import zoo
from torch import nn
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GAT, GCN, GCNConv, global_add_pool, global_max_pool
from torch_geometric.nn.aggr import AttentionalAggregation

import edgewise as ew

GRAPHS = zoo.graphs(7)


@pytest.mark.parametrize(
    ("readout", "pool"),
    [("mean", torch.mean), ("sum", torch.sum), ("max", torch.amax), (global_max_pool, torch.amax)],
)
def test_readouts(readout, pool):
    model = zoo.Encoder("gine")
    expected = torch.stack([pool(zoo.direct(model, data), 0) for data in GRAPHS])
    torch.testing.assert_close(ew.Target(model, readout=readout).predict(GRAPHS), expected)


@pytest.mark.parametrize(
    ("task", "output", "meaning"),
    [
        ("binary", 2, lambda out: out[:, 2].sigmoid()),
        ("multiclass", 0, lambda out: out.softmax(1)),
        ("regression", 1, lambda out: out[:, 1]),
    ],
)
def test_a_head_on_an_encoder_and_an_end_to_end_model_predict_alike(task, output, meaning):
    model = zoo.Classifier()
    expected = meaning(torch.stack([zoo.direct(model, data) for data in GRAPHS]))
    parts = ew.Target(model.encoder, readout="sum", head=model.out, task=task, output=output)
    torch.testing.assert_close(parts.predict(GRAPHS), expected)
    torch.testing.assert_close(ew.Target(model, task=task, output=output).predict(GRAPHS), expected)


def test_graphs_come_in_any_container():
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = InMemoryDataset.collate(GRAPHS)
    target = ew.Target(GCN(zoo.FEATURES, 8, 2), readout="mean")
    expected = torch.cat([target.predict(data) for data in GRAPHS])
    for graphs in (GRAPHS, Batch.from_data_list(GRAPHS), dataset, DataLoader(GRAPHS, 3), iter(GRAPHS)):
        torch.testing.assert_close(target.predict(graphs), expected)


class Pooled(nn.Module):
    def __init__(self, finish=lambda out: out):
        super().__init__()
        self.encoder, self.out, self.finish = zoo.Encoder(), zoo.head(2), finish

    def forward(self, batch, edge_index, x):
        return self.finish(self.out(global_add_pool(self.encoder(x, edge_index), batch)))


@pytest.mark.parametrize("graphs", [GRAPHS, GRAPHS[:1]])
def test_squeezed_outputs_and_log_probabilities_are_understood(graphs):
    logits = ew.Target(Pooled()).predict(graphs)
    squeezed = ew.Target(Pooled(lambda out: out[:, :1].squeeze()), task="regression")
    torch.testing.assert_close(squeezed.predict(graphs), logits[:, 0])
    logs = ew.Target(Pooled(lambda out: out.log_softmax(1).squeeze()), task="multiclass")
    torch.testing.assert_close(logs.predict(graphs), logits.softmax(1))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("squash", [nn.Sigmoid(), torch.special.expit, lambda out: out.softmax(1)[:, [1]]])
def test_probabilities_are_noticed_without_gradients(mode, squash):
    with mode(), pytest.raises(ew.EdgewiseError, match="logits were expected"):
        ew.Target(Pooled(squash).requires_grad_(False), task="binary").predict(GRAPHS)


def test_a_head_that_undoes_a_sigmoid_gives_the_same_embedding_and_prediction():
    plain = ew.Target(Pooled(), task="binary")
    undone = ew.Target(Pooled(torch.sigmoid), head=lambda p: p.logit(1e-6), task="binary")
    batch = undone.source(GRAPHS).take(torch.arange(3))
    for part in ("states", "embedding", "output"):
        torch.testing.assert_close(getattr(undone.embed(batch), part), getattr(plain.embed(batch), part))


def test_embeddings_are_found_inside_an_end_to_end_model_or_where_the_user_says():
    model, data = zoo.Classifier(), GRAPHS[0]
    for place, width in [(None, 2 * zoo.WIDTH), ("encoder", zoo.WIDTH)]:
        target = ew.Target(model, task="multiclass", embeddings=place)
        found = target.embed(target.source(data).take(torch.tensor([0])))
        assert found.states.shape == (data.num_nodes, width)
        torch.testing.assert_close(found.embedding[0], zoo.direct(model.encoder, data).sum(0))
    torch.testing.assert_close(found.states, zoo.direct(model.encoder, data))


def test_edge_attributes_follow_their_edges_when_nodes_and_edges_are_as_many():
    model, data = zoo.Encoder("gine"), zoo.graph(4, 0)
    data.edge_index, data.edge_attr = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 0]]), torch.eye(4)[:, :3]
    scores = ew.Occlusion(ew.Target(model, readout="sum")).explain(data)[0].scores
    intact = zoo.direct(model, data).sum(0)
    expected = [(intact - zoo.direct(model, zoo.without(data, edge)).sum(0)).norm() for edge in range(4)]
    torch.testing.assert_close(scores, torch.stack(expected))


def test_a_model_that_writes_into_its_input_spoils_nothing():
    class Careless(zoo.Encoder):
        def forward(self, data):
            data.x *= 2
            data.x = super().forward(data.x, data.edge_index)
            return data.x

    data = zoo.graph()
    before = copy.deepcopy(data)
    scores = ew.explain(ew.Target(Careless(), readout="sum"), data)[0].scores
    assert torch.equal(data.x, before.x)
    before.x *= 2
    torch.testing.assert_close(scores, ew.explain(ew.Target(zoo.Encoder(), readout="sum"), before)[0].scores)


def test_a_learned_readout_and_a_head_are_guarded_like_the_model():
    readout, head = AttentionalAggregation(zoo.mlp(zoo.WIDTH, 1)), zoo.mlp(zoo.WIDTH, 2)
    before = zoo.snapshot(readout, head)
    target = ew.Target(zoo.Encoder(), readout=readout, head=head, task="multiclass")
    ew.EGIB(target).fit(GRAPHS, epochs=1).finetune(target, GRAPHS, epochs=1)
    assert zoo.snapshot(readout, head) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"level": "edge"}, "level must be one of"),
        ({"task": "classification"}, "task must be one of"),
        ({"readout": "median"}, "readout must be one of"),
        ({"readout": "mean", "level": "node"}, "Leave it out"),
        ({"output": -1, "task": "binary"}, "output must be"),
        ({"output": 1, "task": "multiclass"}, "output picks"),
        ({"head": nn.Linear(1, 1)}, "needs a task"),
        ({"embeddings": "nowhere"}, "'convs.0'"),
    ],
)
def test_bad_arguments(arguments, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.Target(zoo.Encoder(), **arguments)


class NeedsPositions(nn.Module):
    def forward(self, pos, edge_index):
        return pos


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (ew.Target(zoo.Encoder()), "one row per graph.*readout="),
        (ew.Target(Pooled(), readout="mean"), "one row per node"),
        (ew.Target(Pooled(), task="binary", output=2), "past the model's 2"),
        (ew.Target(Pooled(lambda out: out[:, :1]), task="multiclass"), "task='binary'"),
        (ew.Target(Pooled(lambda out: out.softmax(1)), task="multiclass"), "logits were expected"),
        (ew.Target(Pooled(lambda out: out.sigmoid()[:, 0]), task="binary"), "logits were expected"),
        (ew.Target(Pooled(lambda out: out.log_softmax(1)), task="binary", output=1), "task='multiclass'"),
        (ew.Target(Pooled(lambda out: (out, out))), "returned a tuple"),
        (ew.Target(Pooled(lambda out: out / 0)), "not finite"),
        (ew.Target(Pooled(nn.functional.dropout)), "chance"),
        (ew.Target(Pooled(lambda out: out - out.mean(0))), "others in its batch"),
        (ew.Target(NeedsPositions()), "needs 'pos'"),
        (ew.Target(GCNConv(99, 2), readout="sum"), "widths"),
        (ew.Target(GAT(zoo.FEATURES, 8, 2, v2=True), readout="sum"), "AssertionError"),
        (ew.Target(GCNConv(-1, 2), readout="sum"), "lazy"),
        (ew.Target(zoo.Encoder(), readout="sum", head=nn.Linear(3, 1), task="binary"), "head failed"),
    ],
)
def test_a_model_that_would_be_misread_is_refused(target, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.explain(target, GRAPHS)


@pytest.mark.parametrize(
    ("graphs", "cause"),
    [
        ("CCO", "Found str"),
        (HeteroData(), "edge_index for each edge type"),
        ([GRAPHS[0], zoo.typed_graph()], "one kind"),
        (Data(adj_t=torch.eye(5).to_sparse(), **GRAPHS[0].to_dict()), "has adj_t"),
        *((kind(**Batch.from_data_list(GRAPHS).to_dict()), "by hand") for kind in (Data, Batch)),
        (Data(x=torch.ones(2, 5)), "needs an edge_index"),
        (Data(x=torch.ones(2, 5), edge_index=torch.ones(2, 1)), r"\.long\(\)"),
        ([Data(x=torch.ones(2, 5), edge_index=torch.tensor([[0], [2]]))] * 2, "node 2"),
        (Data(x=torch.ones(0, 5), edge_index=torch.ones(2, 0).long()), "no nodes"),
        ([GRAPHS[0], Data(x=torch.ones(2, 4), edge_index=torch.tensor([[0], [1]]))], "same attributes"),
    ],
)
def test_bad_graphs(graphs, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.explain(ew.Target(zoo.Encoder(), readout="sum"), graphs)
