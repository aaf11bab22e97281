"""Heterogeneous graphs. Inside edgewise they are one edge list, which points back at the user's rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.typing import EdgeType

from edgewise.core.edges import rank_within
from edgewise.core.errors import InputError
from edgewise.core.forms import Form, Shown

_OWN_KEYS = (
    "x",
    "node_row",
    "edge_index",
    "edge_type",
    "edge_row",
    "edge_kind_of_pair",
    "given_batch",
    "batch",
    "ptr",
    "num_nodes",
    "num_graphs",
)
_NOT_CARRIED = ("edge_index", "batch", "ptr", "num_nodes")


@dataclass(frozen=True)
class Schema:
    """The numbers that each type takes up, with the types laid end to end as by `to_homogeneous`."""

    nodes: dict[str, range]
    edges: dict[EdgeType, range]

    def node_types(self, subject_type: str | EdgeType) -> tuple[str, ...]:
        """Of a node, or of the two ends of a link."""
        types = (subject_type,) if isinstance(subject_type, str) else (subject_type[0], subject_type[-1])
        if unknown := [name for name in types if name not in self.nodes]:
            raise InputError(f"The graph has no node type {unknown[0]!r}. It has {list(self.nodes)}.")
        return types

    def label(self, node: int) -> str:
        return next(f"{name} {node - own.start}" for name, own in self.nodes.items() if node in own)


class Typed(Form):
    """`union` is all the user's graphs as one, and holds their features."""

    def __init__(self, union: HeteroData, graphs: list[HeteroData]) -> None:
        self.union = union
        self.node_types = union.node_types
        self.edge_types = [name for name in union.edge_types if "edge_index" in union[name]]
        self.schemas = [self._schema_of(graph, number) for number, graph in enumerate(graphs)]
        self.flat = list(self._flatten(graphs))

    def schema(self, index: int) -> Schema:
        return self.schemas[index]

    def show(self, graph: Data) -> Shown:
        shown, kinds = HeteroData(), graph.x[:, 0]
        rows = {name: (kinds == i).nonzero().squeeze(1) for i, name in enumerate(self.node_types)}
        columns = {
            name: (graph.edge_type == i).nonzero().squeeze(1) for i, name in enumerate(self.edge_types)
        }
        numbers = rank_within(kinds)
        for name, own in rows.items():
            shown[name].update(_carried(self.union[name], self.union[name].num_nodes, graph.node_row[own]))
            shown[name].num_nodes, shown[name].batch = len(own), graph.batch[own]
        for relation, own in columns.items():
            store = self.union[relation]
            shown[relation].update(_carried(store, store.edge_index.size(1), graph.edge_row[own]))
            shown[relation].edge_index = numbers[graph.edge_index[:, own]]
        for key, value in graph.items():
            if key not in _OWN_KEYS:
                shown[key] = value.clone() if isinstance(value, Tensor) else value
        shown.num_graphs = int(graph.batch.max()) + 1
        return Shown(shown, rows, columns)

    def _schema_of(self, graph: HeteroData, number: int) -> Schema:
        if set(graph.node_types) != set(self.node_types) or set(graph.edge_types) != set(
            self.union.edge_types
        ):
            raise InputError(
                f"Graph {number} has other node or edge types than the first. Give every graph all the "
                "types, with empty tensors where it has none of one."
            )
        if not self.edge_types or any("adj_t" in store for store in graph.edge_stores):
            raise InputError(f"Graph {number} needs an edge_index for each edge type, and no adj_t.")
        ends = {name for relation in self.edge_types for name in relation[::2]}
        if unsized := [
            n for n in (*self.node_types, *ends) if n not in self.node_types or graph[n].num_nodes is None
        ]:
            raise InputError(
                f"Node type {unsized[0]!r} of graph {number} has no size. Give it x, or num_nodes."
            )
        nodes = {name: graph[name].num_nodes for name in self.node_types}
        for relation in self.edge_types:
            edges, sizes = graph[relation].edge_index, [[nodes[relation[0]]], [nodes[relation[-1]]]]
            if edges.dtype != torch.long or edges.dim() != 2 or len(edges) != 2:
                raise InputError(
                    f"The edge_index of {relation} in graph {number} must be [2, edges] of long."
                )
            if ((edges < 0) | (edges >= edges.new_tensor(sizes))).any():
                raise InputError(
                    f"An edge of {relation} ends at a node that graph {number} does not have. Number the "
                    "nodes of each type from 0."
                )
        return Schema(
            _ranges(nodes), _ranges({name: graph[name].edge_index.size(1) for name in self.edge_types})
        )

    def _kinds_of_pair(self) -> Tensor:
        """Numbers that put each edge type beside the one that holds its edges reversed."""

        def mark(name: EdgeType) -> tuple[int, str]:
            senders, receivers = self.union[name].edge_index + 1
            both_ways = (senders * 1_000_003 + receivers) ** 2 + (receivers * 1_000_003 + senders) ** 2
            return int(both_ways.sum()), name[1].removeprefix("rev_")

        marks = list(map(mark, self.edge_types))
        return torch.tensor([sorted(marks).index(own) for own in marks])

    def _flatten(self, graphs: list[HeteroData]) -> Iterator[Data]:
        """`x` is each node's type."""
        nodes_before, edges_before = torch.tensor(0), torch.tensor(0)
        kinds = self._kinds_of_pair()
        for graph, schema in zip(graphs, self.schemas, strict=True):
            node_type, node_row, nodes_before = _typed_rows(schema.nodes, nodes_before)
            edge_type, edge_row, edges_before = _typed_rows(schema.edges, edges_before)
            edges = [
                graph[name].edge_index.cpu() + torch.tensor([[schema.nodes[end].start] for end in name[::2]])
                for name in self.edge_types
            ]
            flat = Data(node_type[:, None], torch.cat(edges, 1), node_row=node_row, edge_row=edge_row)
            flat.edge_type, flat.edge_kind_of_pair = edge_type, kinds[edge_type]
            if isinstance(graph, Batch):
                flat.batch = torch.cat([graph[name].batch.cpu() for name in self.node_types])
            yield flat.update({k: v for k, v in graph._global_store.items() if k not in _OWN_KEYS})


def _ranges(counts: dict) -> dict:
    ends = accumulate(counts.values())
    return {name: range(end - count, end) for (name, count), end in zip(counts.items(), ends, strict=True)}


def _typed_rows(ranges: dict, before: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each item's type, and its row in the union. Also how many of each type there are so far."""
    counts = torch.tensor([len(own) for own in ranges.values()])
    types = torch.repeat_interleave(counts)
    return types, torch.arange(len(types)) + (before + counts - counts.cumsum(0))[types], before + counts


def _carried(store: Any, count: int, rows: Tensor) -> dict[str, Any]:
    return {
        key: (value[rows.to(value.device)] if value.shape[:1] == (count,) else value.clone())
        .to(rows.device)
        .detach()
        for key, value in store.items()
        if isinstance(value, Tensor) and key not in _NOT_CARRIED and not key.startswith("edge_label")
    }
