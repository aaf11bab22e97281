"""The models that the study explains: each head's score, beside that of a head on an untrained encoder."""

from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from edgewise.experiments.study.curves import distinct, matching, plain
from edgewise.experiments.study.families import FAMILIES
from edgewise.experiments.study.scales import Study
from edgewise.report.curves import CONTROL, OURS
from edgewise.report.tables import text_table

KINDS = {"Pre-trained": True, "Untrained": False}


def run(study: Study) -> dict[str, Any]:
    runs = [
        {"task": f"{task.name} ({name})", "trained": trained, "seed": seed, "roc_auc": task.quality}
        for name, make in FAMILIES.items()
        for seed in range(study.seeds or 1)
        for trained in KINDS.values()
        for task in make(study, seed, trained).tasks
    ]
    return {"runs": runs}


def table(results: dict[str, Any]) -> str:
    rows = [[task, *map("{:.3f}".format, own)] for task, own in _means(results).items()]
    return f"Test ROC-AUC of a two-layer head on a frozen encoder.\n\n{text_table(['Task', *KINDS], rows)}"


def figure(results: dict[str, Any]) -> Figure:
    picture, means = Figure(figsize=(7, 4.5), layout="constrained"), _means(results)
    ax = picture.subplots()
    for kind, values, marker, colour in zip(
        KINDS, np.transpose([*means.values()]), "ox", (OURS, CONTROL), strict=True
    ):
        ax.plot(values, list(means), marker, color=colour, label=kind)
    ax.invert_yaxis()
    ax.grid(axis="y", alpha=0.3)
    plain(ax, "Test ROC-AUC of a head on a frozen encoder")
    picture.legend(loc="outside lower center", ncols=2, frameon=False)
    return picture


def _means(results: dict[str, Any]) -> dict[str, list[float]]:
    runs = results["runs"]
    return {
        task: [
            fmean(run["roc_auc"] for run in matching(runs, task=task, trained=own)) for own in KINDS.values()
        ]
        for task in distinct(runs, "task")
    }
