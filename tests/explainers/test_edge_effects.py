import itertools

import pytest
import torch
import zoo
from torch import nn
from torch_geometric.nn import global_add_pool, global_mean_pool

import edgewise as ew
from edgewise.explainers.forecasts import Forecast
from edgewise.learning import inputs

TRAINING, UNSEEN = zoo.graphs(256, seed=1), zoo.graphs(40, seed=2)
BRIEF = {"width": 32, "deletions": 2}


SUMS = zoo.Sums()


def column(task, output=0):
    return ew.Target(SUMS, readout="sum", head=nn.Identity(), task=task, output=output)


@pytest.fixture(scope="module")
def on_sums():
    return ew.EdgeEffects(ew.Target(SUMS, readout="sum"), **BRIEF).fit(TRAINING, epochs=20)


def advantage(explainer, graphs, nodes=None):
    explanations = explainer.explain(graphs, nodes)
    return ew.evaluate(explainer.target, graphs, explanations, ratios=[0.1]).advantage()[0]


@pytest.mark.parametrize("output", [0, 3])
def test_one_fit_predicts_the_closed_form_effects_on_any_head(on_sums, output):
    predicted = torch.cat(on_sums.with_target(column("regression", output)).predict_effects(UNSEEN))
    exact = torch.cat([graph.x[graph.edge_index, output].sum(0) for graph in UNSEEN])
    assert (predicted - exact).norm() < 0.2 * exact.norm()


def test_the_plan_follows_the_sign_of_the_prediction(on_sums):
    explainer = on_sums.with_target(column("binary", 1))
    assert advantage(explainer, UNSEEN) > 0.9 * advantage(ew.Occlusion(explainer.target), UNSEEN) > 0


def test_explaining_runs_the_encoder_once(on_sums):
    explainer, calls = on_sums.with_target(column("multiclass")), []
    explainer.explain(UNSEEN)  # the first use also vets the model
    with SUMS.register_forward_hook(lambda *_: calls.append(1)):
        explainer.explain([*UNSEEN, zoo.graph(150, 300)])
    assert len(calls) == 1


def test_it_finds_the_planted_edge_of_an_end_to_end_model():
    target, unseen = zoo.trained_on_planted(), [graph for graph in zoo.planted(60, seed=2) if graph.y]
    explanations = ew.EdgeEffects(target, **BRIEF).fit(zoo.planted(256, seed=1), epochs=15).explain(unseen)
    best = [e.edge_index[:, e.scores.argmax()].min() for e in explanations]
    assert sum(node == graph.num_nodes - 2 for node, graph in zip(best, unseen, strict=True)) >= 27


def test_it_comes_close_to_occlusion_on_unseen_nodes():
    network = zoo.graph(400, 500)
    target = ew.Target(zoo.Encoder("gcn"), level="node", task="regression")
    explainer = ew.EdgeEffects(target, **BRIEF).fit(network, epochs=15, nodes=range(340))
    unseen = range(340, 400)
    assert advantage(explainer, network, unseen) > 0.75 * advantage(ew.Occlusion(target), network, unseen) > 0


def test_it_learns_from_the_features_of_a_model_with_no_message_passing_layer():
    class Plain(nn.Module):
        def forward(self, x, edge_index, batch):
            return global_add_pool(x * edge_index[0].bincount(minlength=len(x))[:, None], batch)

    target = ew.Target(Plain(), task="regression")
    explainer = ew.EdgeEffects(target, **BRIEF).fit(TRAINING, epochs=10)
    assert advantage(explainer, UNSEEN) > 0.8 * advantage(ew.Occlusion(target), UNSEEN) > 0


