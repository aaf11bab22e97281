import math

import pytest
import torch
import zoo
from matplotlib.colors import to_hex
from matplotlib.patches import FancyArrowPatch
from torch_geometric.data import Data

import edgewise as ew

PATH = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])


def gated(*rows, **options):
    count = len(rows[0])
    edges = torch.stack([torch.arange(count), torch.arange(count) + 1])
    return ew.Explanation(edges, torch.zeros(count), gates=torch.tensor(rows), **options)


FIRST, SECOND = gated([1, 1, 0, 0], [0, 1, 0, 0]), gated([1, 0], [0, 1])


def test_kept_edges_as_shares_and_as_rates():
    found = ew.kept_edges([FIRST, SECOND], [["a", "b", "b", "b"], ["a", "c"]])
    assert found.groups == ["a", "b", "c"]
    torch.testing.assert_close(found.shares, torch.tensor([[2, 0], [1, 1], [0, 1]]) / 5)
    torch.testing.assert_close(found.rates, torch.tensor([[1, 0], [1 / 3, 1 / 3], [0, 1]]))
    assert "5 of 12 messages are kept" in repr(found)
    assert ["b (50.0%)", "20.0%", "20.0%"] in [
        [c.strip() for c in line.split("|")[1:-1]] for line in repr(found).splitlines()
    ]
    assert ew.kept_edges(FIRST).rates.tolist() == [[0.5, 0.25]]


def test_at_node_level_groups_are_the_whole_graphs_and_unsent_messages_do_not_count():
    field = gated([1, 0], [0, 1], sent=torch.tensor([[1, 1], [0, 1]]), edge_ids=torch.tensor([1, 3]), node=2)
    found = ew.kept_edges([field, field], torch.tensor([9, 7, 9, 8]))
    assert (found.groups, found.kept.tolist(), found.sent.tolist()) == (
        [7, 8],
        [[2, 0], [0, 2]],
        [[2, 0], [2, 2]],
    )
    assert found.rates[0, 1].isnan()


@pytest.mark.parametrize(
    ("explanations", "groups", "cause"),
    [
        ([FIRST, SECOND], [0, 1, 2, 3], "an entry for each of the 2 explanations"),
        ([FIRST, SECOND], [0, 1], "an entry for each of the 2 explanations"),
        ([FIRST], [[0, 1]], "both directions included"),
        ([ew.Explanation(PATH, torch.zeros(4))], None, "must all have gates"),
    ],
)
def test_bad_groups(explanations, groups, cause):
    with pytest.raises(ew.EdgewiseError, match=cause):
        ew.kept_edges(explanations, groups)


def test_fleiss_kappa():
    runs = [[gated([1, 1, 0, 0, 1])], [gated([1, 0, 0, 0, 1])], [gated([1, 1, 0, 1, 1])]]
    observed, chance = (1 + 1 / 3 + 1 + 1 / 3 + 1) / 5, 0.6**2 + 0.4**2
    assert ew.fleiss_kappa(runs) == pytest.approx((observed - chance) / (1 - chance))
    assert ew.fleiss_kappa([runs[0]] * 4) == 1
    assert math.isnan(ew.fleiss_kappa([[gated([1, 1])]] * 2))
    for bad in ([runs[0]], [runs[0], [SECOND]]):
        with pytest.raises(ew.EdgewiseError, match="two or more runs"):
            ew.fleiss_kappa(bad)


def test_dropping_kept_messages_hurts_in_proportion_and_dropping_masked_ones_does_not():
    stars = []
    for size in range(100):  # one of the four edges carries a 1. Sizes differ, so that the draws do.
        leaves = size + torch.arange(1, 5)
        x = torch.zeros(size + 5, 1).index_fill(0, leaves[size % 4], 1)
        stars.append(Data(x, torch.stack([leaves, 0 * leaves])))
    explainer = ew.IntegratedGradients(ew.Target(zoo.Sums(), readout="sum", task="regression"), steps=1)
    for found in (ew.dropping(explainer, stars), ew.dropping(explainer, stars, score=torch.mean)):
        assert (found.kept, found.masked, found.without_masked) == (0.25, 1, [1] * 5)
        assert found.without_kept == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=0.08)
        assert found.random == pytest.approx(0.25, abs=0.08)
    assert "With 25.0% of the messages kept the score is 1.000" in repr(found)


def test_dropping_needs_gates():
    with pytest.raises(ew.EdgewiseError, match="explainer with gates"):
        ew.dropping(ew.Occlusion(ew.Target(zoo.Encoder(), readout="sum")), zoo.graphs(2))


def test_each_layers_panel_has_an_arrow_for_each_kept_edge():
    figure = FIRST.plot_layers(labels=["$a", "b$", "$\\c$", "d", "e"], groups=["x", "$\\y$", "x", "x"])
    figure.draw_without_rendering()
    assert [ax.get_title() for ax in figure.axes] == ["Layer 0: 2 of 4 kept", "Layer 1: 1 of 4 kept"]
    colours = [
        [to_hex(p.get_edgecolor()) for p in ax.patches if isinstance(p, FancyArrowPatch)]
        for ax in figure.axes
    ]
    assert colours == [["#ff7f0e", "#1f77b4"], ["#1f77b4"]]
    assert [text.get_text() for text in figure.axes[0].texts] == ["$a", "b$", "$\\c$", "d", "e"]
    with pytest.raises(ew.EdgewiseError, match="has no gates"):
        ew.Explanation(PATH, torch.zeros(4)).plot_layers()
