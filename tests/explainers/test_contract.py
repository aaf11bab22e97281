"""What every explainer promises. A new one is covered as soon as it is registered."""

import dataclasses
import functools
import itertools

import pytest
import torch
import zoo
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.utils import k_hop_subgraph

import edgewise as ew
from edgewise.explainers.registry import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")  # the fits are very brief
GRAPHS, NETWORK = zoo.graphs(12), zoo.graph(40, 55)
TARGETS = {
    "embedding": lambda: ew.Target(zoo.Encoder("gin"), readout="mean"),
    "binary": lambda: ew.Target(
        zoo.Encoder("gine"), readout="sum", head=zoo.head(3), task="binary", output=2
    ),
    "multiclass": lambda: ew.Target(zoo.Encoder("sage"), readout="max", head=zoo.head(3), task="multiclass"),
    "regression": lambda: ew.Target(zoo.Encoder("gcn"), readout="mean", head=zoo.head(1), task="regression"),
    "end-to-end": lambda: ew.Target(zoo.Classifier("gat"), task="multiclass"),
    "node-embedding": lambda: ew.Target(zoo.Encoder("gin"), level="node"),
    "node-head": lambda: ew.Target(zoo.Encoder("gat"), level="node", head=zoo.head(1), task="binary"),
    "node-end-to-end": lambda: ew.Target(zoo.Encoder("gcn"), level="node", task="multiclass"),
}


@pytest.fixture(params=METHODS, scope="module")
def method(request):
    return functools.partial(METHODS[request.param], **zoo.BRIEF.get(request.param, {}))


@pytest.fixture(params=TARGETS, scope="module")
def make_target(request):
    return TARGETS[request.param]


def data_for(target):
    return GRAPHS if target.level == "graph" else NETWORK


def fit(method, target):
    return method(target).fit(data_for(target), epochs=2)


@pytest.fixture(scope="module")
def fitted(method, make_target):
    return fit(method, make_target())


def scores(explainer):
    return torch.cat([e.scores for e in explainer.explain(data_for(explainer.target))])


def test_each_instance_gets_its_own_edges_in_input_order(fitted):
    explanations = fitted.explain(data_for(fitted.target))
    if fitted.target.level == "graph":
        assert [e.edge_index.tolist() for e in explanations] == [g.edge_index.tolist() for g in GRAPHS]
    else:
        assert [e.node for e in explanations] == list(range(NETWORK.num_nodes))
    assert not any(e.scores.requires_grad for e in explanations)
    assert len(scores(fitted).unique()) > len(explanations)


def test_the_two_directions_of_an_edge_score_alike(fitted):
    for explanation in fitted.explain(data_for(fitted.target)):
        by_ends = dict(zip(map(tuple, explanation.edge_index.T.tolist()), explanation.scores, strict=True))
        assert all(score == by_ends[v, u] for (u, v), score in by_ends.items())


def test_a_result_does_not_depend_on_the_batch(fitted):
    together = fitted.explain(data_for(fitted.target))
    for index in (0, 5, 11):
        one = [GRAPHS[index]] if fitted.target.level == "graph" else [NETWORK, [index]]
        alone = fitted.explain(*one)[0]
        torch.testing.assert_close(alone.scores, together[index].scores, atol=1e-4, rtol=1e-4)
        assert len(alone.top(0.3)) == len(together[index].top(0.3))
        assert alone.gates is None or torch.equal(alone.gates, together[index].gates)


def test_gates_open_only_for_messages_and_all_open_is_the_model(fitted):
    data = data_for(fitted.target)
    explanations = fitted.explain(data)
    assert {e.gates is not None for e in explanations} == {hasattr(fitted, "predict_masked")}
    if hasattr(fitted, "predict_masked"):
        assert not any((e.gates & ~e.sent).any() for e in explanations)
        all_open = fitted.predict_masked(data, gates=[e.sent for e in explanations])
        torch.testing.assert_close(all_open, fitted.target.predict(data), atol=1e-5, rtol=1e-4)


def test_the_model_and_the_graphs_are_left_as_they_were(method, make_target):
    target = make_target()
    data, parts = data_for(target), [part for part in (target.model, target.head) if part is not None]
    next(target.model.parameters()).requires_grad_(False)

    def everything():
        return zoo.snapshot(*parts), [{key: value.tolist() for key, value in g} for g in (*GRAPHS, NETWORK)]

    before, explainer = everything(), fit(method, target)
    if hasattr(explainer, "finetune") and target.task:
        explainer = explainer.finetune(target, data, epochs=1)
    ew.evaluate(target, data, explainer.explain(data), ratios=[0.2])
    assert target.model.training
    assert everything() == before


def test_a_seed_fixes_the_result_and_the_users_generator_is_not_touched(method, fitted, make_target):
    target = make_target()
    torch.manual_seed(123)
    state = torch.get_rng_state()
    assert torch.equal(scores(fit(method, target)), scores(fitted))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_saved_explainer_runs_as_it_did(fitted, make_target, tmp_path):
    fitted.save(tmp_path / "explainer")
    loaded = ew.load(tmp_path / "explainer", make_target())
    assert (type(loaded), loaded.settings, loaded.seed) == (type(fitted), fitted.settings, fitted.seed)
    assert torch.equal(scores(loaded), scores(fitted))


