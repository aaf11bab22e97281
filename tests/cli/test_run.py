import json
from collections import Counter

import numpy as np
import pytest
import torch
from cli.driving import BAD, MIXED, ODD, SERIES, read_rows, snapshot, succeed, train
from rdkit import Chem, DataStructs
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from edgewise.chem import demo
from edgewise.chem.compounds import Compound
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.results import Results
from edgewise.chem.tables import Table

COLUMNS = ["row", "smiles", "id", "error", "prediction", "scores", "top_bonds", "prediction_without_top"]


def metrics_of(run):
    return json.loads((run.folder / "metrics.json").read_text())


def explained(run):
    return [row for row in run.rows if not row["error"]]


@torch.no_grad()
def by_hand(predictor, smiles, without=()):
    """The bare networks on one molecule, with some bonds left out."""
    molecule, graph = Chem.MolFromSmiles(smiles), to_graph(parse(smiles))
    gone = [{bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()} for bond in map(molecule.GetBondWithIdx, without)]
    kept = torch.tensor([set(ends) not in gone for ends in graph.edge_index.T.tolist()], dtype=torch.bool)
    output = predictor.head(
        predictor.encoder(graph.x, graph.edge_index[:, kept], graph.edge_attr[kept]).mean(0)
    )
    return {"binary": output.sigmoid(), "multiclass": output.softmax(0), "regression": output}[
        predictor.facts.task
    ].tolist()


def test_a_run_writes_its_files_and_no_others(run):
    models = {"model.safetensors", "explainer.safetensors"}
    assert set(snapshot(run.folder)) == {"report.html", "metrics.json", "explanations.parquet", *models}


def test_it_says_what_it_chose(binary, regression, multiclass):
    assert "SMILES column: smiles. Id columns: id." in binary.outcome.err
    assert "Task: binary, with 'yes' as the positive class of active." in binary.outcome.err
    assert "42 rows, 3 refused, 1 without a label. Scaffold split:" in binary.outcome.err
    assert "Task: regression on value." in regression.outcome.err
    assert "Task: multiclass, with 3 classes of kind." in multiclass.outcome.err


def test_results_go_to_stdout_and_the_rest_to_stderr(run):
    predictor, explainer, last = run.outcome.out.splitlines()
    assert "predictor" in predictor and "explainer" in explainer
    assert last.endswith(str(run.folder / "report.html"))
    assert "chance" not in run.outcome.err and "\r" not in run.outcome.err


def test_one_row_for_each_input_row_in_order(run):
    assert list(run.rows[0])[: len(COLUMNS)] == COLUMNS
    assert [(row["row"], row["id"], row["smiles"]) for row in run.rows] == [
        (i, row["id"], row["smiles"]) for i, row in enumerate(MIXED)
    ]


def test_a_refused_row_has_its_reason_and_no_results(run):
    refused = {row["id"]: row for row in run.rows if row["error"]}
    assert list(refused) == list(BAD)
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    for name, reason in {"ring": "Not valid SMILES", "valence": "valence", "blank": "empty"}.items():
        assert reason in refused[name]["error"] and refused[name]["error"] in page
        assert {refused[name][column] for column in [*COLUMNS[4:], "label", "split"]} == {None}


def test_a_row_without_a_label_is_explained_but_not_trained_on(run):
    (row,) = [row for row in explained(run) if row["label"] is None]
    assert (row["id"], row["split"], len(row["scores"])) == ("007", "unlabelled", 7)


def test_scores_follow_rdkits_bond_indices(run):
    _, explainer = Results(run.folder).models()
    assert set(ODD) <= {row["id"] for row in explained(run)}
    for row in explained(run):
        molecule = parse(row["smiles"])
        (explanation,) = explainer.explain(Compound.of(molecule).graph)
        ranks = Chem.CanonicalRankAtoms(molecule, includeChirality=False, includeIsotopes=False)
        ends = map(tuple, np.argsort(list(ranks))[explanation.edge_index.numpy()].T.tolist())
        scores = dict(zip(ends, explanation.scores.tolist(), strict=True))
        bonds = Chem.MolFromSmiles(row["smiles"]).GetBonds()
        expected = [scores[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] for bond in bonds]
        assert row["scores"] == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_top_bonds_are_the_best_tenth_best_first(run):
    for row in explained(run):
        order = np.argsort(-np.array(row["scores"]), kind="stable").tolist()
        assert row["top_bonds"] == order[: max(1, round(len(order) / 10))]


