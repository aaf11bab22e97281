"""The one-layer R-GCN of the star task."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing


def blocks(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class RelationalConv(MessagePassing):
    """Sums ReLU(LN(W_r h_u + b_r)) over the incoming edges, each of its own relation r."""

    def __init__(self, width: int, relations: int) -> None:
        super().__init__("sum")
        self.relations = nn.Linear(width, relations * width)
        self.norm = nn.LayerNorm(width)
        nn.init.xavier_uniform_(self.relations.weight)
        nn.init.uniform_(self.relations.bias, -((relations * width) ** -0.5), (relations * width) ** -0.5)

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        return self.propagate(edge_index, x=x, edge_type=edge_type)

    def message(self, x_j: Tensor, edge_type: Tensor) -> Tensor:
        each = self.relations(x_j).unflatten(1, (-1, x_j.size(1)))
        return self.norm(each[torch.arange(len(each), device=each.device), edge_type]).relu()


class StarRGCN(nn.Module):
    """Returns a logit for each star, from its first node."""

    def __init__(self, colours: int, width: int = 100) -> None:
        super().__init__()
        self.encoder = blocks(2 * colours, width, width, width)
        self.conv = RelationalConv(width, colours)
        self.update = blocks(2 * width, width)
        self.head = nn.Sequential(blocks(width, 2 * width, width), nn.Linear(width, 1))

    def forward(self, x: Tensor, edge_index: Tensor, edge_type: Tensor, ptr: Tensor) -> Tensor:
        states = self.encoder(x)
        both = torch.cat([self.conv(states, edge_index, edge_type), states], dim=1)
        return self.head(self.update(both[ptr[:-1]]))
