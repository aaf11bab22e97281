"""Receptive fields: the part of a large graph that one node's prediction depends on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary
from torch_geometric.data import Data

from edgewise.core.edges import starts
from edgewise.core.errors import InputError
from edgewise.core.graphs import check_end_points
from edgewise.core.instances import Instances, Source, edge_keys

Nodes = int | Sequence[int] | Tensor


@dataclass(frozen=True)
class Reach:
    """How far from a node the model looks."""

    hops: int
    rim: bool = False  # it also counts the edges of the farthest nodes, as GCN's degrees do
    both_ways: bool = False  # it also looks along edges that point away


class Adjacency:
    """The edges at each node. Built once for a graph, so that later calls cost only their fields."""

    _known = WeakTensorKeyDictionary()

    def __init__(self, edge_index: Tensor, node_count: int) -> None:
        self.edge_index = torch.stack([edge_index[0], edge_index[1]]).as_subclass(Tensor).cpu()
        check_end_points(self.edge_index, node_count)
        self.node_count = node_count
        forward, backward = (
            ends[0] * node_count + ends[1] for ends in (self.edge_index, self.edge_index.flip(0))
        )
        self.directed = not torch.equal(forward.sort().values, backward.sort().values)
        one_way = self.edge_index[:, ~torch.isin(forward, backward) if self.directed else []]
        self.one_way_ends = one_way[:, :: one_way.size(1) // 4 + 1].flatten()  # of a few such edges
        self._tables: dict[bool, tuple[Tensor, Tensor, Tensor]] = {}

    @classmethod
    def of(cls, graph: Data) -> "Adjacency":
        edges = graph.edge_index
        if edges.is_inference():  # such a tensor does not count its edits
            return cls(edges, graph.num_nodes)
        state = (edges._version, graph.num_nodes)
        if edges not in cls._known or cls._known[edges][0] != state:
            cls._known[edges] = (state, cls(edges, graph.num_nodes))
        return cls._known[edges][1]

    def table(self, both_ways: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Each node's degree and start in a list of edge columns sorted by node, and that list."""
        both_ways = both_ways or not self.directed
        if both_ways not in self._tables:
            ends = self.edge_index.flatten() if both_ways else self.edge_index[1]
            degrees = ends.bincount(minlength=self.node_count)
            self._tables[both_ways] = (degrees, starts(degrees), ends.argsort() % self.edge_stride)
        return self._tables[both_ways]

    @property
    def edge_stride(self) -> int:
        return max(self.edge_index.size(1), 1)

    def walk(self, seeds: Tensor, owners: Tensor, hops: int, both_ways: bool) -> tuple[Tensor, ...]:
        """Search outwards for all owners at once.

        Returns sorted node keys (owner × nodes + node) with their depths, and sorted edge keys
        (owner × edges + column) with the hop, from 1, at which each was crossed.
        """
        degrees, offsets, columns = self.table(both_ways)
        frontier = (owners * self.node_count + seeds).unique()
        nodes, edges = [frontier], [frontier[:0]]
        for _ in range(hops):
            here = frontier % self.node_count
            origin = torch.repeat_interleave(degrees[here])
            crossed = columns[(offsets[here] - starts(degrees[here]))[origin] + torch.arange(len(origin))]
            owner = frontier[origin] // self.node_count
            edges.append(_new(owner * self.edge_stride + crossed, edges))
            frontier = _new(owner * self.node_count + self.edge_index[:, crossed], nodes)
            nodes.append(frontier)
        return (*_sorted_with_step(nodes), *_sorted_with_step(edges))


def _new(keys: Tensor, earlier: list[Tensor]) -> Tensor:
    keys = keys.unique()
    return keys[~torch.isin(keys, torch.cat(earlier), assume_unique=True)]


def _sorted_with_step(steps: list[Tensor]) -> tuple[Tensor, Tensor]:
    keys, order = torch.cat(steps).sort()
    return keys, torch.repeat_interleave(torch.tensor([len(step) for step in steps]))[order]


