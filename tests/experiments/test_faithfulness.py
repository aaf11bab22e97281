import json
from dataclasses import replace
from statistics import mean

import pytest
import torch
import zoo
from cli.driving import refusal, succeed
from datasets.stand_ins import public_data

import edgewise as ew
from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.splits import identity
from edgewise.chem.substructures import match_rule
from edgewise.experiments import (
    contests,
    entrants,
    faithfulness,
    molecular_tasks,
    mutagenicity,
    pyg_baselines,
)
from edgewise.explainers import learned

ASSAYS = ["BACE", "BBBP", "SIDER", "HIV"]
pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")


@pytest.fixture(scope="module", autouse=True)
def small(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        public_data(patch, tmp_path_factory.mktemp("data"))
        for module, name, value in [
            (faithfulness, "UNLABELLED", 70),
            (faithfulness, "WORKERS", 1),
            (molecular_tasks, "HEAD_EPOCHS", 2),
            (molecular_tasks, "SCORED", 4),
            (mutagenicity, "TARGET_EPOCHS", 2),
            (entrants, "CORA_EPOCHS", 5),
            (contests, "MOST_REPEATS", 1),
            (learned, "MOST_EPOCHS", 1),
            (pyg_baselines.PyGPGExplainer, "TRAINING_GRAPHS", 4),
        ]:
            patch.setattr(module, name, value)
        yield


@pytest.fixture(scope="module")
def bench(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("bench") / "out"
    printed = succeed("bench", "faithfulness", "--seeds", 1, "--out", out).out
    assert (out / "figure.png").read_bytes().startswith(b"\x89PNG")
    return printed, json.loads((out / "results.json").read_text(encoding="utf-8"))


def test_the_main_table_holds_what_was_measured(bench):
    printed, results = bench
    runs, seconds = {run["task"]: run["methods"] for run in results["runs"]}, results["cpu_seconds"]
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in printed.split("\n\n")[1].splitlines()
    )
    assert [row[0] for row in rows] == list(runs["BACE"])
    assert {"PyG PGExplainer", "PyG GNNExplainer", "PyG integrated gradients", "EGIB"} < set(runs["BACE"])
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        method = row["Method"]
        fidelity = mean(mean(runs[task][method]["fidelity"]) for task in ASSAYS)
        cost = sum(seconds[task][method] for task in ASSAYS) / sum(seconds[task]["pass"] for task in ASSAYS)
        assert float(row["Fidelity+"].split()[0]) == pytest.approx(fidelity, abs=6e-4)
        assert float(row["Cost"]) == pytest.approx(cost, abs=0.06)
        assert float(row["Alkane"]) == pytest.approx(runs["Alkane"][method]["auc"], abs=0.06)


def test_greedy_is_never_beaten_when_one_bond_is_deleted(bench):
    (methods,) = (run["methods"] for run in bench[1]["runs"] if run["task"] == "BACE")
    falls = torch.tensor([found["fidelity"] for found in methods.values()])
    assert methods["Greedy"]["fidelity"] == pytest.approx(falls.amax(0).tolist(), abs=1e-6)


def test_no_held_out_molecule_is_pretrained_on():
    first = molecular_tasks.load_assay("BACE")
    smiles = first.smiles
    second = replace(first, smiles={"train": smiles["test"], "validation": [], "test": smiles["train"][:3]})
    chosen = molecular_tasks.unlabelled_smiles([first, second], 100, seed=0)
    own = [text for text in chosen if not text.startswith("Br")]  # the stand-ins for ZINC all do
    assert len(chosen) == 100
    assert set(map(identity, own)) == set(map(identity, smiles["train"][3:]))


@pytest.mark.parametrize(("top", "expected"), [((0, 9), True), ((0, 1), False), ((0, 6), False)])
def test_both_rings_count_only_when_each_loses_a_bond(top, expected):
    molecule = parse("c1ccccc1CCc1ccccc1CCCCC")
    graph = to_graph(molecule, HU_FEATURES)
    graph.edge_truth, matches = match_rule(molecule, ["c1ccccc1"])
    scores = torch.zeros(molecule.GetNumBonds()).index_fill(0, torch.tensor(top), 1).repeat_interleave(2)
    assert matches == 2
    assert contests.cuts_every_cause(graph, ew.Explanation(graph.edge_index, scores)) == expected


def test_integrated_gradients_add_up_to_the_change_in_probability():
    encoder, graphs = zoo.Encoder("gine"), zoo.graphs(3)
    target = ew.Target(encoder, readout="mean", head=zoo.head(2), task="multiclass")
    explanations = pyg_baselines.PyGIntegratedGradients(target).explain(graphs)
    for graph, explanation in zip(graphs, explanations, strict=True):
        whole, bare = target.predict([graph, zoo.without(graph, slice(None))])
        assert float(explanation.scores.sum()) == pytest.approx(
            float((whole - bare)[whole.argmax()]), abs=1e-3
        )


def test_a_missing_captum_is_refused_before_any_work(monkeypatch, tmp_path):
    monkeypatch.setattr(pyg_baselines, "find_spec", lambda name: None)
    for name in ("faithfulness", "speed"):
        assert "pip install captum" in refusal("bench", name, "--out", tmp_path / "out")
