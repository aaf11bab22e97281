"""Tying explanations back to the instances that they explain."""

from collections.abc import Iterable, Sequence
from typing import Any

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


def subjects_of(explanations: list[Explanation]) -> dict[str, Any]:
    """The `nodes` or `links` that they explain, as keyword arguments."""
    kind = explanations[0].subject_type
    if any(explanation.subject_type != kind for explanation in explanations):
        raise InputError("The explanations are of several types of node or link. Pass one type at a time.")
    found: dict[str, list] = {
        "nodes": [e.node for e in explanations],
        "links": [e.link for e in explanations],
    }
    return {name: own if kind is None else (kind, own) for name, own in found.items() if own[0] is not None}


def source_of(target: Target, graphs: Graphs, explanations: list[Explanation]) -> Source:
    if any(explanation.level != target.level for explanation in explanations):
        raise InputError(f"The target has level={target.level!r}, and the explanations another.")
    source = target.source(graphs, **subjects_of(explanations))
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
