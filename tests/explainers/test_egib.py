import numpy as np
import pytest
import torch
import zoo
from torch import nn
from torch_geometric.data import Batch

import edgewise as ew
from edgewise.core.numbers import seeded
from edgewise.learning.objectives import info_nce

GRAPHS, TRAINING = zoo.graphs(12), zoo.planted(256, seed=1)
UNSEEN = [graph for graph in zoo.planted(60, seed=2) if graph.y]


def encoder_and_task():
    model = zoo.Encoder()
    return ew.Target(model, readout="mean"), ew.Target(model, readout="mean", head=zoo.head(1), task="binary")


def scores(explainer):
    return torch.cat([explanation.scores for explanation in explainer.explain(GRAPHS)])


def share_found(explanations, nodes_of_the_cause):
    best = [set(e.edge_index[:, e.scores.argmax()].tolist()) for e in explanations]
    return sum(found == cause for found, cause in zip(best, nodes_of_the_cause, strict=True)) / len(best)


def test_fine_tuning_finds_the_planted_edge_in_unseen_graphs():
    target = zoo.trained_on_planted()
    tuned = ew.EGIB(target).fit(TRAINING, epochs=5).finetune(target, TRAINING, epochs=25)
    explanations = tuned.explain(UNSEEN)
    assert share_found(explanations, [{g.num_nodes - 2, g.num_nodes - 1} for g in UNSEEN]) >= 0.9
    assert ew.evaluate(target, UNSEEN, explanations).beats_random


class Relay(nn.Module):
    """Only an edge between two marked nodes carries anything."""

    def __init__(self):
        super().__init__()
        self.conv = zoo.GINConv(nn.Identity(), eps=-1)

    def forward(self, x, edge_index):
        marked = x[:, :1]
        return marked * self.conv(marked * x[:, 1:], edge_index)


def with_one_marked_edge(count, seed):
    graphs = [zoo.graph(10, 14, 1000 * seed + number) for number in range(count)]
    for graph in graphs:
        graph.x[:, 0] = 0
        graph.x[graph.edge_index[:, 0], 0] = 1
    return graphs


def test_without_labels_it_finds_the_edge_that_carries_a_graphs_embedding():
    target, unseen = ew.Target(Relay(), readout="sum"), with_one_marked_edge(30, seed=2)
    explanations = ew.EGIB(target).fit(with_one_marked_edge(128, seed=1)).explain(unseen)
    assert share_found(explanations, [set(g.edge_index[:, 0].tolist()) for g in unseen]) >= 0.9


def test_without_labels_it_finds_the_edge_that_carries_a_nodes_embedding():
    network, target = (
        Batch.from_data_list(with_one_marked_edge(160, seed=1)),
        ew.Target(Relay(), level="node"),
    )
    pairs = network.x[:, 0].nonzero().view(-1, 2)
    explainer = ew.EGIB(target).fit(network, nodes=pairs[:128, 0])
    explanations = explainer.explain(network, nodes=pairs[128:, 0])
    assert share_found(explanations, map(set, pairs[128:].tolist())) >= 0.9


def test_the_loss_is_the_weighted_sum_of_its_terms():
    encoder, task = encoder_and_task()
    explainer = ew.EGIB(encoder, invariance=0.3, bottleneck=0.7, label=2, shrinkage=5).fit(GRAPHS, epochs=1)
    first, second = explainer.finetune(task, GRAPHS, epochs=1).history
    assert "label" not in first
    for terms in (first, second):
        label_free = terms["sufficiency"] + 0.3 * terms["invariance"] + 0.7 * terms["bottleneck"]
        label_free += 5 * terms["shrinkage"]
        assert terms["loss"] == pytest.approx(label_free + 2 * terms.get("label", 0), abs=1e-5)


def test_the_terms_compare_embeddings_after_real_deletion():
    encoder, indices = encoder_and_task()[0], torch.arange(len(GRAPHS))
    explainer = ew.EGIB(encoder, directed=False).fit(GRAPHS, epochs=1)
    source, network = encoder.source(GRAPHS), explainer._network
    batch = source.take(indices)
    with torch.no_grad():
        with seeded(0):
            terms = explainer._loss(batch, tuning=False)
        with seeded(0):
            drawn = explainer._sample(explainer.score(batch), batch) == 1
        raw = network.attributor(encoder.embed(batch).states, batch)
        z, s, r = encoder.run(batch), encoder.delete(batch, ~drawn), encoder.delete(batch, drawn)
        a, a_residual = network.auxiliary(batch), network.auxiliary(batch, (~drawn).float())

    def nce(anchors, others):
        return float(info_nce(anchors, others, explainer.settings.similarity, explainer.settings.temperature))

    assert terms["sufficiency"] == pytest.approx(nce(z, s), abs=1e-4)
    assert terms["shrinkage"] == pytest.approx(float(raw.square().mean()))
    assert terms["invariance"] == pytest.approx(-nce(z, r), abs=1e-4)
    assert terms["bottleneck"] == pytest.approx(nce(a_residual, a) - nce(r, s), abs=1e-4)


