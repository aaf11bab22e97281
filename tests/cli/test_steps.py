"""pretrain, evaluate and report."""

import json
import shutil

import numpy as np
import pytest
from cli.driving import MIXED, SERIES, read_rows, refusal, snapshot, succeed, train, write_table
from sklearn.metrics import roc_auc_score

from edgewise.chem.pretraining import load_pretrained
from edgewise.chem.results import Results


def evaluate(folder, *arguments):
    outcome = succeed("evaluate", *arguments, "--out", folder / "scores.json")
    return json.loads((folder / "scores.json").read_text()), outcome


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    table = write_table(folder / "unlabelled.csv", MIXED, ["id", "smiles"])
    outcome = succeed("pretrain", table, "--out", folder / "encoder", "--epochs", 2)
    assert "Pre-trained on 39 molecules" in outcome.out and "3 rows refused" in outcome.err
    return folder / "encoder"


def test_a_pretrained_encoder_stays_frozen(pretrained, tmp_path):
    before = snapshot(pretrained)
    run = train(tmp_path, MIXED, "--label", "value", "--pretrained", pretrained)
    (encoder, first), (predictor, tuned) = load_pretrained(pretrained), Results(run.folder).models()
    weights = predictor.encoder.state_dict()
    assert all(value.equal(weights[name]) for name, value in encoder.state_dict().items())
    assert tuned.history[: len(first.history)] == first.history != tuned.history
    assert "frozen pre-trained encoder" in (run.folder / "report.html").read_text(encoding="utf-8")
    assert snapshot(pretrained) == before


def test_mistakes_with_pretraining(pretrained, binary, tmp_path):
    few = write_table(tmp_path / "few.csv", SERIES[:9])
    assert "at least 10" in refusal("pretrain", few, "--out", tmp_path / "out")
    command = ["run", binary.table, "--label", "active", "--out", tmp_path / "out", "--pretrained"]
    assert "`edgewise pretrain` wrote" in refusal(*command, binary.folder)
    for name in snapshot(pretrained):
        damaged = shutil.copytree(pretrained, tmp_path / name)
        (damaged / name).write_bytes((pretrained / name).read_bytes()[:-9])
        assert f"{name} is damaged" in refusal(*command, damaged)
    assert not (tmp_path / "out").exists()


def test_evaluate_and_report_make_the_runs_files_again(run, tmp_path):
    moved = shutil.copytree(run.folder, tmp_path / "moved")
    (moved / "metrics.json").unlink()
    (moved / "report.html").unlink()
    assert succeed("evaluate", moved).out.splitlines() == run.outcome.out.splitlines()[:2]
    assert succeed("report", moved).out == f"Open {moved / 'report.html'}\n"
    assert snapshot(moved) == snapshot(run.folder)


def test_report_to_another_file(copy, tmp_path):
    succeed("report", copy, "--out", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == (copy / "report.html").read_bytes()
    assert "would overwrite" in refusal("report", copy, "--out", copy / "metrics.json")


def test_the_papers_protocol_scores_the_positive_training_rows(binary, copy, tmp_path):
    metrics, outcome = evaluate(tmp_path, copy, "--protocol", "egib-paper")
    count = sum((row["split"], row["label"]) == ("train", "yes") for row in binary.rows)
    assert (metrics["explainer"]["protocol"], metrics["explainer"]["count"]) == ("egib-paper", count)
    assert f"On {count} training molecules in class 'yes'" in outcome.out
    succeed("evaluate", copy, "--protocol", "egib-paper")
    assert snapshot(copy) == snapshot(binary.folder)


def test_another_table_is_scored_as_explain_predicts_it(binary, copy, tmp_path):
    smiles = ["[O-][N+](=O)c1ccsc1", "CCc1ccoc1", "OCC1CCNC1", "[O-][N+](=O)CCCC", "CCCCBr", "CCCCI", "C1CC"]
    labels = ["YES", "no", "yes", "no", "no", "", "yes"]
    table = write_table(
        tmp_path / "new.csv", [{"mol": s, "hit": y} for s, y in zip(smiles, labels, strict=True)]
    )
    metrics, outcome = evaluate(tmp_path, copy, table, "--label", "hit")
    assert metrics["rows"] == {"total": 7, "refused": 1, "test": 5, "unlabelled": 1, "seen": 0}
    assert "5 molecules of new.csv" in outcome.out and outcome.err == ""

    succeed("explain", copy, table, "--out", tmp_path / "out.parquet")
    rows = read_rows(tmp_path / "out.parquet")[:5]
    before, after = np.array([(row["prediction"], row["prediction_without_top"]) for row in rows]).T
    assert metrics["predictor"]["value"] == pytest.approx(roc_auc_score([1, 0, 1, 0, 0], before))
    fidelity = dict(zip(metrics["explainer"]["ratios"], metrics["explainer"]["fidelity_plus"], strict=True))
    assert fidelity[0.1] == pytest.approx(np.mean(np.sign(before - 0.5) * (before - after)), abs=1e-5)

    paper, _ = evaluate(tmp_path, copy, table, "--label", "hit", "--protocol", "egib-paper")
    assert paper["explainer"]["count"] == 2
    assert snapshot(copy) == snapshot(binary.folder)


def test_molecules_that_were_trained_on_are_pointed_out(regression, tmp_path):
    metrics, outcome = evaluate(tmp_path, regression.folder, regression.table)
    seen = sum(row["split"] in ("train", "validation") for row in regression.rows)
    assert metrics["rows"]["seen"] == seen
    assert f"Warning: The run's training used {seen} of these 38 molecules" in outcome.err
    assert "held-out" not in outcome.out


def test_a_table_without_bonds_scores_only_the_predictor(binary, tmp_path):
    table = write_table(tmp_path / "new.csv", [{"smiles": "O", "active": "no"}])
    metrics, outcome = evaluate(tmp_path, binary.folder, table)
    assert metrics["predictor"]["value"] is None and metrics["explainer"] is None
    assert "could not be tested" in outcome.out


def test_mistakes_with_evaluate(binary, regression, copy, tmp_path):
    table = write_table(tmp_path / "new.csv", [{"smiles": "CCO", "active": "maybe", "other": "no"}])
    assert "'held-out', 'egib-paper'" in refusal("evaluate", copy, "--protocol", "best")
    assert "binary or multiclass" in refusal("evaluate", regression.folder, "--protocol", "egib-paper")
    assert "columns of a TABLE" in refusal("evaluate", copy, "--label", "active")
    assert "'maybe' in data row 1 is not a known class" in refusal("evaluate", copy, table)
    assert "no column 'value'" in refusal("evaluate", regression.folder, table)
    assert "class 'yes'" in refusal("evaluate", copy, table, "--label", "other", "--protocol", "egib-paper")
    for kept in (table, copy / "metrics.json", copy / "model.safetensors"):
        assert "would overwrite" in refusal("evaluate", copy, table, "--out", kept)
    assert snapshot(copy) == snapshot(binary.folder)


def test_a_report_is_never_made_from_other_scores(copy, tmp_path):
    evaluate(tmp_path, copy, "--protocol", "egib-paper")
    shutil.copy(tmp_path / "scores.json", copy / "metrics.json")
    assert "other molecules" in refusal("report", copy)
