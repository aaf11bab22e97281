import pytest
import torch
import zoo

import edgewise as ew


def log_odds(logits, chosen):
    return torch.logit(logits.double().softmax(0)[chosen])


@pytest.mark.parametrize(
    ("task", "effect"),
    [
        ("binary", lambda before, after: (before[0] - after[0]) * before[0].sign()),
        (
            "multiclass",
            lambda before, after: log_odds(before, before.argmax()) - log_odds(after, before.argmax()),
        ),
        ("regression", lambda before, after: (before[0] - after[0]).abs()),
        (None, lambda before, after: (before - after).norm()),
    ],
)
@pytest.mark.parametrize("directed", [False, True])
def test_a_score_is_what_deleting_that_edge_does(task, effect, directed):
    model, graphs = zoo.Classifier("gine"), [zoo.graph(6, 7, seed, directed) for seed in range(3)]
    for graph, explanation in zip(
        graphs, ew.Occlusion(ew.Target(model, task=task)).explain(graphs), strict=True
    ):
        for column, (u, v) in enumerate(graph.edge_index.T):
            reverse = (graph.edge_index[0] == v) & (graph.edge_index[1] == u)
            deleted = [column] if directed else [column, int(reverse.nonzero())]
            expected = effect(zoo.direct(model, graph), zoo.direct(model, zoo.without(graph, deleted)))
            assert explanation.scores[column] == pytest.approx(float(expected), abs=1e-4)


def test_the_recommended_method_finds_a_planted_edge():
    positives = zoo.planted(40, seed=1)[1::2]
    for graph, explanation in zip(positives, ew.explain(zoo.trained_on_planted(), positives), strict=True):
        assert set(graph.edge_index[0, explanation.top(0.01)].tolist()) == {
            graph.num_nodes - 2,
            graph.num_nodes - 1,
        }
