import json
import math

import pytest
import torch
import zoo

import edgewise as ew

MODEL, GRAPHS = zoo.Classifier("gine"), zoo.graphs(8)
TARGET = ew.Target(MODEL, task="multiclass")
EXPLANATIONS = ew.Random(TARGET, seed=3).explain(GRAPHS)


def fall(graph, deleted, wanted=None):
    before, after = (zoo.direct(MODEL, g).softmax(0) for g in (graph, zoo.without(graph, deleted)))
    return float((before - after)[before.argmax() if wanted is None else wanted])


def test_held_out_follows_the_predicted_class_and_whole_edges_graph_by_graph():
    result = ew.evaluate(TARGET, GRAPHS, EXPLANATIONS, ratios=[0.1, 0.4])
    for row, ratio in enumerate(result.ratios):
        for column, (graph, explanation) in enumerate(zip(GRAPHS, EXPLANATIONS, strict=True)):
            count = 2 * max(1, round(ratio * graph.num_edges / 2))
            top, rest = explanation.scores.argsort(descending=True).tensor_split([count])
            assert result.sparsity[row, column] == pytest.approx(1 - count / graph.num_edges)
            assert result.fidelity_plus[row, column] == pytest.approx(fall(graph, top), abs=1e-5)
            assert result.fidelity_minus[row, column] == pytest.approx(fall(graph, rest), abs=1e-5)


def test_the_papers_protocol_follows_one_true_class_and_directed_edges():
    labels = [2, 0, 2, 1, 2, 0, 0, 2]
    result = ew.evaluate(
        TARGET, GRAPHS, EXPLANATIONS, protocol="egib-paper", ratios=[0.3], labels=labels, only_class=2
    )
    assert result.instances.tolist() == [0, 2, 4, 7]
    for index, value in zip(result.instances, result.fidelity_plus[0], strict=True):
        count = max(1, math.floor(0.3 * GRAPHS[index].num_edges))
        top = EXPLANATIONS[index].scores.argsort(descending=True, stable=True)[:count]
        assert value == pytest.approx(fall(GRAPHS[index], top, 2), abs=1e-5)


def test_the_papers_protocol_reads_y_and_scores_positives():
    graphs, target = zoo.planted(6), ew.Target(zoo.Classifier(columns=1), task="binary")
    result = ew.evaluate(target, graphs, ew.Random(target).explain(graphs), protocol="egib-paper")
    assert result.instances.tolist() == [1, 3, 5]


def test_regression_is_in_units_of_the_predictions_spread():
    result = ew.evaluate(ew.Target(MODEL, task="regression", output=1), GRAPHS, EXPLANATIONS, ratios=[1])
    before = torch.stack([zoo.direct(MODEL, graph)[1] for graph in GRAPHS])
    after = torch.stack([zoo.direct(MODEL, zoo.without(graph, slice(None)))[1] for graph in GRAPHS])
    torch.testing.assert_close(result.fidelity_plus[0], (before - after).abs() / before.std(correction=0))


def test_a_one_logit_model_is_not_faithful_to_an_empty_graph():
    target, graphs = zoo.trained_on_planted(), zoo.planted(20, seed=1)
    result = ew.evaluate(target, graphs, ew.Random(target).explain(graphs), ratios=[1])
    before, after = target.predict(graphs), target.predict([zoo.without(g, slice(None)) for g in graphs])
    torch.testing.assert_close(result.fidelity_plus[0], (before - after) * (before - 0.5).sign())
    assert result.fidelity_plus.max() > 0.5
    assert result.fidelity_minus.abs().max() == 0
    torch.testing.assert_close(result.random_plus, result.fidelity_plus)


def test_a_nodes_fidelity_is_that_on_the_whole_graph():
    model, graph = zoo.Encoder("gcn"), zoo.graph(30, 40)
    target = ew.Target(model, level="node")
    explanations = ew.Random(target).explain(graph, nodes=graph.edge_index[0].unique()[:6])
    values = ew.evaluate(target, graph, explanations, ratios=[0.3]).fidelity_plus[0]
    for explanation, value in zip(explanations, values, strict=True):
        change = zoo.direct(model, graph) - zoo.direct(model, zoo.without(graph, explanation.top(0.3)))
        assert value == pytest.approx(float(change[explanation.node].norm()), abs=1e-5)


def test_the_verdict_tells_a_faithful_explainer_from_a_random_one():
    target, graphs = zoo.trained_on_planted(), zoo.planted(80, seed=1)
    faithful = ew.evaluate(target, graphs, ew.Occlusion(target).explain(graphs))
    random = ew.evaluate(target, graphs, ew.Random(target).explain(graphs))
    assert (faithful.beats_random, random.beats_random) == (True, False)
    assert "not shown to be better than random" in repr(random)
    assert torch.equal(faithful.random_plus, random.random_plus)
    assert not torch.equal(random.fidelity_plus, random.random_plus)
    assert (
        json.loads(json.dumps(faithful.to_dict()))["fidelity_plus"] == faithful.fidelity_plus.mean(1).tolist()
    )


@pytest.mark.parametrize(
    ("graphs", "explanations", "options", "cause"),
    [
        (GRAPHS[::-1], EXPLANATIONS, {}, "same order"),
        (GRAPHS[:3], EXPLANATIONS, {}, "3 graphs and 8 explanations"),
        (GRAPHS, [e.scores for e in EXPLANATIONS], {}, "explain"),
        (GRAPHS, EXPLANATIONS, {"protocol": "paper"}, "egib-paper"),
        (GRAPHS, EXPLANATIONS, {"protocol": "egib-paper"}, "needs true classes"),
        (GRAPHS, EXPLANATIONS, {"protocol": "egib-paper", "labels": [0] * 8}, "nothing to score"),
        (GRAPHS, EXPLANATIONS, {"labels": [0] * 8}, "Leave them out"),
        (GRAPHS, EXPLANATIONS, {"ratios": [10]}, "share of the edges"),
    ],
)
def test_bad_input(graphs, explanations, options, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.evaluate(TARGET, graphs, explanations, **options)
