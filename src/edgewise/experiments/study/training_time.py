"""Figure 5: the time to make an explainer ready for PPI's tasks, as they are added one by one."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from edgewise.experiments.study.curves import Runs, distinct, matching, plain, style
from edgewise.experiments.study.families import ppi_family
from edgewise.experiments.study.lineup import BASELINES, PRETRAINED, Lineup, fit_guest
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.tasks import Family
from edgewise.explainers.base import Explainer
from edgewise.explainers.learned import LearnedExplainer
from edgewise.explainers.registry import METHODS
from edgewise.report.tables import text_table

TIMED = (*BASELINES, "EGIB-TA", "EGIB", "EdgeEffects")
SHARE = 0.25  # of the nodes that the other experiments train on


def run(study: Study) -> dict[str, Any]:
    """As in the paper, each stage takes one epoch. GNNExplainer has no fit, and learns as it explains."""
    runs: Runs = []
    for seed in range(study.seeds or 1):
        lineup = Lineup(study, ppi_family(study, seed))
        for name in (*TIMED, *study.guests):
            found = lineup.record(["time"], name, partial(_time, study, lineup.family, name))
            runs.append({"method": name, "seed": seed, **found})
    return {"settings": lineup.family.settings, "runs": runs}


def _time(study: Study, family: Family, name: str) -> dict[str, Any]:
    method = study.guests.get(name) or METHODS[name.removesuffix("-TA")]
    settings = family.settings if issubclass(method, LearnedExplainer) and name in TIMED[:-1] else {}
    epochs, most = 1, round(SHARE * study.scale.ppi_nodes)
    pool = family.unlabelled().draw(most)
    seconds: dict[str, list[float]] = {"once": [], "fit": [], "explain": []}

    def timed(kind: str, work: Callable, *arguments: object, **named: object) -> Any:
        started, result = time.perf_counter(), work(*arguments, **named)
        seconds[kind].append(time.perf_counter() - started)
        return result

    make: Callable[..., Explainer] = partial(method, seed=family.seed, **settings)
    family.encoder.predict(pool.graphs, pool.nodes)  # or the first look would count against one method
    if transfers := name in (*PRETRAINED, "EGIB"):
        first = timed("once", make(family.encoder).fit, pool.graphs, epochs, nodes=pool.nodes, held_out=0)
    for task in family.tasks:
        train, test = task.train.draw(most), task.test.draw(study.scale.scored)
        task.target.predict(test.graphs, test.nodes)
        if transfers and name != "EGIB":
            explainer = timed("fit", first.with_target, task.target)
        elif name in study.guests:
            explainer = timed("fit", fit_guest, make(task.target), train)
        else:
            fit = partial(first.finetune, task.target) if transfers else make(task.target).fit
            explainer = timed("fit", fit, train.graphs, epochs, nodes=train.nodes, held_out=0)
        timed("explain", explainer.explain, test.graphs, test.nodes)
    return {**seconds, "nodes": len(test), "trained_on": len(pool)}


def table(results: dict[str, Any]) -> str:
    runs, rows = results["runs"], []
    for name in distinct(runs, "method"):
        own = matching(runs, method=name)
        parts = [np.mean([run[kind] or [0] for run in own]) for kind in ("once", "fit", "explain")]
        rows.append([name, *map("{:.1f}".format, [*parts, *_totals(own)])])
    counts = [f"{count + 1} task{'s' * bool(count)}" for count in range(len(runs[0]["fit"]))]
    return (
        f"Seconds on PPI, with one epoch on {runs[0]['trained_on']:,} nodes for each stage. "
        f"The totals include explaining {runs[0]['nodes']} nodes for each task.\n\n"
        + text_table(["Method", "Pre-training", "Fit, a task", "Explain, a task", *counts], rows)
    )


def figure(results: dict[str, Any]) -> Figure:
    picture, runs = Figure(figsize=(7, 4), layout="constrained"), results["runs"]
    ax, counts = picture.subplots(), range(1, len(runs[0]["fit"]) + 1)
    for name in distinct(runs, "method"):
        ax.semilogy(counts, _totals(matching(runs, method=name)), marker="o", **style(name))
    ax.set(xlabel="Tasks", ylabel="Seconds", xticks=counts)
    plain(ax, f"Training, and explaining {runs[0]['nodes']} PPI nodes for each task")
    picture.legend(loc="outside right center", frameon=False)
    return picture


def _totals(runs: Runs) -> np.ndarray:
    return np.mean([sum(run["once"]) + np.add(run["fit"], run["explain"]).cumsum() for run in runs], axis=0)
