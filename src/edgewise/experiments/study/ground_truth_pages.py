"""The table and the pictures of the ground-truth experiment."""

from typing import Any

import networkx
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgewise.core.edges import rank_within
from edgewise.experiments.study.curves import Runs, distinct, matching
from edgewise.report.curves import OURS
from edgewise.report.graph import lay_out
from edgewise.report.tables import text_table

MUTAGENICITY, BA = "Mutagenicity", "BA-2motifs"
_METHODS = ("GNNExplainer", "PGExplainer", "ReFine", "TAGE", "EGIB-TA", "EGIB")
PUBLISHED = {
    MUTAGENICITY: dict(zip(_METHODS, (59.77, 80.38, 71.48, 89.49, 98.21, 98.31), strict=True)),
    BA: dict(zip(_METHODS, (66.22, 75.05, 73.27, 75.81, 82.81, 88.09), strict=True)),
}


def table(results: dict[str, Any]) -> str:
    data = results["data"]
    parts = [f"{data}: pooled edge AUC in %, for each seed.", _by_seed(results["runs"], data)]
    if effects := results["effects"]:
        means = {name: np.mean([own[name] for own in effects], axis=0) for name in effects[0]}
        rows = [[name, *map("{:.2f}".format, own)] for name, own in means.items()]
        parts += [
            "The mean fall in the log-odds of a house when one edge is deleted.",
            text_table(["Graphs with a", "An edge of the motif", "Another edge"], rows),
        ]
    return "\n\n".join(parts)


def _by_seed(runs: Runs, data: str) -> str:
    seeds, classes = distinct(runs, "seed"), ["Cycles", "Houses"] if data == BA else []

    def row(name: str, values: list[float], *more: str) -> list[str]:
        return [name, *map("{:.0f}".format, values), f"{np.mean(values):.2f}", f"{np.std(values):.2f}", *more]

    accuracies = [100 * matching(runs, seed=seed)[0]["accuracy"] for seed in seeds]
    rows = [row("The GIN's accuracy", accuracies, "", *[""] * len(classes))]
    for name in distinct(runs, "method"):
        own = matching(runs, method=name)
        by_class = map("{:.1f}".format, np.mean([run["auc_by_class"] for run in own], axis=0)[: len(classes)])
        rows.append(row(name, [run["auc"] for run in own], str(PUBLISHED[data].get(name, "")), *by_class))
    return text_table(["Method", *map(str, seeds), "Mean", "SD", "Paper", *classes], rows)


def figure(results: dict[str, Any]) -> Figure:
    """The first scored graph of each class, at seed 0, with as many edges marked as the motif has."""
    runs, shown = matching(results["runs"], seed=0), results["examples"]
    picture = Figure(figsize=(1.2 * (len(runs) + 1), 1.7 * len(shown)), layout="constrained")
    panels = picture.subplots(len(shown), len(runs) + 1, squeeze=False)
    for number, (row, example) in enumerate(zip(panels, shown, strict=True)):
        edges, truth = list(map(tuple, example["edges"])), example["truth"]
        places = lay_out(networkx.Graph(edges))
        for ax, scores in zip(row, [truth, *(run["examples"][number] for run in runs)], strict=True):
            once = {
                edge: float(score) for edge, score in zip(edges, scores, strict=True) if edge[0] < edge[1]
            }
            _draw(ax, places, once, sum(truth) // 2)
    for ax, name in zip(panels[0], ["Ground truth", *distinct(runs, "method")], strict=True):
        ax.set_title(name, fontsize=9)
    return picture


def _draw(ax: Axes, places: dict, scores: dict[tuple, float], marked: int) -> None:
    ranks = rank_within(torch.zeros(len(scores), dtype=torch.long), torch.tensor([*scores.values()]))
    for edge, top in zip(scores, (ranks < marked).tolist(), strict=True):
        ends = np.transpose([places[end] for end in edge])
        ax.plot(
            *ends, "o-", color=OURS if top else "#b8bec7", linewidth=1 + 1.5 * top, markersize=2, zorder=top
        )
    ax.set_axis_off()
