import copy

import pytest
import torch
from support import table
from support.catalogue import CATALOGUE, LEFT_OUT
from torch_geometric.data import Batch
from torch_geometric.nn import conv, models

import edgewise as ew
from edgewise.analyses.checkup import examine

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # brief fits, and torch's on sparse tensors
PAGE = table.PAGE.read_text(encoding="utf-8")


@pytest.fixture(params=CATALOGUE, scope="module")
def case(request):
    target, data = table.set_up(request.param)
    subjects = {"graph": {}, "node": {"nodes": [1, 2]}, "link": {"links": [(1, 2), (0, 5), (3, 4)]}}
    return request.param, target, data, subjects[target.level], examine(target, data)


def test_everything_in_pyg_is_tried_or_left_out_for_a_reason():
    offered = {name for name in (*conv.__all__, *models.__all__) if name[0].isupper()}
    assert offered == set(CATALOGUE) | set(" ".join(LEFT_OUT.values()).split())
    assert table.left_out() in PAGE


def test_nine_in_ten_can_be_masked():
    rows = [line for line in PAGE.splitlines() if line.startswith("| `")]
    assert len(rows) == len(CATALOGUE)
    assert sum(line.endswith("| Yes |") for line in rows) >= 0.9 * len(rows)
    assert table.summary(rows) in PAGE


def test_the_page_has_what_is_found_and_a_refusal_names_the_layer(case):
    name, *_, found = case
    assert "delete" not in found.faults
    assert table.row(name, found) in PAGE
    assert all(
        "layer" in found.faults[key].split("(")[0] for key in ("scale", "replace") if key in found.faults
    )


@torch.no_grad()
def by_hand(target, graph, deleted):
    """The first instance's output, from the model alone."""
    graph = graph.clone()
    for store in graph.edge_stores:
        gone, deleted = deleted[: store.num_edges], deleted[store.num_edges :]
        for key in [key for key in store if key.startswith("edge_")]:
            store[key] = store[key][:, ~gone] if key == "edge_index" else store[key][~gone]
    graph = Batch.from_data_list([graph])
    graph.edge_label_index = torch.tensor([[1], [2]])
    output = copy.deepcopy(target.model).eval()(graph)
    output = output[0] if isinstance(output, tuple) else output
    output = torch.cat(list(output.values())) if isinstance(output, dict) else output
    if target.readout == "dot":
        return output[1] @ output[2]
    return output.sum(0) if target.readout == "sum" else output[int(target.level == "node")]


def test_occlusion_equals_deleting_by_hand(case):
    _, target, data, subjects, _ = case
    graph, explanation = data if subjects else data[0], ew.Occlusion(target).explain(data, **subjects)[0]
    edges, columns = explanation.edge_index, torch.arange(graph.num_edges)
    intact = by_hand(target, graph, columns < 0)
    assert explanation.scores.max() > 0
    for place in explanation.scores.argsort()[[0, -1]]:
        both = explanation.edge_ids[torch.isin(edges, edges[:, place]).all(0)]
        moved = (intact - by_hand(target, graph, torch.isin(columns, both))).norm()
        torch.testing.assert_close(explanation.scores[place], moved, atol=1e-4, rtol=1e-3)


def test_every_explainer_that_applies_runs(case):
    _, target, data, subjects, found = case
    methods = (
        [ew.Search]
        + [ew.EGIB] * ("scale" not in found.faults)
        + [ew.GraphMask] * ("replace" not in found.faults)
    )
    for method in methods:
        explanations = method(target).fit(data, epochs=1, **subjects).explain(data, **subjects)
        assert any(len(explanation.scores.unique()) > 1 for explanation in explanations)


def test_a_shut_edge_moves_only_nodes_that_its_deletion_moves(case):
    name, target, data, _, found = case
    if target.readout == "sum" and "scale" not in found.faults and not CATALOGUE[name].typed:
        batch, moved = target.source(data).take(torch.arange(4)), 0
        intact = target.probe(batch, batch.units < 0).states
        for gone in (batch.units == unit for unit in range(0, 30, 5)):
            scaled = target.runner.forward(batch, editor=target._scaling(batch, (~gone).float())).states
            by_scaling, by_deletion = (
                (own - intact).abs().amax(1) for own in (scaled, target.probe(batch, gone).states)
            )
            assert not ((by_scaling > 1e-4) & (by_deletion == 0)).any()
            moved += (by_scaling > 1e-4).sum()
        assert moved
