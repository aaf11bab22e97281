"""The faithfulness benchmark's tables and its plot."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from edgewise.datasets.molecules import ASSAYS, RULES
from edgewise.experiments.entrants import TWO_RINGS
from edgewise.metrics.intervals import mean_with_interval
from edgewise.report.curves import CONTROL, OURS
from edgewise.report.tables import text_table

WITH_TRUTH = ("Mutagenicity", *RULES)
# The methods that are plotted, and where each one's name goes, in points.
LABELS = {
    "EdgeEffects": (0, -17),
    "Search": (0, 9),
    "EGIB": (0, 9),
    "Occlusion": (0, -17),
    "Greedy": (0, 9),
    "PyG PGExplainer": (45, -17),
    "PyG GNNExplainer": (0, -17),
    "PyG integrated gradients": (0, 9),
}


class Figures:
    """Means of the runs. A task counts the same whatever its number of instances."""

    def __init__(self, results: dict[str, Any]) -> None:
        self.runs, self.seconds = results["runs"], results["cpu_seconds"]
        self.seeds = sorted({run["seed"] for run in self.runs})

    def methods(self, task: str) -> list[str]:
        return next(list(run["methods"]) for run in self.runs if run["task"] == task)

    def by_seed(self, method: str, measure: str, tasks: Collection[str]) -> list[float]:
        def own(seed: int) -> list[Any]:
            return [
                run["methods"][method] for run in self.runs if run["task"] in tasks and run["seed"] == seed
            ]

        return [float(np.mean([np.mean(found[measure]) for found in own(seed)])) for seed in self.seeds]

    def mean(self, method: str, measure: str, tasks: Collection[str]) -> float:
        return float(np.mean(self.by_seed(method, measure, tasks)))

    def share(self, method: str, of: str, tasks: Collection[str]) -> str:
        ours, theirs = (self.mean(name, "fidelity", tasks) for name in (method, of))
        return f"{ours / theirs:.0%}" if theirs > 0 else ""

    def margin(self, method: str, tasks: Collection[str]) -> float:
        """Half the width of the 95% interval over one seed's instances. Seeds share most of those."""
        runs = [run for run in self.runs if run["task"] in tasks and run["seed"] == self.seeds[0]]
        falls = torch.tensor([fall for run in runs for fall in run["methods"][method]["fidelity"]])
        _, low, high = mean_with_interval(falls)
        return (high - low) / 2

    def cost(self, method: str) -> float:
        ours, unit = (sum(self.seconds[task][name] for task in ASSAYS) for name in (method, "pass"))
        return ours / unit

    def fidelities(self, method: str, tasks: Collection[str]) -> list[str]:
        plain = f"{self.mean(method, 'fidelity', tasks):.3f} ± {self.margin(method, tasks):.3f}"
        return [plain, *(f"{self.mean(method, side, tasks):.3f}" for side in ("robust_plus", "robust_minus"))]

    def seeds_of(self, method: str, measure: str, tasks: Collection[str], digits: int) -> str:
        return " ".join(f"{value:.{digits}f}" for value in self.by_seed(method, measure, tasks))


def table(results: dict[str, Any]) -> str:
    figures, pretraining = Figures(results), results["pretraining"]
    times = ", ".join(f"{seconds:.0f} s" for seconds in pretraining["seconds"])
    fits = ", ".join(f"{run['fit_seconds']:.0f} s" for run in figures.runs if run["task"] == "Cora")
    return "\n\n".join(
        [
            "Means over the seeds, with a tenth of the edges deleted. Cost is in forward passes. The last "
            "columns are pooled edge AUC in %.",
            _main_table(figures),
            "By task and by seed. AUC is the mean of the four sets with a ground truth.",
            _details_table(figures),
            "Molecules with two separate benzene rings, on the Benzene head.",
            _redundancy_table(figures),
            f"Cora's test nodes. Fitting EdgeEffects took {fits} of one thread, beside other work.",
            _cora_table(figures),
            f"Reading {pretraining['molecules']:,} molecules and pre-training EdgeEffects took {times}.",
        ]
    )


