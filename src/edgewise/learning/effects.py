"""A network that predicts how an embedding moves when one more edge is deleted."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, silu
from torch_geometric.utils import scatter

from edgewise.core.edges import gather_groups, starts
from edgewise.core.instances import Instances
from edgewise.core.numbers import full_precision
from edgewise.learning.inputs import FeatureEmbedding, Layout, Whitener
from edgewise.learning.scorers import DEPTHS

NODE_KEYS, EDGE_KEYS = ("x",), ("edge_attr", "edge_weight", "edge_type")
DEGREES, CUTS = 6, 3  # how many counts of kept and of deleted edges at a node are told apart


@dataclass(frozen=True)
class Sketch:
    """What the network made of some intact instances. It serves every set of deleted edges."""

    nodes: Tensor
    degrees: Tensor
    node_owners: Tensor
    edges: Tensor
    edge_index: Tensor
    units: Tensor
    unit_owners: Tensor
    wholes: Tensor  # a row per instance
    sizes: Tensor  # each instance's number of nodes
    centres: Tensor | None
    decoder: Tensor  # from the last hidden layer to the embedding's space, in one product

    def pick(self, chosen: Tensor) -> tuple["Sketch", Tensor]:
        """Copies of the chosen instances, and the original of each of their units."""
        edge_counts, unit_counts = (
            owners.bincount(minlength=len(self.sizes))
            for owners in (self.unit_owners[self.units], self.unit_owners)
        )
        nodes, node_owners = gather_groups(self.sizes, chosen)
        edges, edge_owners = gather_groups(edge_counts, chosen)
        units, unit_owners = gather_groups(unit_counts, chosen)
        node_shift, unit_shift = (starts(n[chosen]) - starts(n)[chosen] for n in (self.sizes, unit_counts))
        copies = Sketch(
            nodes=self.nodes.index_select(0, nodes),
            degrees=self.degrees[nodes],
            node_owners=node_owners,
            edges=self.edges.index_select(0, edges),
            edge_index=self.edge_index[:, edges] + node_shift[edge_owners],
            units=self.units[edges] + unit_shift[edge_owners],
            unit_owners=unit_owners,
            wholes=self.wholes[chosen],
            sizes=self.sizes[chosen],
            centres=None if self.centres is None else self.centres[:, chosen] + node_shift,
            decoder=self.decoder,
        )
        return copies, units

    def around(self, marked: Tensor) -> Tensor:
        """The marked units, and those that touch one."""
        touched = torch.zeros_like(self.node_owners, dtype=torch.bool)
        touched[self.edge_index[:, marked[self.units]]] = True
        return marked.index_fill(0, self.units[touched[self.edge_index].any(0)], True)


class _Round(nn.Module):
    """A residual round of messages. They run against the edges: the model's states hold what is upstream."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.update = nn.Sequential(nn.Linear(2 * width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, nodes: Tensor, edge_index: Tensor) -> Tensor:
        senders, receivers = edge_index
        own = self.norm(nodes)
        around = torch.zeros_like(own).index_add_(0, senders, own.index_select(0, receivers))
        counts = senders.bincount(minlength=len(nodes)).clamp(min=1)
        return nodes + self.update(torch.cat([own, around * counts.rsqrt()[:, None]], dim=1))


