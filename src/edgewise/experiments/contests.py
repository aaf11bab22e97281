"""A contest: explainers that are ready to explain one model, and the held-out instances to judge them on."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import networkx
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import scatter

from edgewise.core.calling import call
from edgewise.core.explanation import Explanation
from edgewise.core.target import Target
from edgewise.explainers.base import Explainer
from edgewise.metrics.fidelity import drop, select
from edgewise.metrics.robust import robust_fidelities
from edgewise.metrics.scored import scores_of
from edgewise.metrics.truth import pooled_auc

RATIO = 0.1
PASS_BATCH = 64
MOST_REPEATS, SECONDS_TO_REPEAT = 5, 2.0


@dataclass(frozen=True)
class Contest:
    name: str
    seed: int
    target: Target
    graphs: list[Data]
    explainers: dict[str, Explainer]
    nodes: Tensor | None = None
    redundant: bool = False  # each connected part of the ground truth is enough by itself
    facts: dict[str, float] = field(default_factory=dict)


def judge(contest: Contest) -> dict[str, Any]:
    """Fidelity+ for each instance, and the means of the other measures. Only this reads the ground truth."""
    target, graphs = contest.target, contest.graphs
    found = {name: own.explain(graphs, contest.nodes) for name, own in contest.explainers.items()}
    plain, robust = [], []
    for batch in target.source(graphs, contest.nodes).batches("Judging"):
        sets = torch.stack([select(batch, scores_of(batch, own), RATIO) for own in found.values()])
        intact = target.run(batch)
        plain.append(torch.stack([drop(target.meaning, intact, target.delete(batch, top)) for top in sets]))
        robust.append(robust_fidelities(target, batch, intact, sets, contest.seed))
    methods = {}
    for (name, own), falls, (plus, minus) in zip(
        found.items(), torch.cat(plain, 1).tolist(), torch.cat(robust, 2).mean(2).tolist(), strict=True
    ):
        methods[name] = {"fidelity": falls, "robust_plus": plus, "robust_minus": minus}
        if "edge_truth" in graphs[0]:
            methods[name]["auc"] = 100 * pooled_auc([e.scores for e in own], [g.edge_truth for g in graphs])
        if contest.redundant:
            methods[name]["every_cause"] = 100 * sum(map(cuts_every_cause, graphs, own)) / len(graphs)
    return {"task": contest.name, "seed": contest.seed, **contest.facts, "methods": methods}


def cuts_every_cause(graph: Data, explanation: Explanation) -> bool:
    top = explanation.top(RATIO)
    cut = set(graph.edge_index[:, top[graph.edge_truth[top]]].flatten().tolist())
    causes = networkx.connected_components(networkx.Graph(graph.edge_index[:, graph.edge_truth].T.tolist()))
    return all(cause & cut for cause in causes)


def clock(contest: Contest) -> dict[str, float]:
    """Each explainer's CPU seconds, with batching and without fitting."""
    return {
        name: least_seconds(partial(explainer.explain, contest.graphs, contest.nodes))
        for name, explainer in contest.explainers.items()
    }


@torch.no_grad()
def forward_pass(target: Target, graphs: list[Data]) -> None:
    """The unit of cost: what predicting takes without edgewise."""
    assert target.head is not None and isinstance(target.readout, str)
    for batch in DataLoader(graphs, PASS_BATCH):
        target.head(scatter(call(target.model, batch), batch.batch, 0, batch.num_graphs, target.readout))


def least_seconds(work: Callable[[], object], now: Callable[[], float] = time.process_time) -> float:
    """Short jobs are repeated, since noise only ever adds time."""
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < SECONDS_TO_REPEAT:
        started = now()
        work()
        times.append(now() - started)
    return min(times)
