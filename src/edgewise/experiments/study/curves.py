"""Tables and figures of runs that each have a task, a method, a seed and a curve for each protocol."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgewise.experiments.study.scoring import HEADLINE, RATIOS
from edgewise.metrics.fidelity import PROTOCOLS
from edgewise.metrics.intervals import mean_with_interval
from edgewise.report.tables import text_table

Runs = list[dict[str, Any]]
STYLES = {
    "Random": ("#6b7280", ":"),
    "Occlusion": ("#111111", ":"),
    "GNNExplainer": ("#56b4e9", "--"),
    "PGExplainer": ("#cc79a7", "--"),
    "ReFine": ("#b5a300", "--"),
    "TAGE": ("#0072b2", "--"),
    "EGIB-TA": ("#e69f00", "-"),
    "EGIB": ("#c8372d", "-"),
    "EdgeEffects": ("#009e73", "-."),
    "Search": ("#005a3c", "-."),
    "No invariance": ("#0072b2", "--"),
    "Bernoulli, L1": ("#cc79a7", "--"),
    "Bernoulli": ("#009e73", "--"),
}


def distinct(runs: Runs, key: str) -> list:
    return list(dict.fromkeys(run[key] for run in runs))


def matching(runs: Runs, **wanted: object) -> Runs:
    return [run for run in runs if wanted.items() <= run.items()]


def falls(runs: Runs, protocol: str, **wanted: object) -> np.ndarray:
    """[ratios, instances], as a mean over seeds."""
    return np.mean([run[protocol] for run in matching(runs, **wanted)], axis=0)


def style(method: str) -> dict[str, Any]:
    """Other methods take matplotlib's next colour."""
    return dict(zip(("color", "linestyle"), STYLES.get(method, ()), strict=False)) | {"label": method}


def plain(ax: Axes, title: str) -> None:
    ax.set_title(title, fontsize=10, loc="left")
    ax.spines[["top", "right"]].set_visible(False)


def fidelity_tables(runs: Runs, method: str, rivals: Sequence[str], kind: str) -> str:
    """A table for each protocol, with the lead of `method` over whichever rival does best on each task."""
    tasks, parts = distinct(runs, "task"), []
    for protocol in PROTOCOLS:
        found = {
            name: [falls(runs, protocol, task=task, method=name)[HEADLINE] for task in tasks]
            for name in distinct(runs, "method")
        }
        means = {name: [values.mean() for values in own] for name, own in found.items()}
        rows = [[name, *map("{:.3f}".format, [*own, np.mean(own)])] for name, own in means.items()]
        leads = [
            _lead(found[method][column], (found[name][column] for name in rivals))
            for column in range(len(tasks))
        ]
        rows.append([f"{method} − best {kind}", *leads, ""])
        parts += [
            f"Fidelity+ with a tenth of the edges deleted, {protocol} protocol. ± is half a 95% interval.",
            text_table(["Method", *tasks, "Mean"], rows),
        ]
    return "\n\n".join(parts)


def fidelity_figure(runs: Runs) -> Figure:
    tasks = distinct(runs, "task")
    picture = Figure(figsize=(3.1 * len(tasks), 6.4), layout="constrained")
    panels = picture.subplots(len(PROTOCOLS), len(tasks), sharex=True, squeeze=False)
    for row, protocol in zip(panels, PROTOCOLS, strict=True):
        for ax, task in zip(row, tasks, strict=True):
            for method in distinct(runs, "method"):
                curve = falls(runs, protocol, task=task, method=method).mean(1)
                ax.plot(1 - np.array(RATIOS), curve, marker=".", **style(method))
            plain(ax, f"{task}, {protocol}")
        row[0].set_ylabel("Fidelity+")
    for ax in panels[-1]:
        ax.set_xlabel("Sparsity asked for")
    picture.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return picture


def _lead(own: np.ndarray, rivals: Iterable[np.ndarray]) -> str:
    mean, low, high = mean_with_interval(torch.from_numpy(own - max(rivals, key=np.mean)))
    return f"{mean:+.3f} ± {(high - low) / 2:.3f}"
