"""The EGIB paper's experiments, on small files in the public data sets' formats."""

import json
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import pytest
import torch
from cli.driving import attempt, refusal, succeed
from datasets.stand_ins import public_data, write

import edgewise as ew
from edgewise.datasets import ba2motifs, molecules
from edgewise.experiments import EXPERIMENTS, SCALE_NAMES
from edgewise.experiments.journal import Journal
from edgewise.experiments.study import ground_truth, scales, sweeps, transfer
from edgewise.experiments.study.families import gin_family, ppi_family
from edgewise.experiments.study.lineup import CANDIDATES, NAMES, Lineup
from edgewise.experiments.study.scoring import HEADLINE, RATIOS, fidelity_curve
from edgewise.explainers import gnn_explainer, refine

pytestmark = pytest.mark.filterwarnings("ignore::edgewise.EdgewiseWarning")
TINY = replace(
    scales.SCALES["quick"], width=8, zinc=40, trial=20, scored=4, target_epochs=2, rule_molecules=128
)
GROUPS = ["C(=O)N", "COC", "F", "O", "C#N", "S(=O)(=O)N", "C", "Br"]
GUEST = """
import edgewise as ew

class Deleter(ew.Occlusion):
    pass

class TAGE(ew.Occlusion):
    pass
"""


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        public_data(patch, folder)
        zinc = [f"C({a})CC{tail}C{b}" for a, b, tail in product(GROUPS, GROUPS, ("CC", "C(C)CCC"))]
        write(folder / molecules.ZINC.name, ["SMILES", *zinc])
        patch.setitem(scales.SCALES, "quick", TINY)
        patch.setattr(ba2motifs, "GRAPHS", 60)
        for module in (gnn_explainer, refine):  # two steps stand for their many
            patch.setattr(module, "range", lambda steps: range(min(steps, 2)), raising=False)
        (folder / "mine.py").write_text(GUEST)
        patch.chdir(folder)
        patch.setattr(sys, "path", list(sys.path))
        yield folder


@pytest.fixture
def study(folder):
    return scales.Study(TINY, Journal(folder / "direct", {}))


def bench(name, *flags, out="out"):
    printed = succeed("bench", name, "--scale", "quick", "--out", out, "--work", "work", *flags).out
    assert Path(out, "figure.png").read_bytes().startswith(b"\x89PNG")
    return json.loads(Path(out, "results.json").read_bytes()), printed


def row(printed, name):
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines())
    return next(cells[1:] for cells in lines if cells[:1] == [name])


@pytest.mark.parametrize("name", ["fidelity-gin", "fidelity-ppi"])
def test_fidelity_has_every_method_and_a_guest_is_scored_like_its_twin(name):
    results, printed = bench(name, "--explainer", "mine:Deleter")
    runs = {
        method: [run for run in results["runs"] if run["method"] == method] for method in (*NAMES, "Deleter")
    }
    for method, own in runs.items():
        means = [fmean(run["held-out"][HEADLINE]) for run in own]
        assert len(means) == 4
        assert list(map(float, row(printed, method))) == pytest.approx([*means, fmean(means)], abs=6e-4)
    assert [run | {"method": "Occlusion"} for run in runs["Deleter"]] == runs["Occlusion"]
    for method, trials in results["trials"].items():
        assert results["settings"][method] == results["candidates"][method][trials.index(max(trials))]
    assert (results["scale"], results["sizes"]["width"]) == ("quick", 8)
    assert results["versions"]["edgewise"] == ew.__version__


def test_every_tuned_method_has_as_many_candidates_as_egib():
    assert {len(own) for own in CANDIDATES.values()} == {3}


@pytest.mark.parametrize("make", [gin_family, ppi_family])
@pytest.mark.parametrize("protocol", ["held-out", "egib-paper"])
def test_the_curves_are_those_of_evaluate(study, make, protocol):
    task = make(study, 0).tasks[0]
    sample, explainer = task.train[task.train.labels == 1].draw(6), ew.Occlusion(task.target)
    labels = {"labels": sample.labels} if protocol == "egib-paper" else {}
    explanations = explainer.explain(sample.graphs, sample.nodes)
    expected = ew.evaluate(
        task.target, sample.graphs, explanations, protocol=protocol, ratios=RATIOS, **labels
    )
    found = torch.tensor(fidelity_curve(explainer, sample, protocol))
    torch.testing.assert_close(found, expected.fidelity_plus, atol=1e-5, rtol=0)


