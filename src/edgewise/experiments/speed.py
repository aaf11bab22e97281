"""Throughput and peak memory, as graphs grow in number and in size. The models are untrained."""

import logging
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCN
from torch_geometric.utils import to_undirected

from edgewise.chem.demo import demo_table
from edgewise.chem.molecules import parse_all
from edgewise.chem.predictor import WIDTH, device, new_encoder
from edgewise.core.errors import EdgewiseWarning
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.experiments import pyg_baselines as pyg
from edgewise.experiments.contests import least_seconds
from edgewise.experiments.processes import in_a_new_process, watching_memory
from edgewise.explainers.base import Explainer
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.egib import EGIB
from edgewise.explainers.occlusion import Occlusion
from edgewise.explainers.search import Search
from edgewise.report.tables import text_table

SEEDS = 1
MOLECULES, FACTOR, LARGEST_ATOMS, HUB_DEGREE, HUB_FEATURES = 50, 10, 500, 2_000, 16
BASE, MORE, LARGER, LARGEST, HUB = "Base", "10× graphs", "10× size", "500 atoms", "Hub node"
METHODS: dict[str, Callable[[Target, int], Explainer]] = {
    "EGIB": EGIB,
    "EdgeEffects": EdgeEffects,
    "Search": lambda target, seed: Search(target, seed=seed),
    "Occlusion": Occlusion,
    "PyG PGExplainer": pyg.PyGPGExplainer,
    "PyG GNNExplainer": pyg.PyGGNNExplainer,
    "PyG integrated gradients": pyg.PyGIntegratedGradients,
}

log = logging.getLogger(__name__)


def run(seeds: int) -> dict[str, Any]:
    pyg.require_captum()
    runs = []
    for seed in range(seeds):
        for method in METHODS:
            for case in (BASE, MORE, LARGER, LARGEST, *([] if method.startswith("PyG") else [HUB])):
                runs.append(in_a_new_process(measure, method, case, seed))
                log.info(f"{method}, {case}: {runs[-1]['seconds']:.2f} s.")
    return {"device": str(device()), "runs": runs}


def measure(method: str, case: str, seed: int) -> dict[str, Any]:
    """Memory is the process's peak while explaining, above what it held after a warm-up on one small case."""
    with seeded(seed):
        target, small, job = _nodes() if case == HUB else _molecules(case)
    with warnings.catch_warnings(action="ignore", category=EdgewiseWarning):
        explainer = METHODS[method](target, seed).fit(small[0], epochs=1, nodes=small[1])
    explainer.explain(*small)
    with watching_memory() as sizes:
        seconds = least_seconds(lambda: explainer.explain(*job), time.perf_counter)
    found = {"method": method, "case": case, "seed": seed, "count": len(job[0]), "seconds": seconds}
    return found | {"megabytes": (max(sizes) - sizes[0]) / 1e6}


def chained(graphs: list[Data]) -> Data:
    """One molecule, with a single bond from the last atom of each to the first of the next."""
    batch = Batch.from_data_list(graphs)
    links = torch.stack([batch.ptr[1:-1] - 1, batch.ptr[1:-1]])
    edge_index = torch.cat([batch.edge_index, links, links.flip(0)], dim=1)
    edge_attr = torch.cat(
        [batch.edge_attr, batch.edge_attr.new_zeros(links.numel(), batch.edge_attr.size(1))]
    )
    return Data(x=batch.x, edge_index=edge_index, edge_attr=edge_attr)


def _molecules(case: str) -> tuple[Target, tuple, tuple]:
    graphs = list(parse_all(demo_table().columns["smiles"][: MOLECULES * FACTOR])[0].values())
    atoms = np.cumsum([graph.num_nodes for graph in graphs])
    jobs = {
        BASE: graphs[:MOLECULES],
        MORE: graphs,
        LARGER: [chained(graphs[first::MOLECULES]) for first in range(MOLECULES)],
        LARGEST: [chained(graphs[: np.searchsorted(atoms, LARGEST_ATOMS) + 1])],
    }
    target = Target(
        new_encoder().eval(), readout="mean", head=nn.Linear(WIDTH, 2).to(device()), task="multiclass"
    )
    return target, (graphs[:2], None), (jobs[case], None)


def _nodes() -> tuple[Target, tuple, tuple]:
    """A star whose every ray is two edges long, and a short path for the warm-up."""
    rays, path = torch.arange(1, HUB_DEGREE + 1), torch.arange(4)
    spokes, tips = torch.stack([0 * rays, rays]), torch.stack([rays, rays + HUB_DEGREE])
    star, short = (
        Data(x=torch.randn(int(edges.max()) + 1, HUB_FEATURES), edge_index=to_undirected(edges))
        for edges in (torch.cat([spokes, tips], dim=1), torch.stack([path, path + 1]))
    )
    target = Target(GCN(HUB_FEATURES, 64, 2, 4).to(device()), level="node", task="multiclass")
    return target, ([short], [1, 2]), ([star], [0])


def table(results: dict[str, Any]) -> str:
    cases = (BASE, MORE, LARGER, LARGEST, HUB)

    def rows(measure: str) -> list[list[str]]:
        found = [[_mean(results, method, case, measure) for case in cases] for method in METHODS]
        return [[method, *map(_shown, own)] for method, own in zip(METHODS, found, strict=True)]

    return "\n\n".join(
        [
            f"Graphs or nodes explained per second, on {results['device']}.",
            text_table(["Method", *cases], rows("throughput")),
            "Peak main memory while explaining, in MB above the warmed-up process.",
            text_table(["Method", *cases], rows("megabytes")),
        ]
    )


def figure(results: dict[str, Any]) -> Figure:
    picture, cases = Figure(figsize=(11, 4), layout="constrained"), (BASE, MORE, LARGER)
    panels, places = picture.subplots(1, 2, sharey=True), np.arange(len(METHODS))
    titles = {"throughput": "Graphs per second", "megabytes": "Peak memory, in MB"}
    for ax, (measure, title) in zip(panels, titles.items(), strict=True):
        for case, marker in zip(cases, "os^", strict=True):
            ax.plot([_mean(results, method, case, measure) for method in METHODS], places, marker, label=case)
        ax.set(xlabel=title, yticks=places, yticklabels=list(METHODS))
        ax.grid(axis="y", color="#e5e7eb")
        ax.spines[["top", "right"]].set_visible(False)
    panels[0].set_xscale("log")
    panels[0].invert_yaxis()
    panels[1].legend(frameon=False)
    return picture


def _mean(results: dict[str, Any], method: str, case: str, measure: str) -> float | None:
    runs = [run for run in results["runs"] if (run["method"], run["case"]) == (method, case)]
    values = [run["count"] / run["seconds"] if measure == "throughput" else run[measure] for run in runs]
    return float(np.mean(values)) if values else None


def _shown(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
