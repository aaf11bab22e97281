"""A two-layer GCN, and its pre-training by GRACE (Zhu et al. 2020): two views of a node should match."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv
from torch_geometric.utils import degree, dropout_edge

VIEWS = ((0.3, 0.1), (0.4, 0.0))  # each one's share of edges dropped, and of features zeroed
TEMPERATURE = 0.4


class FixedDegreeGCN(nn.Module):
    """Rounds of GCN, ReLU and batch normalisation.

    The degrees are an input, so they stay as they were when edges are deleted, as in EGIB's study.
    """

    def __init__(self, features: int, width: int, depth: int = 2) -> None:
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(width if d else features, width, False) for d in range(depth))
        self.biases = nn.Parameter(torch.zeros(depth, width))
        self.convs = nn.ModuleList(SimpleConv() for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))

    def forward(self, x: Tensor, edge_index: Tensor, degrees: Tensor) -> Tensor:
        scale = (degrees[:, None] + 1).rsqrt()
        for linear, bias, conv, norm in zip(self.linears, self.biases, self.convs, self.norms, strict=True):
            sent = scale * linear(x)
            x = norm((scale * (sent + conv(sent, edge_index)) + bias).relu())
        return x


def grace_loss(encoder: FixedDegreeGCN, projection: nn.Module, graph: Data) -> dict[str, Tensor]:
    """Each node must find its other view among all the nodes of both views."""
    views = []
    for edge_share, feature_share in VIEWS:
        edges = dropout_edge(graph.edge_index, edge_share, force_undirected=True)[0]
        x = graph.x * (torch.rand_like(graph.x[0]) >= feature_share)
        views.append(normalize(projection(encoder(x, edges, degree(edges[1], len(x))))))
    both = torch.cat(views)
    logits = (both @ (both.T / TEMPERATURE)).fill_diagonal_(-torch.inf)
    partners = torch.arange(len(both), device=both.device).roll(graph.num_nodes)
    return {"loss": cross_entropy(logits, partners)}
