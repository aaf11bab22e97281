"""The user's graphs, checked, and batched whole."""

from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData

from edgewise.core.edges import starts
from edgewise.core.errors import InputError
from edgewise.core.forms import Form, Matrix
from edgewise.core.hetero import Typed
from edgewise.core.instances import Instances, Source, edge_keys

Graphs: TypeAlias = Data | HeteroData | Iterable[Data] | Iterable[HeteroData]


def as_list(graphs: Graphs) -> list[Data]:
    """Single graphs from a `Data` or `HeteroData`, a `Batch`, a list, a data set or a loader."""
    whole = hasattr(graphs, "stores") or not isinstance(graphs, Iterable)
    found: list[Data] = []
    for item in [graphs] if whole else graphs:
        if not isinstance(item, Data | HeteroData):
            raise InputError(
                "Graphs must be a torch_geometric Data, HeteroData or Batch, or a list, data set or loader "
                f"of them. Found {type(item).__name__}."
            )
        if isinstance(item, Batch) and hasattr(item, "_slice_dict"):  # only PyG's own batching can be undone
            found.extend(item.to_data_list())
        elif any("batch" in store and store.batch.any() for store in item.node_stores):
            raise InputError("This batch was put together by hand. Pass its graphs as a list of Data.")
        else:
            found.append(item)
    return found


def flatten(graphs: list[Data]) -> tuple[list[Data], Form]:
    """The graphs with one checked edge list each, and the form in which the model takes them."""
    form: Form = Form()
    if typed := sum(isinstance(graph, HeteroData) for graph in graphs):
        if typed < len(graphs):
            raise InputError("Some graphs are HeteroData and some are not. Pass graphs of one kind.")
        form = Typed(graphs[0] if len(graphs) == 1 else join(graphs), graphs)
        return form.flat, form
    if graphs and (matrix := Matrix.of(graphs[0])):
        graphs, form = [matrix.flatten(graph, number) for number, graph in enumerate(graphs)], matrix
    for number, graph in enumerate(graphs):
        check_edges(graph, number)
    return graphs, form


def as_one(graphs: Graphs) -> Data:
    """The graph whose nodes or links are explained. Several are numbered on, as in a `Batch`."""
    if isinstance(graphs, Batch):
        return graphs
    listed = as_list(graphs)
    return listed[0] if len(listed) == 1 else join(listed)


def check_edges(graph: Data, number: int = 0) -> None:
    edges = graph.edge_index
    if not isinstance(edges, Tensor) or edges.is_sparse or edges.dim() != 2 or len(edges) != 2:
        raise InputError(
            f"Graph {number} needs an edge_index of shape [2, edges]. "
            "For a graph without edges, use torch.empty(2, 0, dtype=torch.long)."
        )
    if edges.dtype != torch.long:
        raise InputError(f"The edge_index of graph {number} is {edges.dtype}. Convert it with .long().")


def check_end_points(edge_index: Tensor, node_counts: Tensor | int) -> None:
    outside = (edge_index < 0) | (edge_index >= node_counts)
    if outside.any():
        raise InputError(
            f"An edge ends at node {int(edge_index[outside][0])}, which its graph does not have. "
            "Number the nodes of each graph from 0, and give x a row for each."
        )


def join(graphs: list[Data]) -> Batch:
    """A copy of the graphs as one."""
    if not graphs:
        raise InputError("There are no graphs. Pass at least one.")
    try:
        return Batch.from_data_list(graphs)
    except (AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(
            f"The graphs cannot be batched ({error!r}). Give them all the same attributes and widths."
        ) from error


class WholeGraphs(Source):
    def __init__(self, graphs: list[Data], device: torch.device) -> None:
        graphs, self.form = flatten(graphs)
        self.graphs = graphs
        self.device = device
        self.edge_counts = torch.tensor([graph.edge_index.size(1) for graph in graphs], dtype=torch.long)
        self.node_counts = torch.tensor([graph.num_nodes for graph in graphs], dtype=torch.long)
        self.most_nodes = max(self.node_counts.tolist(), default=0)
        if not self.node_counts.all():
            raise InputError(f"Graph {int(self.node_counts.argmin())} has no nodes. Leave it out.")

    def __len__(self) -> int:
        return len(self.graphs)

    @cached_property
    def sizes(self) -> Tensor:
        return self.node_counts + self.edge_counts

    @cached_property
    def _per_edge(self) -> list[str] | None:
        """Told from graphs whose edges are not as many as their nodes, if there are any."""
        telling = ((self.edge_counts > 1) & (self.edge_counts != self.node_counts)).nonzero().flatten()
        keys = [edge_keys(self.graphs[index]) for index in telling[:: len(telling) // 8 + 1].tolist()]
        return [key for key in keys[0] if all(key in own for own in keys)] if keys else None

    def with_edges(self) -> Tensor:
        return self.edge_counts.nonzero().squeeze(1)

    def node_count(self, index: int) -> int:
        return int(self.node_counts[index])

    def take(self, indices: Tensor) -> Instances:
        graph = join([self.graphs[index] for index in indices.tolist()]).to(self.device).detach()
        # PyG's EdgeIndex subclass would send layers down a fused path that makes no messages.
        graph.edge_index = torch.stack([graph.edge_index[0], graph.edge_index[1]]).as_subclass(Tensor)
        edge_counts = self.edge_counts[indices].to(self.device)
        owners = torch.repeat_interleave(edge_counts)
        check_end_points(graph.edge_index - graph.ptr[owners], graph.ptr.diff()[owners])
        covered = torch.arange(len(owners), device=self.device)
        return Instances(
            source=self,
            indices=indices,
            graph=graph,
            covered=covered,
            edge_ids=covered - starts(edge_counts)[owners],
            node_ids=torch.arange(graph.num_nodes, device=self.device) - graph.ptr[graph.batch],
            per_edge=edge_keys(graph)
            if self._per_edge is None
            else [key for key in self._per_edge if len(graph[key]) == len(owners)],
        )
