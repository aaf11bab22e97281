"""Time and memory on a graph of a million nodes. The graph is random, and the models are untrained."""

import time
from functools import partial
from typing import Any, cast

import torch
from matplotlib.figure import Figure
from torch_geometric.data import Data
from torch_geometric.nn import GCN, GraphSAGE

from edgewise.core.fields import LARGEST_FIELD, Fields
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.experiments.processes import in_a_new_process, watching_memory
from edgewise.explainers.edge_effects import EdgeEffects
from edgewise.explainers.search import Search
from edgewise.metrics.evaluation import evaluate
from edgewise.report.curves import OURS
from edgewise.report.tables import text_table

SEEDS = 1
NODES, EDGES, EXPLAINED = 1_000_000, 10_000_000, 1_000
FEATURES, WIDTH, CLASSES = 32, 64, 4
EPOCHS = 1
MODELS = {"GraphSAGE": GraphSAGE, "GCN": GCN}


def run(seeds: int) -> dict[str, Any]:
    jobs = [
        partial(measure, model, NODES, EDGES, EXPLAINED, seed) for seed in range(seeds) for model in MODELS
    ]
    return {"nodes": NODES, "edges": EDGES, "explained": EXPLAINED, "runs": list(map(in_a_new_process, jobs))}


def make_graph(nodes: int, edges: int) -> Data:
    """Undirected, with hubs: a node's degree falls as the root of its number."""
    ends = ((3 + torch.rand(2, edges // 2, dtype=torch.double) * nodes**0.5) ** 2).long() % nodes
    return Data(x=torch.randn(nodes, FEATURES), edge_index=torch.cat([ends, ends.flip(0)], dim=1))


def measure(model: str, nodes: int, edges: int, explained: int, seed: int) -> dict[str, Any]:
    """Memory is the whole process's, the graph included. Times are CPU times."""
    with watching_memory() as sizes:
        with seeded(seed):
            graph, order = make_graph(nodes, edges), torch.randperm(nodes)
            target = Target(MODELS[model](FEATURES, WIDTH, 2, CLASSES), level="node", task="multiclass")
        sizes_of_fields = cast(Fields, target.source(graph, order[:explained])).measured
        scored, started = order[:explained][sizes_of_fields <= LARGEST_FIELD], time.process_time()
        explainer = Search(EdgeEffects(target, seed).fit(graph, EPOCHS, nodes=order[explained:]))
        fitted = time.process_time()
        explanations = explainer.explain(graph, scored)
        seconds = {"fit": fitted - started, "explain": time.process_time() - fitted}
    evaluation = evaluate(target, graph, explanations, ratios=[0.1])
    return {
        "model": model,
        "seed": seed,
        "seconds": seconds,
        "gigabytes": [size / 1e9 for size in sizes[:: len(sizes) // 1000 + 1]],
        "peak": max(sizes) / 1e9,
        "largest_degree": int(graph.edge_index[1].bincount().max()),
        "largest_field": int(sizes_of_fields.max()),
        "refused": explained - len(scored),
        "fidelity": float(evaluation.fidelity_plus.mean()),
        "random": float(evaluation.random_plus.mean()),
    }


def table(results: dict[str, Any]) -> str:
    rows = [
        [
            run["model"],
            str(run["seed"]),
            *(f"{seconds:.0f} s" for seconds in run["seconds"].values()),
            f"{run['peak']:.1f} GB",
            f"{run['largest_field']:,}",
            str(run["refused"]),
            f"{run['fidelity']:.3f} ({run['random']:.3f})",
        ]
        for run in results["runs"]
    ]
    return (
        f"Search on {results['explained']:,} of {results['nodes']:,} nodes, with {results['edges']:,} "
        f"edges. The largest degree is {max(run['largest_degree'] for run in results['runs']):,}.\n\n"
    ) + text_table(
        [
            "Model",
            "Seed",
            "Fit",
            "Explain",
            "Peak memory",
            "Largest field",
            "Past the limit",
            "Fidelity+ (random)",
        ],
        rows,
    )


def figure(results: dict[str, Any]) -> Figure:
    picture = Figure(figsize=(9, 3.4), layout="constrained")
    for ax, model in zip(picture.subplots(1, len(MODELS), sharey=True), MODELS, strict=True):
        for run in (run for run in results["runs"] if run["model"] == model):
            ax.plot(torch.linspace(0, 100, len(run["gigabytes"])), run["gigabytes"], color=OURS, linewidth=1)
        ax.set(title=model, xlabel="% of the run", ylabel="Memory, in GB")
        ax.set_ylim(0, 1.1 * max(run["peak"] for run in results["runs"]))
        ax.spines[["top", "right"]].set_visible(False)
        ax.label_outer()
    return picture
