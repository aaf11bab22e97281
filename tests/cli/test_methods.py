"""--method, and the evidence in the report."""

import json

import pytest
import torch
from cli.driving import MIXED, SERIES, page_data, refusal, succeed, train, write_table

from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.results import Results


def metrics_of(run):
    return json.loads((run.folder / "metrics.json").read_bytes())


def test_the_default_is_a_search_on_fine_tuned_edge_effects(binary):
    explainer = Results(binary.folder).models()[1]
    assert metrics_of(binary)["explainer"]["method"] == explainer.name == "Search(EdgeEffects)"
    assert "output" in explainer.history[-1] and "output" not in explainer.history[0]


@pytest.mark.parametrize(
    ("flag", "name"), [("edge-effects", "EdgeEffects"), ("EGIB", "EGIB"), ("occlusion", "Occlusion")]
)
def test_another_method_explains_the_same_predictor(regression, tmp_path, flag, name):
    run = train(tmp_path, MIXED, "--label", "value", "--method", flag)
    assert metrics_of(run)["explainer"]["method"] == Results(run.folder).models()[1].name == name
    assert [row["prediction"] for row in run.rows] == [row["prediction"] for row in regression.rows]


def test_an_unknown_method_is_refused_with_the_choices(binary, tmp_path):
    message = refusal("run", binary.table, "--label", "active", "--out", tmp_path / "out", "--method", "best")
    assert "'search', 'edge-effects', 'egib', 'occlusion'" in message
    assert "'egib'" in refusal("pretrain", binary.table, "--out", tmp_path / "out", "--method", "occlusion")
    assert not (tmp_path / "out").exists()


def test_a_pretrained_explainer_of_another_kind_is_replaced(tmp_path):
    table, encoder = write_table(tmp_path / "unlabelled.csv", SERIES), tmp_path / "encoder"
    succeed("pretrain", table, "--out", encoder, "--epochs", 1, "--method", "egib")
    run = train(tmp_path, SERIES, "--label", "active", "--pretrained", encoder)
    assert "The pre-trained explainer is EGIB, so EdgeEffects is fitted anew." in run.outcome.err
    assert metrics_of(run)["explainer"]["method"] == "Search(EdgeEffects)"


def test_the_report_has_measured_evidence_for_every_molecule_shown(run):
    evidence, target = metrics_of(run)["evidence"]["rows"], Results(run.folder).models()[0].target
    shown = [row for row in run.rows if row["split"] == "test" and row["scores"]]
    assert shown and page_data(run.folder)["tasks"][0]["evidence"] == evidence
    for row in shown:
        own, graph = evidence[str(row["row"])], to_graph(parse(row["smiles"]))
        kept = torch.isin(torch.arange(graph.num_edges) // 2, torch.tensor(row["top_bonds"]))
        whole, *parts = target.predict([graph, graph.edge_subgraph(~kept), graph.edge_subgraph(kept)])
        expected = [float(part.flatten()[whole.argmax()]) for part in parts]
        assert [own["without_top"], own["only_top"]] == pytest.approx(expected, rel=1e-5, abs=1e-5)


def test_a_bonds_effect_is_in_the_labels_units(regression):
    target = Results(regression.folder).models()[0].target
    number, own = next(iter(metrics_of(regression)["evidence"]["rows"].items()))
    graph = to_graph(parse(regression.rows[int(number)]["smiles"]))
    bonds = torch.arange(graph.num_edges) // 2
    without = target.predict([graph.edge_subgraph(bonds != bond) for bond in bonds.unique()])
    assert own["effects"] == pytest.approx((target.predict(graph) - without).tolist(), abs=3e-4)
