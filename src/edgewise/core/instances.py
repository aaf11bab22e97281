"""A batch of things to explain. Graphs, nodes and links look alike from here on."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.typing import EdgeType

from edgewise.core.edges import gather_groups, mean_by, pair_directions
from edgewise.core.forms import Form
from edgewise.core.hetero import Schema
from edgewise.core.progress import progress

# Nodes plus edges in one pass. On a CPU, larger batches fall out of the cache and get slower.
CPU_BATCH = 16_000
ACCELERATOR_BATCH = 200_000


@dataclass(frozen=True)
class Instances:
    """Disjoint graphs, one per instance: whole graphs, or the receptive fields of nodes or links.

    Scores, weights and masks have one entry per *covered* edge. A receptive field may hold further
    edges, which only give the nodes at its rim their true degrees.
    """

    source: "Source"
    indices: Tensor  # which of the source's instances these are
    graph: Data  # their union; `graph.batch` gives each node's instance
    covered: Tensor  # columns of `graph.edge_index`, grouped by instance
    edge_ids: Tensor  # the covered edges' columns in the user's `edge_index`
    node_ids: Tensor  # every node's number in the user's graph
    per_edge: list[str]  # the attributes with a row per edge
    per_link: dict[str, Tensor] = field(
        default_factory=dict
    )  # attributes with a row per instance, at link level
    centres: Tensor | None = None  # the rows of the nodes being explained, [1, instances], or 2 for links
    depths: Tensor | None = None  # every node's distance from its centre
    hops: int = 0  # how far from a centre the model looks
    directed: bool = False  # a field of a directed graph can look undirected
    reference: Tensor | None = None  # if edges have been deleted already, the output before that

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def edge_index(self) -> Tensor:
        return self.graph.edge_index[:, self.covered]

    @cached_property
    def owners(self) -> Tensor:
        """Each covered edge's instance."""
        return self.graph.batch[self.edge_index[0]]

    @cached_property
    def edge_counts(self) -> Tensor:
        return self.owners.bincount(minlength=len(self))

    @cached_property
    def units(self) -> Tensor:
        """Each covered edge's unit: the undirected edge where the graph is undirected."""
        if self.directed:
            return torch.arange(len(self.covered), device=self.covered.device)
        return pair_directions(self.edge_index, self.owners, self.kinds)

    @cached_property
    def kinds(self) -> Tensor | None:
        """Of the covered edges: the same for an edge and its reverse."""
        keys = [key for key in ("edge_kind_of_pair", "edge_type") if key in self.per_edge]
        kinds = self.graph[keys[0]] if keys else None
        return kinds[self.covered] if kinds is not None and kinds.dim() == 1 else None

    @cached_property
    def unit_owners(self) -> Tensor:
        count = int(self.units.max()) + 1 if len(self.units) else 0
        return self.owners.new_zeros(count).scatter(0, self.units, self.owners)

    def symmetrise(self, values: Tensor) -> Tensor:
        """Give both directions of an undirected edge their mean."""
        return mean_by(values, self.units)[self.units]

    def at_centres(self, states: Tensor) -> Tensor:
        """The state of each instance's node, or the mean of its link's ends."""
        return states[self.centres].mean(0)

    def widen(self, values: Tensor, fill: float) -> Tensor:
        """Extend values on the covered edges (the last dimension) to all edges."""
        wide = values.new_full((*values.shape[:-1], self.graph.edge_index.size(1)), fill)
        return wide.index_copy(-1, self.covered, values)

    def without(self, deleted: Tensor) -> Data:
        """The graph with these covered edges and their attributes gone. Nodes stay."""
        kept = (~self.widen(deleted, False)).nonzero().squeeze(1)
        graph = copy.copy(self.graph)
        for key in self.per_edge:
            graph[key] = self.graph[key][kept]
        graph.edge_index = self.graph.edge_index[:, kept]
        return graph

    def copies(self, chosen: Tensor) -> Iterator[tuple[Tensor, "Instances", Tensor]]:
        """Batches of copies of the chosen instances, for trying many changes at once.

        Yields the batch's places in `chosen`, the batch, and the original of each of its covered edges.
        """
        for places in self.source.split(self.indices[chosen.cpu()]):
            places = places.to(chosen.device)
            yield places, *self.pick(chosen[places])

    def pick(self, chosen: Tensor) -> tuple["Instances", Tensor]:
        """Copies of the chosen instances, and the original of each of their covered edges."""
        return self.source.take(self.indices[chosen.cpu()]), gather_groups(self.edge_counts, chosen)[0]


class Source(ABC):
    """Instances by number, cut into batches on the model's device."""

    device: torch.device
    form: Form
    subject_type: str | EdgeType | None = None  # of the nodes or links, in a heterogeneous graph
    alone = False  # the model must be shown one instance at a time
    most_nodes = 0  # in a whole graph

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, indices: Tensor) -> Instances:
        """These instances, in this order. An index may repeat."""

    @property
    @abstractmethod
    def sizes(self) -> Tensor:
        """Nodes plus edges of each instance."""

    @abstractmethod
    def with_edges(self) -> Tensor:
        """The instances that have an edge to explain."""

    @abstractmethod
    def node_count(self, index: int) -> int:
        """The size of the user's graph that an instance belongs to."""

    def schema(self, index: int) -> Schema | None:
        """Of that graph, if it is heterogeneous."""
        return self.form.schema(index)

    def split(self, indices: Tensor) -> tuple[Tensor, ...]:
        """Cut the places in `indices` into runs that each fill about one batch."""
        limit = CPU_BATCH if self.device.type == "cpu" else ACCELERATOR_BATCH
        runs = (self.sizes[indices].cumsum(0) // limit).unique_consecutive(return_counts=True)[1]
        return torch.arange(len(indices)).split(runs.tolist())

    def batches(self, description: str, indices: Tensor | None = None) -> Iterator[Instances]:
        """All instances, or those given, in order and with progress shown."""
        indices = torch.arange(len(self)) if indices is None else indices
        with progress(description, len(indices)) as bar:
            for places in self.split(indices):
                yield self.take(indices[places])
                bar.update(len(places))


def edge_keys(graph: Data) -> list[str]:
    """The attributes with a row per edge. Where the number of rows cannot tell, the name does."""
    edges = graph.edge_index.size(1)
    ambiguous = edges in (graph.num_nodes, getattr(graph, "num_graphs", 1))
    return [
        key
        for key, value in graph.items()
        if isinstance(value, Tensor)
        and key not in ("edge_index", "ptr")
        and value.shape[:1] == (edges,)
        and (not ambiguous or "edge" in key or "bond" in key or key == "etype")
    ]
