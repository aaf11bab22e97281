import json

import pytest
import torch
from cli.driving import succeed
from datasets.stand_ins import public_data

from edgewise.datasets.stars import make_stars
from edgewise.experiments import contests, entrants, gates, mutagenicity, star_task, stars
from edgewise.metrics.truth import precision_recall_f1

pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")


def bench(name, folder):
    printed = succeed("bench", name, "--seeds", 1, "--out", folder / "out").out
    assert (folder / "out" / "figure.png").read_bytes().startswith(b"\x89PNG")
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines() if "|" in line]
    return {row[0]: row[1:] for row in rows}, json.loads((folder / "out" / "results.json").read_bytes())


def test_a_stars_label_and_truth_follow_its_query():
    made = make_stars(2000, seed=0)
    for star in made[:100]:
        x, y = (int(part.argmax()) for part in star.x[1].chunk(2))
        colours = star.edge_type.tolist()
        assert x != y and int(star.y) == (colours.count(x) > colours.count(y))
        assert star.edge_truth.tolist() == [colour in (x, y) for colour in colours]
        assert (star.x[0] == -1).all() and not star.edge_index[1].any()
    assert {star.num_edges for star in made} == set(range(6, 13))
    assert sum(int(star.y) for star in made) / len(made) == pytest.approx(0.38, abs=0.03)


@pytest.mark.parametrize(
    ("chosen", "truth", "expected"),
    [([1, 1, 0, 0], [1, 0, 1, 1], (1 / 2, 1 / 3, 0.4)), ([0], [1], (0, 0, 0)), ([1], [0], (0, 1, 0))],
)
def test_precision_recall_and_f1(chosen, truth, expected):
    assert precision_recall_f1(torch.tensor(chosen).bool(), torch.tensor(truth).bool()) == pytest.approx(
        expected
    )


def test_a_threshold_separates_what_can_be_separated():
    strengths = torch.tensor([0.1, 0.9, 0.3, 0.35, 0.2])
    assert 0.3 <= stars.best_threshold(strengths, strengths > 0.31) < 0.35


def test_the_stars_table_holds_what_was_measured_beside_the_posters(monkeypatch, tmp_path):
    for name, value in {"TRAINING": 40, "SCORED": 6, "EPOCHS": 1}.items():
        monkeypatch.setattr(star_task, name, value)
    rows, results = bench("stars", tmp_path)
    for name, found in results["runs"][0]["methods"].items():
        assert list(map(float, rows[name][:3])) == pytest.approx(found["scores"], abs=0.06)
    truth = torch.cat([star.edge_truth for star in make_stars(52, seed=0)[-6:]])
    assert list(map(float, rows["Every edge"][:2])) == pytest.approx(
        [100 * float(truth.float().mean()), 100], abs=0.06
    )
    assert rows["GraphMask"][3] == "98.8 / 100.0 / 99.4" and len(rows) == 2 + 7


def test_the_gates_table_holds_what_was_measured(monkeypatch, tmp_path):
    public_data(monkeypatch, tmp_path)
    for module, name in ((mutagenicity, "TARGET_EPOCHS"), (entrants, "CORA_EPOCHS"), (gates, "PYG_EPOCHS")):
        monkeypatch.setattr(module, name, 2)
    monkeypatch.setattr(contests, "MOST_REPEATS", 1)
    rows, results = bench("gates", tmp_path)
    for run in results["runs"]:
        assert rows[run["model"]][1:4] == [f"{run[name]:.1%}" for name in ("kept", "masked", "random")]
        assert run["without_kept"][0] == 1 and run["without_masked"][-1] == run["masked"]
