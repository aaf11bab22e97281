"""The molecular GCN of Hu et al., "Strategies for Pre-training Graph Neural Networks", ICLR 2020."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import add_self_loops

ELEMENTS, CHIRALITIES, BOND_TYPES, BOND_DIRECTIONS = 120, 3, 6, 3
LOOP = 4  # the bond type of a self-loop


class _Layer(MessagePassing):
    def __init__(self, width: int) -> None:
        super().__init__(aggr="add")
        self.linear = nn.Linear(width, width)
        self.edge_embedding1 = nn.Embedding(BOND_TYPES, width)
        self.edge_embedding2 = nn.Embedding(BOND_DIRECTIONS, width)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        edge_index = add_self_loops(edge_index, num_nodes=len(x))[0]
        edge_attr = torch.cat([edge_attr, edge_attr.new_tensor([LOOP, 0]).expand(len(x), -1)])
        bonds = self.edge_embedding1(edge_attr[:, 0]) + self.edge_embedding2(edge_attr[:, 1])
        norm = edge_index[0].bincount().to(x.dtype).rsqrt()[edge_index].prod(0)
        return self.propagate(edge_index, x=self.linear(x), bonds=bonds, norm=norm)

    def message(self, x_j: Tensor, bonds: Tensor, norm: Tensor) -> Tensor:
        return norm[:, None] * (x_j + bonds)


class HuGCN(nn.Module):
    """Its parts are named as in the released weights."""

    def __init__(self, width: int = 300, depth: int = 5) -> None:
        super().__init__()
        self.x_embedding1 = nn.Embedding(ELEMENTS, width)
        self.x_embedding2 = nn.Embedding(CHIRALITIES, width)
        self.gnns = nn.ModuleList(_Layer(width) for _ in range(depth))
        self.batch_norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        states = self.x_embedding1(x[:, 0]) + self.x_embedding2(x[:, 1])
        for depth, (layer, norm) in enumerate(zip(self.gnns, self.batch_norms, strict=True)):
            states = norm(layer(states.relu() if depth else states, edge_index, edge_attr))
        return states
