"""Graph isomorphism networks: a plain one for benchmarks, and one for categorical nodes and edges."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch_geometric.nn import GINConv, GINEConv


def _update(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, width))


class GIN(nn.Module):
    """A linear map, then GIN layers, each followed by ReLU and, if `normalised`, batch normalisation."""

    def __init__(self, features: int, width: int, depth: int, normalised: bool = False) -> None:
        super().__init__()
        self.first = nn.Linear(features, width)
        self.convs = nn.ModuleList(GINConv(_update(width)) for _ in range(depth))
        self.norms = nn.ModuleList(
            nn.BatchNorm1d(width) if normalised else nn.Identity() for _ in range(depth)
        )

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.first(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv(x, edge_index).relu())
        return x


class CategoryEmbedding(nn.Module):
    """The sum of one learned vector per column of categories."""

    offsets: Tensor

    def __init__(self, sizes: Sequence[int], width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(sum(sizes), width)))
        self.register_buffer("offsets", torch.tensor([0, *accumulate(sizes[:-1])]), persistent=False)

    def forward(self, categories: Tensor) -> Tensor:
        # On a CPU this product trains several times faster than an embedding lookup.
        present = self.table.new_zeros(len(categories), len(self.table))
        return present.scatter_(1, categories + self.offsets, 1) @ self.table


class CategoricalGINE(nn.Module):
    """Residual GINE layers on integer node and edge features."""

    def __init__(self, node_sizes: Sequence[int], edge_sizes: Sequence[int], width: int, depth: int) -> None:
        super().__init__()
        self.nodes = CategoryEmbedding(node_sizes, width)
        self.edges = CategoryEmbedding(edge_sizes, width)
        self.convs = nn.ModuleList(GINEConv(_update(width)) for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        states, edges = self.nodes(x), self.edges(edge_attr)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            states = states + norm(conv(states, edge_index, edges)).relu()
        return states