class NodeFields(Source):
    def __init__(self, graph: Data, adjacency: Adjacency, nodes: Tensor, reach: Reach, device: torch.device):
        self.graph = graph
        self.adjacency = adjacency
        self.nodes = nodes
        self.reach = reach
        self.device = device

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def sizes(self) -> Tensor:
        sizes = [self.nodes[:0]]
        for centres in self.nodes.split(32):
            nodes, _, edges, _ = self._walk(centres)
            owners = torch.cat([nodes // self.adjacency.node_count, edges // self.adjacency.edge_stride])
            sizes.append(owners.bincount(minlength=len(centres)))
        return torch.cat(sizes)

    def with_edges(self) -> Tensor:
        degrees = self.adjacency.table(self.reach.both_ways)[0]
        return (degrees[self.nodes] * self.reach.hops).nonzero().squeeze(1)

    def node_count(self, index: int) -> int:
        return self.adjacency.node_count

    def take(self, indices: Tensor) -> Instances:
        centres = self.nodes[indices]
        return self._assemble(indices, torch.arange(len(centres)), *self._walk(centres))

    def surroundings(self, hops: int, strangers: Tensor) -> Instances:
        """One subgraph around all the nodes, in both directions, with unconnected copies of `strangers`."""
        owners = torch.zeros_like(self.nodes)
        nodes, _, edges, steps = self.adjacency.walk(self.nodes, owners, hops, both_ways=True)
        # The keys of a second owner keep the copies apart from the originals. All then form one graph.
        nodes = torch.cat([nodes, self.adjacency.node_count + strangers.unique()])
        around = self._assemble(torch.arange(len(self)), owners, nodes, torch.zeros_like(nodes), edges, steps)
        around.graph.batch.zero_()
        return around

    def _walk(self, centres: Tensor) -> tuple[Tensor, ...]:
        hops = self.reach.hops + self.reach.rim
        return self.adjacency.walk(centres, torch.arange(len(centres)), hops, self.reach.both_ways)

    def _assemble(
        self, indices: Tensor, owners: Tensor, nodes: Tensor, depths: Tensor, edges: Tensor, steps: Tensor
    ) -> Instances:
        node_count, stride = self.adjacency.node_count, self.adjacency.edge_stride
        node_ids, edge_ids = nodes % node_count, edges % stride
        graph = Data()
        per_edge = edge_keys(self.graph)
        for key, value in self.graph.items():
            if key in per_edge:
                value = value[edge_ids.to(value.device)]
            elif isinstance(value, Tensor) and value.shape[:1] == (node_count,):
                value = value[node_ids.to(value.device)]
            if key not in ("edge_index", "ptr"):
                graph[key] = value
        ends = edges // stride * node_count + self.adjacency.edge_index[:, edge_ids]
        graph.edge_index = torch.searchsorted(nodes, ends.contiguous())
        graph.batch = nodes // node_count
        graph.num_nodes = len(nodes)
        covered = (steps <= self.reach.hops).nonzero().squeeze(1)
        return Instances(
            source=self,
            indices=indices,
            graph=graph.to(self.device).detach(),
            covered=covered.to(self.device),
            edge_ids=edge_ids[covered].to(self.device),
            node_ids=node_ids.to(self.device),
            centres=torch.searchsorted(nodes, owners * node_count + self.nodes[indices]).to(self.device),
            depths=depths.to(self.device),
            directed=self.adjacency.directed,
        )


def as_nodes(nodes: Nodes | None, node_count: int) -> Tensor:
    """Node numbers from a number, a sequence or a boolean mask. None stands for all."""
    if nodes is None:
        return torch.arange(node_count)
    try:
        chosen = torch.as_tensor(nodes).cpu().reshape(-1)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"nodes must be a list of node numbers or a boolean mask, not {nodes!r}.") from error
    if chosen.dtype == torch.bool:
        if len(chosen) != node_count:
            raise InputError(
                f"The mask of nodes has {len(chosen)} entries. The graph has {node_count} nodes."
            )
        return chosen.nonzero().squeeze(1)
    if len(chosen) == node_count > 2 and ((chosen == 0) | (chosen == 1)).all():
        raise InputError("nodes looks like a mask of 0s and 1s. Convert it with .bool().")
    outside = (chosen < 0) | (chosen >= node_count) | chosen.is_floating_point()
    if outside.any():
        raise InputError(
            f"There is no node {chosen[outside][0].item()}: give integers from 0 to {node_count - 1}."
        )
    return chosen.long()
