import warnings

import pytest
import torch
import zoo

import edgewise as ew
from edgewise.learning.selection import withhold

GRAPHS = zoo.graphs(200)
TARGET = ew.Target(zoo.Encoder("sage"), readout="mean")


@pytest.fixture(params=[ew.EGIB, ew.EdgeEffects])
def method(request):
    return request.param


def fit_with_scores(monkeypatch, method, score, graphs=GRAPHS):
    """The warnings of a fit that ends with these scores."""
    monkeypatch.setattr(method, "score", lambda self, instances: score(instances))
    with warnings.catch_warnings(record=True, action="always") as caught:
        method(TARGET).fit(graphs, epochs=1)
    return [str(warning.message) for warning in caught if warning.category is ew.EdgewiseWarning]


def test_a_faithful_fit_is_quiet(monkeypatch, method):
    assert fit_with_scores(monkeypatch, method, ew.Occlusion(TARGET).score) == []


@pytest.mark.parametrize(
    ("count", "which"), [(200, "20 held-out graphs"), (30, "30 graphs that it was fitted on")]
)
def test_a_fit_no_better_than_random_warns(monkeypatch, method, count, which):
    (message,) = fit_with_scores(monkeypatch, method, ew.Random(TARGET).score, GRAPHS[:count])
    assert message.startswith(f"{method.__name__} is no better than random on {which}")


def test_scores_that_differ_only_between_graphs_have_collapsed(monkeypatch, method):
    (message,) = fit_with_scores(monkeypatch, method, lambda instances: instances.owners.float())
    assert "gives every edge of a graph the same score" in message


def test_a_model_that_ignores_its_edges_leaves_nothing_to_learn(method):
    class Blind(zoo.Encoder):
        def forward(self, x, edge_index):
            return 0 * super().forward(x, edge_index)

    with pytest.warns(ew.EdgewiseWarning, match="same score|no better than random"):
        method(ew.Target(Blind(), readout="mean")).fit(GRAPHS[:40], epochs=1)


def test_held_out_graphs_are_never_trained_on(monkeypatch, method):
    trained, loss = set(), method._loss

    def watched(self, batch, tuning):
        trained.update(batch.indices.tolist())
        return loss(self, batch, tuning)

    monkeypatch.setattr(method, "_loss", watched)
    checked = []
    fit_with_scores(monkeypatch, method, lambda b: checked.extend(b.indices.tolist()) or b.owners.float())
    assert sorted([*trained, *checked]) == list(range(len(GRAPHS))) and len(checked) == 20


@pytest.mark.parametrize(
    ("count", "share", "held"), [(99, 0.1, 0), (100, 0.1, 20), (500, 0.1, 50), (5000, 0.1, 128), (500, 0, 0)]
)
def test_how_many_are_held_out(count, share, held):
    training, withheld = withhold(TARGET.source(GRAPHS[:1] * count), share, seed=0)
    assert len(withheld) == held
    assert torch.cat([training, withheld]).sort().values.tolist() == list(range(count))


def test_a_plan_does_not_hide_that_every_edge_looks_alike(method):
    ends = torch.stack([torch.arange(8), torch.arange(8).roll(1)])
    rings = [zoo.Data(torch.ones(8, zoo.FEATURES), zoo.to_undirected(ends))] * 4
    target = ew.Target(zoo.Encoder(), readout="sum", head=zoo.head(1), task="regression")
    with pytest.warns(ew.EdgewiseWarning, match="same score"):
        method(target).fit(rings, epochs=3)


@pytest.mark.parametrize(("task", "scale", "shift"), [("regression", 1e-7, 0), ("binary", 1, 25)])
def test_tiny_or_sure_outputs_raise_no_false_alarm(task, scale, shift):
    head = zoo.head(1).requires_grad_(False)
    target = ew.Target(TARGET.model, readout="mean", head=lambda z: scale * head(z) + shift, task=task)
    with warnings.catch_warnings(action="error", category=ew.EdgewiseWarning):
        ew.EdgeEffects(target, width=32, deletions=1).fit(GRAPHS, epochs=15)
