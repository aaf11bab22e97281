"""The molecular encoders of Hu et al., "Strategies for Pre-training Graph Neural Networks", ICLR 2020."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import add_self_loops

ELEMENTS, CHIRALITIES, BOND_TYPES, BOND_DIRECTIONS = 120, 3, 6, 3
LOOP = 4  # the bond type of a self-loop


def _table(rows: int, width: int) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.xavier_uniform_(table.weight)
    return table


class _Layer(MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.edge_embedding1 = _table(BOND_TYPES, width)
        self.edge_embedding2 = _table(BOND_DIRECTIONS, width)

    def with_loops(self, count: int, edge_index: Tensor, edge_attr: Tensor) -> tuple[Tensor, Tensor]:
        """The edges with a loop on every node, and their embeddings."""
        edge_attr = torch.cat([edge_attr, edge_attr.new_tensor([LOOP, 0]).expand(count, -1)])
        bonds = self.edge_embedding1(edge_attr[:, 0]) + self.edge_embedding2(edge_attr[:, 1])
        return add_self_loops(edge_index, num_nodes=count)[0], bonds


class _GCNLayer(_Layer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.linear = nn.Linear(width, width)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        edge_index, bonds = self.with_loops(len(x), edge_index, edge_attr)
        norm = edge_index[0].bincount().to(x.dtype).rsqrt()[edge_index].prod(0)
        return self.propagate(edge_index, x=self.linear(x), bonds=bonds, norm=norm)

    def message(self, x_j: Tensor, bonds: Tensor, norm: Tensor) -> Tensor:
        return norm[:, None] * (x_j + bonds)


class _GINLayer(_Layer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.mlp = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width))

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        edge_index, bonds = self.with_loops(len(x), edge_index, edge_attr)
        return self.mlp(self.propagate(edge_index, x=x, bonds=bonds))

    def message(self, x_j: Tensor, bonds: Tensor) -> Tensor:
        return x_j + bonds


class _Encoder(nn.Module):
    """Its parts are named as in the released weights."""

    Layer: ClassVar[type[_Layer]]

    def __init__(self, width: int = 300, depth: int = 5) -> None:
        super().__init__()
        self.x_embedding1 = _table(ELEMENTS, width)
        self.x_embedding2 = _table(CHIRALITIES, width)
        self.gnns = nn.ModuleList(self.Layer(width) for _ in range(depth))
        self.batch_norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        states = self.x_embedding1(x[:, 0]) + self.x_embedding2(x[:, 1])
        for depth, (layer, norm) in enumerate(zip(self.gnns, self.batch_norms, strict=True)):
            states = norm(layer(states.relu() if depth else states, edge_index, edge_attr))
        return states


class HuGCN(_Encoder):
    Layer = _GCNLayer


class HuGIN(_Encoder):
    Layer = _GINLayer