def test_predictions_equal_brute_force_with_and_without_the_top_bonds(run):
    predictor, _ = Results(run.folder).models()
    for row in explained(run):
        for suffix, without in (("", ()), ("_without_top", row["top_bonds"])):
            expected, written = by_hand(predictor, row["smiles"], without), row[f"prediction{suffix}"]
            if predictor.facts.task == "multiclass":
                assert written == ["alkyl", "nitro", "polar"][np.argmax(expected)]
                assert row[f"probabilities{suffix}"] == pytest.approx(expected, abs=1e-5)
            else:
                assert [written] == pytest.approx(expected, rel=2e-7, abs=1e-5)


def auc_for(run, positive):
    rows = [row for row in run.rows if row["split"] == "train"]
    return roc_auc_score([row["label"] == positive for row in rows], [row["prediction"] for row in rows])


def test_prediction_is_the_probability_of_the_positive_class(binary, tmp_path):
    assert auc_for(binary, "yes") > 0.9
    flipped = train(tmp_path, MIXED, "--label", "active", "--positive", "no", epochs=40)
    assert "with 'no' as the positive class" in flipped.outcome.err
    assert auc_for(flipped, "no") > 0.9


def test_metrics_are_those_of_the_held_out_rows(binary, regression):
    test = [row for row in binary.rows if row["split"] == "test"]
    expected = roc_auc_score([row["label"] == "yes" for row in test], [row["prediction"] for row in test])
    assert metrics_of(binary)["predictor"]["value"] == pytest.approx(expected)
    assert metrics_of(binary)["explainer"]["count"] == sum(bool(row["scores"]) for row in test)

    metrics, rows = metrics_of(regression), regression.rows
    mean = np.mean([row["label"] for row in rows if row["split"] == "train"])
    labels, predictions = np.array([(r["label"], r["prediction"]) for r in rows if r["split"] == "test"]).T
    assert metrics["predictor"]["value"] == pytest.approx(
        np.mean((labels - predictions) ** 2) ** 0.5, rel=1e-3
    )
    assert metrics["predictor"]["chance"] == pytest.approx(np.mean((labels - mean) ** 2) ** 0.5)
    assert metrics["rows"] == {"total": 42, **Counter(row["split"] or "refused" for row in rows)}


@pytest.mark.parametrize("unit", [1e-12, 1e11])
def test_the_labels_unit_does_not_matter(regression, tmp_path, unit):
    rows = [
        {**row, "value": saved["label"] and saved["label"] * unit}
        for row, saved in zip(MIXED, regression.rows, strict=True)
    ]
    scaled = train(tmp_path, rows, "--label", "value")
    expected = [row["prediction"] for row in explained(regression)]
    assert [row["prediction"] / unit for row in explained(scaled)] == pytest.approx(expected, abs=0.1)
    assert expected == pytest.approx([1005] * len(expected), abs=10)


def test_flags_override_what_would_be_chosen(tmp_path):
    rows = [
        {"smiles": "CC", "drawn": row["smiles"], "id": "x", "prediction": row["id"], "grade": i % 3}
        for i, row in enumerate(SERIES)
    ]
    flags = ["--label", "GRADE", "--smiles", "drawn", "--task", "regression", "--id", "prediction"]
    run = train(tmp_path, rows, *flags, "--id", "smiles")
    assert (
        "SMILES column: drawn. Id columns: prediction, smiles. Task: regression on grade." in run.outcome.err
    )
    assert [(r["smiles"], r["input_prediction"], r["input_smiles"], r["label"]) for r in run.rows] == [
        (row["drawn"], row["prediction"], "CC", row["grade"]) for row in rows
    ]
    assert "id" not in run.rows[0]