def test_it_learns_that_the_second_cut_of_a_pair_is_the_one_that_counts():
    class Reached(zoo.Sums):
        def forward(self, x, edge_index):
            return self.conv(x.new_ones(len(x), 1), edge_index).clamp(max=1)

    target = ew.Target(Reached(), readout="sum")
    explainer = ew.EdgeEffects(target, width=32).fit(TRAINING, epochs=15)
    ring = zoo.graph(6, 0)
    ring.edge_index = zoo.to_undirected(torch.stack([torch.arange(6), torch.arange(6).roll(1)]))
    ring.edge_attr = torch.zeros(12, 3)
    batch = target.source(ring).take(torch.tensor([0]))
    with torch.no_grad():
        forecast, first = explainer.forecast(batch), torch.arange(6) == 0
        before, after = forecast.moves(first & False)[:, 0], forecast.moves(first)[:, 0]
    assert before.tolist() == pytest.approx([0] * 6, abs=0.25)
    assert after[1:].tolist() == pytest.approx(forecast.sketch.around(first)[1:].float().tolist(), abs=0.25)


def test_fine_tuning_returns_a_new_explainer_that_knows_the_head_better():
    model = zoo.Encoder("sage")
    task = ew.Target(model, readout="mean", head=zoo.head(1), task="regression")
    rough = ew.EdgeEffects(ew.Target(model, readout="mean"), **BRIEF).fit(TRAINING, epochs=2, held_out=0)
    measured = torch.cat([e.effects for e in ew.evidence(task, UNSEEN, ew.Random(task).explain(UNSEEN))])

    def error(explainer):
        return (torch.cat(explainer.predict_effects(UNSEEN)) - measured).norm()

    before, tuned = error(rough.with_target(task)), rough.finetune(task, TRAINING, epochs=10)
    assert error(tuned) < 0.8 * before
    assert error(rough.with_target(task)) == before
    assert ["output" in terms for terms in tuned.history] == [False] * 2 + [True] * 10


def test_a_long_plan_is_the_best_set_when_effects_add_up(on_sums, monkeypatch):
    graph, explainer = zoo.graph(150, 300), on_sums.with_target(column("binary"))
    batch = explainer.target.source(graph).take(torch.tensor([0]))
    exact = torch.zeros(len(batch.unit_owners), 5).index_add(0, batch.units, graph.x[graph.edge_index[0]])
    monkeypatch.setattr(
        Forecast, "moves", lambda _, deleted, wanted: exact if wanted is None else exact[wanted]
    )
    (explanation,), (occluded,) = explainer.explain(graph), ew.Occlusion(explainer.target).explain(graph)
    assert explanation.top(0.1).tolist() == occluded.top(0.1).tolist()
    assert len(explanation.top(0.1)) > 2 * 8


def test_an_interrupted_fit_resumes_to_the_same_result(tmp_path, monkeypatch):
    target, steps, loss = ew.Target(zoo.Encoder(), readout="mean"), itertools.count(), ew.EdgeEffects._loss

    def fit(**options):
        explainer = ew.EdgeEffects(target, batch_size=20, **BRIEF).fit(UNSEEN, epochs=4, **options)
        return torch.cat(explainer.predict_effects(UNSEEN))

    def failing(*arguments):
        if next(steps) in (5, 11):  # starting afresh would be stopped again
            raise KeyboardInterrupt
        return loss(*arguments)

    unbroken = fit()
    monkeypatch.setattr(ew.EdgeEffects, "_loss", failing)
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "checkpoint")
    assert torch.equal(fit(checkpoint=tmp_path / "checkpoint"), unbroken)


def test_what_it_was_not_fitted_for_is_refused(on_sums):
    with pytest.raises(ew.EdgewiseError, match="fitted with readout 'sum'"):
        on_sums.with_target(ew.Target(SUMS, readout="mean"))
    with pytest.raises(ew.EdgewiseError, match="not fitted"):
        ew.EdgeEffects(column("binary")).predict_effects(UNSEEN)
    with pytest.raises(ew.EdgewiseError, match="edge_attr of 3 float columns, and these have no features"):
        on_sums.explain([zoo.Data(graph.x, graph.edge_index) for graph in UNSEEN])