def test_the_auxiliary_encoder_learns_only_through_the_bottleneck():
    def weights(epochs, **settings):
        explainer = ew.EGIB(encoder_and_task()[0], **settings).fit(GRAPHS, epochs=epochs)
        return explainer._network.auxiliary.first.weight

    assert torch.equal(weights(2, bottleneck=0), weights(0))
    assert not torch.equal(weights(2), weights(0))


def test_fitting_reads_no_head_and_transfer_changes_no_score():
    encoder, task = encoder_and_task()
    label_free = ew.EGIB(encoder).fit(GRAPHS, epochs=2)
    assert torch.equal(scores(ew.EGIB(task).fit(GRAPHS, epochs=2)), scores(label_free))
    assert torch.equal(scores(label_free.with_target(task)), scores(label_free))


def test_fine_tuning_returns_a_new_explainer():
    encoder, task = encoder_and_task()
    explainer = ew.EGIB(encoder).fit(GRAPHS, epochs=2)
    before, tuned = scores(explainer), explainer.finetune(task, GRAPHS, epochs=3)
    assert torch.equal(scores(explainer), before) and not torch.equal(scores(tuned), before)
    assert (len(explainer.history), len(tuned.history), tuned.target) == (2, 5, task)


@pytest.mark.parametrize("standardise", [True, False])
def test_the_attributor_reads_centred_states_unless_told_not_to(standardise):
    encoder = encoder_and_task()[0]
    states = encoder.embed(encoder.source(GRAPHS).take(torch.arange(len(GRAPHS)))).states
    explainer = ew.EGIB(encoder, standardise=standardise).fit(GRAPHS, epochs=0)
    means = explainer._network.attributor.standardise(states).mean(0)
    torch.testing.assert_close(means, torch.zeros_like(means) if standardise else states.mean(0))


def test_the_papers_form_trains():
    history = ew.EGIB(encoder_and_task()[0], **ew.EGIB.PAPER).fit(zoo.graphs(64), epochs=30).history
    losses = [record["loss"] for record in history]
    assert max(losses[-5:]) < min(losses[:3])


def test_both_stages_resume_from_a_checkpoint(tmp_path):
    encoder, task = encoder_and_task()
    ew.EGIB(encoder).fit(GRAPHS, epochs=2, checkpoint=tmp_path / "fit")
    resumed = ew.EGIB(encoder).fit(GRAPHS, epochs=4, checkpoint=tmp_path / "fit")
    assert torch.equal(scores(resumed), scores(ew.EGIB(encoder).fit(GRAPHS, epochs=4)))
    resumed.finetune(task, GRAPHS, epochs=1, checkpoint=tmp_path / "tune")
    tuned = resumed.finetune(task, GRAPHS, epochs=3, checkpoint=tmp_path / "tune")
    assert torch.equal(scores(tuned), scores(resumed.finetune(task, GRAPHS, epochs=3)))
    with pytest.raises(ew.EdgewiseError, match="other graphs"):
        ew.EGIB(encoder).fit(zoo.graphs(12, seed=1), epochs=4, checkpoint=tmp_path / "fit")


def test_settings_from_numpy_are_saved(tmp_path):
    encoder = encoder_and_task()[0]
    ew.EGIB(encoder, width=np.int64(8), label=np.float32(0.5)).save(tmp_path / "explainer")
    assert ew.load(tmp_path / "explainer", encoder).settings == ew.EGIB.Settings(width=8, label=0.5)


def test_scores_that_cannot_differ_bring_a_warning():
    model = zoo.Encoder()
    for weight in model.parameters():
        nn.init.zeros_(weight)
    with pytest.warns(ew.EdgewiseWarning, match="the same score"):
        ew.EGIB(ew.Target(model, readout="mean")).fit(GRAPHS, epochs=1)


def test_mistakes_name_their_cure():
    encoder, task = encoder_and_task()
    fitted = ew.EGIB(encoder).fit(GRAPHS, epochs=1)
    for mistake, cure in [
        (lambda: ew.EGIB(encoder).explain(GRAPHS), "Call fit"),
        (lambda: ew.EGIB(encoder).finetune(task, GRAPHS), "Call fit"),
        (lambda: fitted.finetune(encoder, GRAPHS), "with a task"),
        (lambda: fitted.with_target(ew.Target(zoo.Encoder(seed=1), readout="mean")), "another encoder"),
        (lambda: ew.EGIB(encoder).fit([GRAPHS[0], zoo.edgeless()]), "at least two"),
        (torch.inference_mode()(lambda: ew.EGIB(encoder).fit(GRAPHS)), "outside torch.inference_mode"),
        (lambda: ew.evaluate(encoder.model, GRAPHS, fitted.explain(GRAPHS)), "Wrap the model"),
        (lambda: ew.evaluate(encoder, GRAPHS, fitted), r"explain\(\) returned"),
        (lambda: ew.EGIB(encoder, sampler="gumbel"), "'straight-through'"),
        (lambda: ew.EGIB(encoder, ratios=0.1), "least and the greatest"),
        (lambda: ew.EGIB(encoder, batch_size=1), "batch_size"),
    ]:
        with pytest.raises(ew.EdgewiseError, match=cure):
            mistake()
