"""Tying explanations back to the instances that they explain."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from edgewise.core.errors import InputError
from edgewise.core.explanation import Explanation
from edgewise.core.graphs import Graphs
from edgewise.core.instances import Instances, Source
from edgewise.core.target import Target


def listed(explanations: Explanation | Sequence[Explanation]) -> list[Explanation]:
    found = list(explanations) if isinstance(explanations, Iterable) else [explanations]
    if not found or not all(isinstance(explanation, Explanation) for explanation in found):
        raise InputError("explanations must be what an explainer's explain() returned for these graphs.")
    return found


def nodes_of(explanations: list[Explanation]) -> list[int] | None:
    return [explanation.node for explanation in explanations if explanation.node is not None] or None


def source_of(target: Target, graphs: Graphs, explanations: list[Explanation]) -> Source:
    nodes = nodes_of(explanations)
    if len(nodes or ()) != (len(explanations) if target.level == "node" else 0):
        raise InputError(f"The target has level={target.level!r}, and the explanations another.")
    source = target.source(graphs, nodes)
    if len(source) != len(explanations):
        raise InputError(
            f"There are {len(source)} graphs and {len(explanations)} explanations. Give one for each."
        )
    return source


def scores_of(batch: Instances, explanations: list[Explanation]) -> Tensor:
    chosen = [explanations[index] for index in batch.indices.tolist()]
    ends = torch.cat([explanation.edge_index for explanation in chosen], dim=1)
    if not torch.equal(ends, batch.node_ids[batch.edge_index].cpu()):
        raise InputError(
            "The explanations do not cover these graphs' edges. Pass the graphs that were explained, in the "
            "same order (a loader must not shuffle)."
        )
    return torch.cat([explanation.scores for explanation in chosen]).to(batch.owners.device)
