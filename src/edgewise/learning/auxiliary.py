"""A small encoder of raw graphs, learned beside an explainer."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from edgewise.core.instances import Instances
from edgewise.learning.scorers import Standardiser

CATEGORIES = 128  # per column of integer features; larger values share rows


def raw_features(instances: Instances) -> Tensor:
    """`x` with a row per node, or a constant where the graphs have none."""
    graph = instances.graph
    if graph.x is None or graph.x.layout != torch.strided or not graph.x.numel():
        return torch.ones(graph.num_nodes, 1, device=graph.batch.device)
    return graph.x.reshape(graph.num_nodes, -1)


class AuxiliaryEncoder(nn.Module):
    """Two rounds of weighted sums over neighbours. It reads the graph itself, not the target's view of it."""

    def __init__(self, feature_count: int, categorical: bool, width: int) -> None:
        super().__init__()
        self.categories = nn.EmbeddingBag(feature_count * CATEGORIES, width) if categorical else None
        self.standardise = Standardiser(feature_count)
        self.first = nn.Linear(width if categorical else feature_count, width)
        self.rounds = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width)) for _ in range(2)
        )

    def forward(self, instances: Instances, weights: Tensor | None = None) -> Tensor:
        features = raw_features(instances)
        if self.categories is None:
            states = self.first(self.standardise(features))
        else:
            offsets = CATEGORIES * torch.arange(features.size(1), device=features.device)
            states = self.first(self.categories(features.long() % CATEGORIES + offsets))
        senders, receivers = instances.edge_index
        for layer in self.rounds:
            states = states.relu()
            messages = states.index_select(0, senders)
            states = layer(
                states.index_add(0, receivers, messages if weights is None else messages * weights[:, None])
            )
        if instances.centres is not None:
            return instances.at_centres(states)
        return scatter(states, instances.graph.batch, 0, len(instances), "mean")
