"""Several label columns, the user's own split, and rows that need a rule."""

import json

import numpy as np
import pytest
import torch
from cli.driving import ASSAYS, MARKUP, SERIES, read_rows, refusal, succeed, train, write_table
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from edgewise.chem.results import Results
from edgewise.chem.training import joint_loss


def tasks(run):
    found = json.loads((run.folder / "metrics.json").read_bytes())["tasks"]
    return {own["run"]["label_column"].removeprefix("assay "): own for own in found}


def test_each_column_has_its_own_kind_of_head_on_the_one_encoder(several):
    kinds = {name: own["run"]["task"] for name, own in tasks(several).items()}
    assert kinds == {"active": "binary", "value": "regression", MARKUP: "multiclass", "rare": "binary"}
    model = Results(several.folder).model()
    assert (
        len({explainer.target.fingerprint() for explainer in Results(several.folder).explainers(model)}) == 1
    )
    assert any(row["top_bonds:assay active"] != row["top_bonds:assay rare"] for row in several.rows)


def test_gaps_are_explained_but_neither_trained_on_nor_scored(several):
    rows = [row for row in several.rows[:30] if row["label:assay active"] is None]
    assert [row["row"] for row in rows] == [1, 8, 15, 22, 29]
    assert all(row["scores:assay active"] for row in rows)
    own, test = tasks(several)["active"], several.rows[24:29]
    assert own["rows"] == {
        "total": 33,
        "refused": 1,
        "train": 19,
        "validation": 2,
        "test": 5,
        "unlabelled": 6,
    }
    labels, predictions = ([row[f"{name}:assay active"] for row in test] for name in ("label", "prediction"))
    assert own["predictor"]["value"] == pytest.approx(roc_auc_score(np.equal(labels, "yes"), predictions))


def test_the_loss_is_the_mean_over_the_labels_that_are_there(several):
    binary, _, multiclass, _ = Results(several.folder).model().predictors
    outputs, labels = torch.arange(8.0).view(2, 4).sin(), torch.tensor([[1, torch.nan], [0, 2]])
    expected = binary_cross_entropy_with_logits(outputs[:, 0], labels[:, 0], reduction="sum")
    expected += cross_entropy(outputs[1, 1:], torch.tensor(2))
    loss = joint_loss([binary, multiclass], [labels[:, 0], labels[1:, 1]])
    torch.testing.assert_close(loss(outputs, labels), expected / 3)


def test_a_task_with_one_class_is_flagged_and_the_others_are_scored(several):
    found = tasks(several)
    assert (found["rare"]["one_class"], found["rare"]["predictor"]["value"]) == (["validation", "test"], None)
    assert "assay rare: Too few molecules of each class" in several.outcome.out
    assert "Warning: Column 'assay dead' is left out" in several.outcome.err
    assert all(found[name]["predictor"]["value"] is not None for name in ("active", "value", MARKUP))


def test_the_users_split_is_kept(several):
    expected = ["train"] * 21 + ["validation"] * 3 + ["test"] * 6 + ["train", "unlabelled", None]
    assert [row["split"] for row in several.rows] == expected


def test_odd_rows_are_counted_and_a_limit_is_trained_on_but_never_scored(several):
    found = tasks(several)
    assert found["active"]["run"]["counts"] == {
        "censored": 0,
        "salts": 1,
        "duplicates": 2,
        "disagreeing": 2,
        "seen": 0,
    }
    assert found["value"]["run"]["counts"] == {
        "censored": 2,
        "salts": 1,
        "duplicates": 2,
        "disagreeing": 0,
        "seen": 0,
    }
    assert [several.rows[row]["label:assay value"] for row in (0, 24)] == [1008, None]
    assert found["value"]["predictor"]["count"] == 5


def test_a_split_without_validation_rows_and_with_a_leak(tmp_path):
    rows = [row | {"part": "train", "relation": "'='"} for row in SERIES]
    rows += [rows[0] | {"part": "test", "relation": "'>'"}]
    run = train(tmp_path, rows, "--label", "value", "--split", "part", "--method", "occlusion")
    assert "Given split: 27 train, 3 validation, 1 test." in run.outcome.err
    assert "1 test rows have a molecule that training uses" in run.outcome.err
    assert "Column 'relation' marks limits" in run.outcome.err


def test_explain_and_evaluate_take_every_task(several, tmp_path):
    succeed("explain", several.folder, several.table, "--out", tmp_path / "out.parquet")
    for row, saved in zip(read_rows(tmp_path / "out.parquet"), several.rows, strict=True):
        assert row == {
            name: value for name, value in saved.items() if not name.startswith(("label", "split"))
        }
    rows = [row | {"assay rare": ""} for row in ASSAYS[24:30]]
    table = write_table(
        tmp_path / "new.csv", rows, ["smiles", "assay value", "assay active", "assay rare", "Set"]
    )
    succeed("evaluate", several.folder, table, "--out", tmp_path / "new.json")
    scores = [own["predictor"]["value"] for own in json.loads((tmp_path / "new.json").read_bytes())["tasks"]]
    assert scores == pytest.approx(
        [tasks(several)[name]["predictor"]["value"] for name in ("active", "value")]
    )
    assert "several tasks" in refusal("evaluate", several.folder, table, "--label", "set")