def test_loading_against_another_encoder_is_refused(fitted, make_target, tmp_path):
    fitted.save(tmp_path / "explainer")
    other = make_target()
    next(other.model.parameters()).data[0] += 0.01
    with pytest.raises(ew.EdgewiseError, match="another encoder"):
        ew.load(tmp_path / "explainer", other)


def test_with_target_leaves_the_original_bound_to_its_own(method):
    encoder = TARGETS["embedding"]()
    explainer, task = (
        fit(method, encoder),
        ew.Target(encoder.model, readout="mean", head=zoo.head(1), task="binary"),
    )
    before = scores(explainer)
    moved = explainer.with_target(task)
    assert (moved.target, explainer.target) == (task, encoder)
    assert torch.equal(scores(explainer), before)


def test_graphs_come_in_any_container(method):
    explainer = fit(method, TARGETS["binary"]())
    for container in (Batch.from_data_list(GRAPHS), DataLoader(GRAPHS, batch_size=5), iter(GRAPHS)):
        assert torch.equal(torch.cat([e.scores for e in explainer.explain(container)]), scores(explainer))
    assert explainer.explain([]) == []


def test_graphs_without_edges_spoil_nothing(method):
    target, mixed = TARGETS["regression"](), [zoo.edgeless(), *GRAPHS, zoo.edgeless(1)]
    explainer = method(target).fit(mixed, epochs=2)
    explanations = explainer.explain(mixed)
    assert [len(e.scores) for e in explanations] == [g.num_edges for g in mixed]
    assert explainer.explain(zoo.edgeless())[0].top(0.5).tolist() == []
    assert ew.evaluate(target, mixed, explanations).instances.tolist() == list(range(1, len(GRAPHS) + 1))


def test_edges_outside_a_receptive_field_get_no_score(method):
    explanation = fit(method, TARGETS["node-embedding"]()).explain(NETWORK, nodes=[7])[0]
    near = k_hop_subgraph(7, 1, NETWORK.edge_index)[0]
    outside = ~torch.isin(NETWORK.edge_index, near).any(0)
    assert outside.any()
    assert explanation.edge_ids.tolist() == (~outside).nonzero().squeeze(1).tolist()
    assert not explanation.to_pyg(NETWORK).edge_mask[outside].any()


@pytest.mark.parametrize("failing_call", range(0, 12, 2))
def test_a_failure_in_the_middle_leaves_the_model_working(method, failing_call):
    calls = itertools.count()

    class Failing(zoo.Encoder):
        def forward(self, x, edge_index, edge_attr):
            states = super().forward(x, edge_index)
            if next(calls) == failing_call:
                raise KeyboardInterrupt
            return states

    model = Failing()
    before, target = zoo.snapshot(model), ew.Target(model, readout="mean")
    with pytest.raises(KeyboardInterrupt):
        ew.evaluate(target, GRAPHS, fit(method, target).explain(GRAPHS))
    assert zoo.snapshot(model) == before
    assert torch.equal(zoo.direct(model, GRAPHS[0]), zoo.direct(zoo.Encoder(), GRAPHS[0]))


def test_gradients_still_reach_the_model_and_a_mask_afterwards(method):
    def gradients(target):
        batch = target.source(GRAPHS).take(torch.arange(3))
        mask = torch.ones(len(batch.covered), requires_grad=True)
        masked = torch.autograd.grad(target.scale(batch, mask).sum(), mask)
        own = target.model(batch.graph.x, batch.graph.edge_index).square().sum()
        return masked + torch.autograd.grad(own, next(target.model.parameters()))

    used = TARGETS["regression"]()
    scores(fit(method, used))
    for after, fresh in zip(gradients(used), gradients(TARGETS["regression"]()), strict=True):
        assert after.any()
        assert torch.equal(after, fresh)


def test_it_works_inside_no_grad(method):
    with torch.no_grad():
        quiet = scores(fit(method, TARGETS["binary"]()))
    assert torch.equal(quiet, scores(fit(method, TARGETS["binary"]())))


def test_settings_belong_to_one_instance_and_an_unknown_one_is_an_error(method):
    method, target = method.func, TARGETS["embedding"]()
    first, defaults = method(target), dataclasses.asdict(method.Settings())
    method(target, seed=5, **{name: 2 * value for name, value in defaults.items() if type(value) is int})
    assert (first.seed, dataclasses.asdict(first.settings)) == (0, defaults)
    assert dataclasses.asdict(method(target).settings) == defaults
    with pytest.raises(ew.EdgewiseError, match="no setting 'epoks'"):
        method(target, epoks=3)
    with pytest.raises(ew.EdgewiseError, match="Wrap the model"):
        method(target.model)
