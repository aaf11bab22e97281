import itertools

import pytest
import torch
import zoo

import edgewise as ew

MODEL, GRAPHS = zoo.Classifier("gine"), zoo.graphs(6)
PREDICTIONS = {
    "binary": lambda output: output[1].sigmoid(),
    "multiclass": lambda output: output.softmax(0),
    "regression": lambda output: output[1],
    None: lambda output: output,
}


def target_for(task):
    return ew.Target(MODEL, task=task, output=int(task in ("binary", "regression")))


def both_directions(graph, column):
    return torch.isin(graph.edge_index, graph.edge_index[:, column]).all(0)


def others(graph, columns):
    return ~torch.isin(torch.arange(graph.num_edges), columns)


@pytest.mark.parametrize("task", PREDICTIONS)
def test_every_number_is_that_of_a_real_deletion(task):
    target, predict = target_for(task), PREDICTIONS[task]
    explanations = ew.Random(target, seed=4).explain(GRAPHS)
    found = ew.evidence(target, GRAPHS, explanations, ratio=0.3)
    for graph, explanation, evidence in zip(GRAPHS, explanations, found, strict=True):
        top, whole = explanation.top(0.3), zoo.direct(MODEL, graph)
        assert torch.equal(evidence.top, top)
        for name, gone in {"prediction": [], "without_top": top, "only_top": others(graph, top)}.items():
            expected = predict(zoo.direct(MODEL, zoo.without(graph, gone)))
            torch.testing.assert_close(getattr(evidence, name), expected)
        for column, effect in enumerate(evidence.effects):
            after = zoo.direct(MODEL, zoo.without(graph, both_directions(graph, column)))
            expected = {
                "multiclass": (whole.softmax(0).logit() - after.softmax(0).logit())[whole.argmax()],
                None: (whole - after).norm(),
            }.get(task, (whole - after)[1])
            assert effect == pytest.approx(float(expected), abs=1e-4)


def test_the_random_sets_are_as_large_as_the_top_and_differ():
    target, graph = target_for("regression"), GRAPHS[2]
    (evidence,) = ew.evidence(target, graph, ew.Occlusion(target).explain(graph), ratio=0.3)
    edges = [column for column, (u, v) in enumerate(graph.edge_index.T) if u < v]
    possible = []
    for chosen in itertools.combinations(edges, len(evidence.top) // 2):
        gone = torch.stack([both_directions(graph, column) for column in chosen]).any(0)
        possible.append([zoo.direct(MODEL, zoo.without(graph, edges))[1] for edges in (gone, ~gone)])
    drawn = torch.stack([evidence.without_random, evidence.only_random], dim=1)
    assert (drawn[:, None] - torch.tensor(possible)).norm(dim=2).amin(1).max() < 1e-5
    assert len(drawn.unique(dim=0)) > 3
    assert evidence.summary()["without_random"] == pytest.approx(float(drawn[:, 0].mean()))


def test_a_nodes_evidence_is_that_on_the_whole_graph():
    model, network = zoo.Encoder("gcn"), zoo.graph(30, 40)
    target = ew.Target(model, level="node", task="regression")
    explanations = ew.explain(target, network, nodes=[3, 8])
    for explanation, evidence in zip(explanations, ew.evidence(target, network, explanations), strict=True):
        after = zoo.direct(model, zoo.without(network, explanation.top(0.1)))
        torch.testing.assert_close(evidence.without_top, after[explanation.node, 0])
        assert evidence.effects.shape == explanation.edge_ids.shape


def test_it_prints_the_predicted_class_beside_random():
    target = target_for("multiclass")
    (evidence,) = ew.evidence(target, GRAPHS[0], ew.explain(target, GRAPHS[0])[0])
    predicted = int(evidence.prediction.argmax())
    assert f"class {predicted}, measured: {evidence.prediction.max():.4g}" in repr(evidence)
    assert f"Without the top edges: {evidence.without_top[predicted]:.4g} (without random" in repr(evidence)


def test_a_graph_without_edges_has_evidence_of_nothing():
    target = target_for("binary")
    (evidence,) = ew.evidence(target, zoo.edgeless(), ew.explain(target, zoo.edgeless()))
    assert evidence.effects.tolist() == evidence.top.tolist() == []
    assert len(set(evidence.summary().values())) == 1


def test_explanations_of_other_graphs_are_refused():
    target = target_for("binary")
    with pytest.raises(ew.EdgewiseError, match="same order"):
        ew.evidence(target, GRAPHS[::-1], ew.Random(target).explain(GRAPHS))
