"""Drawing subgraphs from edge scores, differentiably.

A categorical sampler takes ⌈ratio × count⌉ items per group, without replacement, from softmax(scores):
those whose scores are highest once Gumbel noise is added. They differ in how the gradient gets back.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.utils import softmax

from edgewise.core.edges import budget, rank_within

Sampler = Callable[[Tensor, Tensor, float], Tensor]  # of scores, groups and ratio


def straight_through(scores: Tensor, groups: Tensor, ratio: float) -> Tensor:
    """A 0/1 mask with the gradient of the softmax."""
    soft = softmax(scores, groups)
    return _draw(scores, groups, ratio) + (soft - soft.detach())


def selected(scores: Tensor, groups: Tensor, ratio: float) -> Tensor:
    """A 0/1 mask with the gradient of the softmax on the items drawn, and none on the others."""
    mask = straight_through(scores, groups, ratio)
    return mask * mask.detach()


def concrete(scores: Tensor, temperature: float) -> Tensor:
    """A relaxed Bernoulli draw for each item by itself: above a half with probability sigmoid(score)."""
    return ((scores + torch.rand_like(scores).logit(1e-6)) / temperature).sigmoid()


SAMPLERS: dict[str, Sampler] = {
    "straight-through": straight_through,
    "selected": selected,
    "bernoulli": lambda scores, groups, ratio: concrete(scores, 1),
}


def _draw(scores: Tensor, groups: Tensor, ratio: float) -> Tensor:
    noisy = scores.detach() - torch.empty_like(scores).exponential_().clamp(min=1e-20).log()
    return rank_within(groups, noisy) < budget(groups.bincount(), ratio, "ceil")[groups]
