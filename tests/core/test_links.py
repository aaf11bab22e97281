import pytest
import torch
import zoo
from torch import nn
from torch_geometric.nn import GAE
from torch_geometric.utils import k_hop_subgraph

import edgewise as ew

GRAPH, LINKS = zoo.graph(60, 80), torch.tensor([[3, 7, 11], [40, 8, 11]])


class Encoding(zoo.Encoder):
    """As in PyG's example, with no forward to speak of."""

    def encode(self, x, edge_index):
        return zoo.Encoder.forward(self, x, edge_index)

    def decode(self, z, edge_label_index):
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(-1)


class Scoring(Encoding):
    def forward(self, x, edge_index, edge_label_index):
        return self.decode(self.encode(x, edge_index), edge_label_index)


class ReadingData(Scoring):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.edge_label_index)


def target(style="dot"):
    model, autoencoder = Encoding("gcn"), GAE(zoo.Encoder())
    autoencoder.encoder = model  # building it on the model would reset the weights
    made, options = {
        "dot": (model, {"readout": "dot"}),
        "methods": (model.encode, {"readout": model.decode}),
        "product and head": (model, {"readout": "product", "head": lambda z: z.sum(1)}),
        "concat and head": (model, {"readout": "concat", "head": lambda z: torch.mul(*z.chunk(2, 1)).sum(1)}),
        "autoencoder": (autoencoder, {"readout": "dot"}),
        "end to end": (Scoring("gcn"), {}),
        "the Data": (ReadingData("gcn"), {}),
        "singly": (Scoring("gcn"), {"batched": False}),
    }[style]
    return ew.Target(made, level="link", task="binary", **options)


@torch.no_grad()
def logits(graph):
    return Scoring("gcn")(graph.x, graph.edge_index, LINKS)


@pytest.mark.parametrize(
    "style",
    [
        "dot",
        "methods",
        "product and head",
        "concat and head",
        "autoencoder",
        "end to end",
        "the Data",
        "singly",
    ],
)
def test_occluding_around_a_link_equals_occluding_in_the_whole_graph(style):
    own = target(style)
    torch.testing.assert_close(own.predict(GRAPH, links=LINKS), logits(GRAPH).sigmoid())
    explanation = ew.Occlusion(own).explain(GRAPH, links=LINKS)[0]
    for ends, score in zip(explanation.edge_index.T, explanation.scores, strict=True):
        change = logits(GRAPH) - logits(zoo.without(GRAPH, torch.isin(GRAPH.edge_index, ends).all(0)))
        assert score.item() == pytest.approx((change * logits(GRAPH).sign())[0].item(), abs=1e-5)


def test_an_explanation_covers_the_fields_of_both_ends():
    for explanation, link in zip(ew.Random(target()).explain(GRAPH, links=LINKS), LINKS.T, strict=True):
        near = k_hop_subgraph(link, 1, GRAPH.edge_index, num_nodes=60)[0]
        assert (
            explanation.edge_ids.tolist()
            == torch.isin(GRAPH.edge_index, near).any(0).nonzero()[:, 0].tolist()
        )
        assert (explanation.level, explanation.link, explanation.node) == ("link", tuple(link.tolist()), None)
        assert set(explanation.link) <= set(explanation.to_networkx())


@pytest.mark.parametrize(
    ("links", "expected"),
    [
        ((1, 2), [(1, 2)]),
        ([(1, 2), (3, 4)], [(1, 2), (3, 4)]),
        (torch.tensor([[1, 2], [3, 4]]), [(1, 3), (2, 4)]),
        (LINKS.T, [(3, 40), (7, 8), (11, 11)]),
        (LINKS.tolist(), [(3, 40), (7, 8), (11, 11)]),
        ([], []),
        (None, [(3, 40), (7, 8), (11, 11)]),
    ],
)
def test_links_can_be_pairs_or_columns_and_are_by_default_the_labelled_ones(links, expected):
    graph = GRAPH.clone().update({"edge_label_index": LINKS, "edge_label": torch.ones(3)})
    assert [e.link for e in ew.Random(target()).explain(graph, links=links)] == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"links": [(1, 60)]}, "no node 60"),
        ({"links": [(0.5, 1.0)]}, "no node 0.5"),
        ({"links": [1, 2, 3]}, "list of pairs"),
        ({"links": "ab"}, "list of pairs"),
        ({"nodes": [1]}, "level='node'"),
    ],
)
def test_links_that_do_not_exist_are_refused(arguments, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.explain(target(), GRAPH, **arguments)


def test_an_encoder_with_no_readout_is_told_what_to_add():
    with pytest.raises(ew.EdgewiseError, match=r"one row per link.*readout='dot'"):
        ew.explain(ew.Target(zoo.Encoder(), level="link", task="binary"), GRAPH, links=LINKS)


@pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
def test_effects_fitted_for_one_decoder_refuse_another():
    def with_decoder(factor):
        return ew.Target(model, level="link", readout=lambda z, links: z[links[0]] + factor * z[links[1]])

    model = zoo.Encoder()
    explainer = ew.EdgeEffects(with_decoder(1)).fit(GRAPH, epochs=1)
    explainer.with_target(with_decoder(1))
    with pytest.raises(ew.EdgewiseError, match="same readout"):
        explainer.with_target(with_decoder(2))


def test_a_model_that_scores_links_with_a_head_of_its_own():
    model, head = zoo.Encoder(), nn.Linear(2 * zoo.WIDTH, 3)
    expected = head(zoo.direct(model, GRAPH)[LINKS.T].flatten(1)).softmax(1)
    own = ew.Target(model, level="link", readout="concat", head=head, task="multiclass")
    torch.testing.assert_close(own.predict(GRAPH, links=LINKS), expected)


def relational(x, edge_index, edge_label_index, edge_label_type):
    return zoo.Sums()(x, edge_index)[edge_label_index].prod(0)[:, 0] * (1 + edge_label_type)


@pytest.mark.parametrize("batched", [True, False])
def test_a_links_own_attributes_come_with_it(batched):
    links, types = LINKS[:, [0, 1, 2, 2]], torch.arange(4)
    graph = GRAPH.clone().update({"edge_label_index": links, "edge_label_type": types})
    own, expected = (
        ew.Target(relational, level="link", task="regression", batched=batched),
        relational(graph.x, graph.edge_index, links, types),
    )
    torch.testing.assert_close(own.predict(graph), expected)
    torch.testing.assert_close(own.predict(graph, links=[(7, 8), (3, 40), (7, 8)]), expected[[1, 0, 1]])
    for chosen, cause in (((11, 11), "twice"), ((1, 2), "needs 'edge_label_type'")):
        with pytest.raises(ew.EdgewiseError, match=cause):
            own.predict(graph, links=chosen)


@pytest.mark.parametrize("count", [3, 8])
def test_a_readout_that_is_tied_to_some_links_is_refused(count):
    tied = ew.Target(
        zoo.Encoder(), level="link", readout=lambda z, links: z[links[0], 0] * torch.arange(count)
    )
    with pytest.raises(ew.EdgewiseError, match="readout"):
        tied.predict(GRAPH, links=torch.arange(2 * count).view(2, -1))
