"""Receptive fields: the part of a large graph that the prediction for one node or link depends on."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.typing import EdgeType

from edgewise.core.adjacency import Adjacency, TooFarError
from edgewise.core.errors import InputError
from edgewise.core.forms import Form
from edgewise.core.hetero import Schema
from edgewise.core.instances import Instances, Source, edge_keys
from edgewise.core.subjects import spans_of

# In nodes plus edges.
LARGEST_FIELD, LARGEST_TO_FIT_ON = 1_000_000, 100_000
MOST_TO_FIT_ON = 10_000  # nodes or links
EVERYWHERE = 1_000_000  # as a number of hops


@dataclass(frozen=True)
class Reach:
    """How far from a node the model looks."""

    hops: int
    rim: bool = False  # it also counts the edges of the farthest nodes, as GCN's degrees do
    both_ways: bool = False  # it also looks along edges that point away
    all_nodes: bool = False  # it needs every node in its place, though not every edge


@dataclass(frozen=True, eq=False)
class Fields(Source):
    graph: Data
    adjacency: Adjacency
    centres: Tensor  # [ends, instances]
    reach: Reach
    device: torch.device
    form: Form
    subject_type: str | EdgeType | None = None
    per_link: dict[str, Tensor] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "alone", self.reach.all_nodes)

    def __len__(self) -> int:
        return self.centres.size(1)

    @cached_property
    def sizes(self) -> Tensor:
        for index in (self.measured > LARGEST_FIELD).nonzero().flatten()[:1].tolist():
            raise self._too_large(index)
        return self.measured

    @cached_property
    def measured(self) -> Tensor:
        """The sizes, even where they are past the limit."""
        return torch.cat([self.centres[0, :0], *map(self._measure, self.centres.split(32, dim=1))])

    def with_edges(self) -> Tensor:
        if self.reach.hops == EVERYWHERE:
            return torch.arange(len(self) if self.adjacency.edge_index.numel() else 0)
        degrees = self.adjacency.table(self.reach.both_ways)[0]
        return (degrees[self.centres].sum(0) * self.reach.hops).nonzero().squeeze(1)

    def node_count(self, index: int) -> int:
        return self.adjacency.node_count

    def schema(self, index: int) -> Schema | None:
        return self.form.schema(0)

    @property
    def spans(self) -> list[range]:
        """The nodes that each end of a centre could be."""
        return spans_of(self.schema(0), self.subject_type, self.adjacency.node_count, len(self.centres))

    def only(self, chosen: Tensor) -> "Fields":
        per_link = {key: value[chosen] for key, value in self.per_link.items()}
        return replace(self, centres=self.centres[:, chosen], per_link=per_link)

    def to_fit_on(self, seed: int) -> "Fields":
        """At most `MOST_TO_FIT_ON`, and without hubs if there is anything else."""
        drawn = torch.randperm(len(self), generator=torch.Generator().manual_seed(seed))[:MOST_TO_FIT_ON]
        sample = self.only(drawn.sort().values)
        small = sample.measured <= LARGEST_TO_FIT_ON
        if small.all() or small.sum() < 2:
            return sample
        smaller = sample.only(small)
        vars(smaller)["measured"] = sample.measured[small]
        return smaller

    def take(self, indices: Tensor) -> Instances:
        try:
            walked = self._walk(self.centres[:, indices], most=2 * LARGEST_FIELD * len(indices))
        except TooFarError:
            raise self._too_large(int(indices[self.measured[indices].argmax()])) from None
        return self._assemble(indices, torch.arange(len(indices)), *walked)

    def surroundings(self, hops: int, strangers: Tensor) -> Instances:
        """One subgraph around all the centres, in both directions, with unconnected copies of `strangers`."""
        seeds, owners = self.centres.flatten(), torch.zeros_like(self.centres[0])
        nodes, _, edges, steps = self.adjacency.walk(seeds, 0 * seeds, hops, both_ways=True)
        # The keys of a second owner keep the copies apart from the originals. All then form one graph.
        nodes = torch.cat([nodes, self.adjacency.node_count + strangers.unique()])
        around = self._assemble(torch.arange(len(self)), owners, nodes, torch.zeros_like(nodes), edges, steps)
        around.graph.batch.zero_()
        return around

    def entirety(self) -> Instances:
        """The graph as it is, with all the centres in it."""
        everything = replace(self, reach=Reach(EVERYWHERE, all_nodes=True))
        walked = everything._walk(self.centres[:, :1])
        return everything._assemble(torch.arange(len(self)), torch.zeros_like(self.centres[0]), *walked)

    def _measure(self, centres: Tensor) -> Tensor:
        try:
            nodes, _, edges, _ = self._walk(centres, most=2 * LARGEST_FIELD)
        except TooFarError:
            if centres.size(1) == 1:
                return torch.tensor([LARGEST_FIELD + 1])
            return torch.cat([self._measure(half) for half in centres.chunk(2, dim=1)])
        owners = torch.cat([nodes // self.adjacency.node_count, edges // self.adjacency.edge_stride])
        return owners.bincount(minlength=centres.size(1))

    def _too_large(self, index: int) -> InputError:
        ends, schema = self.centres[:, index].tolist(), self.schema(0)
        named = " and ".join(f"node {end}" if schema is None else schema.label(end) for end in ends)
        return InputError(
            f"The receptive field of {named} has more than {LARGEST_FIELD:,} nodes and edges. Leave it out, "
            "or explain it in a sampled subgraph, such as a batch from NeighborLoader."
        )

    def _walk(self, centres: Tensor, most: float = torch.inf) -> tuple[Tensor, ...]:
        reach, adjacency, count = self.reach, self.adjacency, centres.size(1)
        if reach.all_nodes and count * (adjacency.node_count + adjacency.edge_stride) > most:
            raise TooFarError
        hops = 2 if reach.hops == EVERYWHERE else reach.hops + reach.rim
        owners = torch.arange(count).repeat(len(centres))
        nodes, depths, edges, steps = adjacency.walk(centres.flatten(), owners, hops, reach.both_ways, most)
        if reach.all_nodes:
            depths = torch.full((count * adjacency.node_count,), hops + 1).index_copy(0, nodes, depths)
            nodes = torch.arange(len(depths))
        if reach.hops == EVERYWHERE:
            edges = steps = torch.arange(count * adjacency.edge_index.size(1))
            steps = torch.ones_like(steps)
        return nodes, depths, edges, steps

    def _assemble(
        self, indices: Tensor, owners: Tensor, nodes: Tensor, depths: Tensor, edges: Tensor, steps: Tensor
    ) -> Instances:
        node_count, stride = self.adjacency.node_count, self.adjacency.edge_stride
        node_ids, edge_ids = nodes % node_count, edges % stride
        graph = Data()
        per_edge = [key for key in edge_keys(self.graph) if not key.startswith("edge_label")]
        for key, value in self.graph.items():
            if key in ("edge_index", "ptr") or key.startswith("edge_label"):
                continue
            if key in per_edge:
                value = value[edge_ids.to(value.device)]
            elif isinstance(value, Tensor) and value.shape[:1] == (node_count,):
                value = _rows(value, node_ids.to(value.device))
            # A model that is shown one instance at a time gets the user's own `batch` back.
            graph["given_batch" if key == "batch" else key] = value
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
            per_edge=per_edge,
            per_link={key: value[indices].to(self.device) for key, value in self.per_link.items()},
            centres=torch.searchsorted(nodes, owners * node_count + self.centres[:, indices]).to(self.device),
            depths=depths.to(self.device),
            hops=self.reach.hops,
            directed=self.adjacency.directed,
        )


def _rows(values: Tensor, chosen: Tensor) -> Tensor:
    if values.layout == torch.strided:
        return values.index_select(0, chosen)
    return values.to_sparse_coo().index_select(0, chosen).to_sparse(layout=values.layout)
