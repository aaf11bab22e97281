"""A prediction for each node of a graph, explained as one."""

import pytest
import torch
import zoo
from torch import nn
from torch.nn.functional import kl_div
from torch_geometric.data import Data

import edgewise as ew
from edgewise.core.errors import InputError, ModelError
from edgewise.core.numbers import seeded
from edgewise.core.tasks import MOST_TAGGED
from edgewise.explainers.registry import METHODS
from edgewise.metrics.divergence import Original

pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")  # the fits are very brief
GRAPHS = zoo.graphs(12)
REFUSING = ("EdgeEffects", "TAGE")


@pytest.fixture(scope="module")
def target():
    return ew.Target(zoo.Encoder("gin").eval(), head=zoo.head(3).eval(), task="tagging")


@torch.no_grad()
def probabilities(target, graph):
    return target.head(zoo.direct(target.model, graph)).softmax(1)


def moved(target, graph, columns):
    change = probabilities(target, graph) - probabilities(target, zoo.without(graph, columns))
    return float(change.abs().sum() / 2)


@pytest.mark.parametrize("batched", [True, False])
def test_predictions_are_the_models_and_padding_is_of_class_0(target, batched):
    predicted = ew.Target(target.model, head=target.head, task="tagging", batched=batched).predict(GRAPHS)
    assert predicted.shape == (len(GRAPHS), max(graph.num_nodes for graph in GRAPHS), 3)
    assert min(graph.num_nodes for graph in GRAPHS) < predicted.size(1)
    for graph, rows in zip(GRAPHS, predicted, strict=True):
        torch.testing.assert_close(rows[: graph.num_nodes], probabilities(target, graph))
        assert (rows[graph.num_nodes :, 0] == 1).all()


def test_occlusion_evidence_and_fidelity_measure_the_probability_moved(target):
    explanations = ew.Occlusion(target).explain(GRAPHS)
    falls = [moved(target, g, own.top(0.2)) for g, own in zip(GRAPHS, explanations, strict=True)]
    graph, (senders, receivers) = GRAPHS[3], GRAPHS[3].edge_index
    pairs = [
        ((senders == u) & (receivers == v)) | ((senders == v) & (receivers == u))
        for u, v in graph.edge_index.T
    ]
    effects = [moved(target, graph, own.nonzero()[:, 0]) for own in pairs]
    assert explanations[3].scores.tolist() == pytest.approx(effects, abs=1e-5)
    evidence = ew.evidence(target, GRAPHS, explanations, ratio=0.2)
    assert [own.summary()["without_top"] for own in evidence] == pytest.approx(falls, abs=1e-5)
    assert f"Without the top edges: {evidence[0].summary()['without_top']:.4g}" in repr(evidence[0])
    found = ew.evaluate(target, GRAPHS, explanations, ratios=[0.2], robust=True)
    assert found.fidelity_plus[0].tolist() == pytest.approx(falls, abs=1e-5)


def test_divergence_sums_over_the_nodes_and_agreement_needs_them_all(target):
    batch = target.source(GRAPHS).take(torch.arange(len(GRAPHS)))
    original = Original.alone(target, batch, target.run(batch))
    after = target.delete(batch, batch.edge_ids < 2)
    pairs = [(probabilities(target, g), probabilities(target, zoo.without(g, [0, 1]))) for g in GRAPHS]
    kl = [float(kl_div(q.log(), p, reduction="sum")) for p, q in pairs]
    label = [float(-q.log().gather(1, p.argmax(1, keepdim=True)).sum()) for p, q in pairs]
    assert original.divergence(after).tolist() == pytest.approx(kl, abs=1e-5)
    assert original.divergence(after, "label").tolist() == pytest.approx(label, abs=1e-4)
    changed = original.output.clone()
    changed[2, 1] *= -1
    assert original.agrees(changed).tolist() == [number != 2 for number in range(len(GRAPHS))]


@pytest.mark.parametrize("name", [name for name in METHODS if name not in REFUSING])
def test_a_result_does_not_depend_on_the_other_graphs_sizes(target, name):
    settings = zoo.BRIEF.get(name, {})
    explainer = ew.Search(ew.Occlusion(target)) if name == "Search" else METHODS[name](target, **settings)
    explainer.fit(GRAPHS, epochs=2)
    if hasattr(explainer, "finetune") and name != "Search":
        explainer = explainer.finetune(target, GRAPHS, epochs=1)
    smallest = min(range(len(GRAPHS)), key=lambda number: GRAPHS[number].num_nodes)
    together, alone = explainer.explain(GRAPHS)[smallest], explainer.explain(GRAPHS[smallest])[0]
    assert len(together.scores.unique()) > 1
    torch.testing.assert_close(alone.scores, together.scores, atol=1e-4, rtol=1e-4)


def test_graphmask_keeps_the_messages_that_set_the_tags():
    """A node is tagged 1 if a marked node sends to it, and no node has two senders."""
    with seeded(0):
        marks = (torch.rand(128, 6, 1) < 0.3).float()
    graphs = [Data(own, torch.stack([torch.arange(5), torch.arange(1, 6)])) for own in marks]
    target = ew.Target(zoo.Sums(), head=lambda sums: 8 * torch.cat([1 - sums, sums], 1), task="tagging")
    mask = ew.GraphMask(target, batch_size=8, learning_rate=0.03).fit(graphs, epochs=12)
    gates = torch.cat([own.gates for own in mask.explain(graphs)])
    assert torch.equal(gates, marks[:, :5, 0].bool())


@pytest.mark.parametrize("name", REFUSING)
def test_methods_that_follow_one_embedding_refuse_and_check_says_so(target, name, capsys):
    with pytest.raises(ModelError, match="tagging has one for each"):
        METHODS[name](target)
    with pytest.raises(ModelError, match="tagging has one for each"):
        METHODS[name](ew.Target(target.model, readout="mean")).with_target(target)
    ew.check(target, GRAPHS)
    assert name in capsys.readouterr().out.partition("Do not")[2]


def test_what_cannot_be_tagged_is_refused(target):
    with pytest.raises(InputError, match="Leave out level and readout"):
        ew.Target(target.model, readout="mean", task="tagging")
    with pytest.raises(ModelError, match="returns probabilities"):
        ew.Target(target.model, head=nn.Softmax(1), task="tagging").predict(GRAPHS)
    with pytest.raises(ModelError, match="a column per class"):
        ew.Target(target.model, head=zoo.head(1), task="tagging").predict(GRAPHS)
    with pytest.raises(InputError, match="no task like tagging"):
        ew.PyGAlgorithm(ew.Occlusion(target))
    for graph in (Data(torch.zeros(MOST_TAGGED + 1, 1), GRAPHS[0].edge_index), zoo.typed_graph()):
        with pytest.raises(InputError, match="level='node'"):
            target.predict(graph)
