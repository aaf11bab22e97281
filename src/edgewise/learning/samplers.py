"""Drawing subgraphs from edge scores, differentiably."""

import torch
from torch import Tensor
from torch_geometric.utils import softmax

from edgewise.core.edges import budget, rank_within


def gumbel_top_k(scores: Tensor, groups: Tensor, ratio: float, gradient: str) -> Tensor:
    """A 0/1 mask of ⌈ratio × count⌉ items per group, drawn without replacement from softmax(scores).

    Its gradient is that of the softmax, on "all" items or on the "selected" ones alone.
    """
    perturbed = scores.detach() - torch.empty_like(scores).exponential_().log()
    mask = (rank_within(groups, perturbed) < budget(groups.bincount(), ratio, "ceil")[groups]).to(
        scores.dtype
    )
    soft = softmax(scores, groups)
    return mask + (soft - soft.detach()) * (mask if gradient == "selected" else 1)