def _main_table(figures: Figures) -> str:
    rows = [
        [
            method,
            f"{figures.cost(method):.1f}",
            *figures.fidelities(method, ASSAYS),
            *(figures.share(method, of, ASSAYS) for of in ("Occlusion", "Greedy")),
            *(f"{figures.mean(method, 'auc', [task]):.1f}" for task in WITH_TRUTH),
        ]
        for method in figures.methods("BACE")
    ]
    header = ["Method", "Cost", "Fidelity+", "Robust+", "Robust−", "Of occlusion", "Of greedy", *WITH_TRUTH]
    return text_table(header, rows)


def _details_table(figures: Figures) -> str:
    rows = [
        [
            method,
            *(f"{figures.mean(method, 'fidelity', [task]):.3f}" for task in ASSAYS),
            figures.seeds_of(method, "fidelity", ASSAYS, 3),
            figures.seeds_of(method, "auc", WITH_TRUTH, 1),
        ]
        for method in figures.methods("BACE")
    ]
    return text_table(["Method", *ASSAYS, "Fidelity+ by seed", "AUC by seed"], rows)


def _redundancy_table(figures: Figures) -> str:
    rows = [
        [
            method,
            *figures.fidelities(method, [TWO_RINGS]),
            f"{figures.mean(method, 'auc', [TWO_RINGS]):.1f}",
            f"{figures.mean(method, 'every_cause', [TWO_RINGS]):.0f}%",
            figures.seeds_of(method, "fidelity", [TWO_RINGS], 3),
        ]
        for method in figures.methods(TWO_RINGS)
    ]
    header = ["Method", "Fidelity+", "Robust+", "Robust−", "AUC", "Cuts both", "Fidelity+ by seed"]
    return text_table(header, rows)


def _cora_table(figures: Figures) -> str:
    seconds = figures.seconds["Cora"]
    rows = [
        [
            method,
            f"{seconds[method] / seconds['Greedy']:.2%}",
            *figures.fidelities(method, ["Cora"]),
            figures.share(method, "Greedy", ["Cora"]),
            figures.seeds_of(method, "fidelity", ["Cora"], 3),
        ]
        for method in figures.methods("Cora")
    ]
    header = [
        "Method",
        "Of greedy's time",
        "Fidelity+",
        "Robust+",
        "Robust−",
        "Of greedy",
        "Fidelity+ by seed",
    ]
    return text_table(header, rows)


def figure(results: dict[str, Any]) -> Figure:
    figures, picture = Figures(results), Figure(figsize=(7.5, 4), layout="constrained")
    ax = picture.subplots()
    for method, offset in LABELS.items():
        values, cost = figures.by_seed(method, "fidelity", ASSAYS), figures.cost(method)
        colour = OURS if method in ("EdgeEffects", "Search") else CONTROL
        ax.plot([cost, cost], [min(values), max(values)], color=colour, linewidth=1)
        ax.plot(cost, np.mean(values), "o", color=colour)
        end = max(values) if offset[1] > 0 else min(values)
        ax.annotate(method, (cost, end), offset, textcoords="offset points", ha="center", color=colour)
    chance = figures.mean("Random", "fidelity", ASSAYS)
    ax.axhline(chance, color=CONTROL, linestyle="--", linewidth=0.8)
    ax.annotate(
        "Random bonds", (15, chance), (0, -13), textcoords="offset points", ha="center", color=CONTROL
    )
    ax.set(xscale="log", xlim=(0.8, 700), xlabel="Cost, in forward passes of the model")
    ax.set(ylim=(0, 1.12 * ax.get_ylim()[1]), ylabel="Fidelity+: higher is better")
    ax.xaxis.set_major_formatter(ScalarFormatter())
    ax.set_title("Held-out molecules of four assays. Lines span the seeds.", fontsize=11, loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    return picture
