"""Vectorised operations on edge lists: matching, pairing directions and ranking within groups."""

import torch
from torch import Tensor


def starts(counts: Tensor) -> Tensor:
    """Where each group begins when groups of these sizes are laid end to end."""
    return counts.cumsum(0) - counts


def gather_groups(counts: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Of groups laid end to end, the items of the chosen ones, and for each its group's place in `chosen`."""
    places = torch.repeat_interleave(counts[chosen])
    shifts = starts(counts)[chosen] - starts(counts[chosen])
    return torch.arange(len(places), device=counts.device) + shifts[places], places


def rank_within(groups: Tensor, scores: Tensor | None = None) -> Tensor:
    """Each item's place in its group, from 0: by falling score, and by position among equals."""
    order = torch.arange(len(groups), device=groups.device)
    if scores is not None:
        order = scores.argsort(descending=True, stable=True)
    order = order[groups[order].argsort(stable=True)]
    counts = groups[order].unique_consecutive(return_counts=True)[1]
    ranks = torch.empty_like(order)
    ranks[order] = torch.arange(len(order), device=order.device) - starts(counts).repeat_interleave(counts)
    return ranks


def match(edges: Tensor, reference: Tensor) -> Tensor:
    """For each of `edges`, the column of `reference` with the same end points, or −1.

    The k-th copy of a repeated edge goes with the k-th copy in `reference`.
    """
    if not edges.numel() or not reference.numel():
        return edges.new_full((edges.size(1),), -1)
    base = int(max(edges.max(), reference.max())) + 1
    keys = edges[0] * base + edges[1]
    known, columns = (reference[0] * base + reference[1]).sort(stable=True)
    places = torch.searchsorted(known, keys) + rank_within(keys)
    inside = places < len(known)
    places = places.clamp(max=len(known) - 1)
    return torch.where(inside & (known[places] == keys), columns[places], -1)


def pair_directions(edge_index: Tensor, owners: Tensor, kinds: Tensor | None = None) -> Tensor:
    """Number the units: an edge with its reverse in an undirected graph, a lone edge in a directed one.

    `owners` gives each edge's graph. Units are numbered in the order of their first edge. Repeated edges
    are paired in the order of their `kinds`.
    """
    columns = torch.arange(edge_index.size(1), device=edge_index.device)
    if kinds is None:
        reverse = match(edge_index.flip(0), edge_index)
    else:
        order = kinds.argsort(stable=True)
        found = match(edge_index[:, order].flip(0), edge_index[:, order])
        reverse = torch.empty_like(order).index_copy_(0, order, torch.where(found < 0, -1, order[found]))
    directed = torch.isin(owners, owners[reverse < 0])
    return torch.where(directed, columns, torch.minimum(columns, reverse)).unique(return_inverse=True)[1]


def mean_by(values: Tensor, groups: Tensor) -> Tensor:
    """The mean of `values` in each of the groups 0, 1, ..., none of which is empty."""
    counts = groups.bincount()
    return values.new_zeros(len(counts)).index_add(0, groups, values) / counts


def budget(counts: Tensor, ratio: float | Tensor, rounding: str = "round") -> Tensor:
    """How many of `counts` items a ratio stands for: at least one, where there is one."""
    # Rounding the product first keeps 0.29 × 100 from being floored to 28.
    exact = (counts.double() * ratio).round(decimals=6)
    rounded = {"round": exact.round, "floor": exact.floor, "ceil": exact.ceil}[rounding]()
    return rounded.long().clamp(min=1).minimum(counts)


def top_within(scores: Tensor, groups: Tensor, ratio: float, rounding: str = "round") -> Tensor:
    """Mark the best share of each group."""
    return rank_within(groups, scores) < budget(groups.bincount(), ratio, rounding)[groups]
