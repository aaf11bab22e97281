"""Past the paper: tasks with known causes on one encoder, and explainers that are pre-trained once."""

from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch_geometric.data import Data

from edgewise.chem.features import HU_FEATURES
from edgewise.chem.molecules import parse, to_graph
from edgewise.chem.substructures import match_rule
from edgewise.datasets.molecules import sample_zinc
from edgewise.experiments.study.curves import Runs, distinct, matching
from edgewise.experiments.study.encoders import pretrained_gin
from edgewise.experiments.study.families import GIN, gin_family, molecular_family
from edgewise.experiments.study.lineup import Lineup
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.tasks import Sample, Task
from edgewise.metrics.truth import pooled_auc
from edgewise.report.tables import text_table

RULES = {
    "Amide": "[CX3](=O)[NX3]",
    "Ether": "[#6][OX2][#6]",
    "Fluoride": "[FX1]",
    "Hydroxyl": "[OX2H]",
    "Nitrile": "[CX2]#[NX1]",
    "Sulfonamide": "[SX4](=O)(=O)[NX3]",
}
METHODS = ("Random", "TAGE", "EGIB-TA", "EGIB", "EdgeEffects", "Search", "Occlusion")
MEASURES = {
    "auc": "Edge AUC within a molecule",
    "hit": "The best bond is in the group",
    "prefers": "The group outranks other tasks' groups",
}
MOLECULES_SEED = 1


def run(study: Study) -> dict[str, Any]:
    """Settings are those chosen on BACE, so no choice has seen these tasks."""
    splits, tuner = (
        rule_tasks(sample_zinc(study.scale.rule_molecules, MOLECULES_SEED)),
        Lineup(study, gin_family(study, 0)),
    )
    chosen = {name: tuner.settings(name) for name in ("TAGE", "EGIB")}
    runs: Runs = []
    for seed in range(study.seeds or 1):
        lineup = Lineup(study, molecular_family(study, GIN, pretrained_gin(study), splits, seed), chosen)
        for task in lineup.family.tasks:
            for name in (*METHODS, *study.guests):
                found = lineup.record([task.name, "transfer"], name, partial(_judge, lineup, task, name))
                runs.append(
                    {"task": task.name, "method": name, "seed": seed, "roc_auc": task.quality, **found}
                )
    return {"rules": RULES, "settings": chosen, "runs": runs}


def rule_tasks(smiles: list[str]) -> dict[str, list[Sample]]:
    """The same molecules for every rule, split 50/10/40. `edge_truth` has a column for each rule."""
    graphs, labels = [], []
    for molecule in map(parse, smiles):
        marks, counts = zip(*(match_rule(molecule, [pattern]) for pattern in RULES.values()), strict=True)
        graphs.append(to_graph(molecule, HU_FEATURES).update({"edge_truth": torch.stack(marks, dim=1)}))
        labels.append([int(count > 0) for count in counts])
    parts = torch.arange(len(graphs)).tensor_split([len(graphs) // 2, len(graphs) * 6 // 10])
    columns = zip(RULES, torch.tensor(labels).T, strict=True)
    return {rule: [Sample(graphs, column)[part] for part in parts] for rule, column in columns}


def agreement(scores: list[Tensor], truths: list[Tensor], column: int) -> dict[str, float]:
    """In %. The last measure is over the molecules that have another rule's group too."""
    aucs, hits, preferences = [], [], []
    for own, truth in zip(scores, truths, strict=True):
        group = truth[:, column]
        aucs.append(pooled_auc([own], [group]))
        hits.append(float(group[own == own.max()].float().mean()))
        if (others := truth.any(1) & ~group).any():
            preferences.append((1 + float((own[group].max() - own[others].max()).sign())) / 2)
    return {name: 100 * fmean(own) for name, own in zip(MEASURES, (aucs, hits, preferences), strict=True)}


def _judge(lineup: Lineup, task: Task, name: str) -> dict[str, float]:
    graphs = task.test[task.test.labels == 1].draw(lineup.study.scale.scored).graphs
    unmarked = [Data(graph.x, graph.edge_index, graph.edge_attr) for graph in graphs]
    scores = [own.scores for own in lineup.ready(name, task).explain(unmarked)]
    truths = [graph.edge_truth for graph in graphs]
    return {"molecules": len(graphs), **agreement(scores, truths, list(RULES).index(task.name))}


def table(results: dict[str, Any]) -> str:
    runs = results["runs"]
    heads = ["The head's ROC-AUC", *(f"{100 * own:.1f}" for own in _means(runs, "roc_auc")[0]), ""]
    parts: list[str] = []
    for measure, title in MEASURES.items():
        rows = [
            [name, *map("{:.1f}".format, [*own, own.mean()])]
            for name, own in zip(distinct(runs, "method"), _means(runs, measure), strict=True)
        ]
        header = ["Method", *distinct(runs, "task"), "Mean"]
        parts += [
            f"{title}, in %, on held-out positives.",
            text_table(header, rows if parts else [heads, *rows]),
        ]
    return "\n\n".join(parts)


def figure(results: dict[str, Any]) -> Figure:
    runs, picture = results["runs"], Figure(figsize=(12, 4), layout="constrained")
    tasks, methods = distinct(runs, "task"), distinct(runs, "method")
    for ax, (measure, title) in zip(picture.subplots(1, 3, sharey=True), MEASURES.items(), strict=True):
        ax.imshow(means := _means(runs, measure), cmap="Blues", vmin=0, vmax=100, aspect="auto")
        for (row, column), value in np.ndenumerate(means):
            ax.text(column, row, f"{value:.0f}", ha="center", va="center", color="w" if value > 60 else "k")
        ax.set_xticks(range(len(tasks)), tasks, rotation=30, ha="right")
        ax.set_yticks(range(len(methods)), methods)
        ax.set_title(f"{title} (%)", fontsize=10, loc="left")
    return picture


def _means(runs: Runs, measure: str) -> np.ndarray:
    """[methods, tasks], over seeds."""
    tasks = distinct(runs, "task")
    return np.array(
        [
            [fmean(run[measure] for run in matching(runs, method=name, task=task)) for task in tasks]
            for name in distinct(runs, "method")
        ]
    )
