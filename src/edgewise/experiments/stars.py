"""Table 1 of the GraphMask poster: which edges of a star does each method keep?"""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch_geometric.data import Data

from edgewise.core.explanation import Explanation
from edgewise.experiments.star_task import StarTask, make_task
from edgewise.explainers.bottleneck import InformationBottleneck
from edgewise.explainers.erasure import ErasureSearch
from edgewise.explainers.gated import GatedExplainer
from edgewise.explainers.gnn_explainer import GNNExplainer
from edgewise.explainers.graphmask import GraphMask
from edgewise.explainers.integrated_gradients import IntegratedGradients
from edgewise.explainers.non_amortised import NonAmortisedGraphMask
from edgewise.metrics.truth import precision_recall_f1
from edgewise.report.layers import SHUT
from edgewise.report.tables import text_table

SEEDS = 5
EVERY_EDGE = "Every edge"
# Precision, recall and F1, in %.
POSTER: dict[type[GatedExplainer], tuple[float, float, float]] = {
    ErasureSearch: (100.0, 16.7, 28.6),
    IntegratedGradients: (88.3, 93.5, 90.8),
    InformationBottleneck: (55.3, 51.5, 52.6),
    GNNExplainer: (100.0, 16.8, 28.7),
    NonAmortisedGraphMask: (96.7, 26.2, 41.2),
    GraphMask: (98.8, 100.0, 99.4),
}
# From scores to what a method's `threshold` is compared with. A star has one layer, and directed edges.
STRENGTHS: dict[type[GatedExplainer], Callable[[Tensor], Tensor]] = {
    IntegratedGradients: lambda scores: scores.abs() / scores.abs().max().clamp(min=1e-30),
    InformationBottleneck: lambda scores: scores,
    GNNExplainer: lambda scores: scores,
}
X, Y, OTHER = "#b3261e", "#2563a8", "#52606d"

log = logging.getLogger(__name__)


def run(seeds: int) -> dict[str, Any]:
    runs = []
    for seed in range(seeds):
        runs.append(trial(make_task(seed), seed))
        log.info(f"Seed {seed}: GraphMask's F1 is {runs[-1]['methods']['GraphMask']['scores'][2]:.1f}.")
    return {"settings": {method.__name__: asdict(method.Settings()) for method in POSTER}, "runs": runs}


def trial(task: StarTask, seed: int) -> dict[str, Any]:
    """The star that is drawn is the first test star with at least three edges of x and two of y."""
    truth = _truth(task.test)
    shown = next(
        (
            i
            for i, star in enumerate(task.test)
            if _roles(star).bincount(minlength=3)[1:].ge(torch.tensor([3, 2])).all()
        ),
        0,
    )
    methods: dict[str, dict] = {EVERY_EDGE: {"scores": _in_percent(torch.ones_like(truth), truth)}}
    for method in POSTER:
        started = time.process_time()
        explainer = method(task.target, seed).fit(task.train)
        found: dict[str, Any] = {"fit_seconds": time.process_time() - started}
        explanations = explainer.explain(task.test)
        gates = [bits[0] for explanation in explanations if (bits := explanation.gates) is not None]
        if strength := STRENGTHS.get(method):
            found["threshold"] = best_threshold(
                _strengths(strength, explainer.explain(task.dev)), _truth(task.dev)
            )
            gates = [strength(explanation.scores) > found["threshold"] for explanation in explanations]
        found |= {"scores": _in_percent(torch.cat(gates), truth), "example": gates[shown].tolist()}
        methods[method.__name__] = found
    return {
        "seed": seed,
        "accuracy": 100 * task.accuracy(task.test),
        "example": _roles(task.test[shown]).tolist(),
        "methods": methods,
    }


def best_threshold(strengths: Tensor, truth: Tensor) -> float:
    candidates = torch.cat([strengths.new_zeros(1), strengths.quantile(torch.linspace(0, 1, 201))]).tolist()
    return max(candidates, key=lambda threshold: precision_recall_f1(strengths > threshold, truth)[2])


def _strengths(strength: Callable[[Tensor], Tensor], explanations: list[Explanation]) -> Tensor:
    return torch.cat([strength(explanation.scores) for explanation in explanations])


def _truth(stars: list[Data]) -> Tensor:
    return torch.cat([star.edge_truth for star in stars])


def _roles(star: Data) -> Tensor:
    """1 for an edge of colour x, 2 for one of y, and otherwise 0."""
    of_x, of_y = star.x[1].long().chunk(2)
    return (of_x + 2 * of_y)[star.edge_type]


def _in_percent(chosen: Tensor, truth: Tensor) -> list[float]:
    return [100 * value for value in precision_recall_f1(chosen, truth)]


def table(results: dict[str, Any]) -> str:
    runs, poster, rows = results["runs"], {method.__name__: row for method, row in POSTER.items()}, []
    for name in runs[0]["methods"]:
        scores = np.array([run["methods"][name]["scores"] for run in runs])
        published = " / ".join(f"{value:.1f}" for value in poster.get(name, ()))
        by_seed = " ".join(f"{value:.1f}" for value in scores[:, 2])
        rows.append([name, *(f"{value:.1f}" for value in scores.mean(0)), published, by_seed])
    accuracies = ", ".join(f"{run['accuracy']:.1f}" for run in runs)
    fits = ", ".join(f"{run['methods']['GraphMask']['fit_seconds']:.0f} s" for run in runs)
    return "\n\n".join(
        [
            "Means over the seeds, in %. Thresholds are fitted to the dev split's ground truth.",
            text_table(["Method", "Precision", "Recall", "F1", "Poster", "F1 by seed"], rows),
            f"The R-GCN's test accuracy was {accuracies}. Fitting GraphMask took {fits} of CPU time.",
        ]
    )


def figure(results: dict[str, Any]) -> Figure:
    run, picture = results["runs"][0], Figure(figsize=(11, 6), layout="constrained")
    roles = np.array(run["example"])
    panels = {"The star": roles >= 0, "What the answer depends on": roles > 0}
    panels |= {method.__name__: run["methods"][method.__name__]["example"] for method in POSTER}
    angles = np.linspace(0, 2 * np.pi, len(roles), endpoint=False)
    for ax, (title, kept) in zip(picture.subplots(2, 4).flat, panels.items(), strict=True):
        for angle, role, is_kept in zip(angles, roles, kept, strict=True):
            colour = (OTHER, X, Y)[role] if is_kept else SHUT
            leaf = np.cos(angle), np.sin(angle)
            ax.plot(
                [0, leaf[0]], [0, leaf[1]], "-o", color=colour, linewidth=3 if is_kept else 1, markevery=[1]
            )
            ax.text(
                1.2 * leaf[0], 1.2 * leaf[1], " xy"[role], color=(OTHER, X, Y)[role], ha="center", va="center"
            )
        ax.plot(0, 0, "o", color="#1f2933", markersize=10)
        ax.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
        ax.set_title(title, fontsize=11)
        ax.set_axis_off()
    picture.suptitle(
        "Are there more x edges than y edges? With hindsight, a few edges or none will keep the answer."
    )
    return picture
