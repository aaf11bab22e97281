"""Figure 4: how EGIB's fidelity on BACE depends on λ, β and γ."""

from typing import Any

from matplotlib.figure import Figure

from edgewise.experiments.study.curves import Runs, falls, plain, style
from edgewise.experiments.study.families import gin_family
from edgewise.experiments.study.fidelity import measure
from edgewise.experiments.study.lineup import Lineup
from edgewise.experiments.study.scales import Study
from edgewise.experiments.study.scoring import HEADLINE, RATIOS
from edgewise.metrics.fidelity import PROTOCOLS
from edgewise.report.tables import text_table

OTHERS = {"invariance": 1.0, "bottleneck": 1.0}
SWEEPS = {
    "λ": ("invariance", "EGIB-TA", (0.1, 0.3, 0.5, 0.7, 0.9)),
    "β": ("bottleneck", "EGIB-TA", (0.001, 0.01, 0.1, 1.0, 10.0)),
    "γ": ("label", "EGIB", (0.1, 0.3, 0.5, 0.7, 0.9)),
}
CONTROLS = ("TAGE", "Random")


def run(study: Study) -> dict[str, Any]:
    runs: Runs = []
    for seed in range(study.seeds or 1):
        lineup = Lineup(study, gin_family(study, seed))
        task, most = lineup.family.tasks[0], study.scale.varied
        for symbol, (setting, method, values) in SWEEPS.items():
            for value in values:
                found = measure(lineup, task, method, OTHERS | {setting: value}, most)
                runs.append(found | {"sweep": symbol, "value": value})
        runs += [measure(lineup, task, name, most=most) for name in CONTROLS]
    return {"ratios": RATIOS, "settings": OTHERS, "TAGE": lineup.settings("TAGE"), "runs": runs}


def table(results: dict[str, Any]) -> str:
    points: dict[str, dict[str, Any]] = {
        f"{method}, {symbol} = {value:g}": {"sweep": symbol, "value": value}
        for symbol, (_, method, values) in SWEEPS.items()
        for value in values
    }
    rows = [
        [name, *(f"{_mean(results, protocol, **wanted):.3f}" for protocol in PROTOCOLS)]
        for name, wanted in (points | {name: {"method": name} for name in CONTROLS}).items()
    ]
    caption = "Fidelity+ on BACE with a tenth of the edges deleted. λ and β are 1 where not given."
    return f"{caption}\n\n{text_table(['Method', *PROTOCOLS], rows)}"


def figure(results: dict[str, Any]) -> Figure:
    picture = Figure(figsize=(10, 5.6), layout="constrained")
    panels = picture.subplots(len(PROTOCOLS), len(SWEEPS), sharex="col", sharey="row")
    for row, protocol in zip(panels, PROTOCOLS, strict=True):
        for ax, (symbol, (_, method, values)) in zip(row, SWEEPS.items(), strict=True):
            means = [_mean(results, protocol, sweep=symbol, value=value) for value in values]
            ax.plot([f"{value:g}" for value in values], means, marker="o", **style(method))
            for name in CONTROLS:
                ax.axhline(_mean(results, protocol, method=name), **style(name))
            plain(ax, f"{method} against {symbol}, {protocol}")
        row[0].set_ylabel("Fidelity+")
    picture.legend(panels[0, 0].lines[1:], CONTROLS, loc="outside lower center", ncols=2, frameon=False)
    return picture


def _mean(results: dict[str, Any], protocol: str, **wanted: object) -> float:
    return float(falls(results["runs"], protocol, **wanted)[HEADLINE].mean())
