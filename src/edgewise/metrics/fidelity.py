"""Fidelity and sparsity by real deletion. Every function gives one value per instance."""

from dataclasses import dataclass

import torch
from torch import Tensor

from edgewise.core.edges import mean_by, top_within
from edgewise.core.instances import Instances
from edgewise.core.target import Target
from edgewise.core.tasks import Task


@dataclass(frozen=True)
class Protocol:
    true_class: bool  # explain the label rather than the prediction
    directed: bool  # count the two directions of an edge apart
    rounding: str


PROTOCOLS = {
    "held-out": Protocol(true_class=False, directed=False, rounding="round"),
    "egib-paper": Protocol(true_class=True, directed=True, rounding="floor"),
}


def select(
    instances: Instances, scores: Tensor, ratio: float, protocol: Protocol = PROTOCOLS["held-out"]
) -> Tensor:
    """Mark each instance's best edges."""
    if protocol.directed:
        return top_within(scores, instances.owners, ratio, protocol.rounding)
    units = instances.units
    return top_within(mean_by(scores, units), instances.unit_owners, ratio, protocol.rounding)[units]


def drop(task: Task, before: Tensor, after: Tensor, classes: Tensor | None = None) -> Tensor:
    """The fall in the probability of `classes` (the predicted ones by default), or the distance moved."""
    if not task.has_classes:
        return task.distance(before, after)
    classes = task.predicted_classes(before) if classes is None else classes
    change = task.log_probabilities(before).exp() - task.log_probabilities(after).exp()
    return change.gather(1, classes[:, None]).squeeze(1)


def fidelities(
    target: Target, instances: Instances, intact: Tensor, chosen: Tensor, classes: Tensor | None = None
) -> Tensor:
    """Fidelity+ (the chosen edges deleted) and Fidelity− (only they kept), [2, instances]."""
    changed = (target.delete(instances, chosen), target.delete(instances, ~chosen))
    return torch.stack([drop(target.meaning, intact, after, classes) for after in changed])


def sparsity(instances: Instances, chosen: Tensor) -> Tensor:
    """The share of edges not chosen."""
    return 1 - instances.owners[chosen].bincount(minlength=len(instances)) / instances.edge_counts
