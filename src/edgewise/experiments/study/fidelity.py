"""Figure 3: fidelity against sparsity, for every explainer on the tasks of one encoder."""

import json
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from edgewise.experiments.study.curves import Runs, fidelity_figure, fidelity_tables
from edgewise.experiments.study.families import FAMILIES
from edgewise.experiments.study.lineup import BASELINES, CANDIDATES, Lineup, Settings
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.scoring import RATIOS, under_both_protocols
from edgewise.experiments.study.tasks import Task
from edgewise.report.tables import text_table


def run(study: Study, family: str) -> dict[str, Any]:
    """Settings are chosen once, with seed 0."""
    runs: Runs = []
    first = Lineup(study, FAMILIES[family](study, 0))
    chosen = {name: first.settings(name) for name in CANDIDATES}
    for seed in range(study.seeds or 1):
        lineup = Lineup(study, FAMILIES[family](study, seed) if seed else first.family, chosen)
        runs += [measure(lineup, task, name) for task in lineup.family.tasks for name in lineup.names]
    trials = {name: first.trials(name) for name in CANDIDATES}
    return {"ratios": RATIOS, "candidates": CANDIDATES, "trials": trials, "settings": chosen, "runs": runs}


def measure(
    lineup: Lineup, task: Task, name: str, settings: Settings | None = None, most: int | None = None
) -> dict[str, Any]:
    settings = lineup.settings(name) if settings is None else settings
    ready = partial(lineup.ready, name, task, settings, most)
    curves = lineup.record(
        [task.name, "fidelity", settings, most],
        name,
        lambda: under_both_protocols(ready(), task, lineup.study.scale.scored),
    )
    return {"task": task.name, "method": name, "seed": lineup.family.seed, **curves}


def table(results: dict[str, Any]) -> str:
    rows = [
        [name, ", ".join(map("{:.3f}".format, trials)), json.dumps(results["settings"][name])]
        for name, trials in results["trials"].items()
    ]
    return "\n\n".join(
        [
            fidelity_tables(results["runs"], "EGIB", BASELINES, "baseline"),
            "Each candidate's Fidelity+ on the first task's validation split, and the settings chosen.",
            text_table(["Method", "Candidates", "Beyond the defaults"], rows),
        ]
    )


def figure(results: dict[str, Any]) -> Figure:
    return fidelity_figure(results["runs"])