def test_readouts_that_are_functions_are_told_apart(tmp_path):
    explainer = ew.EdgeEffects(ew.Target(SUMS, readout=global_add_pool), width=8).fit(UNSEEN, epochs=3)
    explainer.save(tmp_path / "explainer")
    same = ew.load(
        tmp_path / "explainer", ew.Target(SUMS, readout=lambda x, batch: global_add_pool(x, batch))
    )
    assert torch.equal(same.predict_effects(UNSEEN)[0], explainer.predict_effects(UNSEEN)[0])
    for other in (global_mean_pool, lambda x, batch: global_add_pool(x, batch)[:, :2], "sum"):
        with pytest.raises(ew.EdgewiseError, match="Use the same readout"):
            explainer.with_target(ew.Target(SUMS, readout=other))


@pytest.mark.parametrize("head", [torch.sqrt, torch.log, torch.logit])
def test_a_prediction_outside_the_heads_range_is_brought_back(head):
    class Squashed(zoo.Sums):
        def forward(self, x, edge_index):
            return (5 * self.conv(x, edge_index)).sigmoid().clamp(1e-4, 1 - 1e-4)

    target = ew.Target(Squashed(), readout="max", head=head, task="regression")
    graphs = [zoo.graph(2, 3, seed) for seed in range(20)] + UNSEEN
    explainer = ew.EdgeEffects(target, width=8).fit(graphs, epochs=5).finetune(target, graphs, epochs=1)
    forecast = explainer.forecast(target.source(graphs).take(torch.arange(3)))
    places = torch.tensor([[0.5], [-0.2], [1.2]]).expand(3, 5)
    assert forecast.outputs(places).isfinite().all()
    assert torch.equal(forecast.outputs(places)[0], head(places[0]))


def test_small_effects_on_a_large_float64_output_are_kept():
    class Offset(zoo.Sums):
        def forward(self, x, edge_index, batch):
            return 1e9 + global_add_pool(self.conv(x, edge_index), batch)[:, :1]

    training, unseen = ([zoo.Data(g.x.double(), g.edge_index) for g in part] for part in (TRAINING, UNSEEN))
    explainer = ew.EdgeEffects(ew.Target(Offset(), task="regression"), **BRIEF).fit(training, epochs=10)
    exact = torch.cat([graph.x[graph.edge_index, 0].sum(0) for graph in unseen])
    assert (torch.cat(explainer.predict_effects(unseen)) - exact).norm() < 0.3 * exact.norm()


def test_features_that_are_very_wide_or_have_gaps_are_learned_from(monkeypatch):
    monkeypatch.setattr(inputs, "WIDEST_COVARIANCE", 0)
    training, unseen = ([g.clone() for g in part] for part in (TRAINING, UNSEEN))
    for graph in training + unseen:
        graph.edge_attr[:1] = torch.nan
    explainer = ew.EdgeEffects(column("regression"), **BRIEF).fit(training, epochs=15)
    exact = torch.cat([graph.x[graph.edge_index, 0].sum(0) for graph in unseen])
    assert (torch.cat(explainer.predict_effects(unseen)) - exact).norm() < 0.3 * exact.norm()


def test_it_works_under_autocast_and_with_float64_as_the_default(on_sums):
    search = ew.Search(on_sums.with_target(column("binary")))
    expected = [explanation.top(0.1).tolist() for explanation in search.explain(UNSEEN)]
    with torch.autocast("cpu", torch.bfloat16):
        assert [explanation.top(0.1).tolist() for explanation in search.explain(UNSEEN)] == expected
    torch.set_default_dtype(torch.float64)
    try:
        graphs = zoo.graphs(60)
        tuned = ew.Search(column("binary")).fit(graphs, epochs=5).finetune(search.target, graphs, epochs=1)
        assert advantage(tuned, graphs) > 0.7 * advantage(ew.Occlusion(search.target), graphs)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("method", [ew.EdgeEffects, ew.EGIB])
@pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
def test_states_that_come_and_go_are_refused_with_the_cure(method):
    class Deeper(zoo.Sums):
        def forward(self, x, edge_index):
            return self.conv(x, edge_index) + (self.conv(x, edge_index) if len(x) == 4 else 0)

    explainer = method(ew.Target(Deeper(), readout="sum")).fit(UNSEEN, epochs=1)
    with pytest.raises(ew.EdgewiseError, match=r"wide in the fit.*embeddings="):
        explainer.explain(zoo.graph(4, 6))