def test_ppis_tasks_leave_out_unknown_labels_and_keep_the_splits_apart(study):
    for task in ppi_family(study, 0).tasks:
        for split, part in enumerate((task.train, task.validation, task.test)):
            assert (part.nodes // 30).unique().tolist() == [split]
            assert part.labels.unique().tolist() == [0, 1]


def test_settings_are_chosen_without_the_test_split(study):
    family = gin_family(study, 0)
    blind = Lineup(study, replace(family, tasks=[replace(task, test=None) for task in family.tasks]))
    assert all(blind.settings(name) in own for name, own in CANDIDATES.items())


def test_an_interrupted_run_goes_on_to_the_same_result(folder, monkeypatch):
    whole, _ = bench("sweeps")
    flags, measured, measure = ("bench", "sweeps", "--scale", "quick", "--out", "cut"), [], sweeps.measure

    def failing(*arguments, **named):
        measured.append(arguments)
        if len(measured) == 8:
            raise KeyboardInterrupt
        return measure(*arguments, **named)

    monkeypatch.setattr(sweeps, "measure", failing)
    assert attempt(*flags).status != 0
    assert [path.name for path in (folder / "cut").iterdir()] == ["unfinished"]
    log = succeed(*flags).err
    assert "Context prediction" not in log and "'invariance': 0.1" not in log and "'label': 0.9" in log
    assert json.loads((folder / "cut" / "results.json").read_bytes())["runs"] == whole["runs"]
    assert sorted(path.name for path in (folder / "cut").iterdir()) == [
        "figure.png",
        "results.json",
        "table.md",
    ]
    assert len({json.dumps(run["held-out"]) for run in whole["runs"] if "sweep" in run}) > 1


def test_each_ablation_trains_another_explainer_on_all_eight_tasks():
    results, printed = bench("ablations")
    methods = ["No invariance", "Bernoulli, L1", "Bernoulli", "EGIB-TA"]
    means = [list(map(float, row(printed, method))) for method in methods]
    leads = [float(cell.split()[0]) for cell in row(printed, "EGIB-TA − best variant")[:8]]
    assert leads == pytest.approx([own[3] - max(own[:3]) for own in zip(*means, strict=True)][:8], abs=0.002)
    curves = {json.dumps([run["held-out"] for run in results["runs"] if run["method"] == m]) for m in methods}
    assert len(curves) > 2


@pytest.mark.parametrize(
    ("name", "published"), [("truth-ba2motifs", "88.09"), ("truth-mutagenicity", "98.31")]
)
def test_only_the_scoring_reads_the_ground_truth(name, published, monkeypatch):
    results, printed = bench(name, "--seeds", 1)
    honest = {run["method"]: run["auc"] for run in results["runs"]}
    assert row(printed, "EGIB")[1:4] == [f"{honest['EGIB']:.2f}", "0.00", published]
    graphs = ground_truth.LOADERS[results["data"]]()
    inverted = [graph.update({"edge_truth": ~graph.edge_truth}) for graph in graphs]
    monkeypatch.setitem(ground_truth.LOADERS, results["data"], lambda: inverted)
    runs = bench(name, "--seeds", 1, "--work", "inverted")[0]["runs"]
    assert {run["method"]: 100 - run["auc"] for run in runs} == pytest.approx(honest)


def test_the_rules_mark_their_own_bonds_and_agreement_is_counted_as_stated():
    parts = transfer.rule_tasks(["FCC#N", "CCO"])
    assert [int(parts[rule][0].labels) for rule in transfer.RULES] == [0, 0, 1, 0, 1, 0]
    truth = parts["Nitrile"][0].graphs[0].edge_truth
    scores = [torch.tensor([2.0, 0, 1]).repeat_interleave(2)]
    assert transfer.agreement(scores, [truth], 2) == {"auc": 100, "hit": 100, "prefers": 100}
    assert transfer.agreement(scores, [truth], 4) == {"auc": 50, "hit": 0, "prefers": 0}


def test_transfer_scores_each_method_on_each_rule():
    results, printed = bench("transfer")
    for method in transfer.METHODS:
        aucs = [run["auc"] for run in results["runs"] if run["method"] == method]
        assert list(map(float, row(printed, method))) == pytest.approx([*aucs, fmean(aucs)], abs=0.06)
        assert len(aucs) == 6


def test_pretraining_is_paid_for_once_however_many_tasks_follow():
    results, printed = bench("training-time")
    runs = {run["method"]: run for run in results["runs"]}
    assert [name for name, run in runs.items() if run["once"]] == ["TAGE", "EGIB-TA", "EGIB", "EdgeEffects"]
    for name, run in runs.items():
        assert float(row(printed, name)[-1]) == pytest.approx(
            sum(run["once"] + run["fit"] + run["explain"]), abs=0.06
        )


def test_the_sizes_are_counted():
    printed = bench("datasets")[1]
    assert row(printed, "PPI")[:5] == ["3", "30.00", "30.00", "90", "90"]
    assert row(printed, "BA-2motifs")[:3] == ["60", "25.00", "25.50"]


def test_every_head_has_a_control_on_an_untrained_encoder(study):
    results, _ = bench("targets")
    trained = [run["roc_auc"] for run in results["runs"] if run["trained"]]
    assert trained[:4] == [task.quality for task in gin_family(study, 0).tasks]
    assert len(trained) == 12 and trained != [run["roc_auc"] for run in results["runs"] if not run["trained"]]


def test_weakening_starts_from_the_intact_molecules(study):
    (run,) = bench("embeddings")[0]["runs"]
    task = gin_family(study, 0).tasks[0]
    assert run["probabilities"][0] == pytest.approx(task.target.predict(task.test.draw(4).graphs).tolist())
    assert max(run["moves"][0]) == 0 < min(run["moves"][1]) < min(run["moves"][-1])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("sweeps", "--scale", "huge"), "'quick'"),
        (("stars", "--scale", "quick"), "one size"),
        (("sweeps", "--explainer", "mine:Deleter"), "fidelity-gin"),
        (("transfer", "--explainer", "absent:Deleter"), "mine:ClassName"),
        (("transfer", "--explainer", "mine"), "edgewise.Explainer"),
        (("transfer", "--explainer", "mine:TAGE"), "Rename"),
    ],
)
def test_a_mistake_is_refused_before_any_work(flags, cause):
    assert cause in refusal("bench", *flags)


def test_the_command_knows_every_scale_and_lists_every_experiment():
    assert tuple(scales.SCALES) == SCALE_NAMES
    assert [line.split(":")[0] for line in succeed("bench").out.splitlines()] == list(EXPERIMENTS)
