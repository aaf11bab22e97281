"""Tables 1 and 2: EGIB's first stage, with one part after another taken away."""

from typing import Any

from matplotlib.figure import Figure

from edgewise.experiments.study.curves import Runs, fidelity_figure, fidelity_tables
from edgewise.experiments.study.families import FAMILIES, GIN, PPI
from edgewise.experiments.study.fidelity import measure
from edgewise.experiments.study.lineup import Lineup, Settings
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.scoring import RATIOS

BERNOULLI = {"sampler": "bernoulli", "size": 1e-4, "entropy": 0.01}
VARIANTS: dict[str, Settings] = {
    "No invariance": {"invariance": 0.0},
    "Bernoulli, L1": BERNOULLI | {"bottleneck": 0.0},
    "Bernoulli": BERNOULLI,
}


def run(study: Study) -> dict[str, Any]:
    """None is tuned, since settings that were chosen for the whole method would favour it."""
    runs: Runs = []
    for name in (GIN, PPI):
        for seed in range(study.seeds or 1):
            lineup = Lineup(study, FAMILIES[name](study, seed))
            for variant, changes in {**VARIANTS, "EGIB-TA": {}}.items():
                runs += [
                    measure(lineup, task, "EGIB-TA", changes, study.scale.varied) | {"method": variant}
                    for task in lineup.family.tasks
                ]
            runs += [measure(lineup, task, "Random") for task in lineup.family.tasks]
    return {"ratios": RATIOS, "variants": VARIANTS, "runs": runs}


def table(results: dict[str, Any]) -> str:
    return fidelity_tables(results["runs"], "EGIB-TA", list(VARIANTS), "variant")


def figure(results: dict[str, Any]) -> Figure:
    return fidelity_figure(results["runs"])
