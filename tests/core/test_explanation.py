import pytest
import torch
import zoo
from matplotlib.figure import Figure

import edgewise as ew

PATH = torch.tensor([[0, 1, 1, 2, 2, 3, 3, 4], [1, 0, 2, 1, 3, 2, 4, 3]])
SCORES = torch.tensor([0.1, 0.1, 0.9, 0.9, 0.5, 0.5, 0.3, 0.3])


@pytest.mark.parametrize(
    ("ratio", "ids"), [(0.01, [2, 3]), (0.5, [2, 3, 4, 5]), (1, [2, 3, 4, 5, 6, 7, 0, 1])]
)
def test_top_takes_whole_undirected_edges_best_first(ratio, ids):
    assert ew.Explanation(PATH, SCORES).top(ratio).tolist() == ids


def test_top_takes_single_edges_of_a_directed_graph_and_gives_the_inputs_ids():
    explanation = ew.Explanation(PATH[:, :7], SCORES[:7], edge_ids=10 + torch.arange(7))
    assert explanation.top(0.43).tolist() == [12, 13, 14]


@pytest.mark.parametrize("ratio", [0, 1.5, -0.1, float("nan"), "0.1"])
def test_a_ratio_is_a_share(ratio):
    with pytest.raises(ew.EdgewiseError, match="share of the edges"):
        ew.Explanation(PATH, SCORES).top(ratio)


def test_it_cannot_be_changed():
    given = SCORES.clone()
    explanation = ew.Explanation(PATH, given)
    given.zero_()
    explanation.scores.zero_()
    with pytest.raises(AttributeError):
        explanation.scores = given
    assert torch.equal(explanation.scores, SCORES)
    assert explanation.gates is None


@pytest.mark.parametrize("scores", [SCORES[:3], SCORES / 0])
def test_it_needs_one_finite_score_per_edge(scores):
    with pytest.raises(ew.EdgewiseError, match="one finite score"):
        ew.Explanation(PATH, scores)


def test_networkx_keeps_scores_direction_repeats_and_lone_nodes():
    plain = ew.Explanation(PATH, SCORES, node_count=6).to_networkx()
    assert (plain.is_directed(), len(plain), plain.number_of_edges()) == (False, 6, 4)
    assert plain.edges[2, 1]["score"] == pytest.approx(0.9)
    repeated = ew.Explanation(torch.tensor([[0, 0], [1, 1]]), torch.tensor([1.0, 2.0])).to_networkx()
    assert repeated.is_directed()
    assert list(repeated.edges(data="score")) == [(0, 1, 1.0), (0, 1, 2.0)]


def test_pyg_gets_a_valid_explanation_of_the_right_graph():
    graph = zoo.graph()
    explanation = ew.Explanation(graph.edge_index, torch.arange(graph.num_edges))
    converted = explanation.to_pyg(graph)
    assert converted.validate()
    assert torch.equal(converted.edge_mask, explanation.scores)
    assert torch.equal(converted.x, graph.x)
    with pytest.raises(ew.EdgewiseError, match="another graph"):
        explanation.to_pyg(zoo.graph(seed=1))


def test_the_plot_draws_better_edges_thicker():
    lines = ew.Explanation(PATH, SCORES).plot(Figure().subplots()).collections[0]
    assert sorted(lines.get_linewidths()) == pytest.approx([1.5, 2.25, 3, 4.5])


@pytest.mark.parametrize("graph", [zoo.graph(), zoo.graph(directed=True, loops=True), zoo.edgeless()])
def test_a_notebook_shows_a_picture(graph):
    explanation = ew.Explanation(graph.edge_index, torch.ones(graph.num_edges), node_count=graph.num_nodes)
    assert "data:image/png;base64,iVBOR" in explanation._repr_html_()


def test_scores_may_be_an_array_or_a_list():
    for scores in (torch.tensor([1.0, 3.0]).numpy(), [1, 3]):
        assert ew.Explanation([[0, 1], [1, 2]], scores).top(0.5).tolist() == [1]
