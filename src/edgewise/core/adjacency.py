"""Walking outwards from many nodes of a large graph at once."""

import math

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary
from torch_geometric.data import Data

from edgewise.core.edges import starts
from edgewise.core.graphs import check_end_points


class TooFarError(Exception):
    """A walk would cross more edges than it was allowed."""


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

    def walk(
        self,
        seeds: Tensor,
        owners: Tensor,
        hops: int,
        both_ways: bool,
        most: float = math.inf,
        fan: int | None = None,
    ) -> tuple[Tensor, ...]:
        """Search outwards for all owners at once, along at most `fan` edges of a node and `most` in a hop.

        Returns sorted node keys (owner × nodes + node) with their depths, and sorted edge keys
        (owner × edges + column) with the hop, from 1, at which each was crossed.
        """
        degrees, offsets, columns = self.table(both_ways)
        frontier = (owners * self.node_count + seeds).unique()
        nodes, edges = [frontier], [frontier[:0]]
        for _ in range(hops):
            here = frontier % self.node_count
            counts = degrees[here] if fan is None else degrees[here].clamp(max=fan)
            if counts.sum() > most:
                raise TooFarError
            origin = torch.repeat_interleave(counts)
            crossed = columns[(offsets[here] - starts(counts))[origin] + torch.arange(len(origin))]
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