class EffectNetwork(nn.Module):
    """`sketch` reads the model's states once. `settle` and `codes` then cost little for each deletion.

    A code is an effect in the whitened space where it is learned. `spread` holds that space.
    """

    def __init__(self, width: int, states: int, embedding: int, nodes: Layout, edges: Layout) -> None:
        super().__init__()
        self.states = Whitener(states, 2 * width)
        self.embedding = Whitener(embedding, width)
        self.spread = Whitener(embedding, 2 * width)
        self.first = nn.Linear(self.states.rank, width, bias=False)
        self.node_features = FeatureEmbedding(nodes, width)
        self.edge_features = FeatureEmbedding(edges, width)
        self.depths = nn.Linear(DEPTHS, width, bias=False)
        self.whole = nn.Linear(self.embedding.rank + 1, width)
        self.before = _Round(width)
        self.degrees = nn.Linear(DEGREES + CUTS + 2, width, bias=False)
        self.cut = nn.Linear(2 * width, width)
        self.after = _Round(width)
        self.norm = nn.LayerNorm(width)
        self.context = nn.Linear(width, 2 * width, bias=False)
        self.as_sender, self.as_receiver = nn.Linear(width, width), nn.Linear(width, width)
        self.hidden = nn.Linear(2 * width, 2 * width)
        self.out = nn.Linear(2 * width, self.spread.rank, bias=False)
        with torch.no_grad():
            self.out.weight *= 0.1

    @full_precision
    def sketch(self, instances: Instances, states: Tensor, embedding: Tensor) -> Sketch:
        graph = instances.graph
        edges = self.edge_features(graph, instances.covered)
        nodes = self.states(states, self.first.weight.T)
        nodes = nodes + self.node_features(graph, torch.arange(len(nodes), device=nodes.device))
        degrees = graph.edge_index[1].bincount(minlength=len(nodes))
        incoming = torch.zeros_like(nodes).index_add_(0, instances.edge_index[1], edges)
        nodes = nodes + incoming * degrees.clamp(min=1).rsqrt()[:, None]
        if instances.depths is not None:
            nodes = nodes + self.depths(one_hot(instances.depths.clamp(max=DEPTHS - 1), DEPTHS) * 3.0)
        sizes = graph.batch.bincount(minlength=len(instances))
        return Sketch(
            nodes=self.before(nodes, instances.edge_index),
            degrees=degrees,
            node_owners=graph.batch,
            edges=edges,
            edge_index=instances.edge_index,
            units=instances.units,
            unit_owners=instances.unit_owners,
            wholes=self.whole(torch.cat([self.embedding(embedding), sizes.log()[:, None]], dim=1)),
            sizes=sizes,
            centres=instances.centres,
            decoder=self.out.weight.detach().T @ self.spread.back,
        )

    @full_precision
    def settle(self, sketch: Sketch, deleted: Tensor) -> Tensor:
        """Node states that know of the deleted units."""
        gone = deleted[sketch.units]
        senders, receivers = sketch.edge_index[:, gone]
        cuts = receivers.bincount(minlength=len(sketch.nodes))
        kept = sketch.degrees - cuts
        counts = [one_hot(kept.clamp(max=DEGREES - 1), DEGREES), one_hot(cuts.clamp(max=CUTS - 1), CUTS)]
        nodes = sketch.nodes + self.degrees(torch.cat([*counts, torch.stack([kept, cuts], 1).log1p()], 1))
        wounds = self.cut(torch.cat([nodes[senders] + sketch.edges[gone], nodes[receivers]], dim=1))
        nodes = nodes.index_add(0, receivers, silu(wounds))
        return self.norm(self.after(nodes, sketch.edge_index[:, ~gone]))

    @full_precision
    def codes(self, sketch: Sketch, nodes: Tensor, wanted: Tensor | None = None) -> Tensor:
        """The effect of deleting next each unit, or each of those marked in `wanted`."""
        return self.out(self._hidden(sketch, nodes, wanted))

    @full_precision
    def effects(self, sketch: Sketch, nodes: Tensor, wanted: Tensor | None = None) -> Tensor:
        """The codes, taken back to the embedding's space."""
        return self._hidden(sketch, nodes, wanted) @ sketch.decoder

    def _hidden(self, sketch: Sketch, nodes: Tensor, wanted: Tensor | None) -> Tensor:
        if wanted is None:
            units, owners, edges = sketch.units, sketch.unit_owners, sketch.edges
            senders = self.as_sender(nodes).index_select(0, sketch.edge_index[0])
            receivers = self.as_receiver(nodes).index_select(0, sketch.edge_index[1])
        else:
            columns = wanted[sketch.units].nonzero().squeeze(1)
            units, owners = wanted.cumsum(0)[sketch.units[columns]] - 1, sketch.unit_owners[wanted]
            edges = sketch.edges.index_select(0, columns)
            senders = self.as_sender(nodes.index_select(0, sketch.edge_index[0, columns]))
            receivers = self.as_receiver(nodes.index_select(0, sketch.edge_index[1, columns]))
        receivers = receivers + edges
        pairs = [
            nodes.new_zeros(len(owners), nodes.size(1)).index_add_(0, units, part)
            for part in (senders + receivers, senders * receivers)
        ]
        if sketch.centres is None:
            overall = scatter(nodes, sketch.node_owners, 0, len(sketch.sizes), "mean")
        else:
            overall = nodes[sketch.centres].mean(0)
        context = self.context(overall + sketch.wholes).index_select(0, owners)
        return silu(self.hidden(torch.cat(pairs, dim=1)) + context)