def test_the_seed_decides_everything(multiclass, tmp_path):
    assert snapshot(train(tmp_path, MIXED, "--label", "kind").folder).items() >= {
        (name, (multiclass.folder / name).read_bytes()) for name in ("explanations.parquet", "report.html")
    }
    other = train(tmp_path, MIXED, "--label", "kind", "--seed", 1)
    assert [row["split"] for row in other.rows] != [row["split"] for row in multiclass.rows]


def test_the_forest_is_scored_on_the_same_split(binary):
    def part(name):
        rows = [row for row in binary.rows if row["split"] == name]
        morgan = GetMorganGenerator(radius=2, fpSize=2048)
        bits = [morgan.GetCountFingerprintAsNumPy(Chem.MolFromSmiles(row["smiles"])) for row in rows]
        return bits, [row["label"] == "yes" for row in rows]

    forest, (bits, labels) = RandomForestClassifier(20, random_state=0).fit(*part("train")), part("test")
    expected = roc_auc_score(labels, forest.predict_proba(bits)[:, 1])
    assert metrics_of(binary)["forest"]["value"] == pytest.approx(expected)
    assert f"A random forest on fingerprints scores {expected:#.3g}" in binary.outcome.out


def test_similarity_is_tanimotos_to_the_nearest_training_molecule(binary):
    morgan, rows = GetMorganGenerator(radius=2, fpSize=2048), explained(binary)
    bits = [morgan.GetFingerprint(Chem.MolFromSmiles(row["smiles"])) for row in rows]
    training = [own for own, row in zip(bits, rows, strict=True) if row["split"] == "train"]
    expected = [max(DataStructs.BulkTanimotoSimilarity(own, training)) for own in bits]
    assert [row["training_similarity"] for row in rows] == pytest.approx(expected, abs=1e-4)
    assert [row["far_from_training"] for row in rows] == [own < 0.3 for own in expected]
    assert {row["far_from_training"] for row in rows} == {False, True}


def test_the_planted_group_leads_the_fragments_with_its_measured_effect(binary):
    (predictor, _), best = Results(binary.folder).models(), metrics_of(binary)["fragments"]["fragments"][0]
    nitro = [row["smiles"] for row in explained(binary) if row["smiles"].startswith("[O-][N+](=O)")]
    odds = torch.tensor(
        [[by_hand(predictor, own, gone)[0] for gone in ((), (0, 1, 2))] for own in nitro]
    ).logit()
    assert (best["smiles"], best["count"]) == ("*[N+](=O)[O-]", 10)
    assert best["effect"] == pytest.approx(float((odds[:, 0] - odds[:, 1]).mean()), abs=1e-2)
    assert best["interval"][0] < best["effect"] < best["interval"][1]
    assert all(binary.rows[row]["smiles"] in nitro for row in best["examples"])


def test_the_smallest_table_with_one_active(tmp_path):
    run = train(tmp_path, [{"smiles": "C" * n, "y": int(n == 5)} for n in range(1, 11)], "--label", "y")
    assert run.rows[4]["split"] == "train"
    assert run.outcome.out.count("better than chance") == run.outcome.out.count("no better than chance") > 0


def test_the_demo_runs_on_rdkits_series(tmp_path, monkeypatch):
    whole = demo.demo_table()
    assert len(whole) > 1000 and all(3 < float(value) < 11 for value in whole.columns[demo.LABEL])
    sample = Table(whole.path, {name: cells[::70] for name, cells in whole.columns.items()})
    monkeypatch.setattr(demo, "demo_table", lambda: sample)
    monkeypatch.chdir(tmp_path)
    assert "Task: regression on activity" in succeed("demo", "--epochs", 2).err
    rows = read_rows(tmp_path / "demo" / "explanations.parquet")
    assert [(row["name"], row["error"]) for row in rows] == [(name, "") for name in sample.columns["name"]]
