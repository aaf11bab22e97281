import pytest

from edgewise.core.numbers import seeded
from edgewise.experiments import large, largest_question


def test_the_graph_has_its_size_and_hubs():
    with seeded(0):
        graph = large.make_graph(10_000, 100_000)
    degrees = graph.edge_index[1].bincount()
    assert (graph.num_nodes, graph.num_edges, graph.is_undirected()) == (10_000, 100_000, True)
    assert degrees.max() > 10 * degrees.median()


@pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
def test_a_small_run_reports_what_it_measured():
    runs = [large.measure(model, 200, 500, 20, 0) for model in large.MODELS]
    results = {"nodes": 200, "edges": 500, "explained": 20, "runs": runs}
    assert all(run["fidelity"] > run["random"] and run["peak"] >= max(run["gigabytes"]) for run in runs)
    assert f"{runs[1]['fidelity']:.3f} (" in large.table(results)
    assert [ax.get_title() for ax in large.figure(results).axes] == list(large.MODELS)


def test_a_small_question_is_a_complete_graph_and_every_stage_is_measured():
    run = largest_question.measure(30, 8, 0)
    results = {"mentions": 30, "width": 8, "runs": [run]}
    assert run["edges"] == 30 * 29
    assert f"{run['stages']['Training']['gigabytes']:.1f} GB" in largest_question.table(results)
    bars = largest_question.figure(results).axes[0].patches
    assert [bar.get_width() for bar in bars] == [own["gigabytes"] for own in run["stages"].values()]
