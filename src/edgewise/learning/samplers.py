"""Drawing subgraphs from edge scores, differentiably.

Each sampler takes ⌈ratio × count⌉ items per group, without replacement, from softmax(scores): those
whose scores are highest once Gumbel noise is added. They differ in how the gradient gets back.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax

from edgewise.core.edges import budget, mean_by, rank_within

Sampler = Callable[[Tensor, Tensor, float], Tensor]  # of scores, groups and ratio


def relaxed(scores: Tensor, groups: Tensor, ratio: float) -> Tensor:
    """σ(noisy score − cut), with the cut midway between the last item drawn and the first left out."""
    noisy, drawn = _draw(scores, groups, ratio)
    last_in = scatter(noisy.masked_fill(~drawn, torch.inf), groups, reduce="min")
    first_out = scatter(noisy.masked_fill(drawn, -torch.inf), groups, reduce="max")
    # Raising all of a group's scores moves the cut with them, so only differences get a gradient.
    centred = scores - mean_by(scores, groups)[groups]
    return (noisy - (last_in + first_out)[groups] / 2 + centred - centred.detach()).sigmoid()


def straight_through(scores: Tensor, groups: Tensor, ratio: float) -> Tensor:
    """A 0/1 mask with the gradient of the softmax."""
    soft = softmax(scores, groups)
    return _draw(scores, groups, ratio)[1] + (soft - soft.detach())


def selected(scores: Tensor, groups: Tensor, ratio: float) -> Tensor:
    """A 0/1 mask with the gradient of the softmax on the items drawn, and none on the others."""
    mask = straight_through(scores, groups, ratio)
    return mask * mask.detach()


SAMPLERS: dict[str, Sampler] = {
    "relaxed": relaxed,
    "straight-through": straight_through,
    "selected": selected,
}


def _draw(scores: Tensor, groups: Tensor, ratio: float) -> tuple[Tensor, Tensor]:
    noisy = scores.detach() - torch.empty_like(scores).exponential_().clamp(min=1e-20).log()
    return noisy, rank_within(groups, noisy) < budget(groups.bincount(), ratio, "ceil")[groups]
