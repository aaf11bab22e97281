"""What each released format wrote must still open. The files in saved/ are never made again."""

import json
import shutil
from pathlib import Path

import pytest
import zoo
from cli.driving import read_rows, succeed
from safetensors.torch import load_file
from torch_geometric.data import Data

import edgewise as ew
from edgewise.core.storage import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="format-{}".format)
def saved(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / "saved" / f"format-{request.param}", tmp_path / "saved")


@pytest.fixture
def model(saved):
    encoder = zoo.Encoder()
    encoder.load_state_dict(load_file(saved / "model.safetensors"))
    return encoder


@pytest.fixture
def graphs(saved):
    tensors = load_file(saved / "graphs.safetensors")
    return [Data(*(tensors[f"{i}/{name}"] for name in ("x", "edge_index", "edge_attr"))) for i in range(6)]


def recorded_scores(saved, name):
    return pytest.approx(json.loads((saved / "scores.json").read_bytes())[name], abs=1e-4)


@pytest.mark.parametrize("name", ["egib", "occlusion", "random"])
def test_an_explainer_gives_the_scores_that_it_gave(saved, model, graphs, name):
    explainer = ew.load(saved / f"{name}.safetensors", ew.Target(model, readout="mean"))
    assert explainer.explain(graphs[5])[0].scores.tolist() == recorded_scores(saved, name)


@pytest.mark.parametrize(
    "name", ["edge-effects", "search", "graphmask", "bottleneck", "tage", "refine", "pg-explainer"]
)
def test_an_explainer_with_a_record_of_its_own_gives_the_scores_that_it_gave(saved, model, graphs, name):
    explainer = ew.load(saved / f"{name}.safetensors", ew.Target(model, readout="mean"))
    recorded = json.loads((saved / f"{name}.json").read_bytes())
    assert explainer.explain(graphs[5])[0].scores.tolist() == pytest.approx(recorded, abs=1e-4)


def test_an_explainer_of_nodes_keeps_its_scores_settings_and_history(saved, model, graphs):
    explainer = ew.load(saved / "egib-nodes.safetensors", ew.Target(model, level="node"))
    assert explainer.explain(graphs[5], nodes=[0])[0].scores.tolist() == recorded_scores(saved, "egib-nodes")
    assert (explainer.seed, explainer.settings.width, len(explainer.history)) == (3, 4, 2)


def test_a_checkpoint_resumes(saved, model, graphs):
    explainer = ew.load(saved / "egib.safetensors", ew.Target(model, readout="mean"))
    history = explainer.history
    explainer.fit(graphs, epochs=3, checkpoint=saved / "checkpoint.safetensors")
    assert explainer.history[:2] == history and len(explainer.history) == 3


def test_a_run_explains_its_table_as_it_did(saved):
    succeed("explain", saved / "run", saved / "molecules.csv", "--out", saved / "again.parquet")
    before, after = read_rows(saved / "run" / "explanations.parquet"), read_rows(saved / "again.parquet")
    for old, new in zip(before, after, strict=True):
        assert new["prediction"] == pytest.approx(old["prediction"], abs=1e-4)
        assert new["scores"] == pytest.approx(old["scores"], abs=1e-4)


def test_a_run_is_reported_and_scored_as_it_was(saved):
    score = json.loads((saved / "run" / "metrics.json").read_bytes())["predictor"]["value"]
    succeed("report", saved / "run")
    assert f"ROC-AUC {score:.3f}" in (saved / "run" / "report.html").read_text(encoding="utf-8")
    succeed("evaluate", saved / "run", "--out", saved / "again.json")
    assert json.loads((saved / "again.json").read_bytes())["predictor"]["value"] == pytest.approx(score)


def test_a_pretrained_encoder_is_taken_up_whole(saved):
    flags = "--label", "active", "--epochs", 1, "--pretrained", saved / "pretrained"
    succeed("run", saved / "molecules.csv", *flags, "--out", saved / "new")
    used = load_file(saved / "new" / "model.safetensors")
    for name, weights in load_file(saved / "pretrained" / "encoder.safetensors").items():
        assert used[f"encoder.{name}"].equal(weights)


def test_a_run_of_format_2_keeps_its_tasks_and_its_training_molecules(tmp_path):
    saved = shutil.copytree(Path(__file__).parent / "saved" / "format-2", tmp_path / "saved")
    succeed("explain", saved / "run", saved / "molecules.csv", "--out", saved / "again.parquet")
    before, after = read_rows(saved / "run" / "explanations.parquet"), read_rows(saved / "again.parquet")
    for old, new in zip(before, after, strict=True):
        for name in ("prediction:active", "prediction:value", "scores:value", "training_similarity"):
            assert new[name] == pytest.approx(old[name], abs=1e-3)
    succeed("report", saved / "run")
    score = json.loads((saved / "run" / "metrics.json").read_bytes())["tasks"][1]["predictor"]["value"]
    assert f"RMSE {score:.2f}" in (saved / "run" / "report.html").read_text(encoding="utf-8")
