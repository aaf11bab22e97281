import json
from statistics import mean

import pytest
import torch
from cli.driving import refusal, succeed
from datasets.archives import chain, stand_in

from edgewise.datasets.mutagenicity import load_mutagenicity
from edgewise.experiments import mutagenicity
from edgewise.explainers import learned

MOLECULES = [chain(length, end, end == "NOO") for length in range(2, 12) for end in ("NOO", "COO", "NCC")] * 2


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, MOLECULES)
    monkeypatch.setattr(mutagenicity, "TARGET_EPOCHS", 2)
    monkeypatch.setattr(mutagenicity, "SEEDS_FOR_OTHER_SHAPES", 1)
    monkeypatch.setattr(learned, "MOST_EPOCHS", 2)


def test_the_table_has_every_seed_their_mean_and_the_control(tmp_path):
    printed = succeed("bench", "mutagenicity", "--seeds", 2, "--out", tmp_path / "out").out
    assert printed == (tmp_path / "out" / "table.md").read_text(encoding="utf-8")
    assert (tmp_path / "out" / "figure.png").read_bytes().startswith(b"\x89PNG")
    runs = json.loads((tmp_path / "out" / "results.json").read_text(encoding="utf-8"))["runs"]
    assert [run["seed"] for run in runs] == [0, 1, 0, 0, 0]
    assert {run["auc"][mutagenicity.RULE] for run in runs} == {100}

    header, _, *rows = (
        [cell.strip() for cell in line.split("|")] for line in printed.splitlines() if "|" in line
    )
    for method in ("EGIB-TA", "EGIB", "Occlusion", "Random", "Slow EGIB-TA", "Slow EGIB", mutagenicity.RULE):
        values = [run["auc"][method] for run in runs[:2]]
        shown = [float(row[header.index(method)]) for row in rows[:3]]
        assert shown == pytest.approx([*values, mean(values)], abs=0.006)


def test_only_the_scoring_reads_the_ground_truth():
    graphs, shape = load_mutagenicity(), mutagenicity.SHAPES[mutagenicity.PAPERS_SHAPE]
    honest = mutagenicity.trial(graphs, shape, seed=0)
    for graph in graphs:
        graph.edge_truth = torch.logical_not(graph.edge_truth)
    inverted = mutagenicity.trial(graphs, shape, seed=0)
    assert inverted["auc"] == pytest.approx({name: 100 - auc for name, auc in honest["auc"].items()})


def test_the_names_are_listed_and_checked():
    assert succeed("bench").out.startswith("mutagenicity: ")
    assert "'mutagenicity'" in refusal("bench", "mutag")
