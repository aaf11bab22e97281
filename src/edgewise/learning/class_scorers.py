"""Scorers of raw graphs with a set of weights for each instance: its class's, or a copy that is its own."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad
from torch_geometric.data import Data

from edgewise.core.edges import rank_within, starts
from edgewise.core.instances import Instances
from edgewise.learning.inputs import FeatureEmbedding, Layout
from edgewise.learning.scorers import DEPTHS

ROUNDS, BLOCK = 2, 32


def affine_by(rows: Tensor, owners: Tensor, weights: Tensor) -> Tensor:
    """Each row times its owner's matrix, whose last row is a bias.

    An owner's rows are padded to whole blocks, so that memory is not set by the largest owner.
    """
    blocks = (owners.bincount(minlength=len(weights)) + BLOCK - 1) // BLOCK
    slots = BLOCK * starts(blocks)[owners] + rank_within(owners)
    padded = rows.new_zeros(BLOCK * int(blocks.sum()), weights.size(1))
    padded = padded.index_copy(0, slots, pad(rows, (0, 1), value=1)).unflatten(0, (-1, BLOCK))
    products = padded @ weights.index_select(0, torch.repeat_interleave(blocks))
    return products.flatten(0, 1).index_select(0, slots)


class ClassScorers(nn.Module):
    """Two ARMA convolutions, then a tanh MLP on each edge. Only the embedding of the features is shared."""

    def __init__(self, width: int, classes: int, nodes: Layout, edges: Layout) -> None:
        super().__init__()
        self.nodes, self.edges = FeatureEmbedding(nodes, width), FeatureEmbedding(edges, width)
        self.depths = nn.Embedding(DEPTHS, width)
        sizes = [*[(2 * width, width)] * ROUNDS, (3 * width, width), (width, 1)]
        self.layers = nn.ParameterList(
            torch.empty(classes, inputs + 1, outputs).uniform_(-(inputs**-0.5), inputs**-0.5)
            for inputs, outputs in sizes
        )

    def adapt(self, graph: Data) -> None:
        self.nodes.adapt(graph)
        self.edges.adapt(graph)

    def weights_of(self, classes: Tensor) -> list[Tensor]:
        return [layer.index_select(0, classes) for layer in self.layers]

    def forward(self, instances: Instances, weights: Sequence[Tensor]) -> Tensor:
        graph, (senders, receivers) = instances.graph, instances.edge_index
        states = self.nodes(graph, torch.arange(graph.num_nodes, device=senders.device))
        if instances.depths is not None:
            states = states + self.depths(instances.depths.clamp(max=DEPTHS - 1))
        states, (*rounds, hidden, last) = states.relu(), weights
        scale = receivers.bincount(minlength=len(states)).clamp(min=1).rsqrt()[:, None]
        for layer in rounds:
            sums = torch.zeros_like(states).index_add(0, receivers, (scale * states).index_select(0, senders))
            states = affine_by(torch.cat([scale * sums, states], dim=1), graph.batch, layer).relu()
            states = layer_norm(states, states.shape[1:])  # a batch's statistics would tie graphs together
        ends = [states.index_select(0, end) for end in (senders, receivers)]
        edges = torch.cat([*ends, self.edges(graph, instances.covered)], dim=1)
        return affine_by(affine_by(edges, instances.owners, hidden).tanh(), instances.owners, last).squeeze(1)
