"""The messages that GraphMask keeps on real models, what that does to predictions, and what it costs."""

import copy
import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch_geometric import explain as pyg
from torch_geometric.data import Data

from edgewise.analyses.dropping import dropping
from edgewise.core.numbers import seeded
from edgewise.core.target import Target
from edgewise.datasets.cora import load_cora
from edgewise.datasets.mutagenicity import load_mutagenicity
from edgewise.experiments import mutagenicity
from edgewise.experiments.contests import forward_pass, least_seconds
from edgewise.experiments.entrants import train_gcn
from edgewise.explainers.graphmask import GraphMask
from edgewise.report.curves import CONTROL, OURS
from edgewise.report.tables import text_table

SEEDS = 2
MOLECULES, NODES = "Mutagenicity GIN", "Cora GCN"
PYG_EPOCHS = 100  # its default, for each layer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    model: str
    explainer: GraphMask
    training: tuple[Any, Tensor | None]  # graphs and nodes
    test: tuple[Any, Tensor | None]
    rivals: dict[str, Callable[[], object]]  # what explaining is timed beside


def run(seeds: int) -> dict[str, Any]:
    molecules, cora = load_mutagenicity(), load_cora()
    trials = [
        trial for seed in range(seeds) for trial in (on_molecules(molecules, seed), on_nodes(cora, seed))
    ]
    runs = list(map(_judge, trials))
    log.info("Timing the explainers.")
    for trial, found in zip(trials, runs, strict=True):
        jobs: dict = {"explain": partial(trial.explainer.explain, *trial.test), **trial.rivals}
        found["seconds"] |= {name: least_seconds(job) for name, job in jobs.items()}
    return {"settings": asdict(GraphMask.Settings()), "runs": runs}


def on_molecules(graphs: list[Data], seed: int) -> Trial:
    shape = mutagenicity.SHAPES[mutagenicity.PAPERS_SHAPE]
    target, seen, others, _ = mutagenicity.train_target(graphs, shape, seed)
    unseen = [Data(graphs[index].x, graphs[index].edge_index) for index in others.tolist()]
    rivals: dict = {"pass": partial(forward_pass, target, unseen)}
    return Trial(MOLECULES, GraphMask(target, seed), (seen, None), (unseen, None), rivals)


def on_nodes(graph: Data, seed: int) -> Trial:
    target = Target(train_gcn(graph, seed), level="node", task="multiclass")
    test = graph.test_mask.nonzero().squeeze(1)
    rivals: dict = {"pass": partial(target.predict, graph, test)}
    rivals |= {} if seed else {"PyG": partial(_run_pygs, target, graph, int(test[0]))}
    return Trial(NODES, GraphMask(target, seed), (graph, ~graph.test_mask), (graph, test), rivals)


def _judge(trial: Trial) -> dict[str, Any]:
    explainer, started = trial.explainer, time.process_time()
    explainer.fit(trial.training[0], nodes=trial.training[1])
    seconds, count = {"fit": time.process_time() - started}, len(explainer.target.source(*trial.test))
    found = dropping(explainer, *trial.test, seed=explainer.seed)
    log.info(f"{trial.model}, seed {explainer.seed}: {found.masked:.1%} agree, with {found.kept:.1%} kept.")
    return {"model": trial.model, "seed": explainer.seed, "count": count, "seconds": seconds, **asdict(found)}


def _run_pygs(target: Target, graph: Data, node: int) -> Tensor:
    """It fits anew on every call, and changes the model that it is given."""
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    with seeded(0), torch.enable_grad():
        algorithm = pyg.GraphMaskExplainer(2, PYG_EPOCHS, log=False)
        explainer = pyg.Explainer(
            copy.deepcopy(target.model), algorithm, "model", config, "attributes", "object"
        )
        return explainer(graph.x, graph.edge_index, index=node).edge_mask


def table(results: dict[str, Any]) -> str:
    runs = sorted(results["runs"], key=lambda run: run["model"] == NODES)
    rows = [
        [
            run["model"],
            str(run["seed"]),
            *(f"{run[name]:.1%}" for name in ("kept", "masked", "random")),
            f"{run['seconds']['fit']:.0f} s",
            f"{run['seconds']['explain'] / run['seconds']['pass']:.1f}",
        ]
        for run in runs
    ]
    count, seconds = next((run["count"], run["seconds"]) for run in runs if "PyG" in run["seconds"])
    return "\n\n".join(
        [
            "Agreement with the original's predictions, on held-out instances. Cost is in forward passes.",
            text_table(["Model", "Seed", "Kept", "Agreement", "With random gates", "Fit", "Cost"], rows),
            f"On Cora, {count:,} nodes took {seconds['explain']:.2g} s to explain, and "
            f"{seconds['fit'] + seconds['explain']:.0f} s with the fit. PyG's GraphMaskExplainer, which "
            f"fits on every call, took {seconds['PyG']:.0f} s for one node.",
        ]
    )


def figure(results: dict[str, Any]) -> Figure:
    picture = Figure(figsize=(9, 3.6), layout="constrained")
    for ax, model in zip(picture.subplots(1, 2, sharey=True), (MOLECULES, NODES), strict=True):
        for run in (run for run in results["runs"] if run["model"] == model):
            for side, colour, style in (("masked", CONTROL, "s--"), ("kept", OURS, "o-")):
                label = None if run["seed"] else f"Of the {side} messages"
                ax.plot(run["shares"], run[f"without_{side}"], style, color=colour, label=label)
        ax.set(title=model, xlabel="Share dropped at random", ylabel="Agreement with the original")
        ax.spines[["top", "right"]].set_visible(False)
        ax.label_outer()
    ax.legend(frameon=False)
    return picture
